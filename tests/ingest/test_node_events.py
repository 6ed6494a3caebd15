"""Users' own node attributes on a stream, and the stream's choices of φ, attributes and walk."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import assert_same_results, engine_after, messy_stream, script

T = 1_700_000_000
RECORDS = [
    {"node": "a", "attrs": {"country": "NL", "age": 31, "card": {"limit": 2.5}}},
    {"src": "a", "dst": 7, "ts": T},
    {"node": 7, "ts": T + 5, "attrs": {"age": 40, "degree": "MSc"}},
    {"node": "a", "ts": T + 6, "attrs": {"age": 32, "country": None}},
    {"node": "alone", "ts": T + 7, "attrs": {"country": "NA"}},
    {"src": 7, "dst": "a", "ts": T + 8, "attrs": {"of": "an edge"}},
]
OWN = 'SELECT node, country, age, "card.limit", own_degree, degree FROM node_attributes'
EXPECTED = [("a", None, 32, 2.5, None, 1), ("7", None, 40, None, "MSc", 1), ("alone", "NA", None, None, None, 0)]


def test_node_events_set_attributes_from_a_file_and_through_kafka(attrwalk, topic):
    Path("events.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    attrwalk("produce", "events.jsonl", topic, "--partitions", 1)
    for source, store in (("events.jsonl", "file"), (topic, "topic")):
        status = attrwalk.run(source, "--store", store)
        assert [status[name] for name in ("events", "nodes", "edges", "absent_deletes")] == [6, 3, 1, 0]
        assert attrwalk.rows(OWN, "--store", store) == EXPECTED


def test_a_late_value_loses_and_a_forgotten_node_leaves_none(tmp_path):
    with Engine.open(tmp_path) as engine:
        engine.ingest(RECORDS)
    with Engine.open(tmp_path) as engine:
        engine.ingest([{"node": "a", "ts": T + 1, "attrs": {"age": 20, "pet": "cat"}}])
        assert engine.attributes().loc["a", ["age", "pet"]].tolist() == [32, "cat"]
        engine.forget("7")
        assert "own_degree" not in engine.attributes()
    assert b"MSc" not in (tmp_path / "store.duckdb").read_bytes()


def test_a_bad_node_event_is_named(attrwalk):
    Path("events.jsonl").write_text('{"src": "a", "dst": "b"}\n{"node": "a", "attrs": [1]}')
    assert "line 2: attrs must be an object" in attrwalk.refusal("run", "events.jsonl", "--no-prefect")


def test_a_table_of_nodes_can_be_given_again_and_leaves_the_clock_alone(attrwalk):
    script("+a-b +b-c", start=T).to_csv("events.csv", index=False)
    Path("nodes.csv").write_text("Node;age;zip\na;1,5;01234\nz;;\n")
    for _ in range(2):
        status = attrwalk.run("events.csv", "--nodes", "nodes.csv", "--window", "1d")
        assert (status["events"], status["late"], status["settings"]["time_unit"]) == (4, 0, "s")
    assert attrwalk.rows("SELECT age, zip FROM node_attributes WHERE node = 'a'") == [(1.5, "01234")]


def with_node_events(events):
    rng = np.random.default_rng(0)
    rows = events.drop(columns="id").to_dict("records")
    for at in rng.permutation(len(rows))[: len(rows) // 8]:
        rows[at] = {"node": rows[at]["src"], "ts": rows[at]["ts"], "attrs": {"team": f"t{at % 5}", "size": int(at)}}
    return rows


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 90},
        {"phi": "bins", "attributes": "weights,neighbours,own.team", "walk": "line"},
        {"phi": "label", "label": "team", "p": 0.5, "q": 2, "weighted": True, "directed_walks": True},
    ],
    ids=str,
)
def test_batches_and_recovery_change_nothing(tmp_path, settings):
    rows = with_node_events(messy_stream(900))
    engine = Engine.open(tmp_path, **settings)
    for start in range(0, len(rows), 130):
        engine.ingest(rows[start : start + 130], sort=False)
        if start == 390:
            engine.checkpoint()
    coordinator_of(engine).store.close()  # as in a crash: the rest is only in the log
    assert_same_results(Engine.open(tmp_path, read_only=True), engine_after(rows, **settings))
    assert engine.roles()["role"].nunique() > 4


def test_attributes_foretell_a_newcomers_links():
    """Buyers buy from the sellers of their own country, and each buys once."""
    rng, lands = np.random.default_rng(0), ["NL", "DE", "FR"]
    rows = [{"node": f"seller{at}", "attrs": {"land": lands[at % 3]}} for at in range(30)]
    for at, seller in enumerate(rng.integers(30, size=4_000)):
        rows.append({"node": f"buyer{at}", "ts": 2 * at, "attrs": {"land": lands[seller % 3]}})
        rows.append({"src": f"buyer{at}", "dst": f"seller{seller}", "ts": 2 * at + 1})
    engine = engine_after(rows)
    engine.set_attributes({land: {"land": land} for land in lands})
    best = np.array([engine.recommend(land, k=5)["node"].str.removeprefix("seller").astype(int) for land in lands])
    assert (range(3) == best.T % 3).sum() >= 12  # of 15; chance gives 5, and rounding differs between processors


def test_labels_are_the_roles_of_a_stream():
    engine = engine_after("+a-b +b-c +c-d", phi="label", label="job")
    engine.set_attributes(pd.Series({"a": "cook", "b": "clerk", "c": "cook"}, name="job"))
    assert engine.roles()["role"].tolist() == [1, 2, 1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"phi": "identity"}, "attrwalk embed"),
        ({"attributes": "activty"}, "did you mean"),
        ({"weighted": True}, "negat"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(settings, message):
    with pytest.raises(AttrwalkError, match=message):
        Engine.open(**settings).ingest({"src": ["a"], "dst": ["b"], "weight": [-1]})


def test_a_tables_time_and_kind_are_attributes_like_any_other():
    engine = engine_after(script("+1-2 +2-3", start=T), window="1d")
    engine.set_attributes(pd.DataFrame({"member": [3, 2], "ts": [T + 10**6] * 2, "kind": ["staff", "guest"]}))
    assert (engine.status()["edges"], engine.status()["nodes"]) == (2, 3)
    assert engine.attributes().loc["3", ["ts", "own_kind"]].tolist() == [T + 10**6, "staff"]
    engine.ingest([{"node": 3, "attrs": {"home": {"town": "Ede"}}}, {"node": 3, "attrs": {"home": None}}])
    assert "home.town" not in engine.attributes()

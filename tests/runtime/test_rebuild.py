"""No store is a dead end: its events can be exported, and it can be rebuilt under other settings."""

import json
from pathlib import Path

import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.store import erasing
from attrwalk_stream.store.database import Store
from tests.support.broker import event, send
from tests.support.streams import assert_same_results, engine_after, messy_stream, script

STORE = "attrwalk-store"


def read(store=STORE):
    return Engine.open(store, read_only=True)


def stored(events, **settings):
    with Engine.open(STORE, **settings) as engine:
        engine.ingest(events, sort=False)
    return engine


def with_kinds_and_attributes():
    events = [{"node": "007", "kind": "user", "attrs": {"vip": True}}]
    for at, row in enumerate(marketplace(400).to_dict("records")):
        names = {
            "src": ["007", 'a,"b"', " padded ", "#1", "é"][at % 5] if at % 7 == 0 else row["src"],
            "dst": f"item {row['dst']}",
        }
        ts = pd.Timestamp(row["ts"] * 10**9 + 123_456_789, tz="UTC").isoformat()
        edge = {"src_kind": "user", "dst_kind": "item", "ts": ts, "weight": at / 7, "op": "add" if at % 9 else "delete"}
        events.append(names | edge | ({"id": f"e{at}"} if at % 2 else {}))
        if at % 20 == 0:
            events.append(
                {"node": names["src"], "kind": "user", "ts": ts, "attrs": {"age": at, "home": {"city": "A,B"}}}
            )
    return events


STREAMS = {
    "kinds and attributes": with_kinds_and_attributes,
    "times without a unit": lambda: messy_stream(500).assign(ts=lambda frame: frame["ts"] / 4).sort_values("ts"),
    "no times": lambda: marketplace(300).drop(columns="ts"),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("name", STREAMS)
def test_exported_events_give_the_same_store(attrwalk, name, suffix):
    engine = stored(STREAMS[name]())
    attrwalk("export", "events", "-o", f"events{suffix}")
    attrwalk.run(f"events{suffix}", "--store", "again")
    assert_same_results(read("again"), engine, ignored=["duplicates"])


def test_events_that_csv_would_change_are_refused_there_and_kept_by_the_others(attrwalk):
    stored({"src": ["@ann", "two\nlines"], "dst": ["=1+1", "b"]})
    assert ".parquet or .jsonl" in attrwalk.refusal("export", "events", "-o", "events.csv")
    assert not Path("events.csv").exists()
    lines = attrwalk("export", "events", "--json").out.splitlines()
    assert [json.loads(line)["src"] for line in lines] == ["@ann", "two\nlines"]


def test_a_rebuild_under_the_same_settings_repeats_refits_and_gives_the_same_results(attrwalk):
    events = messy_stream(1_500)
    with Engine.open(STORE, skip_bad=True) as engine:  # it is being written meanwhile
        engine.ingest(events[:800], sort=False)
        engine.refit()
        engine.ingest({"src": ["a"], "dst": [None]})
        engine.ingest(events[800:], sort=False)
        engine.refit()
        attrwalk("rebuild", "--into", "new")
    assert_same_results(read("new"), engine)
    assert attrwalk.rows("SELECT raw FROM dead_letters", "--store", "new") == [("a",)]
    assert "not empty" in attrwalk.refusal("rebuild", "--into", "new")
    assert "not empty" in attrwalk.refusal("rebuild", "--into", STORE)


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [
        ({}, "--window 2h --undirected", {"window": "2h", "undirected": True}),
        ({"window": "1h", "retention": "9h", "seed": 3}, "--window none", {"seed": 3}),
        ({"window": "1h"}, "--retention 9h", {"window": "1h", "retention": "9h"}),
        ({"undirected": True}, "--no-undirected --bipartite", {"bipartite": True}),
        ({"bipartite": True, "max_roles": 9}, "--no-bipartite", {"max_roles": 9}),
        ({}, "--time-unit ms", {"time_unit": "ms"}),
    ],
    ids=str,
)
def test_a_rebuild_equals_a_store_that_had_those_settings_from_the_start(attrwalk, before, options, after):
    stored(events := marketplace(600), **before)
    attrwalk("rebuild", "--into", "new", *options.split())
    assert_same_results(read("new"), engine_after(events, **after))


def test_a_refused_setting_names_the_rebuild_and_a_failed_one_leaves_no_store(attrwalk):
    stored(script("+a-b +b-c").assign(weight=[1, -1]))
    for change in ({"window": 5}, {"time_unit": "s"}):
        with pytest.raises(AttrwalkError, match="attrwalk rebuild --into NEW"):
            Engine.open(STORE, **change)
    assert "event 2: weight '-1' is negative" in attrwalk.refusal("rebuild", "--into", "new", "--weighted")
    assert "there is no store" in attrwalk.refusal("status", "--store", "new")
    status = attrwalk.json("rebuild", "--into", "new", "--weighted", "--skip-bad")
    assert (status["events"], status["dead_letters"]) == (1, 1)


def test_a_failed_rebuild_removes_the_folders_that_it_created_and_no_others(attrwalk):
    stored(script("+a-b +b-c").assign(weight=[1, -1]))
    Path("mine").mkdir()
    for into in ("mine", "mine/a/b"):
        assert "is negative" in attrwalk.refusal("rebuild", "--into", into, "--weighted")
        assert list(Path("mine").iterdir()) == []


def test_refusals_spell_values_as_a_user_would(attrwalk):
    stored(script("+a-b"))
    with pytest.raises(AttrwalkError, match="window = none and"):
        Engine.open(STORE, window=5)
    assert ".csv, .parquet or .jsonl" in attrwalk.refusal("export", "events", "-o", "events.txt")


def test_a_count_of_one_is_in_the_singular(attrwalk):
    stored(script("+a-b"))
    assert "has 1 event, 2 nodes, 1 edge, " in attrwalk("rebuild", "--into", "new").out
    assert "Wrote 1 event to" in attrwalk("export", "events", "-o", "events.csv").err
    assert "Ingested 1 event in" in attrwalk("run", "events.csv", "--store", "again", "--no-prefect").out
    assert "Copied 1 event to" in attrwalk("backup", "copy").out
    assert "its 1 event " in attrwalk("forget", "a").out


def test_a_rebuilt_store_goes_on_from_the_sources_positions_and_knows_the_ids(attrwalk, topic):
    script("+a-b +b-c", start=1_700_000_000).to_csv("events.csv", index=False)
    attrwalk.run("events.csv")
    send(topic, [event("c", "d", id="untimed"), event("d", "e")])
    attrwalk.run(topic)
    attrwalk("rebuild", "--into", "new", "--undirected")
    assert attrwalk.run("events.csv", "--store", "new")["new_events"] == 0
    send(topic, [event("c", "d", id="untimed"), event("e", "f")])
    status = attrwalk.run(topic, "--store", "new")
    assert (status["new_events"], status["duplicates"], status["events"]) == (1, 1, 5)


def test_both_say_when_the_log_was_pruned_and_attributes_outlive_their_events(attrwalk, monkeypatch):
    monkeypatch.setattr("attrwalk_stream.ingest.ingestor.HORIZON_MOVES_EVERY", 100)
    events = messy_stream(900, nodes=20).sort_values("ts").drop(columns="id")
    with Engine.open(STORE, window=30) as engine:
        engine.set_attributes({"node": ["0"], "colour": ["red"]})
        engine.ingest(events)
    assert "Retention has pruned the log" in attrwalk("export", "events", "-o", "events.csv").err
    assert "Retention has pruned the log" in attrwalk("rebuild", "--into", "new").err
    assert "Retention has pruned the log" in attrwalk("export", "events", "--store", "new").err
    attrwalk.run("events.csv", "--store", "again", "--window", 30)
    for store in ("new", "again"):
        assert read(store).status()["events"] < len(events) / 2
        columns = ["orbit_0", "orbit_3", "colour"]
        pd.testing.assert_frame_equal(read(store).attributes()[columns], engine.attributes()[columns], check_like=True)


def test_a_refit_is_repeated_from_the_log_after_a_crash(attrwalk, monkeypatch):
    events = marketplace(1_200)
    with monkeypatch.context() as crash, Engine.open(STORE) as engine:
        engine.ingest(events[:500])
        engine.checkpoint()
        crash.setattr("attrwalk_stream.runtime.coordinator.Coordinator.checkpoint", lambda _: None)
        engine.ingest(events[500:800])
        engine.refit()
        engine.ingest(events[800:])
        engine.refit()
    assert_same_results(read(), engine)
    assert attrwalk.json("export", "roles") == engine.roles().reset_index().to_dict("records")
    assert not engine.embeddings().equals(engine_after(events).embeddings())


@pytest.mark.parametrize("interrupted", [(erasing, "erase_events"), (Store, "compact")], ids=["erasing", "compacting"])
def test_a_forget_that_was_cut_short_holds_and_is_finished_by_the_next_writer(attrwalk, monkeypatch, interrupted):
    def crash(*_):
        raise KeyboardInterrupt

    name = "zq-forget-me"
    stored(pd.DataFrame({"src": ["a", name, "b"], "dst": ["b", "a", name]}))
    with monkeypatch.context() as patch, Engine.open(STORE) as engine:
        patch.setattr(*interrupted, crash)
        with pytest.raises(KeyboardInterrupt):
            engine.forget(name)
    assert list(read().attributes().index) == ["a", "b"]
    assert attrwalk.rows("SELECT src, dst FROM edges") == [("a", "b")]
    assert name not in attrwalk("export", "events").out
    assert any(name.encode() in path.read_bytes() for path in Path(STORE).iterdir())
    Engine.open(STORE).close()
    assert not any(name.encode() in path.read_bytes() for path in Path(STORE).iterdir())

"""Lists of anomalies on synthetic payments, and rankings from confirmed cases."""

import re
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine, tasks
from attrwalk_stream.analysis.alignment import CANDIDATES, _nearest
from benchmarks.payments import DAY, HOUR, START, payments


@pytest.fixture(scope="module")
def planted():
    """Beside the laundering, on day 45: a fan-in, a fan-out and a scatter-gather."""
    events, guilty = payments(0, people=200, count=4)
    day = START + 45 * DAY
    rows = [(f"person-{at}", "collector", day + 36 * at, 20.0) for at in range(100)]
    rows += [("sprayer", f"person-{100 + at}", day + 36 * at, 20.0) for at in range(100)]
    for at in range(4):
        rows += [("source", f"middle-{at}", day + at, 900.0 + at), (f"middle-{at}", "sink", day + HOUR + at, 880.0)]
    with Engine.open() as engine:
        engine.ingest(events := pd.concat([events, pd.DataFrame(rows, columns=events.columns)]))
        yield engine, events, guilty


def test_new_accounts_with_a_fan_in_or_a_fan_out_top_the_list(planted):
    found = tasks.anomalies(planted[0], 2, types="event").set_index("node")
    assert set(found.index) == {"collector", "sprayer"}
    assert found["reason"]["collector"].startswith(
        "it received 100 events in 59.4 minutes, 100 with new partners, after none"
    )
    assert found["events"]["collector"][-1] == "2024-02-15T00:59:24+00:00 person-99 → collector 20"


def test_laundering_is_listed_among_honest_shops_and_payrolls_with_events_that_happened(planted):
    engine, events, guilty = planted
    found = tasks.anomalies(engine, budget=2 * len(guilty))
    assert guilty.index.isin(found["node"]).mean() >= 0.8
    assert found["node"].is_unique
    assert found["score"].is_monotonic_decreasing
    assert not found["node"].str.match("shop|employer|bank").any()
    happened = set(events.itertuples(index=False, name=None))
    for node, type, reason, behind in found[["node", "type", "reason", "events"]].itertuples(index=False):
        shown = [
            (src, dst, pd.Timestamp(ts).timestamp(), float(w.replace(",", "")))
            for ts, src, _, dst, w in map(str.split, behind)
        ]
        assert set(shown) <= happened
        assert any(node in event[:2] for event in shown)
        if type == "cycle":
            assert [event[1] for event in shown] == [event[0] for event in shown[1:] + shown[:1]]
            assert shown == sorted(shown, key=lambda event: event[2])
        if type == "pass-through":
            said = [float(text.replace(",", "")) for text in re.findall(r"(?:received|sent on) ([\d,.]+)", reason)]
            assert said == pytest.approx([sum(event[3] for event in shown if event[at] == node) for at in (1, 0)])
    gathered = tasks.anomalies(engine, 6, types="scatter-gather")
    assert set(gathered["node"]) == {"source", "sink", *(f"middle-{at}" for at in range(4))}
    assert gathered["reason"][0].startswith("source scattered 3,606 over 4 accounts, and sink gathered 3,520")


def test_a_quiet_day_gives_a_short_list_of_nodes_that_were_active(planted):
    engine, events, _ = planted
    assert len(tasks.anomalies(engine, budget=20, last="1d")) <= 2
    assert len(tasks.anomalies(engine, budget=3)) == 3
    assert set(tasks.anomalies(engine, threshold=300)["node"]) == {"collector", "sprayer"}
    active = set(events[events["ts"] > events["ts"].max() - DAY][["src", "dst"]].stack())
    ever, lately = (set(tasks.anomalies(engine, types="misfit", last=last)["node"]) for last in (None, "1d"))
    assert (ever <= active, lately <= active, len(lately)) == (False, True, 10)
    for options in ({"budget": 0}, {"k": 3, "threshold": 9}, {"types": "misfit", "budget": 5}):
        with pytest.raises(AttrwalkError, match="budget"):
            tasks.anomalies(engine, **options)


def test_reasons_count_unweighted_events_and_a_long_split_shows_its_receipt():
    rng, day = np.random.default_rng(0), START + 9 * DAY
    rows = [(f"c{at % 20}", f"s{at % 3}", START + HOUR * at, rng.uniform(10, 30)) for at in range(200)]
    rows += [("tester", "s0", day - 9 + at, 1.0) for at in range(3)] + [("tester", "mule", day, 9000.0)]
    rows += [("mule", f"m{at}", day + 60 + at, 740.0) for at in range(10)]
    with Engine.open() as engine:
        engine.ingest(pd.DataFrame(rows, columns=["src", "dst", "ts", "weight"]))
        found = tasks.anomalies(engine, types=["weight", "pass-through"]).set_index(["type", "node"])
    assert found["reason"]["weight", "tester"].endswith("after its 3 earlier events")
    reason, behind = found.loc[("pass-through", "mule"), ["reason", "events"]]
    assert reason == "it received 9,000 and sent on 7,400 in 10 events within 69 seconds"
    assert (len(behind), behind[0].endswith("tester → mule 9,000")) == (10, True)


def test_a_store_without_adds_has_no_anomalies():
    with Engine.open() as engine:
        engine.set_attributes({"a": {"town": "Ede"}})
        assert tasks.anomalies(engine).empty


@pytest.mark.parametrize("text", ["node\n500\n505\n", "500\n505\n", "node,label\n500,fraud\n505,fraud\n"])
def test_confirmed_cases_alone_rank_the_other_nodes(attrwalk, text):
    graph = nx.disjoint_union_all([nx.barabasi_albert_graph(500, 2, seed=0), *[nx.complete_graph(5)] * 4])
    graph.add_edges_from((node, node - 400) for node in range(500, 520))
    nx.write_edgelist(graph, "g.txt", data=False)
    Path("cases.csv").write_text(text)
    found = [int(row["node"]) for row in attrwalk.json("classify", "g.txt", "--labels", "cases.csv")]
    assert (set(found[:18]), len(found)) == (set(range(500, 520)) - {500, 505}, 518)


def test_a_list_of_cases_may_hold_ids_with_spaces(tmp_path):
    graph = nx.relabel_nodes(nx.barabasi_albert_graph(30, 2, seed=0), "Shop No{}".format)
    (cases := tmp_path / "cases.csv").write_text("Shop No3\nShop No4\n")
    assert set(graph) - set(tasks.classify(graph, cases)["node"]) == {"Shop No3", "Shop No4"}
    cases.write_text("nobody\n")
    with pytest.raises(AttrwalkError, match="no node of the graph has a label"):
        tasks.classify(graph, cases)


def test_matching_many_twins_takes_no_quadratic_time():
    points, started = np.arange(60_000).reshape(-1, 1) % 2 * np.ones(10), time.process_time()
    nearest = _nearest(points, points)
    assert time.process_time() - started < 3  # a scan of the twins takes over ten seconds
    assert (nearest % 2 == np.arange(60_000)[:, None] % 2).all()
    assert nearest.shape == (60_000, CANDIDATES)

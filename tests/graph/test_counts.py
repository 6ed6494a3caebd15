"""Counts are exact after any stream."""

from collections import Counter
from math import comb
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrwalk_stream import Engine
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.oracles import ORBIT_COLUMNS, assert_orbits_equal_orca, enumerated_orbits, live_arcs
from tests.support.streams import engine_after, messy_stream

FIELDS = ["src", "dst", "ts", "op"]


@st.composite
def streams(draw):
    """Dense enough for cliques, with time that mostly rises, often ties and sometimes falls."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, nodes = draw(st.integers(1, 120)), list("abcdefghi"[: draw(st.integers(2, 9))])
    deletes = draw(st.sampled_from([0, 0.15, 0.4]))
    ts = np.cumsum(rng.integers(2, size=count)) - (rng.random(count) < 0.2) * rng.integers(30, size=count)
    ops = np.where(rng.random(count) < deletes, "delete", "add")
    return list(zip(*rng.choice(nodes, (2, count)).tolist(), ts.tolist(), ops.tolist(), strict=True))


@settings(max_examples=60)
@given(events=streams(), window=st.none() | st.integers(1, 40), undirected=st.booleans(), batch=st.integers(1, 60))
def test_counts_equal_a_brute_force_recount_in_python_and_in_sql(attrwalk, events, window, undirected, batch):
    with TemporaryDirectory() as store:
        with Engine.open(store, window=window, undirected=undirected) as engine:
            for start in range(0, len(events), batch):
                engine.ingest(pd.DataFrame(events[start : start + batch], columns=FIELDS), sort=False)
        columns = [*ORBIT_COLUMNS, "in_degree", "out_degree"]
        in_sql = attrwalk.rows(f"SELECT node, {', '.join(columns)} FROM node_attributes", "--store", store)
        edges = attrwalk.rows("SELECT src, dst, mutual FROM edges", "--store", store)

    arcs = live_arcs(events, window, undirected)
    nodes = sorted({node for src, dst, _, op in events if op == "add" for node in (src, dst)})
    sent, received = Counter(a for a, _ in arcs), Counter(b for _, b in arcs)
    expected = [(node, *row, received[node], sent[node]) for node, row in enumerated_orbits(nodes, arcs).items()]
    assert sorted(engine.attributes()[columns].itertuples()) == expected
    assert sorted(in_sql) == expected
    reversed_edges = [(b, a, mutual) for a, b, mutual in edges if undirected]
    assert sorted(edges + reversed_edges) == sorted((a, b, (b, a) in arcs) for a, b in arcs)
    assert engine.status()["edges"] == len({frozenset(arc) for arc in arcs})
    assert engine.status()["nodes"] == len(nodes)


@pytest.mark.parametrize("window", [None, 500])
def test_counts_equal_orca_after_deletes_and_expiry(window):
    events = messy_stream()
    arcs = live_arcs(list(events.drop_duplicates()[FIELDS].itertuples(index=False)), window)
    assert_orbits_equal_orca(engine_after(events, window=window).attributes(), *zip(*arcs, strict=True))


def test_counts_equal_orca_where_small_nodes_meet_hubs():
    """Degrees this unequal make the scan use hash lookups in place of marks."""
    rng = np.random.default_rng(0)
    src = rng.integers(3_000, size=9_000)
    dst = np.where(rng.random(9_000) < 0.6, rng.integers(3, size=9_000), (src + rng.integers(4, size=9_000)) % 3_000)
    adds = pd.DataFrame({"src": src, "dst": dst, "op": "add"})
    events = pd.concat([adds, adds.sample(2_000, random_state=0).assign(op="delete")]).assign(ts=range(11_000))
    arcs = live_arcs(list(events[FIELDS].itertuples(index=False)))
    assert_orbits_equal_orca(engine_after(events).attributes(), *zip(*arcs, strict=True))


def test_a_star_is_counted_past_32_bits_without_reading_the_hub():
    leaves = 5_000
    engine = engine_after(pd.DataFrame({"src": range(leaves), "dst": "hub"}))
    attributes = engine.attributes()
    assert attributes.loc["hub", "orbit_7"] == comb(leaves, 3) > 2**32
    assert (attributes.drop("hub")["orbit_6"] == comb(leaves - 1, 2)).all()
    assert coordinator_of(engine).pipeline.graph.graphlets.scanned[0] <= leaves


def test_activity_decays_by_the_number_of_later_events():
    rng = np.random.default_rng(0)
    src, dst = rng.integers(12, size=(2, 400)).astype(str)
    events = pd.DataFrame({"src": src, "dst": dst, "ts": np.sort(rng.integers(150, size=400))})
    attributes = engine_after(events).attributes()
    age = len(events) - np.searchsorted(events["ts"], events["ts"])
    for side, end in (("sent", "src"), ("received", "dst")):
        assert attributes[side].to_dict() == events[end].value_counts().to_dict()
        for life in HALF_LIVES:
            expected = pd.Series(0.5 ** (age / life)).groupby(events[end]).sum()
            np.testing.assert_allclose(attributes.loc[expected.index, f"{side}_{life}"], expected, rtol=1e-5)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrwalk_stream import Engine
from attrwalk_stream.connectors.synthetic import marketplace, planted_role
from attrwalk_stream.graph.events import SKETCH_COLUMNS
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.roles.bins import ACTIVITY_RESOLUTION, LONG_AGO, cached_bins
from attrwalk_stream.roles.factor import FactorPhi
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.runtime.pipeline import LONGEST_STEP
from tests.support.oracles import ORBIT_COLUMNS
from tests.support.streams import engine_after, messy_stream, script


def bins_of(attributes, structural):
    counts = attributes[[*ORBIT_COLUMNS, "in_degree", "out_degree"]].drop(columns="orbit_4")
    activity = attributes[[f"{side}_{life}" for life in HALF_LIVES for side in ("sent", "received")]]
    recency = (LONG_AGO / attributes[["since_sent", "since_received"]].clip(lower=1)).fillna(0)
    values = counts if structural else counts.join(activity * ACTIVITY_RESOLUTION).join(recency)
    bins = (2 * np.log2(1 + values.to_numpy(float))).astype(np.uint8)
    return np.ascontiguousarray(np.pad(bins, [(0, 0), (0, 0 if structural else SKETCH_COLUMNS)]))


@settings(max_examples=12)
@given(seed=st.integers(0, 99), size=st.integers(1, 500), window=st.none() | st.just(60), structural=st.booleans())
def test_the_roles_shown_equal_a_full_retyping(seed, size, window, structural):
    engine = Engine.open(window=window, structural=structural)
    events = messy_stream(3 * size, nodes=60, seed=seed)
    for start in range(0, len(events), size):
        engine.ingest(events[start : start + size], sort=False)
        expected = coordinator_of(engine).pipeline.model.phi(bins_of(engine.attributes(), structural))
        np.testing.assert_array_equal(engine.roles()["role"], expected)


def test_phi_takes_the_nearest_centre_in_standardised_space():
    rng = np.random.default_rng(0)
    bins = (rng.random((500, 6)) * [8, 8, 20, 40, 40, 60]).astype(np.uint8)  # fewer columns than factors
    phi, _ = FactorPhi(6).refitted(bins, roles=12, seed=0)
    distances = (((bins[:, None] - phi.prototypes) / bins.std(axis=0)) ** 2).sum(axis=2)
    np.testing.assert_array_equal(phi(bins), phi.ids[distances.argmin(axis=1)])
    assert sorted(phi.ids) == list(range(12))


def test_role_ids_carry_over_a_refit_that_adds_a_role():
    rng = np.random.default_rng(0)
    groups = [(centre + rng.integers(3, size=(80, 5))).astype(np.uint8) for centre in rng.integers(60, size=(7, 5))]
    before, _ = FactorPhi(5).refitted(np.concatenate(groups[:6]), roles=6, seed=0)
    after, parents = before.refitted(np.concatenate(groups), roles=7, seed=1)
    for group in groups[:6]:
        np.testing.assert_array_equal(after(group), before(group))
    assert set(after(groups[6])) == {6}
    assert parents[after.ids == 6] == np.bincount(before(groups[6])).argmax()


@pytest.fixture(scope="module")
def market():
    return marketplace(12_000)


@pytest.mark.parametrize("settings", [{}, {"max_roles": 10}, {"max_roles": 10, "structural": True}], ids=str)
def test_each_planted_role_is_recovered(market, settings):
    roles = engine_after(market, **settings).roles()["role"]
    planted = roles.index.to_series().map(planted_role)
    majority = planted.groupby(roles).transform(lambda members: members.mode()[0])
    assert (majority == planted).groupby(planted).mean().min() > 0.9


def test_most_nodes_keep_their_role_id_through_a_refit_of_a_grown_graph():
    engine = Engine.open(structural=True)
    coordinator_of(engine).pipeline.next_scorer = 10**9
    events = marketplace(30_000)
    engine.ingest(events[:15_000])
    old_phi = coordinator_of(engine).pipeline.model.phi
    engine.ingest(events[15_000 : coordinator_of(engine).pipeline.next_refit + 4_096])
    assert coordinator_of(engine).pipeline.model.phi.fits == old_phi.fits + 1
    assert (engine.roles()["role"] == old_phi(bins_of(engine.attributes(), structural=True))).mean() > 0.7


def test_a_newcomer_has_a_role_and_a_vector_at_once(market):
    engine = engine_after(market, structural=True)
    tokens = engine.status()["tokens"]
    engine.ingest({"src": ["newcomer"] * 2, "dst": ["shop-1", "shop-2"]})
    assert engine.status()["tokens"] == tokens
    roles = engine.roles()["role"]
    peers = roles[roles == roles["newcomer"]].index.drop("newcomer")
    assert set(peers.map(planted_role)) == {"customer"}
    of_role = coordinator_of(engine).pipeline.model.roles.vectors[roles["newcomer"]]
    np.testing.assert_array_equal(engine.embeddings().loc["newcomer"], of_role)


def test_only_nodes_whose_bins_changed_are_typed_again():
    engine = engine_after(messy_stream(900), structural=True)
    pipeline = coordinator_of(engine).pipeline

    def typed_in_a_full_check():
        before = pipeline.assignment.retyped
        pipeline.assignment.retype(pipeline.graph, pipeline.model.phi, np.arange(len(pipeline.graph), dtype=np.int32))
        return pipeline.assignment.retyped - before

    typed_in_a_full_check()
    assert typed_in_a_full_check() == 0
    before = bins_of(engine.attributes(), structural=True)
    engine.ingest(script("+140-141 +141-0", start=10_000))
    changed = (bins_of(engine.attributes(), structural=True) != before).any(axis=1).sum()
    assert 0 < typed_in_a_full_check() == changed < len(before) / 2


def test_a_large_disconnected_component_does_not_raise_the_work_of_later_batches(monkeypatch):
    rng = np.random.default_rng(0)

    def among(name, nodes, events):
        src, dst = name + rng.integers(nodes, size=(2, events)).astype(str)
        return pd.DataFrame({"src": src, "dst": dst})

    home, later, binned = among("home", 3_000, 20_000), among("home", 3_000, 3 * LONGEST_STEP), []

    def counting(graph, nodes):
        binned.append(len(nodes))
        return cached_bins(graph, nodes)

    def work_after(component):
        engine = Engine.open()
        pipeline = coordinator_of(engine).pipeline
        pipeline.next_scorer = 10**9
        engine.ingest(pd.concat([home, component, later[:LONGEST_STEP]]))

        def done():
            return np.array([pipeline.graph.graphlets.scanned[0], sum(binned), pipeline.model.roles.tokens])

        before = done()
        engine.ingest(later[LONGEST_STEP:])
        return done() - before

    monkeypatch.setattr("attrwalk_stream.roles.assignment.cached_bins", counting)
    alone, beside_a_giant = work_after(home[:0]), work_after(among("far", 100_000, 40 * LONGEST_STEP))
    assert beside_a_giant[0] == alone[0] > 0  # list entries scanned
    assert beside_a_giant[1] < 1.6 * alone[1]  # nodes looked at: the sweep and some walks go anywhere, on a budget
    assert beside_a_giant[2] <= alone[2]  # tokens trained

"""What follows what, weights and types: as features, and under the bounds on memory."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.prediction.features import HISTORY_FEATURES, Queries
from attrwalk_stream.prediction.proposals import A_FOLLOWER, A_RECENT_DESTINATION, placeholders
from attrwalk_stream.runtime.handles import coordinator_of
from tests.prediction.test_scoring import examples_of
from tests.support.streams import assert_same_results, engine_after, messy_stream


def shoppers(count=500, seed=0):
    """Synthetic events with shared times, signed weights and types, among so few items that no count is lost."""
    rng = np.random.default_rng(seed)
    events = {"src": rng.integers(25, size=count), "dst": rng.integers(14, size=count), "ts": np.arange(count) // 3}
    events |= {"weight": rng.normal(size=count).round(1), "type": rng.choice(["view", "cart", "buy"], count)}
    return pd.DataFrame(events).drop_duplicates(["src", "dst", "ts"], ignore_index=True)


def test_what_follows_what_equals_a_count_over_strictly_earlier_events():
    events = shoppers()
    features = examples_of(engine_after(events, bipartite=True))
    latest, follows, received = defaultdict(list), Counter(), Counter()
    for _, moment in events.groupby("ts"):
        for row, src, dst in moment[["src", "dst"]].itertuples():
            weights = {item: 0.8**k / np.sqrt(1 + received[item]) for k, item in enumerate(latest[src][:10])}
            after = sum(weight * follows[item, dst] for item, weight in weights.items())
            before = sum(weight * follows[dst, item] for item, weight in weights.items())
            found = features.loc[row, ["sequence_after", "sequence_before", "sequence_score"]]
            np.testing.assert_allclose(found, [after, before, (after + before) / (1 + received[dst]) ** 0.25], 1e-4)
        for src, dst in moment[["src", "dst"]].to_numpy():
            others = [item for item in latest[src] if item != dst]
            follows.update({(item, dst): 0.85**k for k, item in enumerate(others[:10])})
            latest[src], received[dst] = [dst, *others], received[dst] + 1
    assert (features["sequence_score"] > 0).mean() > 0.7


def test_weights_and_types_are_those_of_strictly_earlier_events():
    events = shoppers(300)
    features = examples_of(engine_after(events, bipartite=True))
    numbers = {name: 1 + place for place, name in enumerate(events["type"].unique())}
    for row, src, dst, ts in events[["src", "dst", "ts"]][40:].itertuples():
        received = events[(events["ts"] < ts) & (events["dst"] == dst)]
        forward = received[received["src"] == src]
        if 0 < len(received) <= 32:
            expected = {
                "dst_received_mean_weight": np.arcsinh(received["weight"]).mean(),
                "dst_received_negative": (received["weight"] < 0).mean(),
                "dst_received_last_type": numbers[received["type"].iloc[-1]],
                "forward_last_weight": np.arcsinh(forward["weight"].iloc[-1]) if len(forward) else np.nan,
                "forward_types": sum(2 ** numbers[name] for name in set(forward["type"])),
            }
            np.testing.assert_allclose(features.loc[row, list(expected)], list(expected.values()), atol=1e-5)


@pytest.mark.parametrize(
    ("way", "chance"), [(A_FOLLOWER, "sequence_chance"), (A_RECENT_DESTINATION, "dst_recent_share")]
)
def test_negatives_are_drawn_as_often_as_the_loss_assumes(way, chance):
    events = shoppers(6_000)
    events.loc[5_000:, "dst"] %= 5  # so that recent destinations differ from earlier ones
    pipeline = coordinator_of(engine_after(events, bipartite=True)).pipeline
    count = 20_000
    dst = placeholders(np.full(count, way), np.random.default_rng(0).random(count))
    queries = Queries.of(np.zeros(count, np.int32), dst, np.full(count, pipeline.graph.history.present))
    drawn = pd.DataFrame(pipeline.predictor.describe(pipeline.graph, queries, 1).history, columns=HISTORY_FEATURES)
    by_node = drawn.groupby(["dst_age", "dst_received_decayed_100000"])[chance]
    assert by_node.ngroups == 14
    np.testing.assert_allclose(by_node.size() / count, by_node.first(), atol=0.01)


@pytest.fixture
def few_seats(monkeypatch):
    monkeypatch.setattr("attrwalk_stream.graph.sequences.MOST_TABLES", 24)
    monkeypatch.setattr("attrwalk_stream.embedding.offsets.MOST_NODES", 40)


def typed_stream(count):
    events = messy_stream(count)
    return events.assign(type=events["id"] % 3, weight=events["weight"] - 0.3)


@pytest.mark.usefixtures("few_seats")
def test_where_seats_are_short_memory_is_bounded_and_batches_change_nothing(tmp_path):
    events, settings = typed_stream(3_000), {"window": 200}
    whole = engine_after(events, **settings)
    for start in range(0, len(events), 1_100):
        with Engine.open(tmp_path / "store", batch_size=97, **settings) as engine:
            engine.ingest(events[start : start + 1_100], sort=False)
    assert_same_results(whole, Engine.open(tmp_path / "store", read_only=True), ignored=["behind_seconds"])
    pipeline = coordinator_of(whole).pipeline
    assert len(pipeline.graph) > 100
    assert (pipeline.graph.history.sequences.heads.records.array["table"] > 0).sum() == 24
    assert (pipeline.graph.history.nodes.records.array["offset_row"] > 0).sum() == 40


@pytest.mark.parametrize("are_seats_short", [False, True])
def test_no_feature_at_a_time_depends_on_the_events_of_that_time(request, are_seats_short):
    if are_seats_short:
        request.getfixturevalue("few_seats")
    events = typed_stream(4_000).assign(ts=np.append(np.arange(1_000) // 4, np.full(3_000, 251)))
    engine = engine_after(events[:1_000])
    pipeline = coordinator_of(engine).pipeline
    src, dst = np.random.default_rng(0).integers(len(pipeline.graph), size=(2, 2_000), dtype=np.int32)
    queries = Queries.of(src, dst, np.full(2_000, 251 * engine_ticks(engine)), 2)

    before = pipeline.predictor.describe(pipeline.graph, queries, 1).history
    steps = pipeline.steps
    engine.ingest(events[1_000:])
    assert pipeline.steps > steps + 1
    np.testing.assert_array_equal(pipeline.predictor.describe(pipeline.graph, queries, 1).history, before)
    new = [name.startswith(("sequence_", "offset_")) or "weight" in name or "type" in name for name in HISTORY_FEATURES]
    assert np.nanmax(np.abs(before[:, new]), axis=0).all()


def test_nor_after_a_moment_without_adds_in_which_offsets_learned():
    events = typed_stream(4_000).query("op == 'add'").drop(columns="id")
    engine = engine_after(events[:1_000].assign(ts=np.arange(1_000)))
    engine.ingest(events[:1].assign(op="delete", ts=1_000))
    engine.refit()
    pairs = events[-200:][["src", "dst"]].assign(ts=1_001)
    before = engine.score(pairs)
    engine.ingest(events[1_000:].assign(ts=1_001))
    np.testing.assert_array_equal(engine.score(pairs), before)


def engine_ticks(engine):
    return coordinator_of(engine).ingestor.clock.ticks_per_number


def test_a_forgotten_node_leaves_no_count_and_no_offset():
    engine = engine_after(shoppers(1_000), bipartite=True)
    pipeline = coordinator_of(engine).pipeline
    buckets, offsets = pipeline.graph.history.sequences.buckets.records, pipeline.predictor.offsets
    offset = offsets.of(pipeline.graph, pipeline.graph.index_of(np.array([1])))[0]
    assert offset.any()
    assert (buckets.array["after"] + buckets.array["before"] > 0).sum() == 14 * 13
    engine.forget(coordinator_of(engine).ingestor.nodes.ids[1], kind="dst")
    assert (buckets.array["after"] + buckets.array["before"] > 0).sum() == 13 * 12
    assert not (offsets.inputs.array == offset).all(axis=1).any()

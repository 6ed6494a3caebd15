"""What is there for speed changes no result."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine, arrays
from attrwalk_stream.graph.bulk import count_all
from attrwalk_stream.prediction.forest import Forest
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.streams import assert_same_results, engine_after, messy_stream


@pytest.mark.parametrize("leaves", [2, 31, 32])
def test_the_forest_gives_lightgbms_own_bits(leaves):
    rng = np.random.default_rng(leaves)
    rows = (rng.normal(size=(3_000, 8)) * 10.0 ** np.arange(-4, 4)).round(4).astype(np.float32)
    target = np.sin(rows.argsort(axis=0) / 300).sum(axis=1) + np.sign(rows).sum(axis=1)
    rows[:, :4][rng.random((3_000, 4)) < 0.2] = np.nan
    booster = lightgbm.train({"num_leaves": leaves, "verbosity": -1}, lightgbm.Dataset(rows, target), 30)
    forest = Forest.parse(booster.model_to_string())
    on_the_edge = rng.choice(forest.splits["threshold"], (500, 8))
    gaps = np.where(rng.random(rows.shape) < 0.3, np.nan, rows)  # also where training saw none
    asked = np.vstack([rows, gaps, on_the_edge, np.nextafter(on_the_edge, 1e9)]).astype(np.float32)
    np.testing.assert_array_equal(forest(asked), booster.predict(asked))


def test_scores_do_not_depend_on_threads_or_on_the_other_pairs(monkeypatch):
    engine = engine_after(messy_stream(1_200))
    pairs = pd.DataFrame(np.random.default_rng(0).integers(160, size=(300, 2)), columns=["src", "dst"])
    one_by_one = [engine.score(pairs[at : at + 1])[0] for at in range(len(pairs))]
    monkeypatch.setattr("attrwalk_stream.prediction.predictor.PAIRS_AT_ONCE", 17)
    monkeypatch.setattr("attrwalk_stream.prediction.predictor.thread_count", lambda: 3)
    assert engine.score(pairs).tolist() == one_by_one


def test_a_scorer_trained_beside_ingest_takes_over_at_one_position_whatever_happens(tmp_path, monkeypatch):
    for name, value in {"YOUNG_UNTIL": 100, "EVENTS_DURING_TRAINING": 300, "LONGEST_WAIT_FOR_SCORER": 600}.items():
        monkeypatch.setattr(f"attrwalk_stream.pipeline.{name}", value)
    events, in_turn = messy_stream(2_500), Engine.open()
    in_turn.pipeline.succession.may_use_a_thread = False
    in_turn.ingest(events, sort=False)
    stops_in_training = 0
    for start in range(0, len(events), 250):
        with Engine.open(tmp_path) as engine:
            engine.ingest(events[start : start + 250], sort=False)
            stops_in_training += engine.pipeline.succession.due > 0
    assert stops_in_training >= 2 <= in_turn.status()["scorers_trained"]
    assert_same_results(engine, in_turn)


def test_a_burst_of_expiries_is_counted_anew_exactly_wherever_batches_are_cut(monkeypatch):
    recounts = []
    monkeypatch.setattr("attrwalk_stream.graph.graph.BURST", 40)
    monkeypatch.setattr("attrwalk_stream.graph.graph.count_all", lambda lists: recounts.append(1) or count_all(lists))
    events = messy_stream(2_400, nodes=60).drop(columns="id")
    events["ts"] += 150 * (events.index // 700)
    whole, in_parts = engine_after(events, window=250), Engine.open(window=250)
    assert len(recounts) >= 2
    for start in range(0, len(events), 351):
        in_parts.ingest(events[start : start + 351], sort=False)
        assert_orbits_equal_orca(in_parts.attributes(), *in_parts.edges()[["src", "dst"]].to_numpy().T)
    assert_same_results(whole, in_parts)


def test_large_arrays_and_checkpoints_in_parts_lose_nothing(tmp_path, monkeypatch):
    events = messy_stream(1_500)
    expected = engine_after(events, window=150)
    for name, value in {
        "arrays.LARGE_BYTES": 1,
        "store.checkpoint.PART_BYTES": 5_000,
        "tables.EDGES_AT_ONCE": 50,
        "tables.NODES_AT_ONCE": 7,
        "pipeline.EVENTS_WORTH_A_THREAD": 1,
        "pipeline.thread_count": lambda: 2,
    }.items():
        monkeypatch.setattr(f"attrwalk_stream.{name}", value)
    for start in range(0, len(events), 500):
        with Engine.open(tmp_path, window=150) as engine:
            engine.ingest(events[start : start + 500], sort=False)
            engine.checkpoint()
            stored = engine.keeper.store.read("SELECT src, dst FROM edges").to_pandas()
    assert_same_results(engine, expected)
    pd.testing.assert_frame_equal(stored, expected.edges()[["src", "dst"]])

    rows = arrays.Rows(np.dtype((np.int32, 3)))
    for part in np.array_split(values := np.arange(900_000).reshape(-1, 3), 7):
        rows.append(part)
    np.testing.assert_array_equal(rows.array, values)

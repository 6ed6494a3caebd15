"""What is there for speed changes no result."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.numeric import arrays
from attrwalk_stream.prediction.forest import Forest
from attrwalk_stream.runtime.handles import coordinator_of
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


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seen", [[0.0], [np.nan], [np.inf], [-np.inf], [np.nan, np.inf, -np.inf]], ids=str)
def test_the_forest_gives_lightgbms_bits_for_infinities_and_nan(seen):
    rng, largest = np.random.default_rng(0), np.finfo(np.float32).max
    rows, is_odd = rng.normal(size=(1_000, 4)).astype(np.float32), rng.random((1_000, 4)) < 0.3
    rows[is_odd] = rng.choice(seen, is_odd.sum())
    data = lightgbm.Dataset(rows, is_odd @ np.arange(1.0, 5))
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, data, 10)
    asked = np.vstack([np.where(is_odd, np.float32(odd), rows) for odd in (np.inf, -np.inf, np.nan, largest, -largest)])
    np.testing.assert_array_equal(Forest.parse(booster.model_to_string())(asked), booster.predict(asked, num_threads=1))


def test_scores_do_not_depend_on_threads_or_on_the_other_pairs(monkeypatch):
    engine = engine_after(messy_stream(1_200))
    pairs = pd.DataFrame(np.random.default_rng(0).integers(160, size=(300, 2)), columns=["src", "dst"])
    one_by_one = [engine.score(pairs[at : at + 1])[0] for at in range(len(pairs))]
    monkeypatch.setattr("attrwalk_stream.prediction.predictor.PAIRS_AT_ONCE", 17)
    monkeypatch.setattr("attrwalk_stream.prediction.predictor.thread_count", lambda: 3)
    assert engine.score(pairs).tolist() == one_by_one


def test_a_scorer_trained_beside_ingest_takes_over_at_one_position_whatever_happens(tmp_path, monkeypatch):
    for name, value in {"YOUNG_UNTIL": 100, "EVENTS_DURING_TRAINING": 300, "LONGEST_WAIT_FOR_SCORER": 600}.items():
        monkeypatch.setattr(f"attrwalk_stream.runtime.pipeline.{name}", value)
    events, in_turn = messy_stream(2_500), Engine.open()
    coordinator_of(in_turn).pipeline.training.may_use_a_thread = False
    in_turn.ingest(events, sort=False)
    stops_in_training = 0
    for start in range(0, len(events), 250):
        with Engine.open(tmp_path) as engine:
            engine.ingest(events[start : start + 250], sort=False)
            stops_in_training += coordinator_of(engine).pipeline.training.due > 0
    assert stops_in_training >= 2 <= in_turn.status()["scorers_trained"]
    assert_same_results(engine, in_turn)


def test_counting_anew_gives_the_same_model_as_edge_by_edge(monkeypatch):
    events, recounts = messy_stream(2_400, nodes=60), []
    edge_by_edge, anew = engine_after(events, window=250), Engine.open(window=250)
    monkeypatch.setattr("attrwalk_stream.graph.graph.WORTH_A_RECOUNT", 0)
    monkeypatch.setattr("attrwalk_stream.graph.graph.takes_less", lambda *_: recounts.append(1) or len(recounts) % 3)
    for start in range(0, len(events), 351):
        anew.ingest(events[start : start + 351], sort=False)
        assert_orbits_equal_orca(anew.attributes(), *anew.edges()[["src", "dst"]].to_numpy().T)
    assert len(recounts) >= 6
    assert_same_results(edge_by_edge, anew)
    assert coordinator_of(edge_by_edge).pipeline.assignment.retyped == coordinator_of(anew).pipeline.assignment.retyped


def test_two_celebrities_with_the_same_fans_are_not_scanned_for_each_fan():
    fans, graph = 30_000, Graph(False, np.zeros(0, int))
    events = Events.adding(2 + np.arange(2 * fans) // 2, np.arange(2 * fans) % 2)
    for start in range(0, events.size, 4_096):
        graph.apply(events.between(start, start + 4_096), np.zeros(fans + 2, np.int32), NO_WINDOW)
    assert graph.graphlets.scanned[0] < fans**2 / 10
    assert sorted(set(graph.graphlets.squares.array)) == [fans - 1, fans * (fans - 1) // 2]


def test_large_arrays_and_checkpoints_in_parts_lose_nothing(tmp_path, monkeypatch):
    events = messy_stream(1_500)
    expected = engine_after(events, window=150)
    for name, value in {
        "numeric.arrays.LARGE_BYTES": 1,
        "store.checkpoint.PART_BYTES": 5_000,
        "runtime.tables.EDGES_AT_ONCE": 50,
        "runtime.tables.NODES_AT_ONCE": 7,
        "runtime.pipeline.EVENTS_WORTH_A_THREAD": 1,
        "runtime.pipeline.thread_count": lambda: 2,
    }.items():
        monkeypatch.setattr(f"attrwalk_stream.{name}", value)
    for start in range(0, len(events), 500):
        with Engine.open(tmp_path, window=150) as engine:
            engine.ingest(events[start : start + 500], sort=False)
            engine.checkpoint()
            stored = coordinator_of(engine).store.read("SELECT src, dst FROM edges").to_pandas()
    assert_same_results(engine, expected)
    pd.testing.assert_frame_equal(stored, expected.edges()[["src", "dst"]])

    rows = arrays.Rows(np.dtype((np.int32, 3)))
    for part in np.array_split(values := np.arange(900_000).reshape(-1, 3), 7):
        rows.append(part)
    np.testing.assert_array_equal(rows.array, values)

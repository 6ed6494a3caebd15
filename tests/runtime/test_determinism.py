"""One order of events gives one model."""

import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import assert_same_results, engine_after, messy_stream, results

EVENTS = messy_stream()


@pytest.fixture(scope="module", params=[{}, {"window": 400, "undirected": True}, {"bipartite": True}], ids=str)
def settings(request):
    return request.param


@pytest.fixture(scope="module")
def in_one_batch(settings):
    engine = engine_after(EVENTS, **settings)
    assert engine.status()["scorer"] == "trained"
    assert engine.status()["duplicates"] > 0
    return engine


def test_neither_batch_sizes_nor_reading_between_batches_change_a_result(settings, in_one_batch):
    cuts = np.unique([*range(40), *np.random.default_rng(0).integers(len(EVENTS), size=40), len(EVENTS)])
    engine = Engine.open(**settings)
    for start, stop in pairwise(cuts):
        engine.ingest(EVENTS[start:stop], sort=False)
        engine.roles()
        engine.score(EVENTS[:5][["src", "dst"]])
    assert_same_results(engine, in_one_batch)


def test_stops_and_crashes_change_no_result(settings, in_one_batch, tmp_path):
    for number, start in enumerate(range(0, len(EVENTS), 1_100)):
        engine = Engine.open(tmp_path, **({} if number else settings))
        engine.ingest(EVENTS[start : start + 1_100], sort=False)
        if number % 2:
            coordinator_of(engine).checkpoint = lambda: None  # the next opening must replay the log
        engine.close()
    assert_same_results(Engine.open(tmp_path, read_only=True), in_one_batch)


def test_fresh_processes_agree_whatever_their_threads_and_another_seed_differs(tmp_path):
    EVENTS.to_parquet(tmp_path / "events.parquet")

    def run(threads, seed):
        pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "PYTHONHASHSEED")
        store = tmp_path / f"{threads}-{seed}"
        command = ["run", tmp_path / "events.parquet", "--store", store, "--no-prefect", "--seed", seed]
        environment = os.environ | dict.fromkeys(pools, threads)
        subprocess.run([sys.executable, "-m", "attrwalk_stream", *command], env=environment, check=True)
        return Engine.open(store, read_only=True)

    first = run(threads="1", seed="0")
    assert_same_results(first, run(threads="2", seed="0"))
    ours, others = results(first), results(run(threads="2", seed="1"))
    assert ours["attributes"].equals(others["attributes"])
    assert not any(ours[name].equals(others[name]) for name in ("roles", "embeddings", "scores"))

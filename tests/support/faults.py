"""Kills a writer again and again while it follows a topic, restarts the broker, and checks what is left."""

import logging
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter

import duckdb
import numpy as np
from kafka.errors import KafkaError

from attrwalk_stream import Engine
from attrwalk_stream.errors import SourceError, StoreError
from attrwalk_stream.orchestration.loop import Job, ingest
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.runtime import coordinator as coordinator
from attrwalk_stream.store.access import status_of
from attrwalk_stream.store.database import Store
from tests.support.broker import event, send
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.servers import eventually
from tests.support.streams import assert_same_results, engine_after, messy_stream

SETTINGS = {"window": 2_000, "retention": 10**6, "batch_size": 50}
MOMENTS = {
    "commit": (coordinator, "commit", 0.004),
    "checkpoint": (coordinator, "write_checkpoint", 0.05),
    "DuckDB's checkpoint": (Store, "fold_journal", 0.01),
    "refit": (Phi, "refitted", 0.004),
    "training": (Scorer, "trained", 0.05),
}
"""What to wrap, and about how long it takes."""


def doomed_run(job, seed, aim, note):
    """Follows the topic until it kills itself: within the moment `aim` if that comes, or else at any time."""
    rng, inside = random.Random(seed), []
    logging.disable()
    coordinator.CHECKPOINT_SECONDS, coordinator.WORK_PER_CHECKPOINT = rng.uniform(0, 0.3), 0

    def die():
        note.write_text(inside[-1] if inside else "elsewhere")
        os.kill(os.getpid(), signal.SIGKILL)

    def wrap(name, owner, attribute, seconds):
        work = getattr(owner, attribute)

        def watched(*arguments):
            inside.append(name)
            if name == aim and rng.random() < 0.6:
                threading.Timer(rng.uniform(0, seconds), die).start()
            try:
                return work(*arguments)
            finally:
                inside.pop()

        setattr(owner, attribute, watched)

    for name, where in MOMENTS.items():
        wrap(name, *where)
    threading.Timer(rng.uniform(0.05, 1.5) if aim == "any" else 2.5, die).start()
    ingest(job)


def run_faults(broker, topic, folder, kills, restarts, events_per_kill=300):
    """Returns how many kills fell in which moment."""
    events = messy_stream((kills + restarts) * events_per_kill, nodes=400).drop(columns="id")
    events["ts"] += np.random.default_rng(0).integers(4, size=len(events)) * 5  # four producers' clocks
    events["weight"] = events.index  # tells the events apart without ids, whose check would hide a double
    slices = iter(np.array_split(events.to_dict("records"), kills + restarts))
    store, note, rng, moments = folder / "store", folder / "moment", random.Random(0), Counter()
    job = Job(str(topic), str(store), SETTINGS, until_caught_up=False)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support.faults", "gensim.models", "sklearn.cluster", "lightgbm"])

    def produce():
        records = [event(**record) for record in next(slices)]
        eventually(lambda: _takes_writes(topic))
        for partition in range(3):
            send(topic, records[partition::3], partition)

    def caught_up():
        try:
            return sum(sum(p["offsets"].values()) for p in status_of(store)["positions"].values()) == sum(
                topic.present_end()[1].values()
            )
        except StoreError:
            return False

    for turn, fault in enumerate(rng.sample(["kill"] * kills + ["restart"] * restarts, kills + restarts)):
        if fault == "kill":
            produce()
            aim = [*MOMENTS, "any"][moments.total() % (len(MOMENTS) + 1)]
            (writer := processes.Process(target=doomed_run, args=[job, turn, aim, note])).start()
            writer.join()
            assert writer.exitcode == -signal.SIGKILL
            moments[note.read_text()] += 1
            continue
        topic.create_if_missing(3)
        (writer := processes.Process(target=ingest, args=[job])).start()
        try:
            eventually(
                lambda: (
                    (store / "writer").exists()
                    and (store / "store.duckdb").exists()
                    and status_of(store).get("reading")
                )
            )
            broker.kill()
            broker.start()
            produce()
            eventually(caught_up)
        finally:
            writer.terminate()
            writer.join()
        assert writer.exitcode == 0

    ingest(Job(str(topic), str(store), SETTINGS, until_caught_up=True))
    _check(store, events)
    return moments


def _takes_writes(topic):
    try:
        topic.create_if_missing(3)
        return len(topic.present_end()[1]) == 3
    except SourceError, KafkaError:
        time.sleep(0.5)
        return False


def _check(store, events):
    with duckdb.connect(store / "store.duckdb", read_only=True) as connection:
        order = connection.sql("SELECT weight::INTEGER FROM internal.log ORDER BY position").df().iloc[:, 0]
    assert sorted(order) == list(events.index)
    survivor = Engine.open(store, read_only=True)
    assert_same_results(survivor, engine_after(events.loc[order], **SETTINGS))
    assert_orbits_equal_orca(survivor.attributes(), survivor.edges()["src"], survivor.edges()["dst"])

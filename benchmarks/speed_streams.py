"""The whole pipeline with default settings: beside a bare Kafka loop, dynnode2vec and LightGBM, and at scale."""

import json
import resource
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import pairwise, product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from kafka import KafkaConsumer, TopicPartition

from attrwalk_stream import Engine
from attrwalk_stream.connectors.kafka.producer import open_producer, send_all
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.orchestration.loop import Job, ingest
from attrwalk_stream.system.tuning import tuned_for_reading_ahead
from benchmarks.figures import Figure, repeated, timed
from benchmarks.graphs import SHAPES, as_events, power_law_edges
from benchmarks.peers import peer_on
from benchmarks.streams import path_of
from tests.support.broker import running_broker

PARTITIONS, SNAPSHOTS, AT_ONCE = 3, 50, 16_384


def mathoverflow():
    events = pd.read_csv(path_of("MathOverflow"), sep=" ", names=["src", "dst", "ts"], dtype={"src": str, "dst": str})
    return events.sort_values("ts", kind="stable", ignore_index=True)


def warm_up():
    """Imports and loading the kernels belong to start-up, which `commands` times."""
    with Engine.open() as engine:
        engine.ingest(as_events(power_law_edges(2_000, 500)))


def work_done(status):
    return f"{status['tokens']:,} tokens, {status['refits']} refits, {status['scorers_trained']} scorers"


def fill(topic, events):
    topic.create_if_missing(PARTITIONS)
    with closing(open_producer(topic)) as producer:
        for start in range(0, len(events), AT_ONCE):
            rows = events[start : start + AT_ONCE].to_dict("records")
            send_all(producer, topic, [(row["src"].encode(), json.dumps(row).encode()) for row in rows])


def bare_loop(topic, count):
    with closing(
        KafkaConsumer(bootstrap_servers=topic.servers, auto_offset_reset="earliest", enable_auto_commit=False)
    ) as consumer:
        consumer.assign([TopicPartition(topic.name, number) for number in range(PARTITIONS)])
        while count:
            for records in consumer.poll(100, max_records=AT_ONCE).values():
                count -= len([json.loads(record.value) for record in records])


def kafka():
    warm_up()
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker:
        for name, events in (("MathOverflow", mathoverflow()), ("1M-edges", as_events(power_law_edges(10**6, 10**5)))):
            fill(topic := Topic(broker.address, name), events)
            bare = repeated(bare_loop, topic, len(events), times=2)
            with tuned_for_reading_ahead():  # as the command is
                runs = [
                    ingest(Job(str(topic), f"{scratch}/{name}-{run}", {}, until_caught_up=True)) for run in range(2)
                ]
            assert {run.new_events for run in runs} == {len(events)}
            ours, seconds = runs[0], np.array([run.seconds for run in runs])
            stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in ours.stage_seconds.items())
            note = f"{seconds.mean():.1f} s ({stages}); {np.median(bare):.1f} s; {work_done(ours.status)}"
            yield Figure(f"Kafka to the store, {name}, share of a bare loop's rate", bare / seconds, note, 0.25)


def snapshots():
    warm_up()
    events, engine = mathoverflow(), Engine.open()

    def follow():
        for start, stop in pairwise(np.linspace(0, len(events), SNAPSHOTS + 1).astype(int)):
            engine.ingest(events[start:stop])
            engine.embeddings()

    ours, theirs = timed(follow)[0], peer_on("dynnode2vec", events[["src", "dst"]].to_numpy(int), 0, SNAPSHOTS)[0]
    note = f"{ours:.1f} s; {theirs:.0f} s; {work_done(engine.status())}"
    yield Figure("Embeddings over 50 snapshots of MathOverflow, times dynnode2vec", theirs / ours, note, 50)


def scoring():
    import lightgbm

    engine, rng = Engine.open(), np.random.default_rng(0)
    engine.ingest(mathoverflow()[:100_000])
    pairs = pd.DataFrame(rng.choice(engine.roles().index, (10**6, 2)), columns=["src", "dst"])
    rows = rng.random((10**6, 56), np.float32)
    data = lightgbm.Dataset(rows[:50_000], rows[:50_000, :8].sum(axis=1) + rng.normal(size=50_000) > 4)
    theirs = repeated(lightgbm.train({"objective": "binary", "verbosity": -1}, data, 100).predict, rows)
    ours = repeated(engine.score, pairs)
    note = f"{np.median(ours):.1f} s; {np.median(theirs):.1f} s"
    yield Figure("Scoring 1M pairs, share of LightGBM's bare rate", theirs / ours, note, 0.4)


def shapes(sizes=(100_000, 1_000_000)):
    warm_up()
    for size, (name, make), has_window in product(sizes, SHAPES.items(), (False, True)):
        with TemporaryDirectory() as folder, Engine.open(folder, window=size // 5 if has_window else None) as engine:
            edges = make(size)
            batches = (as_events(edges[start : start + AT_ONCE], start) for start in range(0, size, AT_ONCE))
            seconds = sum(timed(engine.ingest, batch)[0] for batch in batches)
            job = f"Events a second, {name}, {size:,} edges{', a window of a fifth' * has_window}"
            yield Figure(job, size / seconds, work_done(engine.status()))


def large_shapes():
    yield from shapes([10_000_000])


def _grown(folder, edges):
    """In a process of its own, for the sake of its peak memory. The last 20 batches have 1,000 events."""
    warm_up()
    last = len(np.load(edges, "r")) - 20_000
    with Engine.open(folder) as engine:

        def seconds_for(start, count):
            return timed(engine.ingest, as_events(np.load(edges, "r")[start : start + count], start))[0]

        seconds = sum(seconds_for(start, 20_000) for start in range(0, last, 20_000))
        engine.checkpoint()
        batches = [seconds_for(start, 1_000) for start in range(last, last + 20_000, 1_000)]
    return seconds, np.mean(batches), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scale():
    found = {}
    for size in (10**6, 10**7):
        with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("forkserver")) as own:
            own.submit(int).result()  # a child inherits its parent's peak, so it starts before the graph is drawn
            np.save(edges := f"{scratch}/edges.npy", power_law_edges(size, size // 10).astype(np.int32))
            found[size] = own.submit(_grown, f"{scratch}/store", edges).result()
            reopening = timed(lambda: Engine.open(f"{scratch}/store").close())[0]
    (_, small, _), (ingesting, large, peak) = found.values()
    note = f"{1_000 * large:.0f} ms; {1_000 * small:.0f} ms; means of 20"
    yield Figure("A batch of 1,000 at 10M edges, times its time at 1M", large / small, note, most=3)
    yield Figure("Peak GiB at 10M edges and 1M nodes", peak, most=4)
    yield Figure(
        "Reopening that, share of ingesting", reopening / ingesting, f"{reopening:.0f} s; {ingesting:.0f} s", most=0.1
    )

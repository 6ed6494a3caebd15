"""The HTTP API on a synthetic power-law graph of a million edges, idle and during ingest from a real Kafka.

python -m benchmarks.serving
"""

import json
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from attrwalk_stream import Engine
from attrwalk_stream.connectors.kafka.producer import open_producer, send_all
from attrwalk_stream.connectors.kafka.topic import Topic
from benchmarks.graphs import as_events, power_law_edges
from benchmarks.streams import print_header, print_row
from tests.support.broker import running_broker
from tests.support.servers import command, eventually

EDGES, NODES, BACKLOG, LIVE = 1_000_000, 100_000, 200_000, 100_000
QUERIES_A_SECOND, EVENTS_A_SECOND, MOST_COST = 50, 5_000, 0.25


_own = threading.local()


def top_ten(client, node):
    """By the standard library's client, which takes least from the two cores that it shares with the server."""
    if getattr(_own, "url", None) != client.base_url:
        _own.url, _own.connection = client.base_url, HTTPConnection(client.base_url.host, client.base_url.port)
    started = time.perf_counter()
    _own.connection.request("GET", f"/v1/recommend?node={node}&k=10")
    assert len(json.load(_own.connection.getresponse())["results"]) == 10
    return time.perf_counter() - started


def report(name, seconds):
    print_row(name, len(seconds), *(f"{1_000 * value:,.1f}" for value in np.quantile(seconds, [0.5, 0.99])))


def send(producer, topic, events):
    send_all(producer, topic, [(None, json.dumps(row).encode()) for row in events.to_dict("records")])


def backlog_rate(client, nodes):
    """Events a second while the backlog lasts. Queries start on the clock, whether or not the last was answered.

    It ends before the first checkpoint, which would otherwise fall in the slower run alone.
    """

    def committed():
        return client.get("healthz").json()["commit"]

    eventually(lambda: committed() > EDGES + 10_000)
    before, started, asked = committed(), time.perf_counter(), []
    with ThreadPoolExecutor(256) as pool:
        for turn in range(10**9):
            time.sleep(max(started + turn / QUERIES_A_SECOND - time.perf_counter(), 0))
            asked += [pool.submit(top_ten, client, nodes[turn % len(nodes)])] if len(nodes) else []
            if turn % 10 == 0 and committed() == EDGES + BACKLOG:
                return (EDGES + BACKLOG - before) / (time.perf_counter() - started), [one.result() for one in asked]
    raise AssertionError


def delays(client, producer, topic, events):
    """From sending a newcomer's first event to an answer that knows the newcomer, amid a steady stream."""
    sent, seen, size = [], [], EVENTS_A_SECOND // 10

    def watch():
        for number in range(len(events) // size):
            while not client.get("v1/recommend", params={"node": f"probe-{number}"}).json()["known"]:
                time.sleep(0.02)
            seen.append(time.perf_counter())

    (watcher := threading.Thread(target=watch)).start()
    started = time.perf_counter()
    for number in range(len(events) // size):
        time.sleep(max(started + number / 10 - time.perf_counter(), 0))
        part = events[number * size : (number + 1) * size].copy()
        part.iloc[0, 0] = f"probe-{number}"
        sent.append(time.perf_counter())
        send(producer, topic, part)
    watcher.join()
    return np.subtract(seen, sent)


def main():
    events = as_events(power_law_edges(EDGES + BACKLOG + LIVE, NODES))
    nodes = events["src"][:EDGES].sample(500, random_state=0).tolist()  # as often as they are active
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker:
        store, topic, rates = Path(scratch, "store"), Topic(broker.address, "events"), {}
        with Engine.open(store) as engine:
            engine.ingest(events[:EDGES])
        print_header("Milliseconds", "Samples", "p50", "p99")
        with command("serve", "--store", store) as (_, url), httpx.Client(base_url=url, trust_env=False) as client:
            report("Top 10, idle", [top_ten(client, node) for node in nodes])

        topic.create_if_missing(1)
        with closing(open_producer(topic)) as producer:
            send(producer, topic, events[EDGES : EDGES + BACKLOG])
            for name, asked in (("alone", []), ("with queries", nodes)):
                copy, limits = shutil.copytree(store, Path(scratch, name)), httpx.Limits(max_connections=None)
                with (
                    command("run", topic, "--store", copy, "--no-prefect") as (_, url),
                    httpx.Client(base_url=url, trust_env=False, timeout=60, limits=limits) as client,
                ):
                    rates[name], seconds = backlog_rate(client, asked)
                    if asked:
                        report("Top 10, while a backlog is ingested at full speed", seconds)
                        report("From an event to its effect", delays(client, producer, topic, events[-LIVE:]))
    cost = 1 - rates["with queries"] / rates["alone"]
    print("Events a second:", {name: round(rate) for name, rate in rates.items()}, f"The queries cost {cost:.0%}.")
    sys.exit(cost > MOST_COST)


if __name__ == "__main__":
    main()

"""Wrong times, junk, restores and signals, on a real broker and a real pipe."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from kafka import KafkaConsumer

from attrwalk_stream.store.access import status_of
from tests.support.broker import event, send
from tests.support.servers import eventually

START = 1_600_000_000


def chain(count, start=0):
    return [event(at, at + 1, ts=START + at) for at in range(start, start + count)]


def test_records_without_a_time_among_old_ones_expire_nothing(attrwalk, topic):
    send(topic, [*chain(3), event("x", "y"), event("y", "z")])
    status = attrwalk.run(topic, "--window", "30d")
    assert (status["edges"], status["held"]) == (3, 2)
    send(topic, chain(20, start=3))
    send(topic, [*chain(10, start=23), event("x", "y"), event("y", "z"), *chain(10, start=33)], partition=1)
    status = attrwalk.run(topic)
    assert [status[name] for name in ("edges", "expired", "late", "held", "dead_letters")] == [43, 0, 0, 0, 4]


def test_a_burst_of_junk_stops_no_topic_that_has_had_good_records(attrwalk, topic):
    send(topic, [*chain(1), *[b"junk"] * 300])
    assert attrwalk.run(topic)["dead_letters"] == 300
    send(topic, [b"junk"] * 300)
    assert attrwalk.run(topic, "--batch-size", 50)["dead_letters"] == 600


def test_a_restored_backup_sends_its_results_under_the_same_keys(attrwalk, topic):
    results = f"{topic.name}-results"
    options = "--surprise-topic", results, "--dead-letter-topic", results
    send(topic, chain(2))
    attrwalk.run(topic, *options)
    attrwalk("backup", "restored")
    for partition, start in ((2, 20), (1, 10)):  # read again, these two merge the other way round
        send(topic, [f"junk {partition}".encode(), *chain(3, start)], partition)
        attrwalk.run(topic, *options)
    attrwalk.run(topic, *options, "--store", "restored")

    consumer = KafkaConsumer(results, bootstrap_servers=topic.servers, auto_offset_reset="earliest")
    with closing(consumer):
        sent = [json.loads(next(consumer).value) for _ in range(2 + 2 * 8)]
    named = {(record["key"], record.get("src"), record.get("raw_base64")) for record in sent}
    assert len(named) == len({record["key"] for record in sent}) == 10


def test_a_signal_commits_every_line_that_was_sent_to_standard_input(tmp_path):
    command = [sys.executable, "-m", "attrwalk_stream", "run", "-", "--no-prefect", "--batch-size", "20", "--json"]
    lines = [f"{at % 50} {at % 47} {at}\n".encode() for at in range(3_000)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as run:
        run.stdin.write(b"".join(lines[:2_000]))
        run.stdin.flush()
        store = Path(tmp_path, "attrwalk-store")
        eventually(lambda: (store / "store.duckdb").exists() and status_of(store)["events"])
        run.stdin.write(b"".join(lines[2_000:]) + b"1 2 30")
        run.stdin.flush()
        run.send_signal(signal.SIGTERM)
        status = json.loads(run.stdout.read())
    assert (run.returncode, status["events"], status["dead_letters"]) == (0, 3_000, 1)

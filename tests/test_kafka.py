"""Against a real Apache Kafka broker."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from attrwalk_stream import Engine
from attrwalk_stream.sources.consumer import KafkaSource
from attrwalk_stream.sources.topic import Topic
from tests.broker import free_port
from tests.oracles import assert_orbits_equal_orca
from tests.streams import assert_same_results, messy_stream


@pytest.fixture
def topic(broker):
    return Topic(broker, f"edges-{uuid.uuid4().hex[:8]}")


def event(src, dst, **more):
    return json.dumps({"src": src, "dst": dst, **more}).encode()


def send(topic, values, partition=0, **options):
    topic.create_if_missing(partitions=3)
    with closing(KafkaProducer(bootstrap_servers=topic.servers, **options)) as producer:
        for receipt in [producer.send(topic.name, value, b"key", partition=partition) for value in values]:
            receipt.get(timeout=30)


def offsets_in(status):
    [position] = status["positions"].values()
    return position["offsets"]


def test_college_messages_through_three_partitions_and_prefect(attrwalk, data, topic):
    file = data / "temporal" / "CollegeMsg.txt.gz"
    assert attrwalk.json("produce", file, topic)["events"] == 59_835
    command = [sys.executable, "-m", "attrwalk_stream", "run", str(topic), "--until-caught-up", "--store", "kafka"]
    subprocess.run(command, check=True, timeout=600)
    attrwalk.run(file, "--store", "file")

    messages = pd.read_csv(file, sep=" ", header=None)
    for store in ("kafka", "file"):
        status = attrwalk.json("status", "--store", store)
        assert [status[name] for name in ("events", "nodes", "edges", "late")] == [59_835, 1_899, 13_838, 0]
        attrwalk("export", "attributes", "--store", store, "-o", "attributes.parquet")
        assert_orbits_equal_orca(pd.read_parquet("attributes.parquet").set_index("node"), messages[0], messages[1])

    offsets = offsets_in(attrwalk.json("status", "--store", "kafka"))
    assert len(offsets) == 3
    assert min(offsets.values()) > 15_000
    best = [row["node"] for row in attrwalk.json("recommend", "9", "--store", "kafka")]
    latest_partners = messages[messages[0] == 9][1].astype(str)[-20:]
    assert len(set(best) - {"9"}) == 10
    assert best[0] in set(latest_partners)


def test_a_tombstone_and_broken_json_stop_nothing_also_after_a_restart(attrwalk, topic):
    send(topic, [event("a", "b"), None, b'{"src": "a", ', event("b", "c")])
    for _ in range(2):
        status = attrwalk.run(topic, "--undirected")
        assert [status[name] for name in ("events", "edges", "dead_letters", "tombstones")] == [2, 2, 1, 1]
        assert offsets_in(status) == {"0": 4, "1": 0, "2": 0}
    assert attrwalk.rows("SELECT partition, position, raw FROM dead_letters") == [(0, 2, '{"src": "a", ')]
    assert abs(pd.Timestamp(status["newest"]).timestamp() - time.time()) < 600  # the records' own time


def test_a_second_run_takes_only_new_records_whatever_the_brokers_name(attrwalk, topic):
    send(topic, [event("a", "b")], compression_type="zstd")
    attrwalk.run(topic)
    send(topic, [event("b", "c"), event("c", "d")], partition=2, compression_type="lz4")
    status = attrwalk.run(str(topic).replace("127.0.0.1", "localhost"))
    assert (status["new_events"], status["events"]) == (2, 3)


def test_a_stop_in_the_middle_of_a_backlog_changes_no_result(attrwalk, topic):
    messy_stream(3_000).to_csv("events.csv", index=False)
    attrwalk("produce", "events.csv", topic)
    attrwalk.run(topic, "--store", "whole", "--window", 300)
    with (
        Engine.open("stopped", window=300, batch_size=700) as engine,
        closing(KafkaSource(topic, engine.settings, None, {}, until_caught_up=True)) as source,
    ):
        while not engine.status()["events"]:
            engine.consume(source.next_batch())
    assert 0 < attrwalk.run(topic, "--store", "stopped", "--batch-size", 111)["new_events"] < 2_900
    assert_same_results(*(Engine.open(store, read_only=True) for store in ("whole", "stopped")))


def test_produce_sends_the_documented_json_in_time_order_at_the_given_rate(attrwalk, topic):
    Path("events.csv").write_text("src,dst,ts,op\n007,7,2.5,delete\n" + "007,7,1,\n" * 20)
    attrwalk("produce", "events.csv", topic, "--rate", 20, "--partitions", 1)
    with closing(KafkaConsumer(bootstrap_servers=topic.servers, auto_offset_reset="earliest")) as consumer:
        consumer.assign([TopicPartition(topic.name, 0)])
        records = [next(consumer) for _ in range(21)]
    assert json.loads(records[0].value) == {"src": "007", "dst": "7", "ts": 1}
    assert json.loads(records[-1].value) == {"src": "007", "dst": "7", "ts": 2.5, "op": "delete"}
    assert records[-1].timestamp - records[0].timestamp > 500


def test_a_continuous_run_takes_records_as_they_come_and_stops_cleanly(attrwalk, topic):
    send(topic, [event("a", "b")])
    command = [sys.executable, "-m", "attrwalk_stream", "run", str(topic), "--no-prefect", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any("3 partitions" in line for line in run.stderr)
            assert f"being written by process {run.pid}" in attrwalk.refusal("run", topic, "--no-prefect")
            journal = Path("attrwalk-store/store.duckdb.wal")
            send(topic, [event("b", "the-second-one")], partition=1)
            deadline = time.monotonic() + 120
            while not (journal.exists() and b"the-second-one" in journal.read_bytes()):
                assert time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            os.kill(run.pid, signal.SIGTERM)
        assert json.loads(run.stdout.read())["events"] == 2
    assert run.returncode == 0


def test_a_misspelt_topic_and_an_unreachable_broker_get_one_line(attrwalk, topic):
    send(topic, [event("a", "b")])
    attrwalk.run(topic)
    before = attrwalk.json("status")
    assert f"did you mean {topic.name!r}" in attrwalk.refusal("run", f"{topic}x")
    assert "no Kafka broker answers" in attrwalk.refusal("run", f"kafka://127.0.0.1:{free_port()}/edges")
    assert "kafka://HOST:PORT/TOPIC" in attrwalk.refusal("run", f"kafka://{topic.servers}")
    assert attrwalk.json("status") == before
    with closing(KafkaAdminClient(bootstrap_servers=topic.servers)) as admin:
        assert f"{topic.name}x" not in admin.list_topics()


def test_records_lost_to_retention_are_not_skipped_in_silence(attrwalk, topic):
    send(topic, [event("a", "b")])
    attrwalk.run(topic)
    send(topic, [event("b", "c"), event("c", "d")])
    with closing(KafkaAdminClient(bootstrap_servers=topic.servers)) as admin:
        admin.delete_records({TopicPartition(topic.name, 0): 2})
    assert "no longer has offset 1 of partition 0" in attrwalk.refusal("run", topic, "--no-prefect")
    assert attrwalk.run(topic, "--store", "new")["events"] == 1


def test_a_topic_that_was_created_again_is_refused(attrwalk, topic):
    send(topic, [event("a", "b")])
    attrwalk.run(topic)
    with closing(KafkaAdminClient(bootstrap_servers=topic.servers)) as admin:
        admin.delete_topics([topic.name])
        while topic.name in admin.list_topics():
            time.sleep(0.1)
    send(topic, [event("x", "y"), event("y", "z")])
    assert "created again" in attrwalk.refusal("run", topic, "--no-prefect")

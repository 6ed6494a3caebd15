"""Against a real Apache Kafka broker."""

import base64
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import confluent_kafka
import numpy as np
import pandas as pd
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from attrwalk_stream import Engine, tasks
from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.broker import PASSWORD, USER, event, free_port, records_in, send
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.servers import eventually
from tests.support.streams import assert_same_results, engine_after, messy_stream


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
        closing(KafkaSource([topic], engine.settings, None, {}, until_caught_up=True)) as source,
    ):
        while not engine.status()["events"]:
            coordinator_of(engine).consume(source.next_batch())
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


@contextmanager
def following(attrwalk, topic, *options):
    command = [sys.executable, "-m", "attrwalk_stream", "run", str(topic), "--no-prefect", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any("partitions" in line for line in run.stderr)
            yield run
        finally:
            run.send_signal(signal.SIGCONT)
            run.terminate()
            run.wait()


def test_a_continuous_run_takes_new_records_and_partitions_answers_meanwhile_and_stops_cleanly(attrwalk, topic):
    send(topic, [event("a", "b")])
    with following(attrwalk, topic) as run:
        assert f"being written by process {run.pid}" in attrwalk.refusal("run", topic)
        with closing(topic.admin()) as admin:
            admin.create_partitions({topic.name: 4})
        send(topic, [event("b", "c")], partition=3)
        eventually(lambda: attrwalk.json("status")["events"] == 2)
        assert attrwalk.json("status")["source"] == "caught up"
        assert attrwalk.rows("SELECT degree FROM node_attributes WHERE node = 'b'") == [(2,)]
        run.terminate()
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
    assert attrwalk.run(topic, "--accept-gap")["events"] == 2


def create_again(topic, records):
    with closing(topic.admin()) as admin:
        admin.delete_topics([topic.name])
        eventually(lambda: topic.name not in admin.list_topics())
    send(topic, [event("x", number) for number in range(records)])


@pytest.mark.parametrize("records", [3, 8])
def test_a_topic_that_was_created_again_stops_the_run_with_a_way_on(attrwalk, topic, records):
    send(topic, [event("a", "b")] * 5)
    before = attrwalk.run(topic)
    create_again(topic, records)
    assert re.search("created again.*--accept-gap", attrwalk.refusal("run", topic, "--no-prefect"))
    assert attrwalk.json("status")["positions"] == before["positions"]
    assert attrwalk.run(topic, "--accept-gap")["events"] == 5 + records


def test_a_topic_that_is_created_again_during_a_run_adds_nothing(attrwalk, topic):
    send(topic, [event("a", "b")] * 5)
    with following(attrwalk, topic) as run:
        eventually(lambda: attrwalk.json("status")["events"] == 5)
        run.send_signal(signal.SIGSTOP)
        create_again(topic, 8)
        run.send_signal(signal.SIGCONT)
        assert run.wait(60) == 1
        assert "created again" in run.stderr.read()
    assert attrwalk.json("status")["events"] == 5


def test_a_partition_that_gives_nothing_is_stalled_and_never_caught_up(attrwalk, topic, monkeypatch):
    send(topic, [event("a", "b")])
    monkeypatch.setattr(KafkaConsumer, "poll", lambda *_, **__: {})
    monkeypatch.setattr("attrwalk_stream.connectors.kafka.consumer.STALL_SECONDS", 0.5)
    assert "1 records behind, but gave none" in attrwalk.refusal("run", topic, "--no-prefect", "--until-caught-up")
    with closing(KafkaSource([topic], Engine.open().settings, None, {}, until_caught_up=False)) as source:
        eventually(lambda: source.next_batch().is_stalled, 10)


def test_offsets_are_mirrored_to_a_group_and_preview_moves_nothing(attrwalk, topic):
    for partition, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        send(topic, [event("a" * 200, codec, ts=partition)] * 2, partition % 3, compression_type=codec)
    assert [row["dst"] for row in attrwalk.json("preview", topic, "-n", 3)] == ["gzip", "gzip", "snappy"]
    assert not Path("attrwalk-store").exists()
    assert attrwalk.run(topic, "--group", topic.name)["events"] == 8
    with closing(KafkaConsumer(bootstrap_servers=topic.servers, group_id=topic.name)) as consumer:
        assert [consumer.committed(TopicPartition(topic.name, number)) for number in range(3)] == [4, 2, 2]


def test_records_of_the_java_console_producer_and_of_librdkafka_with_an_aborted_transaction(attrwalk, broker, topic):
    topic.create_if_missing(partitions=1)
    java = ["java", "-cp", (broker.folder / "classpath").read_text(), "org.apache.kafka.tools.ConsoleProducer"]
    options = ["--bootstrap-server", topic.servers, "--topic", topic.name]
    subprocess.run([*java, *options], input=event("java", "b") + b"\n", check=True, capture_output=True)
    producer = confluent_kafka.Producer({"bootstrap.servers": topic.servers, "transactional.id": topic.name})
    producer.init_transactions(60)
    for name, end in (("committed", producer.commit_transaction), ("aborted", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(topic.name, event(name, "b"))
        producer.flush(60)
        end(60)
    eventually(lambda: offsets_in(attrwalk.run(topic)) == {"0": 5})
    assert attrwalk.rows("SELECT src FROM edges ORDER BY src") == [("committed",), ("java",)]


def test_sasl_over_tls_with_a_password_that_is_never_shown_or_stored(attrwalk, broker, topic, monkeypatch):
    send(topic, [event("a", "b")])
    secure = Topic(broker.secure_address, topic.name)
    for name, value in {"USERNAME": USER, "PASSWORD": "wrong-one", "CA_FILE": str(broker.certificate)}.items():
        monkeypatch.setenv(f"ATTRWALK_KAFKA_{name}", value)
    refusal = attrwalk.refusal("run", secure)
    assert "login" in refusal
    assert "wrong-one" not in refusal
    monkeypatch.setenv("ATTRWALK_KAFKA_PASSWORD", PASSWORD)
    result = attrwalk("run", secure, "--no-prefect", "--until-caught-up", "--json")
    assert json.loads(result.out)["events"] == 1
    assert PASSWORD not in result.out + result.err
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path("attrwalk-store").iterdir())
    monkeypatch.delenv("ATTRWALK_KAFKA_CA_FILE")
    assert "TLS" in attrwalk.refusal("run", secure)


def test_a_backfill_and_then_its_topic_count_the_overlap_once(attrwalk, topic):
    events = messy_stream(400).drop_duplicates("id").sort_values("ts", kind="stable")
    events[:300].to_csv("old.csv", index=False)
    events[200:].to_csv("new.csv", index=False)
    attrwalk("produce", "new.csv", topic)
    attrwalk.run("old.csv")
    status = attrwalk.run(topic)
    assert (status["events"], status["duplicates"]) == (len(events), 100)


def test_results_reach_their_topics_at_least_once_with_keys_that_tell_repeats(attrwalk, topic, monkeypatch):
    events = marketplace(100)
    send(topic, [*(event(src, dst, ts=ts) for src, dst, ts in events.itertuples(index=False)), b"broken"])
    out = {
        name: Topic(topic.servers, f"{topic.name}-{name}") for name in ("role", "surprise", "feature", "dead-letter")
    }
    options = [word for name, own in out.items() for word in (f"--{name}-topic", own.name)]

    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("attrwalk_stream.store.outbox.mark_sent", crash)
        assert attrwalk.attempt("run", topic, "--no-prefect", *options).code == 130
    attrwalk.run(topic, *options)
    attrwalk.run(topic, *options)

    sent = records_in(out["surprise"])
    assert 100 < len(sent) <= 200
    surprises = pd.DataFrame(dict(sent).values()).sort_values("ts")
    assert surprises[["src", "dst"]].to_numpy().tolist() == events[["src", "dst"]].to_numpy().tolist()
    assert surprises["score"].iloc[-1] == engine_after(events[:-1]).score(events[-1:])[0]
    rows, offline = pd.DataFrame(dict(records_in(out["feature"])).values()).sort_values("ts"), tasks.features(events)
    np.testing.assert_array_equal(rows.filter(regex="^f_").to_numpy(np.float32), offline.filter(regex="^f_"))
    [letter] = dict(records_in(out["dead-letter"])).values()
    assert (base64.b64decode(letter["raw_base64"]), letter["position"]) == (b"broken", 100)
    changes = pd.DataFrame(dict(records_in(out["role"])).values()).sort_values("events")
    by_node = changes.groupby("node")
    pd.testing.assert_series_equal(by_node["to_role"].shift(), changes["from_role"], check_names=False)
    assert "would then be read from" in attrwalk.refusal("run", topic, "--no-prefect", "--role-topic", topic.name)

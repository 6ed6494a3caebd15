"""Leaders that go and logs that are truncated. `benchmarks/kafka_cluster.py` does the same on three brokers."""

import json
import socket
from contextlib import closing

import duckdb
import pytest

from attrwalk_stream.connectors.kafka.cluster import Cluster
from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.epochs import Span, continuation
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.settings import Settings
from tests.support.broker import event, free_port, send
from tests.support.servers import eventually


def chain(start, stop):
    return [event(at, at + 1, ts=at) for at in range(start, stop)]


def test_a_partition_without_a_leader_stalls_the_stream_until_it_has_one(topic, monkeypatch):
    send(topic, chain(0, 3))
    describe = Cluster.describe

    def without_a_leader(cluster, names):
        found = describe(cluster, names)
        found[topic.name].leaders[1] = None
        return found

    monkeypatch.setattr(Cluster, "describe", without_a_leader)
    with closing(KafkaSource([topic], Settings(), None, {}, until_caught_up=True)) as source:
        batch = source.next_batch()
        assert (batch.is_stalled, batch.is_last, len(batch.records)) == (True, False, 0)
        monkeypatch.undo()
        assert eventually(lambda: len(source.next_batch().records), 10) == 3


def test_a_bootstrap_server_that_hangs_or_is_gone_fails_no_start(topic):
    topic.create_if_missing(1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{free_port()},{topic.servers}"
        assert {Topic(servers, topic.name).identify() for _ in range(8)} == {topic.identify()}


@pytest.mark.parametrize(
    ("epochs", "has_grown", "cause"),
    [
        ({"0": [[0, 0, 9]]}, False, "truncated at offset 5, as after an unclean"),
        ({"0": [[0, 0, 9]]}, True, "truncated at offset 5, as after an unclean"),
        ({}, False, "truncated: it ends at offset 5"),
    ],
    ids=["shorter", "grown again", "no epochs"],
)
def test_a_truncated_log_is_named_and_nothing_doubles(attrwalk, topic, monkeypatch, epochs, has_grown, cause):
    """The store is made to say that it has read four records which the log lacks."""
    send(topic, chain(0, 5))
    attrwalk.run(topic)
    with duckdb.connect("attrwalk-store/store.duckdb") as connection:
        head = json.loads(connection.sql("SELECT head FROM internal.head").fetchall()[0][0])
        [position] = head["positions"].values()
        assert position["epochs"] == {"0": [[0, 0, 5]]}
        position["epochs"], position["offsets"]["0"] = epochs, 9
        connection.execute("UPDATE internal.head SET head = ?", [json.dumps(head)])
    if has_grown:  # past the stored offset, which takes an election that one broker cannot hold
        send(topic, chain(5, 12))
        monkeypatch.setattr(Cluster, "end_of_epoch", lambda *_: (0, 5))
    assert cause in attrwalk.refusal("run", topic, "--no-prefect", "--until-caught-up")
    assert attrwalk.run(topic, "--accept-gap")["events"] == (12 if has_grown else 5)


@pytest.mark.parametrize(
    ("read", "offset", "ends", "wanted"),
    [
        ([(0, 0, 100)], 100, {0: 130}, (100, False)),
        ([(0, 0, 100)], 100, {0: 50}, (50, True)),
        ([(0, 0, 100)], 102, {0: 101}, (101, False)),
        ([(0, 0, 100)], 50, {0: 50}, (50, False)),
        ([(0, 0, 40), (1, 40, 80)], 80, {0: 100}, (40, True)),
        ([(0, 0, 100), (1, 50, 80)], 80, {0: 120}, (100, True)),
        ([(0, 0, 10), (2, 10, 30)], 30, {0: 5, 1: 60}, (5, True)),
    ],
    ids=["clean", "unclean", "a lost marker", "accepted", "a lost epoch", "the first leader returns", "two elections"],
)
def test_reading_goes_on_at_the_first_record_that_was_not_read(read, offset, ends, wanted):
    def end_of(epoch):
        return max(pair for pair in ends.items() if pair[0] <= epoch)

    assert continuation([Span(*span) for span in read], offset, end_of)[:2] == wanted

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
from attrwalk_stream.errors import SourceError
from attrwalk_stream.settings import Settings
from tests.support.broker import event, free_port, records_in, send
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


def test_a_truncated_log_is_named_and_nothing_doubles_or_is_skipped(attrwalk, broker, topic):
    """A lone broker that loses the end of its log in a crash is its own unclean leader."""
    results = Topic(topic.servers, f"{topic.name}-results")
    options = "--surprise-topic", results.name
    send(topic, chain(0, 50))
    [segment] = (broker.folder / "data" / f"{topic.name}-0").glob("*.log")
    size = segment.stat().st_size
    send(topic, chain(50, 100))
    attrwalk.run(topic, *options)
    with closing(KafkaSource([topic], Settings(), None, {}, until_caught_up=False)) as live:
        eventually(lambda: len(live.next_batch().records))
        broker.kill()
        segment.write_bytes(segment.read_bytes()[:size])
        broker.start()
        send(topic, chain(100, 160))  # they take the offsets from 50 to 110, past the stored one
        with pytest.raises(SourceError, match="truncated at offset 50"):
            eventually(lambda: len(live.next_batch().records))
    assert "truncated at offset 50, as after an unclean" in attrwalk.refusal("run", topic, "--no-prefect")
    assert attrwalk.run(topic, "--accept-gap", *options)["events"] == 160
    assert attrwalk.run(topic, *options)["new_events"] == 0
    assert attrwalk.rows("SELECT count(*), max(weight) FROM edges") == [(160, 1)]
    assert len(dict(records_in(results))) == 160  # offsets that were used twice give two keys


def test_a_store_without_epochs_that_is_past_the_end_of_the_log_reads_nothing_twice(attrwalk, topic):
    send(topic, chain(0, 5))
    attrwalk.run(topic)
    with duckdb.connect("attrwalk-store/store.duckdb") as connection:
        head = json.loads(connection.sql("SELECT head FROM internal.head").fetchall()[0][0])
        [position] = head["positions"].values()
        del position["epochs"]
        position["offsets"]["0"] = 9
        connection.execute("UPDATE internal.head SET head = ?", [json.dumps(head)])
    assert "was truncated: it ends at offset 5" in attrwalk.refusal("run", topic, "--no-prefect")
    assert attrwalk.run(topic, "--accept-gap")["events"] == 5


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

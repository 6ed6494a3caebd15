"""A killed leader, a rolling restart, a broker that hangs and an unclean election, on a cluster of three brokers.

python -m benchmarks.kafka_cluster
"""

import signal
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import confluent_kafka
import duckdb

from attrwalk_stream.connectors.kafka.cluster import Cluster
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.store.access import status_of
from benchmarks.brokers import catch_up, following, three_brokers
from tests.support.broker import event, records_in
from tests.support.servers import eventually


def status(store):
    with suppress(AttrwalkError):
        return status_of(store)
    return {"events": 0}


def numbers_in(store):
    """Each event has its number as its weight, and no id, whose check would hide a double."""
    with duckdb.connect(store / "store.duckdb", read_only=True) as connection:
        return sorted(number for (number,) in connection.sql("SELECT weight::INTEGER FROM internal.log").fetchall())


def numbered(number):
    return event(number % 97, number % 89, ts=number, weight=number)


def producer_for(topic):
    return confluent_kafka.Producer({"bootstrap.servers": topic.servers, "enable.idempotence": True, "log_level": 0})


@contextmanager
def producing(topic):
    """Sends 50 events a second. Yields a list that gets each one's number when the brokers confirm it."""
    confirmed, stop, producer = [], threading.Event(), producer_for(topic)

    def produce():
        number = 0
        while not stop.wait(0.02):
            note = lambda error, _, own=number: error or confirmed.append(own)  # noqa: E731
            producer.produce(topic.name, numbered(number), partition=number % 3, on_delivery=note)
            producer.poll(0)
            number += 1
        producer.flush(120)

    (thread := threading.Thread(target=produce)).start()
    try:
        yield confirmed
    finally:
        stop.set()
        thread.join()


def in_sync(topic):
    with suppress(Exception), closing(topic.admin()) as admin:
        return min(len(about["isr_nodes"]) for about in admin.describe_topics([topic.name])[0]["partitions"])
    return 0


def create(topic, **about):
    with closing(topic.admin()) as admin:
        admin.create_topics({topic.name: about}, wait_for_metadata=True)


def clean_failures(servers, brokers, store):
    topic, results = Topic(servers, "events"), Topic(servers, "results")
    create(topic, num_partitions=3, configs={"min.insync.replicas": "2"})

    def see_it_go_on(after):
        wanted = len(confirmed) + 100
        eventually(lambda: run.poll() is not None or status(store)["events"] > wanted, 180)
        assert run.poll() is None
        print(f"Ingest went on after {after}.", flush=True)

    with following(topic, store, "--surprise-topic", results.name) as run:
        with producing(topic) as confirmed:
            see_it_go_on("its start")
            with closing(Cluster(servers)) as cluster:
                leader = brokers[cluster.describe([topic.name])[topic.name].leaders[0].broker]
            leader.close()
            see_it_go_on("kill -9 of a leader")
            leader.start()
            for number, broker in brokers.items():
                eventually(lambda: in_sync(topic) == 3, 180)
                broker.stop()
                broker.start()
                see_it_go_on(f"a restart of broker {number}")
            eventually(lambda: in_sync(topic) == 3, 180)
            brokers[1].process.send_signal(signal.SIGSTOP)
            try:
                assert len({topic.identify() for _ in range(8)}) == 1
                see_it_go_on("a broker hung, which failed none of 8 starts")
            finally:
                brokers[1].process.send_signal(signal.SIGCONT)
        eventually(lambda: status(store)["events"] >= len(confirmed))
    assert run.returncode == 0
    catch_up(topic, store, "--surprise-topic", results.name)
    assert numbers_in(store) == sorted(confirmed) == list(range(len(confirmed)))
    sent = records_in(results)
    assert len(dict(sent)) == len(confirmed)
    print(
        f"{len(confirmed):,} events, each stored once and with a result; {len(sent) - len(confirmed)} results repeat."
    )


def unclean_election(servers, brokers, store):
    topic = Topic(servers, "unclean")
    create(topic, assignments={0: [1, 2]}, configs={"unclean.leader.election.enable": "true"})

    def send(numbers):
        producer = producer_for(topic)
        for number in numbers:
            producer.produce(topic.name, numbered(number))
        assert not producer.flush(120)

    send(range(50))
    with following(topic, store) as run:
        eventually(lambda: in_sync(topic) == 2)
        brokers[2].stop()
        send(range(50, 100))
        eventually(lambda: status(store)["events"] == 100)
        brokers[1].close()
        eventually(lambda: "has no leader" in store.with_suffix(".log").read_text())
        eventually(lambda: status(store).get("source") == "stalled")
        print("A partition without a leader is stalled.", flush=True)
        brokers[2].start()
        send(range(100, 160))
        assert run.wait(120) == 1
    message = store.with_suffix(".log").read_text().splitlines()[-1]
    assert "truncated at offset 50" in message
    assert numbers_in(store) == list(range(100))
    catch_up(topic, store, "--accept-gap")
    assert numbers_in(store) == list(range(160))
    print(f"{message}\nWith --accept-gap, each of the 160 events is stored once.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, three_brokers(Path(scratch)) as cluster:
        try:
            clean_failures(*cluster, Path(scratch, "clean"))
            unclean_election(*cluster, Path(scratch, "unclean"))
        finally:
            print("The runs said:", *(log.read_text() for log in sorted(Path(scratch).glob("*.log"))), sep="\n")

"""A standby and its takeover, on a real broker. `benchmarks/kafka_standby.py` kills a writer under queries."""

from contextlib import closing

import duckdb
import pyarrow as pa

from attrwalk_stream.connectors.kafka.cluster import Cluster
from attrwalk_stream.connectors.kafka.sent_offsets import sent_offsets
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.store import outbox
from attrwalk_stream.store.database import Store
from tests.support.broker import event, records_in, send
from tests.support.servers import eventually


def chain(start, stop):
    return [*(event(at, at + 1, ts=at) for at in range(start, stop)), b"junk"]


def unsent(store):
    with duckdb.connect(f"{store}/store.duckdb", read_only=True) as connection:
        return connection.sql("SELECT count(*) FROM internal.outbox WHERE stream <> 'roles'").fetchall()[0][0]


def test_a_standby_publishes_nothing_and_at_its_takeover_all_that_the_writer_did_not(attrwalk, topic, monkeypatch):
    results = Topic(topic.servers, f"{topic.name}-results")
    options = "--surprise-topic", results.name, "--dead-letter-topic", results.name
    send(topic, chain(0, 20))
    attrwalk.run(topic, *options, "--store", "standby", "--standby")
    with closing(Cluster(topic.servers)) as cluster:
        assert not cluster.describe([results.name])
    assert unsent("standby") == 21

    attrwalk.run(topic, *options, "--store", "writer")
    send(topic, chain(20, 30), partition=1)

    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:  # the writer dies when it has sent a result, but does not know that yet
        patch.setattr("attrwalk_stream.store.outbox.mark_sent", crash)
        assert attrwalk.attempt("run", topic, "--no-prefect", *options, "--store", "writer").code == 130
    send(topic, chain(30, 40), partition=2)
    eventually(lambda: attrwalk.run(topic, *options, "--store", "standby", "--standby") and unsent("standby") == 22, 20)
    assert len(records_in(results)) == 32

    attrwalk.run(topic, *options, "--store", "standby")
    sent = records_in(results)
    assert len(sent) == 32 + 22
    assert sorted(int(result.get("src", -1)) for result in dict(sent).values()) == [-1, -1, -1, *range(40)]


def test_only_results_that_were_sent_are_dropped():
    keys = ["t:0:4:1", "dead:t:0:3:0", "t:0:5:1", "t:1:0:0", "other:0:0:0", "t:0:2:2", "store:17"]
    with Store(None, writing=True) as store:
        outbox.add(store, "surprises", pa.table({"key": keys}))
        outbox.keep_unsent(store, [outbox.Sent("t", partition=0, offset=5, epoch=1)])
        assert outbox.waiting(store, {"surprises": None})["key"].to_pylist() == keys[2:6]


def test_a_held_event_does_not_count_as_sent():
    positions = {"kafka:cluster/a": {"topic_id": "t", "offsets": {"0": 9, "1": 4}, "epochs": {"0": [[3, 0, 9]]}}}
    held = pa.table({"topic": ["kafka://host:1/a"], "partition": [0], "position": [7]})
    assert sent_offsets(positions, held) == {("a", 0): (7, "t:3"), ("a", 1): (4, "t:-1")}

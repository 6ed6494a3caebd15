"""No result blocks ingest, however large it is or however little its topic takes."""

import base64
import json
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from kafka.admin import ConfigResource

from attrwalk_stream import Engine
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import SourceError
from attrwalk_stream.orchestration.publisher import Publisher
from attrwalk_stream.runtime.handles import coordinator_of
from tests.connectors.test_kafka import records_in
from tests.store.test_released_formats import STORE, unpack
from tests.support.broker import event, send

LARGE = event("a", "b", note="x" * 800_000)


def limited(topic, name, most_bytes):
    out = Topic(topic.servers, f"{topic.name}-{name}")
    with closing(out.admin()) as admin:
        about = {"num_partitions": 3, "configs": {"max.message.bytes": str(most_bytes)}}
        admin.create_topics({out.name: about}, wait_for_metadata=True)
    return out


def received(topic):
    return list(dict(records_in(topic)).values())


def assert_cut_short(letter, raw, at_least):
    assert (letter["truncated"], letter["raw_bytes"]) == (True, len(raw))
    start = base64.b64decode(letter["raw_base64"])
    assert raw.startswith(start)
    assert len(start) >= at_least


def test_a_large_dead_letter_is_sent_cut_short_and_kept_whole(attrwalk, topic):
    send(topic, [event("a", "b"), LARGE, b"broken", event("b", "c")])
    out = Topic(topic.servers, f"{topic.name}-dead")
    assert attrwalk.run(topic, "--dead-letter-topic", out.name)["events"] == 2
    large, small = sorted(received(out), key=lambda letter: letter["position"])
    assert_cut_short(large, LARGE, 700_000)
    assert (large["source"], large["partition"], large["position"]) == (str(topic), 0, 1)
    assert "truncated" not in small
    assert attrwalk.rows("SELECT max(octet_length(raw)) FROM dead_letters") == [(len(LARGE),)]


@pytest.mark.parametrize("may_ask", [True, False], ids=["limit known", "limit hidden"])
def test_topics_that_take_little_get_every_result(attrwalk, topic, monkeypatch, may_ask):
    if not may_ask:  # the answer to a client without the right to describe configs
        monkeypatch.setattr("kafka.KafkaAdminClient.describe_configs", lambda *_, **__: {"topic": {}})
    events = [event(f"n{number % 50}", f"n{number % 7}") for number in range(2_000)]
    send(topic, [*events, event("é" * 1_000, "b"), LARGE], linger_ms=50)
    dead, surprises, roles = (limited(topic, name, 1_000) for name in ("dead", "surprises", "roles"))
    attrwalk.run(topic, "--dead-letter-topic", dead, "--surprise-topic", surprises, "--role-topic", roles)
    [letter], scored = received(dead), received(surprises)
    assert_cut_short(letter, LARGE, 100)
    assert len(scored) == 2_001
    assert [(one["src"], one["dst"]) for one in scored if one.get("truncated")] == [(None, "b")]
    assert received(roles)


def test_a_limit_that_is_lowered_during_a_run_is_followed(topic):
    out = limited(topic, "dead", 2_000_000)
    with (
        Engine.open(skip_bad=True, dead_letter_topic=str(out)) as engine,
        closing(Publisher(coordinator_of(engine), {"dead_letters": out})) as publisher,
        closing(out.admin()) as admin,
    ):
        engine.ingest({"src": ["x" * 1_000_000], "dst": ["b"]})
        publisher.drain()
        admin.alter_configs([ConfigResource("topic", out.name, {"max.message.bytes": "5000"})])
        while out.most_bytes() != 5_000:
            pass
        engine.ingest({"src": ["y" * 1_000_000], "dst": ["b"]})
        publisher.drain()
    assert sorted(letter.get("truncated", False) for letter in received(out)) == [False, True]


def test_results_wait_for_a_broker_that_went_away_while_they_were_sent(broker, topic, monkeypatch):
    with (
        Engine.open(surprise_topic=str(topic)) as engine,
        closing(Publisher(coordinator_of(engine), {"surprises": topic})) as publisher,
    ):
        engine.ingest([{"src": "a", "dst": "b"}])
        publisher.drain()
        engine.ingest([{"src": "b", "dst": "c"}])
        broker.kill()
        try:
            with monkeypatch.context() as patch:
                patch.setattr("attrwalk_stream.connectors.kafka.result_producer.CONFIRM_SECONDS", 1)
                with pytest.raises(SourceError):
                    publisher.drain()
        finally:
            broker.start()
        publisher.drain()
    assert sorted(result["src"] for result in received(topic)) == ["a", "b"]


def test_a_topic_that_takes_nothing_does_not_stop_ingest(attrwalk, topic):
    send(topic, [event("a", "b"), b"broken", event("b", "c")])
    result = attrwalk("run", topic, "--no-prefect", "--until-caught-up", "--dead-letter-topic", limited(topic, "d", 80))
    assert "max.message.bytes" in result.err
    assert attrwalk.rows("SELECT raw, (SELECT count(*) FROM edges) FROM dead_letters") == [("broken", 2)]


def test_a_large_result_that_a_released_store_has_queued_is_sent(attrwalk, topic):
    _, later = unpack("plain")
    letter = {"key": "k", "source": "s", "partition": 0, "position": 7, "reason": "it is larger than 256 KiB"}
    with duckdb.connect(STORE / "store.duckdb") as connection:
        value = json.dumps(letter | {"raw_base64": base64.b64encode(LARGE).decode()})
        connection.execute(
            "INSERT INTO internal.outbox VALUES (nextval('internal.serial'), 'dead_letters', 'k', ?)", [value]
        )
    assert attrwalk.run(Path("later.jsonl"), "--store", STORE, "--dead-letter-topic", topic)["new_events"] == len(later)
    [sent] = received(topic)
    assert_cut_short(sent, LARGE, 700_000)
    assert letter.items() <= sent.items()

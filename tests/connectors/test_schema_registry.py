"""Records of confluent-kafka's serializers, through a real broker and a registry on loopback."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from attrwalk_stream import Engine
from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.settings import Settings
from tests.support.broker import event, send
from tests.support.serializers import (
    FIELDS,
    MessageField,
    as_json,
    avro_serializer,
    context,
    in_avro,
    in_json_schema,
    in_protobuf,
    payments,
)
from tests.support.servers import eventually
from tests.support.stand_ins import Registry
from tests.support.streams import assert_same_results


@pytest.fixture
def registry():
    with Registry() as started:
        yield started


def test_each_serializer_gives_the_store_of_its_json_twin(attrwalk, topic, registry):
    rows = payments(60)
    twins = {"json": [json.dumps(as_json(row)).encode() for row in rows]}
    twins |= {write.__name__: write(registry, topic.name, rows) for write in (in_avro, in_protobuf, in_json_schema)}
    for name, values in twins.items():
        send(own := Topic(topic.servers, f"{topic.name}-{name}"), values)
        status = attrwalk.run(own, "--store", name, "--fields", FIELDS, "--schema-registry", registry.url)
        assert (status["events"], status["dead_letters"], status["types"]) == (60, 0, ["card", "wire"])
    logs = [attrwalk("export", "events", "--json", "--store", name).out for name in twins]
    assert logs[1:] == logs[:1] * 3
    second = json.loads(logs[0].splitlines()[1])
    assert (second["src"], second["dst"], second["weight"]) == ("1", str(2**60 + 1), -4.63)
    assert_same_results(*(Engine.open(name, read_only=True) for name in ("json", "in_protobuf")))


def test_the_option_is_named_and_preview_shows_the_decoded_fields(attrwalk, topic, registry):
    send(topic, in_avro(registry, topic.name, payments(4)))
    assert "--schema-registry" in attrwalk.refusal("run", topic, "--no-prefect", "--until-caught-up")
    [row] = attrwalk.json("preview", topic, "-n", 1, "--schema-registry", registry.url)
    assert json.loads(row["decoded"])["payee"] == {"id": 2**60}
    assert "'payer.id'" in row["problem"]


def test_a_registry_that_is_down_stalls_the_stream_and_loses_nothing(topic, registry):
    send(topic, [event("a", "b"), *in_avro(registry, topic.name, payments(10))])
    settings, registry.is_down = Settings(schema_registry=registry.url), True
    with closing(KafkaSource([topic], settings, None, {}, until_caught_up=True)) as source:
        eventually(lambda: source.next_batch().is_stalled, 20)
        batch = source.next_batch()
        assert (batch.is_stalled, batch.is_last, len(batch.records), batch.positions) == (True, False, 0, {})
        registry.is_down = False
        batch = source.next_batch()
    assert (batch.is_stalled, batch.is_last, batch.records["position"].to_pylist()) == (False, True, list(range(11)))


def test_an_unknown_schema_makes_a_dead_letter_that_is_replayed_with_its_key_and_headers(attrwalk, topic, registry):
    schema = {"type": "record", "name": "Edge", "fields": [{"name": "dst", "type": "string"}]}
    by_guid = avro_serializer(registry, schema, **{"schema.id.serializer": header_schema_id_serializer})
    value = by_guid({"dst": "bob"}, context(topic.name, headers=(headers := [("kind", b"call")])))
    key = avro_serializer(registry, "string")("ann", context(topic.name, MessageField.KEY))
    send(topic, [b'{"dst": "cy"}'])
    send(topic, [value], key=key, headers=headers)
    registry.hidden = {1}
    options = "--fields", "src=@key,type=@header.kind?", "--schema-registry", registry.url
    assert attrwalk.run(topic, *options)["events"] == 1
    [(reason,)] = attrwalk.rows("SELECT reason FROM dead_letters")
    assert "does not know the schema" in reason
    assert attrwalk.json("replay", *options) == {"replayed": 0, "dead_letters": 1}
    registry.hidden = set()
    assert attrwalk.json("replay", *options) == {"replayed": 1, "dead_letters": 0}
    assert attrwalk.rows("SELECT src, dst FROM edges ORDER BY 1") == [("ann", "bob"), ("key", "cy")]
    assert attrwalk.json("status")["types"] == ["call"]


def test_forget_finds_a_node_in_a_dead_letter_of_avro_and_in_a_key(attrwalk, topic, registry):
    send(topic, [*in_avro(registry, topic.name, payments(4)[:2]), b"{broken"], key=b"1")
    attrwalk.run(topic, "--schema-registry", registry.url, "--skip-bad")
    assert attrwalk.json("forget", "0", "--fields", FIELDS)["dead_letters"] == 1
    assert attrwalk.json("forget", "1", "--fields", "src=@key,dst=payee.id")["dead_letters"] == 2
    assert b"{broken" not in Path("attrwalk-store/store.duckdb").read_bytes()

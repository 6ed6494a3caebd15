"""Payments, as confluent-kafka's own serializers write them. Each schema refers to another, for the parties."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.common.protobuf import decimal_to_protobuf
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2, wrappers_pb2
from google.type import date_pb2

FIELDS = "src=payer.id,dst=payee.id,ts=at,weight=amount,id=ref,type=channel?"
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
AVRO_PARTY = {"type": "record", "name": "bank.Party", "fields": [{"name": "id", "type": ["long", "string"]}]}
AVRO_FIELDS = [
    {"name": "payer", "type": "bank.Party"},
    {"name": "payee", "type": ["null", "bank.Party"]},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "ref", "type": {"type": "string", "logicalType": "uuid"}},
    {"name": "channel", "type": ["null", {"type": "enum", "name": "Channel", "symbols": ["card", "wire"]}]},
]
PROTO_PARTY = """name: "bank/party.proto" package: "bank" syntax: "proto3" message_type { name: "Party"
    field { name: "id" number: 1 type: TYPE_INT64 } }"""
PROTO_PAYMENT = """name: "payment.proto" package: "bank" syntax: "proto3"
    dependency: ["bank/party.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
        "google/type/date.proto", "confluent/meta.proto", "confluent/type/decimal.proto"]
    enum_type { name: "Channel" value { name: "card" number: 0 } value { name: "wire" number: 1 } }
    message_type { name: "Other" }
    message_type { name: "Outer" nested_type { name: "Payment" oneof_decl { name: "how" }
        field { name: "payer" number: 1 type_name: ".bank.Party" }
        field { name: "payee" number: 2 type_name: ".bank.Party" }
        field { name: "at" number: 3 type_name: ".google.protobuf.Timestamp" }
        field { name: "amount" number: 4 type_name: ".confluent.type.Decimal" }
        field { name: "ref" number: 5 type_name: ".google.protobuf.StringValue" }
        field { name: "tags" number: 7 type: TYPE_STRING label: LABEL_REPEATED }
        field { name: "channel" number: 6 type_name: ".bank.Channel" oneof_index: 0 } } }"""


def payments(count):
    """The first half lack a `channel`, which a later version of each schema adds."""
    return [
        {
            "payer": {"id": at % 17},
            "payee": {"id": 2**60 + at * at % 13},
            "at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=at, microseconds=at % 7),
            "amount": Decimal(at * 37 - 500).scaleb(-2),
            "ref": uuid.UUID(int=at),
        }
        | ({"channel": ("card", "wire")[at % 2]} if at >= count / 2 else {})
        for at in range(count)
    ]


def as_json(payment):
    return payment | {"at": payment["at"].isoformat(), "amount": float(payment["amount"]), "ref": str(payment["ref"])}


def context(topic, field=MessageField.VALUE, headers=None):
    return SerializationContext(topic, field, headers)


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro_serializer(registry, schema, **options):
    return AvroSerializer(client_of(registry), json.dumps(schema), conf=BY_TOPIC | options)


def _referring(client, schema, kind, name, referred):
    client.register_schema(subject := f"{kind}/party", Schema(json.dumps(referred), kind))
    return Schema(json.dumps(schema), kind, [SchemaReference(name, subject, 1)])


def in_avro(registry, topic, rows):
    client, serializers = client_of(registry), {}
    for size in (5, 6):
        record = {"type": "record", "name": "Payment", "fields": AVRO_FIELDS[:size]}
        schema = _referring(client, record, "AVRO", "bank.Party", AVRO_PARTY)
        serializers[size] = AvroSerializer(client, schema, conf=BY_TOPIC)
    return [serializers[len(row)](row, context(topic)) for row in rows]


def in_json_schema(registry, topic, rows):
    client, party = client_of(registry), {"type": "object", "properties": {"id": {"type": "integer"}}}
    schema = {"title": "Payment", "type": "object", "properties": {"payer": {"$ref": "party.json"}}}
    serializer = JSONSerializer(_referring(client, schema, "JSON", "party.json", party), client, conf=BY_TOPIC)
    return [serializer(as_json(row), context(topic)) for row in rows]


def _payment_class(has_channel):
    pool = descriptor_pool.DescriptorPool()
    for module in (descriptor_pb2, timestamp_pb2, wrappers_pb2, date_pb2, meta_pb2, decimal_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    party, file = (
        text_format.Parse(text, descriptor_pb2.FileDescriptorProto()) for text in (PROTO_PARTY, PROTO_PAYMENT)
    )
    if not has_channel:
        payment = file.message_type[1].nested_type[0]
        del payment.field[-1], payment.oneof_decl[:]
    pool.Add(party)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("bank.Outer.Payment"))


def in_protobuf(registry, topic, rows):
    classes = {5: _payment_class(False), 6: _payment_class(True)}
    serializers = {size: ProtobufSerializer(kind, client_of(registry), BY_TOPIC) for size, kind in classes.items()}

    def written(row):
        amount = decimal_to_protobuf(row["amount"], 2)
        parts = {"amount": {"value": amount.value, "scale": 2}, "ref": {"value": str(row["ref"])}, "tags": ["new"]}
        return serializers[len(row)](classes[len(row)](**row | parts), context(topic))

    return list(map(written, rows))

"""Decoding Kafka records and Avro files, without a broker."""

import base64
import json
import subprocess
from contextlib import closing
from io import BytesIO
from pathlib import Path

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from google.protobuf import descriptor_pb2, text_format

from attrwalk_stream.errors import BrokerAwayError, SourceError
from attrwalk_stream.formats.messages import Messages
from attrwalk_stream.formats.registry.protobuf import ProtobufDecoder
from attrwalk_stream.ingest.topic_records import TopicReader
from attrwalk_stream.settings import Settings
from tests.conftest import require_program
from tests.support.serializers import (
    AVRO_FIELDS,
    AVRO_PARTY,
    FIELDS,
    as_json,
    avro_serializer,
    client_of,
    context,
    in_avro,
    in_protobuf,
    payments,
)
from tests.support.stand_ins import Registry, basic

MS = 1_767_225_600_000


@pytest.fixture
def registry():
    with Registry() as started:
        yield started


def read(values, key=None, headers=(), **given):
    values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    with closing(TopicReader(Settings(**given), {})) as reader:
        messages = Messages(values, [key] * len(values), [headers] * len(values))
        return reader.read("topic", messages, {}, None)[0].to_pylist()


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


@pytest.mark.parametrize("write", [in_avro, in_protobuf])
def test_damaged_records_are_bad_and_their_neighbours_are_read(registry, write):
    [good] = write(registry, "topic", payments(1))
    damaged = [good[:-9], good + b"\xff", good[:5] + b"\xff" * 20, b"\0\xff\xff\xff\xff{}", good + bytes(300_000)]
    rows = read([good, *damaged, None, good], fields=FIELDS, schema_registry=registry.url)
    wanted = [None, "does not fit", "does not fit", "does not fit", "does not know", "larger than", "tombstone", None]
    for row, words in zip(rows, wanted, strict=True):
        assert words in row["problem"] if words else row["problem"] is None
    assert [row["raw"] for row in rows[1:6]] == damaged


def test_a_record_that_nests_without_end_is_bad(registry):
    write = avro_serializer(registry, record("Link", next=["null", "Link"], src="string", dst="string"))
    good = write({"next": None, "src": "a", "dst": "b"}, context("topic"))
    rows = read([good[:5] + b"\x02" * 250_000, good], schema_registry=registry.url)
    assert [row["problem"] for row in rows] == ["it does not fit its Avro schema 1 (RecursionError)", None]


def test_a_union_of_referred_schemas_holds_edge_events_and_node_events(registry):
    client, attrs = client_of(registry), {"type": "map", "values": "double"}
    parts = [
        record("a.Edge", src="string", dst="string", weight="double"),
        record("a.Node", node="string", attrs=attrs),
    ]
    for part in parts:
        client.register_schema(part["name"], Schema(json.dumps(part), "AVRO"))
    references = [SchemaReference(part["name"], part["name"], 1) for part in parts]
    frame = client.register_schema("topic-value", Schema('["a.Edge", "a.Node"]', "AVRO", references)).to_bytes(5)
    half, nan = b"\0\0\0\0\0\0\xe0\x3f", b"\0\0\0\0\0\0\xf8\x7f"
    bodies = [b"\0\x02a\x02b" + half, b"\x02\x02a\x02\x02x" + half + b"\0", b"\0\x02a\x02b" + nan]
    edge, node, bad = read([frame + body for body in bodies], schema_registry=registry.url)
    assert (edge["dst"], edge["weight"], node["attrs"]) == ("b", 0.5, '{"x":0.5}')
    assert "not a finite number" in bad["problem"]


def test_something_else_at_the_registrys_address_makes_no_dead_letter(registry):
    values = in_avro(registry, "topic", payments(1))
    with pytest.raises(BrokerAwayError, match="status 404"):
        read(values, schema_registry=f"{registry.url}/wrong")


@pytest.mark.parametrize(
    ("login", "header"),
    [({"USERNAME": "ann", "PASSWORD": "s3cret"}, basic("ann", "s3cret")), ({"TOKEN": "s3cret"}, "Bearer s3cret")],
)
def test_a_registry_with_tls_and_a_login(registry, tmp_path, monkeypatch, login, header):
    values, pem = in_avro(registry, "topic", payments(1)), tmp_path / "registry.pem"
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout -"
    pem.write_bytes(subprocess.run([require_program("openssl"), *command.split()], capture_output=True).stdout)
    with Registry(pem) as secure:
        secure.schemas, secure.subjects, secure.authorization = registry.schemas, registry.subjects, header
        with pytest.raises(SourceError, match="ATTRWALK_REGISTRY_CA_FILE"):
            read(values, schema_registry=secure.url)
        monkeypatch.setenv("ATTRWALK_REGISTRY_CA_FILE", str(pem))
        with pytest.raises(SourceError, match="refused access"):
            read(values, schema_registry=secure.url)
        for name, value in login.items():
            monkeypatch.setenv(f"ATTRWALK_REGISTRY_{name}", value)
        assert read(values, fields=FIELDS, schema_registry=secure.url)[0]["weight"] == -5


def test_a_password_in_the_registrys_address_is_refused_and_not_repeated(attrwalk):
    refusal = attrwalk.refusal("preview", "-", "--schema-registry", "https://ann:s3cret@127.0.0.1")
    assert "ATTRWALK_REGISTRY_USERNAME" in refusal
    assert "s3cret" not in refusal


@pytest.mark.parametrize(
    ("key", "path", "src"),
    [
        (b"007", "@key", "007"),
        (b'"ann"', "@key", "ann"),
        (b'{"user": {"id": 7}}', "@key.user.id", "7"),
        (b'{"schema": {"type": "struct"}, "payload": {"id": 7}}', "@key.id", "7"),
        (None, "@key|@header.x.user", "cy"),
    ],
)
def test_fields_come_from_the_key_and_from_headers(key, path, src):
    [row] = read([{"dst": "b"}], key, [("x.user", b"cy"), ("other", b"\xff")], fields={"src": path})
    assert (row["src"], row["problem"]) == (src, None)


def test_a_key_that_is_missing_or_no_text_makes_a_bad_record():
    assert "@key is missing" in read([{"dst": "b"}], fields="src=@key")[0]["problem"]
    assert "key is not UTF-8" in read([{"dst": "b"}], b"\xff", fields="src=@key")[0]["problem"]


def change(op, before=None, after=None):
    """As Debezium writes it with Kafka Connect's default JSON converter."""
    amount = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    columns = [{"type": "int64", "field": "id"}, {"type": "string", "field": "payer"}, amount | {"field": "amount"}]
    schema = {"type": "struct", "fields": [{"fields": columns, "field": side} for side in ("before", "after")]}
    source = {"connector": "postgresql", "ts_ms": MS, "table": "payments"}
    return {
        "schema": schema,
        "payload": {"before": before, "after": after, "source": source, "op": op, "ts_ms": MS + 9},
    }


ROW = {"id": 1, "payer": "ann", "payee": "bob", "amount": base64.b64encode((4990).to_bytes(2)).decode()}
CHANGES = [change("r", None, ROW), change("c", None, ROW), change("u", ROW, ROW), change("d", ROW), change("t")]
RELEASED_RECIPE = {
    "fields": "src=after.payer|before.payer,dst=after.payee|before.payee,ts=source.ts_ms,op=op",
    "ops": "c=add,r=add,u=skip,d=delete,t=skip",
}


@pytest.mark.parametrize("is_wrapped", [True, False])
@pytest.mark.parametrize("given", [{"fields": "src=payer,dst=payee"}, RELEASED_RECIPE], ids=["columns", "envelope"])
def test_debeziums_envelope_works_as_it_comes(given, is_wrapped):
    only_its_key = change("d", {"id": 1, "payer": "", "payee": None})
    rows = read([one if is_wrapped else one["payload"] for one in (*CHANGES, only_its_key)], **given)
    assert [row["problem"] for row in rows[:5]] == [None, None, "skipped", None, "skipped"]
    events = [(row["src"], row["dst"], row["ts"], row["is_delete"]) for row in rows if not row["problem"]]
    assert events == [("ann", "bob", MS * 10**6, is_delete) for is_delete in (False, False, True)]
    assert "REPLICA IDENTITY FULL" in rows[5]["problem"]


def test_debeziums_decimals_updates_and_tables_of_nodes():
    unscaled = ROW | {"amount": {"scale": 1, "value": ROW["amount"]}}
    values = [change("c", None, ROW), change("c", None, unscaled)["payload"], change("u", ROW, ROW | {"payee": "cy"})]
    fixed, variable, moved = read(values, fields="src=payer,dst=payee,weight=amount")
    assert (fixed["weight"], variable["weight"]) == (49.9, 499)
    assert "changes the row's nodes" in moved["problem"]
    assert read(values[2:], fields="src=payer,dst=payee", ops="u=add")[0]["problem"] is None
    [node] = read([change("u", None, {"name": "ann", "score": 0.5})], fields="node=name,attrs=after")
    assert (node["src"], json.loads(node["attrs"])["score"], node["problem"]) == ("ann", 0.5, None)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_an_avro_container_file_reads_like_its_json_twin(attrwalk, codec):
    rows = payments(8)
    schema = {"type": "record", "name": "Payment", "fields": [{"name": "payer", "type": AVRO_PARTY}, *AVRO_FIELDS[1:]]}
    with Path("payments.avro").open("wb") as file:
        fastavro.writer(file, schema, [{"channel": None} | row for row in rows], codec)
    Path("payments.jsonl").write_text("".join(json.dumps(as_json(row)) + "\n" for row in rows))
    ours, twin = (attrwalk.json("preview", f"payments.{end}", "--fields", FIELDS) for end in ("avro", "jsonl"))
    assert (len(ours), ours) == (8, twin)
    Path("cut.avro").write_bytes(Path("payments.avro").read_bytes()[:-30])
    assert "Avro container" in attrwalk.refusal("preview", "cut.avro", "--fields", FIELDS)


def test_connects_wrapper_is_left_on_where_the_fields_reach_into_it():
    values = [{"schema": {}, "payload": {"src": "a", "dst": "b", "weight": 7}}, {"schema": None, "payload": None}]
    assert [(row["weight"], row["problem"]) for row in read(values)] == [(7, None), (1, "tombstone")]
    assert read(values, fields="src=payload.src,dst=payload.dst")[0]["weight"] == 1


def test_a_time_in_another_unit_than_its_topics_is_bad():
    rows = read([{"src": "a", "dst": "b", "ts": ts} for ts in (MS, MS // 1_000)], topics={"topic": {"time_unit": "ms"}})
    assert rows[0]["ts"] == MS * 10**6
    assert "looks like seconds" in rows[1]["problem"]


def test_an_event_that_names_its_own_nodes_is_not_taken_for_debeziums():
    event = {"src": "a", "dst": "b", "ts": 1_700_000_000, "source": {"ts_ms": MS}, "after": {"dst": "z", "weight": 9}}
    rows = read([event | {"op": "c"}, event | {"op": "d"}], ops="c=add,d=delete")
    found = [(row["dst"], row["ts"], row["weight"], row["problem"]) for row in rows]
    assert found == [("b", 1_700_000_000 * 10**9, 1, None)] * 2


@pytest.mark.parametrize(
    ("fields", "dst"),
    [
        ("src=payer.id,dst=payee.id", "2"),
        ("src=after.payer.id|before.payer.id,dst=after.payee.id|before.payee.id", "2"),
        ("src=after.payer.id|before.payer.id,dst=source.table", "payments"),
    ],
)
def test_debeziums_delete_finds_nodes_that_are_nested_or_outside_its_row(fields, dst):
    [row] = read([change("d", {"payer": {"id": 1}, "payee": {"id": 2}})], fields=fields)
    assert (row["src"], row["dst"], row["is_delete"], row["problem"]) == ("1", dst, True, None)


def test_avros_textual_uuids_are_kept_as_written(registry, attrwalk):
    def schema(kind):
        party = record("Party", id=["null", {"type": "string", "logicalType": kind}])
        return record("Edge", payer=party, payee="Party")

    ids, fields = ["ABCDEF00-0000-0000-0000-000000000001", "unknown"], "src=payer.id,dst=payee.id"
    event = {"payer": {"id": ids[0]}, "payee": {"id": ids[1]}}
    fastavro.schemaless_writer(body := BytesIO(), schema("none"), event)
    number = client_of(registry).register_schema("topic-value", Schema(json.dumps(schema("uuid")), "AVRO"))
    [row] = read([number.to_bytes(5) + body.getvalue()], fields=fields, schema_registry=registry.url)
    assert [row["src"], row["dst"]] == ids

    fastavro.writer(file := BytesIO(), schema("none"), [event])
    Path("edges.avro").write_bytes(file.getvalue().replace(b'"none"', b'"uuid"'))
    [row] = attrwalk.json("preview", "edges.avro", "--fields", fields)
    assert [row["src"], row["dst"]] == ids


def test_an_unset_proto2_field_has_its_declared_default():
    text = """syntax: "proto2" message_type { name: "Edge" oneof_decl { name: "how" }
        field { name: "weight" number: 1 type: TYPE_DOUBLE label: LABEL_OPTIONAL default_value: "2.5" }
        field { name: "id" number: 2 type: TYPE_INT64 label: LABEL_OPTIONAL }
        field { name: "card" number: 3 type: TYPE_INT64 label: LABEL_OPTIONAL default_value: "7" oneof_index: 0 } }"""
    file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
    decode = ProtobufDecoder(base64.b64encode(file.SerializeToString()).decode(), {})
    assert json.loads(decode(b"\0")) == {"weight": 2.5, "id": None, "card": None}

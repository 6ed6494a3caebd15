"""What producers send: envelopes, other encodings, and anything at all."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrwalk_stream import Engine
from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.records import stream_events
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.settings import EVENT_FIELDS, Settings

DEBEZIUM = """
fields = { src = "after.payer|before.payer", dst = "after.payee|before.payee", ts = "source.ts_ms", op = "op" }
ops = { c = "add", r = "add", u = "skip", d = "delete", t = "skip" }
"""


def test_debeziums_envelope(attrwalk):
    first, second = {"payer": "a", "payee": "b"}, {"payer": "b", "payee": 7}
    changes = [("r", None, first), ("c", None, second), ("u", second, second), ("d", first, None), ("t", None, None)]
    records = [
        {"op": op, "before": before, "after": after, "source": {"ts_ms": 1_700_000_000_000 + at}}
        for at, (op, before, after) in enumerate(changes)
    ]
    Path("attrwalk.toml").write_text(DEBEZIUM)
    Path("changes.jsonl").write_text("\n".join(map(json.dumps, records)))
    shown = attrwalk.json("preview", "changes.jsonl")
    assert [row["op"] or row["problem"] for row in shown] == ["add", "add", "skipped", "delete", "skipped"]
    assert shown[0]["ts"] == "2023-11-14T22:13:20+00:00"
    status = attrwalk.run("changes.jsonl")
    assert (status["events"], status["skipped"], status["dead_letters"]) == (3, 2, 0)
    assert attrwalk.rows("SELECT src, dst FROM edges") == [("b", "7")]


def decoded(values, clock=None):
    raw = JsonReader({}).read(values, position=list(range(len(values))))
    return stream_events(raw, Settings(), clock)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"\0\0\0\0\x07\x0aalice\x06bob", "it is Avro"),
        (b"\0\0\0\0\x07\0\x0a\x05alice\x12\x03bob", "it is Protobuf"),
        (b"\x0a\x05alice\x12\x03bob", "Avro or Protobuf"),
        (b"Obj\x01\x04\x14avro.codec", "Avro container"),
        (b'{"src": "a", "dst": "b", "x": "' + b"y" * 300_000 + b'"}', "larger than 256 KiB"),
        (b'{"src": "a", "dst": "b", "x": ' + b"[" * 100_000, "nested more than 64"),
        (b'{"src": "' + b"a" * 1_025 + b'", "dst": "b"}', "src is longer than 1,024"),
        (b'{"src": "a", "dst": "b", "x": "' + b"[" * 500 + b'", "y": [' + b"[]," * 500 + b"[]]}", None),
    ],
    ids=lambda value: None if isinstance(value, str) else "",
)
def test_other_encodings_and_records_past_the_limits_are_named(value, reason):
    [problem] = decoded([value])[0]["problem"].to_pylist()
    assert reason in problem if reason else problem is None


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.datetimes().map(str)
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2))
near_events = st.fixed_dictionaries({"src": leaves, "dst": st.text()}, optional=dict.fromkeys(EVENT_FIELDS[2:], values))
records = st.none() | st.binary() | near_events.map(lambda record: json.dumps(record).encode())


@settings(max_examples=150)
@given(st.lists(records, min_size=1, max_size=8))
def test_no_bytes_crash_the_decoder_and_every_record_is_accounted_for(values):
    with Engine.open(skip_bad=True) as engine:
        coordinator_of(engine).pipeline.last_step = 10**6  # spares the learning
        coordinator_of(engine).consume(Batch(*decoded(values), "anything", is_stream=True))
        assert sum(engine.status()[name] for name in ("events", "dead_letters", "tombstones", "duplicates")) == len(
            values
        )

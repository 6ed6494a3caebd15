"""Replays a file to a Kafka topic as JSON events, in order of time."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from kafka import KafkaProducer

from attrwalk_stream.connectors.kafka.clients import CONNECT_TIMEOUT_MS, open_client
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.files import place_in, read_file
from attrwalk_stream.formats.numbers import NUMBER
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW_FIELDS, TEXT, TYPED_FIELDS, with_columns
from attrwalk_stream.ingest.clock import with_unit
from attrwalk_stream.ingest.records import checked, refuse_bad, time_order
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)

EVENTS_AT_ONCE = 10_000
CONFIRM_SECONDS = 20
BATCH_BYTES = 262_144


def events_in(path: Path, settings: Settings) -> pa.Table:
    """Return a file's valid records, sorted by time, with times and weights in their standard notation."""
    raw = read_file(path, settings, Purpose.RELAY)
    records, _ = checked(raw, settings, with_unit(None, settings.time_unit), is_stream=False)
    if not settings.skip_bad:
        refuse_bad(records, place_in(path), "; --skip-bad leaves bad rows out")
    raw = with_columns(raw, **{name: raw[name].cast(TEXT) for name in TYPED_FIELDS})
    order = time_order(records)
    if settings.ops:  # the topic gets the documented names
        raw = with_columns(raw, op=pc.if_else(records["is_delete"], "delete", "add"))
    events = raw.select([name for name in RAW_FIELDS if raw[name].null_count < len(raw)])
    events = events.take(order).filter(records["problem"].is_null().take(order))
    if not len(events):
        raise InputError(f"{path} holds no events")
    if len(events) < len(raw):
        log.warning("Leaving out %s bad or skipped rows", f"{len(raw) - len(events):,}")
    return events


def produce(events: pa.Table, topic: Topic, rate: float | None) -> Iterator[int]:
    """Send events, at most `rate` a second. Yields counts as the broker confirms them."""
    at_once = max(1, min(EVENTS_AT_ONCE, int(rate / 10))) if rate else EVENTS_AT_ONCE
    started = time.monotonic()
    with topic.explaining_errors(), closing(open_producer(topic)) as producer:
        for start in range(0, len(events), at_once):
            if rate:
                time.sleep(max(started + start / rate - time.monotonic(), 0))
            rows = events[start : start + at_once].to_pylist()
            send_all(producer, topic, [(_key(row), _encoded(row)) for row in rows])
            yield len(rows)


def open_producer(topic: Topic, **options: int) -> Any:
    usual = {"batch_size": BATCH_BYTES, "linger_ms": 20, "max_block_ms": 2 * CONNECT_TIMEOUT_MS}
    return open_client(KafkaProducer, topic.servers, **usual | options)


def send_all(producer: Any, topic: Topic, records: list[tuple[bytes, bytes]]) -> None:
    """Send keys and values, and return once the broker has confirmed every one."""
    receipts = [producer.send(topic.name, value, key) for key, value in records]
    producer.flush(timeout=CONFIRM_SECONDS)
    for receipt in receipts:
        receipt.get(timeout=CONFIRM_SECONDS)  # flush() only logs a failure


def _key(row: dict[str, Any]) -> bytes:
    # One partition per pair keeps its adds and deletes in order, whichever way they point.
    return msgspec.json.encode(sorted((row["src"], row["dst"])))


def _encoded(row: dict[str, Any]) -> bytes:
    event: dict[str, Any] = {name: text for name, text in row.items() if text}
    for name in TYPED_FIELDS:
        if name in event and re.match(NUMBER, event[name]):
            event[name] = int(event[name]) if event[name].lstrip("+-").isdigit() else float(event[name])
    if "attrs" in event:
        node = {"node": event["src"], "kind": event.get("src_kind"), "attrs": msgspec.Raw(event["attrs"])}
        event = {name: value for name, value in node.items() if value} | {
            n: event[n] for n in ("ts", "id") if n in event
        }
    return msgspec.json.encode(event)

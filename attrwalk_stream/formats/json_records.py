"""Reads records that are one JSON object each."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from attrwalk_stream.formats.column_names import FieldPaths
from attrwalk_stream.formats.connect import payload_of
from attrwalk_stream.formats.debezium import ChangeReader
from attrwalk_stream.formats.node_events import attrs_in, flat, with_node_rows
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES, TEXT, TOMBSTONE, TOO_LARGE, Problems, raw_table
from attrwalk_stream.formats.text import NOT_TEXT, decoded, not_text
from attrwalk_stream.formats.values import field_of
from attrwalk_stream.settings import EVENT_FIELDS, NODE_FIELDS

log = logging.getLogger(__name__)

MAX_NESTING = 64
_USUAL = {field: FieldPaths((field,), field in ("src", "dst")) for field in EVENT_FIELDS}
_USUAL["ts"] = FieldPaths(("ts", "timestamp", "time"), required=False)
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]|\A\n.[^\s{]", re.DOTALL)
_ABSENT: Any = object()

# Fractions stay as written, so that no id or time is rounded on the way in.
_decode = msgspec.json.Decoder(dict, float_hook=str).decode


class JsonReader:
    def __init__(self, renamed: Mapping[str, str], ops: Collection[str] = ()) -> None:
        given = {field: FieldPaths.parse(text) for field, text in renamed.items()}
        is_taken = any("type" in wanted.paths for wanted in given.values())
        usual = {field: wanted for field, wanted in _USUAL.items() if field != "type" or not is_taken}
        self._paths = usual | {field: paths for field, paths in given.items() if field in EVENT_FIELDS}
        self._node_paths = {field: given[field].paths if field in given else (field,) for field in NODE_FIELDS}
        self._node_keys = {key for path in self._node_paths["node"] for key in (path, path.split(".")[0])}
        self._maps_payload = any(path.startswith("payload.") for wanted in given.values() for path in wanted.paths)
        self._changes = ChangeReader(given, ops)
        self._has_reported = False

    def paths_of(self, field: str) -> Sequence[str]:
        return self._paths[field].paths

    def read(
        self,
        values: Sequence[bytes | None],
        extras: Sequence[Mapping[str, Any]] = (),
        known_problems: Mapping[int, str] | None = None,
        **origin: Any,
    ) -> pa.Table:
        """A `RAW` table, with any further columns in `origin`. Each record's `extras` count as keys of its object."""
        objects, reasons = parsed(values)
        for row, reason in (known_problems or {}).items():
            reasons[row] = reason
        for record, extra in zip(objects, extras, strict=False):
            record |= extra
        present = set().union(*objects)
        if has_envelopes := {"schema", "payload"} <= present or {"op", "source"} <= present:
            for row, record in enumerate(objects):
                objects[row], problem = self._unwrapped(record)
                reasons[row] = reasons[row] or problem
            present = set().union(*objects)
        nodes = _first_of(objects, self._node_paths["node"]) if self._node_keys & present else []
        given: dict[str, list[Any]] = {}
        for field, wanted in self._paths.items():
            paths = [path for path in wanted.paths if path in present or path.split(".")[0] in present]
            if not paths and not wanted.required:
                continue
            found = _first_of(objects, paths)
            given[field] = [str(v).lower() if isinstance(v, bool) else v for v in found] if field == "op" else found
            for row in (row for row, value in enumerate(found) if value is None) if wanted.required else ():
                is_node_event = nodes and nodes[row] is not None and given["src"][row] is None
                may_be_null = field not in ("src", "dst", "ts") and _has_any(objects[row], paths)
                if not (reasons[row] or is_node_event or may_be_null):
                    keys = ", ".join(map(repr, [name for name, _ in islice(flat(objects[row]), 12)]))[:200] or "nothing"
                    reasons[row] = f"{'|'.join(wanted.paths)} is missing from a record with {keys} (see --fields)"
        problems = Problems(pa.array(reasons, TEXT))
        fields = {field: field_of(found, field, problems) for field, found in given.items()}
        if nodes:  # their records are decoded again, since attributes keep their fractions as numbers
            again = [{} if node is None else attrs_in(values[row]) or {} for row, node in enumerate(nodes)]
            again = [self._unwrapped(record)[0] for record in again] if has_envelopes else again
            kinds, attrs = _first_of(objects, self._node_paths["kind"]), _first_of(again, self._node_paths["attrs"])
            fields = with_node_rows(fields, {"node": nodes, "kind": kinds, "attrs": attrs}, problems)
        if not (self._has_reported or has_envelopes or problems.bad.all()):
            self._report(present)
        return raw_table(len(values), fields | origin | {"problem": problems.column(), "raw": values})

    def _unwrapped(self, record: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        """Return a record with what Kafka Connect and Debezium wrap at its top, and its problem if it has one."""
        own = {name: value for name, value in record.items() if not name.startswith("@")}
        if (payload := payload_of(own)) is None:
            return record, TOMBSTONE
        if isinstance(payload, dict) and payload is not own:
            record = record | {"payload": payload} | ({} if self._maps_payload else payload)
        return self._changes.plain(record) if self._changes.is_change(record) else (record, None)

    def _report(self, present: set[str]) -> None:
        self._has_reported = True
        paths = [*(wanted.paths for wanted in self._paths.values()), *self._node_paths.values()]
        used = {key for some in paths for path in some for key in (path, path.split(".")[0])}
        if ignored := sorted(present - used):
            log.info("Reading no field from %s; --fields can map them", ", ".join(map(repr, ignored[:12]))[:300])


def parsed(values: Sequence[bytes | None]) -> tuple[list[dict[str, Any]], list[str | None]]:
    objects: list[dict[str, Any]] = []
    reasons: list[str | None] = [None] * len(values)
    for value in values:
        try:
            if value is None or (len(value) > 2 * MAX_NESTING and _past_limits(value)):
                raise ValueError
            objects.append(_decode(value))
        except (msgspec.DecodeError, ValueError) as error:
            reasons[len(objects)] = TOMBSTONE if value is None else _why_not(value, error)
            objects.append({})
    return objects, reasons


def _past_limits(value: bytes) -> str | None:
    if len(value) > MAX_RECORD_BYTES:
        return TOO_LARGE
    if value.count(b"{") + value.count(b"[") > MAX_NESTING:
        marks = np.frombuffer(_STRING.sub(b"", value), np.uint8) | 0x20  # brackets become braces
        if np.cumsum((marks == ord("{")).astype(int) - (marks == ord("}"))).max(initial=0) > MAX_NESTING:
            return f"it is nested more than {MAX_NESTING} levels deep"
    return None


def _why_not(value: bytes, error: Exception) -> str:
    if value.startswith(b"Obj\x01"):
        return "it is an Avro container, which is read only as a file named .avro"
    if value.startswith(b"\0") and len(value) > 5:
        # After the schema's id, Protobuf has the index of its message, which is nearly always a zero.
        likely = {b"{": "JSON Schema", b"\0": "Protobuf, or else Avro,"}.get(value[5:6], "Avro, or else Protobuf,")
        return f"it is {likely} in the Schema Registry's framing; give --schema-registry URL"
    if not value.lstrip().startswith((b"{", b"[")) and _CONTROL_BYTE.search(value[:200]):
        return "it is binary, such as Avro or Protobuf, but lacks the id of a schema in a registry"
    if NOT_TEXT.search(decoded(value)):
        return f"it {not_text('utf-8')}"
    return _past_limits(value) or f"not a JSON object ({error})"


def _at(record: Any, path: str) -> Any:
    if path in record:
        return record[path]
    for key in path.split("."):
        record = record.get(key, _ABSENT) if isinstance(record, dict) else _ABSENT
    return record


def _has_any(record: dict[str, Any], paths: list[str]) -> bool:
    return any(_at(record, path) is not _ABSENT for path in paths)


def _first_of(objects: list[dict[str, Any]], paths: Sequence[str]) -> list[Any]:
    """For each record, the first value that is not null."""
    found: list[Any] = [None] * len(objects)
    for number, path in enumerate(paths):
        if "." in path:
            values = [None if (value := _at(record, path)) is _ABSENT else value for record in objects]
        else:
            values = [record.get(path) for record in objects]
        found = [b if a is None else a for a, b in zip(found, values, strict=True)] if number else values
    return found

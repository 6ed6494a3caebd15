"""Reads Debezium's change events, whose envelope holds a table's row `before` and `after` the change."""

import base64
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from attrwalk_stream.formats.column_names import FieldPaths
from attrwalk_stream.formats.json_twins import decimal_of
from attrwalk_stream.formats.node_events import flat
from attrwalk_stream.formats.raw import SKIPPED

MEANINGS = {"c": "add", "r": "add", "u": SKIPPED, "d": "delete", "t": SKIPPED, "m": SKIPPED}
NEEDS_OLD_ROW = "Debezium's delete lacks the row's nodes; on PostgreSQL, give the table REPLICA IDENTITY FULL"
MOVES_EDGE = "Debezium's update changes the row's nodes; --ops u=add adds the new edge, and --ops u=skip ignores it"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ENVELOPE = {"before", "after", "source", "op", "transaction", "schema", "payload"}


class ChangeReader:
    """Makes plain records of change events. The user's own `fields` and `ops` come first."""

    def __init__(self, fields: Mapping[str, FieldPaths], ops: Collection[str]) -> None:
        self._fields, self._ops = fields, ops
        roots = {path.split(".")[0] for name in fields.keys() - {"attrs"} for path in fields[name].paths}
        self._maps_envelope = bool(roots & {"before", "after"})
        self._ends = [fields[end].paths if end in fields else (end,) for end in ("src", "dst")]
        starts = {path.split(".")[0] for end in self._ends for path in end}
        self._own_keys = set() if self._maps_envelope else {key for key in starts - _ENVELOPE if key[:1] != "@"}
        is_outside = any(path.startswith(("@", "source.")) for end in self._ends for path in end)
        self._are_ends_in_row = not (is_outside or "node" in fields)

    def is_change(self, record: Mapping[str, Any]) -> bool:
        """A record that names a node at its top is a plain event, whatever other keys it has."""
        has_row = "after" in record or "before" in record
        is_envelope = has_row and isinstance(record.get("source"), dict) and str(record.get("op")) in MEANINGS
        return is_envelope and self._own_keys.isdisjoint(record)

    def plain(self, change: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        """Return the envelope with its row's columns, time and operation at the top, and its problem if it has one."""
        code, before, after = change["op"], _row(change.get("before")), _row(change.get("after"))
        record, problem = change | {"before": before, "after": after}, None
        if not self._maps_envelope:
            record |= (after or before) | {"op": code}
            with suppress(TypeError, KeyError, OverflowError):  # as a date, it fits a store of any time unit
                if "ts" not in self._fields:
                    record["ts"] = _EPOCH + timedelta(milliseconds=change["source"]["ts_ms"])
        if code not in self._ops:
            meaning = "add" if code == "u" and "node" in self._fields else MEANINGS[code]
            if meaning != SKIPPED:
                record["op"] = meaning
            else:
                old, new = self._nodes(before), self._nodes(after)
                problem = MOVES_EDGE if code == "u" and _are_known(old) and old != new else SKIPPED
                record["op"] = "add"
        if code == "d" and self._are_ends_in_row and not _are_known(self._nodes(before)):
            problem = NEEDS_OLD_ROW
        return record, problem

    def _nodes(self, row: dict[str, Any]) -> list[Any]:
        """Return the source and the destination that a row holds, under any of their paths."""
        row = dict(flat(row))
        columns = [[_column_of(path) for path in paths] for paths in self._ends]
        return [next((row[name] for name in names if row.get(name) is not None), None) for names in columns]


def _column_of(path: str) -> str:
    return path.removeprefix("after.").removeprefix("before.")


def _are_known(nodes: list[Any]) -> bool:
    """Debezium fills the columns that the database did not log with null, or with their type's zero."""
    return None not in nodes and "" not in nodes and nodes != [0, 0]


def _row(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        return {}
    return {name: _number(value) if isinstance(value, dict) else value for name, value in row.items()}


def _number(value: dict[str, Any]) -> Any:
    """A column of decimals without a fixed scale has its scale beside each value."""
    with suppress(ValueError, TypeError, ArithmeticError):
        if value.keys() == {"scale", "value"}:
            return decimal_of(base64.b64decode(value["value"], validate=True), value["scale"])
    return value

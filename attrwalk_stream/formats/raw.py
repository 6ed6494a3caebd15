"""The table that every reader produces: one row for each record, before anything decides what it means."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.settings import EVENT_FIELDS

TEXT = pa.large_string()
ORIGIN = [
    ("problem", TEXT),
    ("raw", pa.large_binary()),  # the record as it came, where it may yet become a dead letter
    ("partition", pa.int32()),
    ("position", pa.int64()),  # offset, line or row
    ("arrived", pa.int64()),  # the Kafka record's time
    ("topic", pa.string()),  # its topic's address
    ("record_id", pa.string()),  # topic id, partition, offset and leader epoch, which name it in every store
    ("envelope", pa.large_binary()),  # its key and headers: a packed `messages.Envelope`
]
RAW_FIELDS = (*EVENT_FIELDS, "attrs")
"""Only a node event has `attrs`."""
TYPED_FIELDS = ("ts", "weight")
"""These are text only where the source gave text. Numbers and timestamps keep their Arrow types."""
RAW = pa.schema([*((name, TEXT) for name in RAW_FIELDS), *ORIGIN])
TOMBSTONE = "tombstone"
"""The `problem` of a Kafka record without a value, which is counted but is no dead letter."""
SKIPPED = "skipped"
"""The `problem` of a record whose operation is to be skipped. It is counted, but not dead-lettered."""
MAX_RECORD_BYTES = 256 * 1_024
TOO_LARGE = f"it is larger than {MAX_RECORD_BYTES // 1_024} KiB"


class UnreadableError(Exception):
    """A record cannot be decoded. The message is its `problem`."""


def raw_table(count: int, columns: Mapping[str, Any]) -> pa.Table:
    """Build a `RAW` table from some of its columns."""
    nulls = {kind: pa.nulls(count, kind) for kind in set(RAW.types)}  # they take room, so columns share them
    arrays = {field.name: columns.get(field.name, nulls[field.type]) for field in RAW}
    fields = [
        field.with_type(getattr(arrays[field.name], "type", TEXT)) if field.name in TYPED_FIELDS else field
        for field in RAW
    ]
    return pa.table(arrays, schema=pa.schema(fields))


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Return the table with some of its columns replaced."""
    for name, column in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Join `RAW` tables. A field that they hold in different types becomes text."""
    for name in TYPED_FIELDS:
        kinds = {table[name].type for table in tables if table[name].null_count < len(table)}
        kind = kinds.pop() if len(kinds) == 1 else TEXT
        tables = [with_columns(table, **{name: table[name].cast(kind)}) for table in tables]
    return pa.concat_tables(tables)


def flags(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return a boolean column as a NumPy array, with nulls as False."""
    if array.null_count == len(array):
        return np.zeros(len(array), bool)
    array = whole(array.fill_null(False))
    bits = np.frombuffer(array.buffers()[1], np.uint8)  # NumPy unpacks them ten times as fast as Arrow does
    return np.unpackbits(bits, count=array.offset + len(array), bitorder="little")[array.offset :].view(bool)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, without a copy where it is one already."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def ends_and_bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return views of a `TEXT` array's offsets, and of the bytes between the first and the last."""
    ends = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    return ends, np.frombuffer(text.buffers()[2] or b"", np.uint8)[ends[0] : ends[-1]]


def blank_as_null(column: pa.Array) -> pa.Array:
    if column.type != TEXT or not len(column) or np.diff(ends_and_bytes(column)[0]).all():
        return column
    return pc.if_else(pc.equal(column, ""), None, column)


def joined_rows(raw: pa.Table, separator: str) -> pa.Array:
    """Return each record's fields but `type` as one text. Stores know files by its hash, so it must never change."""
    parts: list[Any] = []
    for name in (name for name in RAW_FIELDS if name != "type"):
        if raw[name].null_count < len(raw) or not parts:
            parts.append(whole(raw[name]).cast(TEXT))
        elif isinstance(parts[-1], str):  # a run of empty fields costs one constant
            parts[-1] += separator
        else:
            parts.append("")
    parts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*parts, null_handling="replace")


class Problems:
    """Collects the first thing that is wrong with each record."""

    def __init__(self, found: pa.Array) -> None:
        self.bad = flags(found.is_valid()).copy()
        self._found = found

    @cached_property
    def _reasons(self) -> np.ndarray:
        return self._found.to_numpy(zero_copy_only=False)

    def note(self, rows: np.ndarray, reason: str, values: pa.Array | None = None) -> None:
        """Give a reason to the rows that have none yet. Each row's value fills the reason's `{}`."""
        if not rows.any() or not len(fresh := np.flatnonzero(rows & ~self.bad)):
            return
        if values is not None:
            self._reasons[fresh] = [
                reason.format(repr(text[:60])) for text in values.take(fresh).cast(TEXT).to_pylist()
            ]
        else:
            self._reasons[fresh] = reason
        self.bad |= rows

    def overrule(self, rows: np.ndarray, reason: str) -> None:
        self.bad &= ~rows
        self.note(rows, reason)

    def column(self) -> pa.Array:
        return pa.array(self._reasons, TEXT) if self.bad.any() else pa.nulls(len(self.bad), TEXT)

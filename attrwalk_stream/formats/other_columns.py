"""Reads the columns of a file or a table other than `src`, `dst` and `ts`, with a row for each record."""

from contextlib import suppress
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.cells import Cells
from attrwalk_stream.formats.files import read_batches, speller, written_batches
from attrwalk_stream.formats.frames import frame_cells
from attrwalk_stream.formats.numbers import NUMBER
from attrwalk_stream.formats.opening import Address
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import TEXT, blank_as_null, whole
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.values import is_missing
from attrwalk_stream.settings import Settings

_NUMBERS = (
    (r"^(0|-?[1-9]\d*)$", pa.int64()),
    (r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d\d?)?$", pa.float64()),
)
"""Spellings that lose nothing as numbers, unlike 007 or an account number of twenty digits."""


def other_columns_of_file(source: Address, settings: Settings) -> pa.Table:
    """A column of a text file becomes numbers if all its values are plain numbers. Typed columns keep their types.

    The weights become numbers however they are spelled.
    """
    parts, untyped, weights = [], set[str](), set[str | None]()
    for records, batch, raw in read_batches(source, settings, Purpose.FEATURES, is_quiet=True):
        columns = {name: _array(column) for name, column in records.other_columns(batch).items()}
        untyped.update(() if isinstance(batch, Cells) and batch.layout is None else columns)
        weights.add(records.weight_name(batch))
        parts.append((columns, len(raw)))
    joined = {}
    for name in dict.fromkeys(name for columns, _ in parts for name in columns):
        column = _joined([columns.get(name, pa.nulls(count)) for columns, count in parts])
        if name.startswith("column_") and blank_as_null(column).null_count == len(column):
            continue  # left by a separator at the end of each line
        joined[name] = _as_numbers(column) if name in untyped and column.type == TEXT else column
        if weights == {name} and joined[name].type == TEXT:
            joined[name] = _weights(source, settings)
    return pa.table(joined)


def _weights(source: Address, settings: Settings) -> pa.Array:
    """Return each record's weight as ingest reads it, or null if it has none."""
    parts, spelled = [], speller(source, settings, Purpose.FEATURES)
    for raw in written_batches(source, settings, Purpose.FEATURES, is_quiet=True):
        column = whole(spelled(raw)["weight"])
        if column.type == TEXT:
            column = pc.if_else(pc.match_substring_regex(column, NUMBER), column, None)
        parts.append(column.cast(pa.float64(), safe=False))
    return pa.concat_arrays(parts)


def other_columns_of_frame(frame: Any, settings: Settings) -> pa.Table:
    records, cells = (
        RecordReader(settings, Purpose.RELAY, name := "the table of events", is_quiet=True),
        frame_cells(frame, 1, name),
    )
    records.read(cells)
    return pa.table({name: _array(column) for name, column in records.other_columns(cells).items()})


def _array(column: Any) -> pa.Array:
    if isinstance(column, list | pd.Series):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException, OverflowError:  # values of several types
            column = pa.array([None if is_missing(value) else _text(value) for value in column], TEXT)
    is_text = pa.types.is_string(column.type) or pa.types.is_string_view(column.type)
    return whole(column.cast(TEXT) if is_text else column)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def _joined(parts: list[pa.Array]) -> pa.Array:
    try:
        return whole(
            pa.concat_tables([pa.table([part], ["values"]) for part in parts], promote_options="permissive")[0]
        )
    except pa.ArrowException:
        return pa.array([None if value is None else _text(value) for part in parts for value in part.to_pylist()], TEXT)


def _as_numbers(text: pa.Array) -> pa.Array:
    given = blank_as_null(pc.ascii_trim_whitespace(text))
    for pattern, kind in _NUMBERS:
        if pc.all(pc.match_substring_regex(given, pattern)).as_py():
            with suppress(pa.ArrowInvalid):
                return given.cast(kind)
    return text

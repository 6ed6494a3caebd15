"""Writes CSV that a spreadsheet opens safely."""

import logging
from contextlib import suppress
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

log = logging.getLogger(__name__)

_FORMULA = r"(?s)^[=\t\r]|^[+\-@].*[(|!\[]|^[+\-].*[+\-*/^&%<=>]"
"""Without a call, a reference to another file or an operator, text such as @ann or -x computes nothing."""
_NUMBER_OR_PHONE = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|^\+([ ()./-]{0,3}\d){7,15}$"


def write_csv(table: pa.Table, file: IO[bytes], *, with_header: bool = True) -> None:
    """Write a table as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    columns, defused = [], 0
    for column in with_spreadsheet_times(with_bytes_as_text(table)).columns:
        if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
            column = pa.array(list(map(_as_text, column.to_pylist())), pa.string())
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            risky = are_formulas(column)
            defused += pc.sum(risky, min_count=0).as_py()
            column = pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        columns.append(column)
    pyarrow.csv.write_csv(
        pa.table(columns, names=table.column_names), file, pyarrow.csv.WriteOptions(include_header=with_header)
    )
    if defused:
        log.warning("Values that look like formulas (%d) got a leading '; Parquet and JSON keep them exactly", defused)


def with_spreadsheet_times(table: pa.Table) -> pa.Table:
    """Return the table with its timestamps in UTC without a zone, and in the coarsest unit that keeps them exact."""
    for at, field in enumerate(table.schema):
        for unit in ("s", "ms", "us", "ns") if pa.types.is_timestamp(field.type) else ():
            with suppress(pa.ArrowInvalid):
                table = table.set_column(at, field.name, table.column(at).cast(pa.timestamp(unit)))
                break
    return table


def are_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a mask of the strings that a spreadsheet would run as formulas, other than numbers and phone numbers."""
    return pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER_OR_PHONE))


def _as_text(value: object) -> str | None:
    return None if value is None else "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def with_bytes_as_text(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
            values = table.column(at).to_pylist()
            text = [None if value is None else value.decode("utf-8", "backslashreplace") for value in values]
            table = table.set_column(at, field.name, pa.array(text, pa.string()))
    return table

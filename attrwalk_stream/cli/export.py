"""Writes tables as files."""

import logging
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from attrwalk_stream.drafts import replacing, require_place_for
from attrwalk_stream.errors import InputError

log = logging.getLogger(__name__)

_FORMULA = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"


def write_table(table: pa.Table, path: Path) -> None:
    writers = {".csv": write_csv, ".parquet": pyarrow.parquet.write_table}
    require_place_for(path, *writers)
    try:
        with replacing(path) as file:
            writers[path.suffix.lower()](table, file)
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    log.info("Wrote %s rows to %s", f"{len(table):,}", path)


def write_csv(table: pa.Table, file: IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns, defused = [], 0
    for column in with_bytes_as_text(table).columns:
        if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
            column = pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            risky = pc.and_not(*(pc.match_substring_regex(column, text) for text in (_FORMULA, _SIGNED_NUMBER)))
            defused += pc.sum(risky, min_count=0).as_py()
            column = pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        columns.append(column)
    pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), file)
    if defused:
        log.warning("%d values that look like formulas got a leading '; Parquet and JSON keep them exactly", defused)


def with_bytes_as_text(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
            values = table.column(at).to_pylist()
            text = [None if value is None else value.decode("utf-8", "backslashreplace") for value in values]
            table = table.set_column(at, field.name, pa.array(text, pa.string()))
    return table

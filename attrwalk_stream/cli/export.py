"""Writes tables as files."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from attrwalk_stream.cli.output import count_of
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.atomic_write import atomic_write, require_place_for

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_FORMULA = r"(?s)^[=\t\r]|^[+\-@].*[(|!\[]|^[+\-].*[+\-*/^&%<=>]"
"""Without a call, a reference to another file or an operator, text such as @ann or -x computes nothing."""
_NUMBER_OR_PHONE = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|^\+([ ()./-]{0,3}\d){7,15}$"


def write_table(table: pa.Table, path: Path) -> None:
    writers = {".csv": write_csv, ".parquet": pyarrow.parquet.write_table}
    require_place_for(path, *writers)
    try:
        with atomic_write(path) as file:
            writers[path.suffix.lower()](table, file)
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    log.info("Wrote %s to %s", count_of(len(table), "row"), path)


def write_word2vec(vectors: pd.DataFrame, path: Path) -> None:
    """Write vectors in word2vec's text format. If nodes have kinds, each word is `kind:id`."""
    words = [":".join(node) if isinstance(node, tuple) else node for node in vectors.index]
    if spaced := next((word for word in words if word.split() != [word]), None):
        raise InputError(f"word2vec's format cannot hold the id {spaced!r}, which has a space; write .csv or .parquet")
    rows, places = np.unique(vectors.to_numpy(), axis=0, return_inverse=True)
    texts = [" ".join(map(str, row)) for row in rows]
    with atomic_write(path) as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        file.writelines(f"{word} {texts[place]}\n".encode() for word, place in zip(words, places.tolist(), strict=True))
    log.info("Wrote %s to %s", count_of(len(words), "row"), path)


def write_latex(rows: list[dict[str, str]], path: Path) -> None:
    """Write rows as a LaTeX table, which needs the booktabs package."""
    import pandas as pd

    alignment = "l" + "r" * (len(rows[0]) - 1)
    text = pd.DataFrame(rows).to_latex(index=False, escape=True, na_rep="", column_format=alignment)
    with atomic_write(path) as file:
        file.write(text.replace("±", r"$\pm$").encode())
    log.info("Wrote the table to %s", path)


def write_csv(table: pa.Table, file: IO[bytes]) -> None:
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
    pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), file)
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

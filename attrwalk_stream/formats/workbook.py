"""Reads a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import batched
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.formats.cells import ROWS_AT_ONCE, SAMPLE_ROWS, Cells
from attrwalk_stream.formats.header import Nodes, find_header, is_known
from attrwalk_stream.formats.values import texts_of
from attrwalk_stream.settings import Settings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_cells(file: IO[bytes], settings: Settings, source: str, nodes: Nodes = None) -> Iterator[Cells]:
    """Yield the rows of the `sheet` that the settings name, or else of the only one that holds such a table."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {name: rows for name in book.sheet_names if (rows := _rows(book, name))}
    except CalamineError as error:
        raise SourceError(f"{source} cannot be read: {error}") from None
    samples = {name: {at: texts_of(row).to_pylist() for at, row in rows[:SAMPLE_ROWS]} for name, rows in sheets.items()}
    tables = [name for name, rows in samples.items() if any(sum(map(bool, row)) > 1 for row in rows.values())]
    headed = [name for name in tables if any(is_known(row, settings, nodes) for row in samples[name].values())]
    chosen = [settings.sheet] if settings.sheet in sheets else headed or tables or list(sheets)
    if not chosen:
        return
    if len(chosen) > 1 or (settings.sheet and settings.sheet not in sheets and nodes is None):
        raise InputError(f"{source} has the sheets {', '.join(map(repr, sheets))}; choose one with --sheet NAME")
    header = find_header(samples[name := chosen.pop()], {}, settings, nodes, source)
    rows = [(at, row) for at, row in sheets[name] if at >= header.start and row != header.names]
    for batch in batched(rows, ROWS_AT_ONCE, strict=False):
        table = pd.DataFrame([row for _, row in batch], dtype=object)
        origin = {"position": np.array([at + 1 for at, _ in batch])}
        yield Cells(header.names, [table[at] for at in table], origin, f", in the sheet {name!r}{header.remark}")


def _rows(book: CalamineWorkbook, name: str) -> list[tuple[int, list[Any]]]:
    """Return a sheet's rows that are not empty, with their places."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = enumerate(sheet.to_python(), (sheet.start or (0, 0))[0])
    return [(at, list(map(_value, row))) for at, row in rows if any(cell != "" for cell in row)]


def _value(cell: Any) -> Any:
    return str(cell).lower() if isinstance(cell, bool | timedelta) else None if cell == "" else cell

"""Reads a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from itertools import batched
from typing import IO

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.formats.cells import ROWS_AT_ONCE, SAMPLE_ROWS, Cells
from attrwalk_stream.formats.header import Nodes, find_header
from attrwalk_stream.formats.values import text_of_values
from attrwalk_stream.settings import Settings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_cells(file: IO[bytes], settings: Settings, source: str, nodes: Nodes = None) -> Iterator[Cells]:
    """Yield the rows of the only sheet that is filled, or of the `sheet` that the settings name."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {name: sheet for name in book.sheet_names if (sheet := book.get_sheet_by_name(name)).start}
    except CalamineError as error:
        raise SourceError(f"{source} cannot be read: {error}") from None
    if not sheets:
        return
    name = next(iter(sheets)) if len(sheets) == 1 else settings.sheet
    if name not in sheets:
        raise InputError(f"{source} has the sheets {', '.join(map(repr, sheets))}; choose one with --sheet NAME")
    above = (sheets[name].start or (0, 0))[0]
    rows = [(at, row) for at, row in enumerate(sheets[name].to_python(), above) if any(cell != "" for cell in row)]
    if not rows:
        return
    sample = {at: text_of_values(row)[0].fill_null("").to_pylist() for at, row in rows[:SAMPLE_ROWS]}
    header = find_header(sample, {}, settings, nodes, source)
    rows = [(at, row) for at, row in rows if at >= header.start and row != header.names]
    for batch in batched(rows, ROWS_AT_ONCE, strict=False):
        table = pd.DataFrame([[None if cell == "" else cell for cell in row] for _, row in batch], dtype=object)
        origin = {"position": np.array([at + 1 for at, _ in batch])}
        yield Cells(header.names, [table[at] for at in table], origin, f", in the sheet {name!r}{header.remark}")

"""How a text's fields are separated, and its records split by pyarrow in that dialect."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from attrwalk_stream.errors import InputError, OneColumnError
from attrwalk_stream.formats.column_names import is_header
from attrwalk_stream.formats.header import LINES_ABOVE_HEADER, Nodes, Row
from attrwalk_stream.formats.raw import TEXT, ends_and_bytes
from attrwalk_stream.settings import Settings

BLANKS = " "
"""As a delimiter: any run of spaces and tabs."""
NAMES = {"::": "double colons", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", BLANKS: "spaces"}
_TABS_AND_SPACES = re.compile(r"(^|\t)[\d.]+ +[\d.]+(\t|\s*$)")
_SPACES_AND_DECIMAL_COMMAS = re.compile(r"\s*(\d+\s+\d+|[^\s,]+\s+[^\s,]+\s+[-\d.,]+)(\s+[-\d.]+(,\d+)?)+\s*")
_AS_IN_MOVIELENS = re.compile(r"\d+::(?![\w:.]*[\s,;|]+[\w:]*::).*::")  # and not as in IPv6 addresses


class Dialect(NamedTuple):
    delimiter: str
    is_padded: bool = True  # whether spaces around the fields are layout, and no part of them

    @property
    def is_quoted(self) -> bool:
        return len(self.delimiter.encode()) == 1

    @property
    def blank(self) -> str:
        return "[ ]" if self.delimiter == "\t" else "[ \t]"

    @property
    def record(self) -> str:
        """The pattern of a record whose quotes pair up."""
        mark = " \t" if self.delimiter == BLANKS else re.escape(self.delimiter)
        pad = f"{self.blank}*" * (self.is_padded and self.delimiter != BLANKS)
        field = rf'(?:{pad}"[^"]*(?:""[^"]*)*"{pad}|(?:[^"\n{mark}][^\n{mark}]*)?)'
        return rf"{field}(?:[{mark}]{field})*\n"

    def split(self, records: pa.Array, likely_width: int) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """Split records that end in a line feed. Yields, for each width among them, their places and their fields."""
        delimiter, letters = self.delimiter, ends_and_bytes(records)[1]
        if delimiter == BLANKS and (letters == ord("\t")).any():
            records = pc.replace_substring(records, "\t", " ")
        is_gap = letters <= ord(" ") if delimiter == BLANKS else np.ones(1, bool)
        if self.is_padded and (is_gap[:1].any() or (is_gap[1:] & is_gap[:-1]).any()):
            around = rf'("[^"]*")|^{self.blank}+|{self.blank}*(\n|{re.escape(delimiter)}){self.blank}*'
            records = pc.replace_substring_regex(records, around, r"\1\2")
        if not self.is_quoted:
            records, delimiter = pc.replace_substring(records, delimiter, "\x1f"), "\x1f"
        widths = np.full(len(records), likely_width)

        def note_width(row: Any) -> str:
            widths[row.number - 1] = row.actual_columns
            return "skip"

        def fields(some: pa.Array, width: int) -> pa.Table:
            names, data = list(map(str, range(width))), ends_and_bytes(some)[1]
            return pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=self.is_quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=note_width,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
            )

        if len(records):
            table = fields(records, likely_width)
            yield np.flatnonzero(widths == likely_width), table
        for width in np.unique(widths[widths != likely_width]).tolist():
            yield np.flatnonzero(widths == width), fields(records.filter(widths == width), width)

    def rows(self, lines: Sequence[str]) -> list[Row]:
        """Split a few lines. One that is blank, or whose quotes do not pair up, has no fields."""
        is_whole = re.compile(self.record if self.is_quoted else ".*\n").fullmatch
        usable = [at for at, line in enumerate(lines) if line.strip() and is_whole(line + "\n")]
        rows: list[Row] = [[] for _ in lines]
        for places, table in self.split(pa.array([lines[at] + "\n" for at in usable], TEXT), 1):
            for place, row in zip(places, zip(*table.to_pydict().values(), strict=True), strict=True):
                rows[usable[place]] = list(row)
        return rows


def find_dialect(lines: list[str], settings: Settings, nodes: Nodes, source: str) -> Dialect:
    """Judge by a text's first lines, without its comments."""
    if not (delimiter := settings.delimiter or _find_delimiter(lines, settings)):
        line = repr(lines[-100:][0][:60])
        if nodes is not None:
            raise OneColumnError(f"{source}: {line} is one column; give each node a value, after a comma or a tab")
        raise InputError(
            f"{source} does not look like events: {line} has no src and dst to tell apart (see --delimiter)"
        )
    mark, bare = re.escape(delimiter), [re.sub('"[^"]*"', "_", line) for line in lines[:1] + lines[1:][-99:]]
    padded = [bool(re.search(f"^ | $| {mark}|{mark} ", line)) for line in bare]
    # A space that only some ids have is part of them. Layout shows in the first line too, or after every delimiter.
    is_padded = (padded[0] and 2 * sum(padded) > len(bare)) or all(re.search(f"{mark} ", x) for x in bare[1:] or bare)
    return Dialect(delimiter, delimiter == BLANKS or is_padded)


def _find_delimiter(lines: list[str], settings: Settings) -> str | None:
    top, last = lines[:LINES_ABOVE_HEADER], lines[-100:]  # the end of the sample is past any title
    marks = [mark for mark in NAMES if 2 * sum(len(row) > 1 for row in Dialect(mark).rows(last)) >= len(last)]
    headed = [mark for mark in marks if any(is_header(row, settings.fields) for row in Dialect(mark).rows(top))]
    for mark in sorted(marks, key=lambda mark: mark == BLANKS or mark not in headed):
        if mark == "::" and marks[1:] and mark not in headed and not any(map(_AS_IN_MOVIELENS.match, last)):
            continue
        if mark == "\t" and mark not in headed and any(map(_TABS_AND_SPACES.search, last)):
            return BLANKS
        if mark == "," and all(_SPACES_AND_DECIMAL_COMMAS.fullmatch(line) for line in last if "," in line):
            return BLANKS
        return mark
    return None

"""Reads blocks of lines, as JSON Lines or as delimited rows."""

import re

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import GraphFileError, InputError
from attrwalk_stream.formats.cells import SAMPLE_ROWS, Cells, Objects
from attrwalk_stream.formats.delimited import DelimitedReader
from attrwalk_stream.formats.header import Nodes
from attrwalk_stream.formats.json_files import ARRAY_OR_LAID_OUT
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.text import not_text
from attrwalk_stream.settings import Settings

GRAPH_FORMS = {
    "Matrix Market": rb"(?i)%+ ?MatrixMarket",
    "GraphML": rb"(?s)<.*?<?graphml\b",
    "GEXF": rb"(?s)<.*?<?gexf\b",
    "GML": rb"(?:(?:#|Creator\b|Version\b).*\s+)*graph\s*\[",
    "Pajek": rb"(?i)(?:%.*\s+)*\*(?:network|vertices)\b",
    "a NetworkX edge list": rb"(?:#.*\s+)*\S+ \S+ \{(?:'|\}\s)",
}
"""How each kind of file starts."""


def _is_json(block: bytes, encoding: str, source: str) -> bool:
    """Return whether a text's first lines are JSON Lines, and refuse those that are no table at all."""
    lines = block.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    if block.startswith(b"PAR1\x15") or (b"\0" in lines[0] and not lines[0].startswith(b"{")):
        raise InputError(f"{source} {not_text(encoding)}, or name it by its format, as in .gz or .parquet")
    for form, start in GRAPH_FORMS.items():
        if re.match(start, block[:4_096].lstrip()):
            raise GraphFileError(source, form)
    starts = [line.lstrip()[:1] for line in lines if line.strip()]
    return bool(starts) and 2 * starts.count(b"{") >= len(starts)


class LineSplitter:
    """Turns successive blocks of lines into `Cells` or `Objects`. The first rows decide which."""

    def __init__(self, settings: Settings, source: str, nodes: Nodes = None, *, is_stream: bool = False) -> None:
        self._encoding, self._source, self._is_stream = settings.encoding, source, is_stream
        self._delimited = DelimitedReader(settings, source, nodes, is_stream=is_stream)
        self._lines_read, self._is_json, self._has_rows = 0, False, False

    def split(self, block: bytes, may_go_on: bool = False) -> Cells | Objects | None:
        """Split a block. If the text `may_go_on`, a quoted field that is open at its end waits for the next."""
        first = self._lines_read + 1
        self._lines_read += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # faster than count()
        if not (self._is_json or self._has_rows):
            if self._is_stream and re.match(ARRAY_OR_LAID_OUT.encode(), block.lstrip()):
                raise InputError(
                    f"{self._source} looks like one JSON document; name a file, or write one event per line"
                )
            self._is_json = _is_json(block, self._encoding, self._source)
        if self._is_stream and not self._is_json:  # a stray line may have come ahead of the JSON, and alone
            self._is_json = 2 * (b"\n" + block).count(b'\n{"') > block.count(b"\n")
        if self._is_json:
            numbered = {number: line for number, line in enumerate(block.split(b"\n"), first) if line.strip()}
            return Objects(list(numbered.values()), list(numbered), self._is_stream)
        cells = self._delimited.read(block, first, may_go_on)
        self._has_rows = cells is not None
        return cells


class LineReader:
    """Turns successive blocks of lines into `RAW` tables."""

    def __init__(self, records: RecordReader, *, is_stream: bool) -> None:
        self._records, self._splitter = records, LineSplitter(records.settings, records.source, is_stream=is_stream)

    def read(self, block: bytes) -> pa.Table:
        return self._records.read(self._splitter.split(block))

"""Reads text line by line, as JSON Lines or as delimited rows."""

import logging
import re
from typing import Any

import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.headers import SAMPLE_ROWS, with_time_of_day
from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.formats.layout import Layout, find_layout
from attrwalk_stream.formats.node_events import fill_node_rows
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW, raw_table
from attrwalk_stream.formats.rows import PLAIN_COMMENT, split_rows
from attrwalk_stream.formats.text import encoded, not_text
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)


class LineReader:
    """Turns successive runs of lines into `RAW` tables. The first rows decide the format."""

    def __init__(self, settings: Settings, source: str, purpose: Purpose = Purpose.EVENTS, *, is_stream: bool) -> None:
        self._settings, self._source, self._is_stream = settings, source, is_stream
        self._purpose, self._lines_read = purpose, 0
        self._json: JsonReader | None = None
        self._layout: Layout | None = None

    def read(self, lines: list[str]) -> pa.Table:
        first_number = self._lines_read + 1
        self._lines_read += len(lines)
        if self._is_stream and self._layout and 2 * sum(line.startswith('{"') for line in lines) > len(lines):
            self._layout = None  # a stray line came ahead of the JSON, and alone
        skipped = 0 if self._json or self._layout else self._choose_format(lines)
        if self._json:
            numbered = {number: line for number, line in enumerate(lines, first_number) if line.strip()}
            values = [encoded(line) for line in numbered.values()]
            return self._json.read(values, position=list(numbered))
        if self._layout:
            return self._read_rows(lines[skipped:], first_number + skipped, self._layout)
        return RAW.empty_table()

    def _choose_format(self, lines: list[str]) -> int:
        """Returns how many of the lines come before the first record."""
        sample = lines[:SAMPLE_ROWS]
        starts = [line.lstrip()[0] for line in sample if line.strip()]
        if re.match(r'\s*(\[\s*\{|\{\s*\n\s*")', "\n".join(sample[:3])):
            raise InputError(f"{self._source} looks like one JSON document; write one event per line (JSON Lines)")
        if sample and sample[0].startswith(("<?xml", "<graphml")):
            raise InputError(f"{self._source} is XML; `embed` and `--protocol static` read GraphML, named .graphml")
        if starts and 2 * starts.count("{") >= len(starts):
            self._json = JsonReader(self._settings.fields)
            log.info("Reading %s as JSON Lines", self._source)
            return 0
        if sample and "\0" in sample[0]:
            raise InputError(f"{self._source} {not_text(self._settings.encoding)}, or name it .gz or .parquet")
        self._layout = find_layout(sample, self._settings, self._purpose, self._source)
        if self._layout is None:
            marked = [line for line in sample if line.strip() and not PLAIN_COMMENT.match(line.lstrip())]
            if len(lines) > len(sample) or (len(marked) > 1 and self._settings.comments is None):
                raise InputError(f"{self._source} starts with nothing but comments; if they are ids, use --no-comments")
            return 0
        log.info("Reading %s as %s", self._source, self._layout.description)
        return self._layout.first_line

    def _read_rows(self, lines: list[str], first_number: int, layout: Layout) -> pa.Table:
        rows = split_rows(lines, first_number, layout.shape, self._settings, is_stream=self._is_stream)
        columns: dict[str, list[Any]] = {
            field: [row[at] for row in rows.fields] for field, at in layout.columns.fields.items()
        }
        if (time_of_day := layout.columns.time_of_day) is not None:
            columns["ts"] = with_time_of_day(columns["ts"], [row[time_of_day] for row in rows.fields])
        columns["problem"] = [rows.problems.get(row) for row in range(len(rows.fields))]
        if places := layout.node_columns:
            fill_node_rows(columns, {name: [row[at] for row in rows.fields] for name, at in places.items()})
        origin = {"position": rows.numbers, "raw": [encoded(raw) for raw in rows.raws]}
        return raw_table(len(rows.fields), columns | origin)

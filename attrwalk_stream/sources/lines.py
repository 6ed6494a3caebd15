"""Reads text line by line, as JSON Lines or as delimited rows. No line goes unaccounted for."""

import csv
import logging
import re
from collections.abc import Iterator

import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.delimiters import BLANKS, COMMENT_MARKS, split, stripped, try_split
from attrwalk_stream.sources.json_records import JsonReader
from attrwalk_stream.sources.layout import Layout, find_layout, is_time
from attrwalk_stream.sources.records import MAX_RECORD_BYTES, RAW, TOO_LARGE, raw_table
from attrwalk_stream.sources.text import NAME_THE_ENCODING, NOT_TEXT, encoded

log = logging.getLogger(__name__)

SAMPLE_LINES = 1_000
_PLAIN_COMMENT = re.compile(r"[#%]($|[\s#%])")


class LineReader:
    """Turns successive runs of lines into `RAW` tables. The first rows decide the format."""

    def __init__(self, settings: Settings, source: str, *, is_stream: bool) -> None:
        self._settings, self._source, self._is_stream = settings, source, is_stream
        self._lines_read = 0
        self._json: JsonReader | None = None
        self._layout: Layout | None = None

    def read(self, lines: list[str]) -> pa.Table:
        if lines and not self._lines_read:
            lines[0] = lines[0].removeprefix("\N{BYTE ORDER MARK}")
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
        sample = lines[:SAMPLE_LINES]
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
            raise InputError(f"{self._source} is not UTF-8 text; {NAME_THE_ENCODING}, or name it .gz or .parquet")
        self._layout = find_layout(sample, self._settings, self._source)
        if self._layout is None:
            marked = [line for line in sample if line.strip() and not _PLAIN_COMMENT.match(line.lstrip())]
            if len(lines) > len(sample) or (len(marked) > 1 and self._settings.comments is None):
                raise InputError(f"{self._source} starts with nothing but comments; if they are ids, use --no-comments")
            return 0
        log.info("Reading %s as %s", self._source, self._layout.description)
        return self._layout.first_line

    def _read_rows(self, lines: list[str], first_number: int, layout: Layout) -> pa.Table:
        delimiter, width = layout.delimiter, layout.width
        marks = "" if self._settings.comments is False else COMMENT_MARKS
        rows: list[list[str]] = []
        numbers: list[int] = []
        problems: dict[int, str] = {}
        raws: list[str] = []
        read = 0

        def continued() -> Iterator[str]:
            for at in range(read, 0 if self._is_stream else len(lines)):
                following.append(lines[at])
                yield lines[at].removesuffix("\r")

        while read < len(lines):
            raw, number = lines[read], first_number + read
            read += 1
            line = stripped(raw, delimiter)
            if not line or (line[0] in marks and self._is_comment(line, layout)):
                continue
            problem = None
            if len(raw) > MAX_RECORD_BYTES:
                fields, problem = [line], TOO_LARGE
            elif '"' not in line:
                fields = split(line, delimiter)
            else:
                following: list[str] = []
                try:
                    fields = split(line, delimiter, continued())
                    raw, read = "\n".join([raw, *following]), read + len(following)
                except csv.Error as error:  # only this line is bad, however far its quote ran on
                    fields, problem = [line], f"its quotes do not pair up ({error})"
            if not any(fields) or fields[:width] == layout.header:  # files that were joined repeat it
                continue
            if (not raw.isascii() or "\0" in raw) and NOT_TEXT.search(raw):
                problem = f"it is not {self._settings.encoding.upper()} text; {NAME_THE_ENCODING}"
            elif line[0] in marks:
                problem = f"{line[0]} may start a comment or an id; choose with --comments or --no-comments"
            elif len(fields) != width and not problem and (len(fields) < width or any(fields[width:])):
                problem = f"it has {len(fields)} column{'s' * (len(fields) > 1)}, where the others have {width}"
            if problem:
                problems[len(rows)], fields = problem, [""] * width
            rows.append(fields)
            raws.append(raw)
            numbers.append(number)

        columns = {field: [row[at] for row in rows] for field, at in layout.columns.items()}
        if layout.time_of_day is not None:
            columns["ts"] = [
                f"{day} {row[layout.time_of_day]}".strip() for day, row in zip(columns["ts"], rows, strict=True)
            ]
        origin = {
            "position": numbers,
            "problem": [problems.get(row) for row in range(len(rows))],
            "raw": [encoded(raw) for raw in raws],
        }
        return raw_table(len(rows), columns | origin)

    def _is_comment(self, line: str, layout: Layout) -> bool:
        """A marked line is a comment, unless it could as well be a row whose id starts with the mark."""
        fields = try_split(line, layout.delimiter)
        if self._settings.comments or len(fields) != layout.width:
            return True
        if not _PLAIN_COMMENT.match(line):
            return False
        return layout.delimiter == BLANKS or "ts" not in layout.columns or not is_time(fields[layout.columns["ts"]])

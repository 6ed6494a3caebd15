"""Splits lines into rows, for events and for tables of nodes. No line goes unaccounted for."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from attrwalk_stream.formats.cells import is_time
from attrwalk_stream.formats.delimiters import BLANKS, COMMENT_MARKS, split, stripped, try_split
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES, TOO_LARGE
from attrwalk_stream.formats.text import NOT_TEXT, not_text
from attrwalk_stream.settings import Settings

PLAIN_COMMENT = re.compile(r"[#%]($|[\s#%])")


class Shape(NamedTuple):
    delimiter: str
    width: int
    header: list[str] | None  # which files that were joined repeat
    time_column: int | None = None


class Rows(NamedTuple):
    fields: list[list[str]]  # empty texts where there is a problem
    numbers: list[int]  # of their lines
    raws: list[str]
    problems: dict[int, str]  # by row


def split_rows(lines: list[str], first_number: int, shape: Shape, settings: Settings, *, is_stream: bool) -> Rows:
    delimiter, width, header, _ = shape
    marks = "" if settings.comments is False else COMMENT_MARKS
    rows, read = Rows([], [], [], {}), 0

    def continued() -> Iterator[str]:
        for at in range(read, 0 if is_stream else len(lines)):
            following.append(lines[at])
            yield lines[at].removesuffix("\r")

    while read < len(lines):
        raw, number = lines[read], first_number + read
        read += 1
        line = stripped(raw, delimiter)
        if not line or (line[0] in marks and (settings.comments or _is_comment(line, shape))):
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
        if not any(fields) or fields == header:
            continue
        if (not raw.isascii() or "\0" in raw) and NOT_TEXT.search(raw):
            problem = f"it {not_text(settings.encoding)}"
        elif line[0] in marks:
            problem = f"{line[0]} may start a comment or an id; choose with --comments or --no-comments"
        elif len(fields) != width and not problem and (len(fields) < width or any(fields[width:])):
            problem = f"it has {len(fields)} column{'s' * (len(fields) > 1)}, where the others have {width}"
        if problem:
            rows.problems[len(rows.fields)], fields = problem, [""] * width
        rows.fields.append(fields)
        rows.raws.append(raw)
        rows.numbers.append(number)
    return rows


def _is_comment(line: str, shape: Shape) -> bool:
    """A marked line is a comment, unless it could as well be a row whose id starts with the mark."""
    fields = try_split(line, shape.delimiter)
    if len(fields) != shape.width:
        return True
    if not PLAIN_COMMENT.match(line):
        return False
    return shape.delimiter == BLANKS or shape.time_column is None or not is_time(fields[shape.time_column])

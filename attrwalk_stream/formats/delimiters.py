"""What separates the columns of a text, and a line's fields."""

import csv
import re
from collections.abc import Iterable, Mapping
from itertools import chain

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.column_names import is_header

COMMENT_MARKS = "#%"
BLANKS = " "
"""As a delimiter: any run of spaces and tabs."""
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", BLANKS: "spaces"}
LINES_ABOVE_HEADER = 20
_AROUND = " \r"
_TABS_AND_SPACES = re.compile(r"(^|\t)[\d.]+ +[\d.]+(\t|\s*$)")
_SPACES_AND_DECIMAL_COMMAS = re.compile(r"\s*(\d+\s+\d+|[^\s,]+\s+[^\s,]+\s+[-\d.,]+)(\s+[-\d.]+(,\d+)?)+\s*")


def split(line: str, delimiter: str, following: Iterable[str] = ()) -> list[str]:
    """A stripped line's fields. A quoted field may go on into the `following` lines."""
    if '"' in line:
        line = line.replace("\t", " ") if delimiter == BLANKS else line
        lines = (f"{text}\n" for text in chain([line], following))
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    if delimiter == BLANKS:
        return line.split() if line.isascii() else re.split(r"[ \t]+", line)
    return [field.strip(" ") for field in line.split(delimiter)] if " " in line else line.split(delimiter)


def stripped(line: str, delimiter: str) -> str:
    return line.strip(_AROUND if delimiter == "\t" else _AROUND + "\t")  # a tab at the end stands for an empty field


def try_split(line: str, delimiter: str) -> list[str]:
    try:
        return split(stripped(line, delimiter), delimiter)
    except csv.Error:
        return []  # reported with its line when the rows are read


def find_delimiter(lines: list[str], renamed: Mapping[str, str], source: str) -> str:
    first_lines = lines[:LINES_ABOVE_HEADER]
    lines = lines[-100:]  # the end of the sample is past any title
    share = {mark: sum(len(try_split(line, mark)) > 1 for line in lines) / len(lines) for mark in DELIMITER_NAMES}
    has_header = {mark: any(is_header(try_split(line, mark), renamed) for line in first_lines) for mark in share}
    for mark in sorted(share, key=lambda mark: mark == BLANKS or not has_header[mark]):
        if share[mark] < 0.5:
            continue
        if mark == "\t" and not has_header[mark] and any(map(_TABS_AND_SPACES.search, lines)):
            return BLANKS
        if mark == "," and all(_SPACES_AND_DECIMAL_COMMAS.fullmatch(line) for line in lines if "," in line):
            return BLANKS
        return mark
    raise InputError(
        f"{source} does not look like events: {lines[0][:60]!r} has no src and dst to tell apart (see --delimiter)"
    )

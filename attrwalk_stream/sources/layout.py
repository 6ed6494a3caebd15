"""Works out from its first lines how a delimited text is laid out, or says what must be given."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import EVENT_FIELDS, Settings
from attrwalk_stream.sources.clock import ISO_DATE, NUMBER, is_plausible_date
from attrwalk_stream.sources.names import describe_columns, field_columns, is_header

COMMENT_MARKS = "#%"
MATRIX_BANNER = "%%MatrixMarket"
BLANKS = " "
"""As a delimiter: any run of spaces and tabs."""
_DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", BLANKS: "spaces"}
_DEFAULT_COLUMNS = {2: ("src", "dst"), 3: ("src", "dst", "ts"), 4: ("src", "dst", "weight", "ts")}
_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    columns: dict[str, int]
    first_line: int  # lines above it are the header and any title
    description: str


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
    return line.strip(" \r" if delimiter == "\t" else " \r\t")  # a tab at the end stands for an empty field


def find_layout(lines: Sequence[str], settings: Settings, source: str) -> Layout | None:
    """The layout that these first lines show, or None if they hold no row yet."""
    if lines and lines[0].startswith(MATRIX_BANNER):
        raise InputError(
            f"{source} is a Matrix Market matrix, which has no times; `embed` and `--protocol static` read it"
        )
    marks = "" if settings.comments is False else COMMENT_MARKS
    data = {at: line for at, line in enumerate(lines) if line.strip() and line.lstrip()[0] not in marks}
    if not data:
        return None
    delimiter = find_delimiter(list(data.values()), settings.fields, source)
    rows = {at: fields for at, line in data.items() if any(fields := try_split(line, delimiter))}
    if not rows:
        return None
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    separated = f"separated by {_DELIMITER_NAMES[delimiter]}"

    header = _header(lines, rows, delimiter, settings)
    if settings.columns:
        names, columns = settings.columns, {n: at for at, n in enumerate(settings.columns) if n in EVENT_FIELDS}
        if width < len(names):
            raise InputError(f"{source} has {width} columns {separated}, but --columns names {len(names)}")
        first, *others = rows
        if header is None and others and _are_names(rows[first], [rows[at] for at in others], columns):
            header = first
        reading = f"columns {','.join(names)}"
    elif header is not None:
        names = tuple(try_split(lines[header].lstrip(COMMENT_MARKS), delimiter))
        columns, width = field_columns(names, settings.fields, source), len(names)
        reading = describe_columns(names, columns)
    else:
        if settings.fields:
            field_columns(next(iter(rows.values())), settings.fields, source)
        whole = [row for row in rows.values() if len(row) == width]
        columns = _default_columns(whole, source)
        if settings.IS_STATIC and width == 3 and (settings.weighted or not all(_is_date(row[2]) for row in whole)):
            columns["weight"] = columns.pop("ts")
        reading = f"columns {','.join(columns)} (no header; --columns changes that)"
    return Layout(delimiter, width, columns, 0 if header is None else header + 1, f"{reading}, {separated}")


def try_split(line: str, delimiter: str) -> list[str]:
    try:
        return split(stripped(line, delimiter), delimiter)
    except csv.Error:
        return []  # reported with its line when the rows are read


def find_delimiter(lines: list[str], renamed: Mapping[str, str], source: str) -> str:
    first_lines = lines[:_LINES_ABOVE_HEADER]
    lines = lines[-100:]  # the end of the sample is past any title
    share = {mark: sum(len(try_split(line, mark)) > 1 for line in lines) / len(lines) for mark in _DELIMITER_NAMES}
    has_header = {mark: any(is_header(try_split(line, mark), renamed) for line in first_lines) for mark in share}
    for mark in sorted(share, key=lambda mark: mark == BLANKS or not has_header[mark]):
        if share[mark] >= 0.5:
            mixed = mark == "\t" and any(re.search(r"(^|\t)[\d.]+ +[\d.]+(\t|\s*$)", line) for line in lines)
            return BLANKS if mixed else mark
    raise InputError(f"{source} does not look like events: {lines[0][:60]!r} has no src and dst to tell apart")


def _header(lines: Sequence[str], rows: dict[int, list[str]], delimiter: str, settings: Settings) -> int | None:
    """The header's line. It may be commented out, or stand below a title, but never below a row of data."""
    width = max(map(len, rows.values()))
    commented = None
    for at, line in enumerate(lines):
        if at not in rows:
            names = try_split(line.lstrip(COMMENT_MARKS), delimiter)
            commented = at if len(names) == width and is_header(names, settings.fields) else commented
        elif is_header(rows[at], settings.fields):
            return at
        elif at > _LINES_ABOVE_HEADER or (len(rows[at]) == width and all(rows[at][:2])):
            break
    return commented


def is_time(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(ISO_DATE, text))


def _is_date(text: str) -> bool:
    return is_plausible_date(float(text)) if re.match(NUMBER, text) else bool(re.match(ISO_DATE, text))


def _are_names(first: list[str], others: list[list[str]], columns: dict[str, int]) -> bool:
    """Whether a first row is words throughout, above a column of numbers or times."""
    if any(map(is_time, first)):
        return False
    checked = [columns[field] for field in ("ts", "weight") if field in columns]
    if not checked and len(others) >= 5:
        checked = [columns["src"], columns["dst"]]
    return any(all(len(row) > at and is_time(row[at]) for row in others) for at in checked)


def _default_columns(rows: list[list[str]], source: str) -> dict[str, int]:
    names = _DEFAULT_COLUMNS.get(len(rows[0]))
    advice = "name the columns in order with --columns, such as"
    if names is None:
        named = ["ts", "src", "dst"] if _starts_with_time(rows) else ["src", "dst", "ts"]
        example = ",".join([*named, *"_" * (len(rows[0]) - 3)])
        raise InputError(f"{source} has {len(rows[0])} columns and no known header; {advice} {example} (_ skips one)")
    columns = {name: at for at, name in enumerate(names)}
    if len(names) > 2 and _starts_with_time(rows):
        example = ",".join(["ts", *names[:-1]])
        raise InputError(f"{source}: the first column looks like the time; {advice} {example}")
    if len(rows) > 1 and _are_names(rows[0], rows[1:], columns):
        raise InputError(
            f"{source}: the header {', '.join(map(repr, rows[0]))} is not known; {advice} {','.join(names)}"
        )
    return columns


def _starts_with_time(rows: list[list[str]]) -> bool:
    first, second, third, last = ([row[at] for row in rows] for at in (0, 1, 2, -1))
    if not all(map(is_time, first)) or any(map(_is_date, last)):
        return False
    if all(map(_is_date, first)) and not all(map(_is_date, second)):
        return True
    if all(sum(map(is_time, column)) < len(rows) / 2 for column in (second, third)):
        return True
    if len(rows[0]) > 4:
        return all(map(str.isdigit, first)) and list(map(int, first)) == sorted(map(int, first))
    # Small numbers throughout: the time is the column that only rises and shares no values with the ids.
    if len(rows) < 20 or not all(re.match(NUMBER, text) for text in first + last):
        return False
    first_rises, last_rises = (all(float(a) <= float(b) for a, b in pairwise(c)) for c in (first, last))
    shared_with_first, shared_with_third = (len(set(second) & set(column)) for column in (first, third))
    ids_follow = shared_with_third > max(4 * shared_with_first, len(set(second)) / 2)
    return first_rises and ids_follow and (len(rows[0]) > 3 or not last_rises)

"""Works out from its first lines how a delimited text is laid out, or says what must be given."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import EVENT_FIELDS, Settings
from attrwalk_stream.sources.clock import ISO_DATE, is_plausible_date
from attrwalk_stream.sources.dates import DATE, TIME_OF_DAY
from attrwalk_stream.sources.delimiters import (
    COMMENT_MARKS,
    DELIMITER_NAMES,
    LINES_ABOVE_HEADER,
    find_delimiter,
    try_split,
)
from attrwalk_stream.sources.names import (
    ITEMS,
    describe_columns,
    field_columns,
    is_a_fields_name,
    is_header,
    plain_name,
    the_time_among,
)
from attrwalk_stream.sources.numbers import NUMBER, WRITTEN_WITH

MATRIX_BANNER = "%%MatrixMarket"
_KONECT_BANNER = re.compile(r"[%#] ?(?P<form>sym|asym|bip) \w+\s*")
_DEFAULT_COLUMNS = {2: ("src", "dst"), 3: ("src", "dst", "ts"), 4: ("src", "dst", "weight", "ts")}
_HINTS_AT_TIME = re.compile(r"(?i:time|date|stamp|epoch|when|created|[\s_-](at|ts)$)|[a-z]At$")
_USE_COLUMNS = "name the columns in order with --columns, such as"

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    columns: dict[str, int]
    time_of_day: int | None  # where `ts` holds only the day
    header: list[str] | None
    first_line: int  # lines above it are the header and any title
    description: str


def find_layout(lines: Sequence[str], settings: Settings, source: str) -> Layout | None:
    """The layout that these first lines show, or None if they hold no row yet."""
    is_konect = bool(lines) and _is_konect(lines[0], settings, source)
    marks = "" if settings.comments is False else COMMENT_MARKS
    data = {at: line for at, line in enumerate(lines) if line.strip() and line.lstrip()[0] not in marks}
    if not data:
        return None
    delimiter = settings.delimiter or find_delimiter(list(data.values()), settings.fields, source)
    rows = {at: fields for at, line in data.items() if any(fields := try_split(line, delimiter))}
    if not rows:
        return None
    width, time_of_day = Counter(map(len, rows.values())).most_common(1)[0][0], None
    separated = f"separated by {DELIMITER_NAMES.get(delimiter, repr(delimiter))}"

    header, is_known = _header(lines, rows, width, delimiter, settings)
    names = None if header is None else try_split(lines[header].lstrip(COMMENT_MARKS), delimiter)
    below = [row for at, row in rows.items() if header is None or at > header]
    if settings.columns:
        columns, reading = _given_columns(settings.columns), f"columns {','.join(settings.columns)}"
        if width < len(settings.columns):
            raise InputError(f"{source} has {width} columns {separated}, but --columns names {len(settings.columns)}")
    elif names and is_known:
        width, whole = len(names), [row for row in below if len(row) == len(names)]
        columns, time_of_day = _named_columns(names, whole, settings, source)
        used = columns if time_of_day is None else columns | {"its time of day": time_of_day}
        reading = describe_columns(names, used)
    else:
        if settings.fields:
            field_columns(names or _first_whole(rows, width)[1], settings.fields, source)
        columns = _unnamed_columns([row for row in below if len(row) == width], width, is_konect, settings, source)
        reading = f"columns {','.join(columns)} ({'by position' if names else 'no header'}; --columns changes that)"
    if titles := sum(at < (header or 0) for at in rows):
        separated += f", below a title of {titles} line{'s' * (titles > 1)}"
    first_line = 0 if header is None else header + 1
    return Layout(delimiter, width, columns, time_of_day, names, first_line, f"{reading}, {separated}")


def is_time(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(WRITTEN_WITH[","], text)) or _is_written_date(text)


def _is_written_date(text: str) -> bool:
    return bool(re.match(ISO_DATE, text) or re.match(DATE, " ".join(text.split())))


def _is_date(text: str) -> bool:
    number = text.replace(",", ".")
    return is_plausible_date(float(number)) if re.match(NUMBER, number) else _is_written_date(text)


def _is_konect(first_line: str, settings: Settings, source: str) -> bool:
    if first_line.startswith(MATRIX_BANNER):
        raise InputError(
            f"{source} is a Matrix Market matrix, which has no times; `embed` and `--protocol static` read it"
        )
    banner = _KONECT_BANNER.fullmatch(first_line)
    if banner and banner["form"] == "bip":
        _require_a_word_on_kinds(f"{source} says that it is bipartite", settings)
    return bool(banner)


def _require_a_word_on_kinds(cause: str, settings: Settings) -> None:
    if "bipartite" not in settings.model_fields_set:
        raise InputError(f"{cause}, so one id may name two nodes; give --bipartite or --no-bipartite")


def _header(
    lines: Sequence[str], rows: dict[int, list[str]], width: int, delimiter: str, settings: Settings
) -> tuple[int | None, bool]:
    """The header's line, and whether its names say which column is which."""
    if settings.header is False:
        return None, False
    if (known := _known_header(lines, rows, delimiter, settings)) is not None:
        return known, True
    at, first = _first_whole(rows, width)
    others = [row for place, row in rows.items() if place > at]
    is_names = settings.columns and others and _are_names(first, others, _given_columns(settings.columns))
    return at if settings.header or is_names else None, False


def _first_whole(rows: dict[int, list[str]], width: int) -> tuple[int, list[str]]:
    """The first row that is no title."""
    whole = [(at, row) for at, row in rows.items() if len(row) == width]
    return next((found for found in whole[:LINES_ABOVE_HEADER] if sum(map(bool, found[1])) > 1), whole[0])


def _known_header(lines: Sequence[str], rows: dict[int, list[str]], delimiter: str, settings: Settings) -> int | None:
    """It may be commented out, or stand below a title, but never below a row of data."""
    width = max(map(len, rows.values()))
    commented = None
    for at, line in enumerate(lines):
        if at not in rows:
            names = try_split(line.lstrip(COMMENT_MARKS), delimiter)
            commented = at if len(names) == width and is_header(names, settings.fields) else commented
        elif is_header(rows[at], settings.fields):
            return at
        elif at > LINES_ABOVE_HEADER or (len(rows[at]) == width and all(rows[at][:2])):
            break
    return commented


def _given_columns(names: Sequence[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names) if name in EVENT_FIELDS}


def _named_columns(names: list[str], rows: Rows, settings: Settings, source: str) -> tuple[dict[str, int], int | None]:
    """Each field's column, and that of the time of day if it stands apart from the day."""
    values = [[row[at] for row in rows if row[at]] for at in range(len(names))]
    clocks = [
        at
        for at, name in enumerate(names)
        if plain_name(name) == "time" and values[at] and all(re.fullmatch(f"(?i){TIME_OF_DAY}", v) for v in values[at])
    ]
    columns = field_columns(["" if at in clocks else name for at, name in enumerate(names)], settings.fields, source)
    if "ts" not in columns and "ts" not in settings.fields:
        holds_times = [_is_date if _HINTS_AT_TIME.search(name) else _is_written_date for name in names]
        free = [at for at in range(len(names)) if at not in columns.values() and values[at]]
        with_times = [at for at in free if 2 * sum(map(holds_times[at], values[at])) > len(rows)]
        columns |= the_time_among(names, with_times, source)
    src, dst = columns["src"], columns["dst"]
    if plain_name(names[dst]) in ITEMS and "dst_kind" not in columns and _may_coincide(values[src], values[dst]):
        _require_a_word_on_kinds(f"{source} has ids of one form in {names[src]!r} and {names[dst]!r}", settings)
    has_days = "ts" in columns and all(_is_written_date(day) and ":" not in day for day in values[columns["ts"]])
    return columns, clocks[0] if clocks and has_days else None


def _may_coincide(first: list[str], second: list[str]) -> bool:
    return bool(set(first) & set(second)) or (len(first) > LINES_ABOVE_HEADER and all(map(str.isdigit, first + second)))


def _are_names(first: list[str], others: Rows, columns: dict[str, int]) -> bool:
    """Whether a first row is words throughout, and either stands above numbers or times, or names a field."""
    if any(map(is_time, first)):
        return False
    if any(is_a_fields_name(name) and not any(name in row for row in others) for name in first):
        return True
    checked = [columns[field] for field in ("ts", "weight") if field in columns]
    if not checked and len(others) >= 5:
        checked = [columns["src"], columns["dst"]]
    return any(all(len(row) > at and is_time(row[at]) for row in others) for at in checked)


def _unnamed_columns(rows: Rows, width: int, is_konect: bool, settings: Settings, source: str) -> dict[str, int]:
    names = _DEFAULT_COLUMNS.get(width)
    is_time_first = width > 2 and bool(rows) and _starts_with_time(rows)
    if names is None:
        example = ",".join([*(["ts", "src", "dst"] if is_time_first else ["src", "dst", "ts"]), *"_" * (width - 3)])
        raise InputError(f"{source} has {width} columns and no known header; {_USE_COLUMNS} {example} (_ skips one)")
    if is_time_first:
        example = ",".join(["ts", *names[:-1]])
        raise InputError(f"{source}: the first column looks like the time; {_USE_COLUMNS} {example}")
    columns = _given_columns(names)
    if settings.header is None and len(rows) > 1 and _are_names(rows[0], rows[1:], columns):
        raise InputError(
            f"{source}: the header {', '.join(map(repr, rows[0]))} is not known; {_USE_COLUMNS} {','.join(names)}, "
            "or give --no-header if it is an event"
        )
    are_dates = width > 2 and all(_is_date(row[2]) for row in rows)
    if width == 4 and are_dates and not all(_is_date(row[3]) for row in rows):
        raise InputError(f"{source}: the third column looks like the time; {_USE_COLUMNS} src,dst,ts,weight")
    if width == 3 and (
        (settings.IS_STATIC and settings.weighted) or ((settings.IS_STATIC or is_konect) and not are_dates)
    ):
        columns["weight"] = columns.pop("ts")
    return columns


def _starts_with_time(rows: Rows) -> bool:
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

"""Works out from its first lines how a delimited text is laid out, or says what must be given."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import is_date, is_time, is_time_of_day
from attrwalk_stream.formats.column_names import field_columns, is_a_fields_name, is_header
from attrwalk_stream.formats.delimiters import (
    COMMENT_MARKS,
    DELIMITER_NAMES,
    find_delimiter,
    try_split,
)
from attrwalk_stream.formats.headers import Columns, named_columns, require_bipartite_setting
from attrwalk_stream.formats.numbers import NUMBER
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.rows import Shape
from attrwalk_stream.formats.sample import Row, Sample
from attrwalk_stream.settings import EVENT_FIELDS, NODE_FIELDS, Settings

MATRIX_BANNER = "%%MatrixMarket"
_KONECT_BANNER = re.compile(r"[%#] ?(?P<form>sym|asym|bip) \w+\s*")
_DEFAULT_COLUMNS = {2: ("src", "dst"), 3: ("src", "dst", "ts"), 4: ("src", "dst", "weight", "ts")}
_USE_COLUMNS = "name the columns in order with --columns, such as"


class Layout(NamedTuple):
    shape: Shape
    columns: Columns
    first_line: int  # lines above it are the header and any title
    description: str

    @property
    def node_columns(self) -> dict[str, int]:
        """The places of `node`, `kind` and `attrs`, where the header shows that rows may be node events."""
        names = (self.shape.header or [])[: self.shape.width]
        places = {name: at for at, name in enumerate(names) if name in NODE_FIELDS}
        return places if {"node", "attrs"} <= places.keys() else {}


def find_layout(lines: Sequence[str], settings: Settings, purpose: Purpose, source: str) -> Layout | None:
    """The layout that these first lines show, or None if they hold no row yet."""
    konect_form = _konect_form(lines[0], settings, purpose, source) if lines else None
    marks = "" if settings.comments is False else COMMENT_MARKS
    data = {at: line for at, line in enumerate(lines) if line.strip() and line.lstrip()[0] not in marks}
    if not data:
        return None
    delimiter = settings.delimiter or find_delimiter(list(data.values()), settings.fields, source)
    rows = {at: fields for at, line in data.items() if any(fields := try_split(line, delimiter))}
    if not rows:
        return None
    sample = Sample(lines, delimiter, rows)
    width = sample.width
    about = [f"separated by {DELIMITER_NAMES.get(delimiter, repr(delimiter))}"]
    if width < (len(settings.columns) if settings.columns else 2):
        wanted = f"--columns names {len(settings.columns)}" if settings.columns else "needs 2 (see --delimiter)"
        raise InputError(f"{source} has {width} column{'s' * (width > 1)} {about[0]}, but {wanted}")

    header, is_known = _header(sample, settings, source)
    names = None if header is None else sample.names(header)
    below = sample.below(header)
    if settings.columns:
        columns, reading = Columns(_places(settings.columns)), f"columns {','.join(settings.columns)}"
    elif names and is_known:
        # A last name may stand for many columns. One column more would rather be row names in front.
        width = width if width > len(names) + 1 else len(names)
        samples = [[row[at] for row in below if len(row) >= width] for at in range(len(names))]
        columns = named_columns(names, samples, settings, purpose, source)
        reading = columns.described(names)
    else:
        if settings.fields:
            field_columns(names or sample.first_whole_row()[1], settings.fields, source)
        columns = _unnamed_columns(
            [row for row in below if len(row) == width], bool(konect_form), settings, purpose, source
        )
        reading = (
            f"columns {','.join(columns.fields)} ({'by position' if names else 'no header'}; --columns changes that)"
        )

    if titles := sum(at < (header or 0) for at in rows):
        about.append(f"below a title of {titles} line{'s' * (titles > 1)}")
    if header is not None and not is_known:
        about.append(f"with a header in line {header + 1}")
    if konect_form == "sym" and not (settings.undirected or purpose == Purpose.GRAPH):
        about.append("as directed, though it says sym (see --undirected)")
    shape = Shape(delimiter, width, names, columns.fields.get("ts"))
    return Layout(shape, columns, 0 if header is None else header + 1, ", ".join([reading, *about]))


def _konect_form(first_line: str, settings: Settings, purpose: Purpose, source: str) -> str | None:
    if first_line.startswith(MATRIX_BANNER):
        raise InputError(
            f"{source} is a Matrix Market matrix, which has no times; `embed` and `--protocol static` read it"
        )
    banner = _KONECT_BANNER.fullmatch(first_line)
    if banner and banner["form"] == "bip":
        require_bipartite_setting(f"{source} says that it is bipartite", settings, purpose)
    return banner["form"] if banner else None


def _header(sample: Sample, settings: Settings, source: str) -> tuple[int | None, bool]:
    """Return the header's line, and whether its names say which column is which."""
    if settings.header is False:
        return None, False
    known = sample.find_header(
        lambda names: is_header(names, settings.fields),
        lambda row, line: _is_like_a_row(row, sample.rows[line], sample.below(line)),
    )
    if known is not None:
        return known, True
    at, first = sample.first_whole_row()
    if settings.header:
        return at, False
    others, names = sample.below(at), settings.columns or _DEFAULT_COLUMNS.get(sample.width)
    if not (others and names) or any(map(is_time, first)):
        return None, False
    is_above_numbers = _is_above_numbers(others, _places(names))
    if is_above_numbers and settings.columns:
        return at, False
    if is_above_numbers or _are_like_names([first[place] for place in _places(names).values()], others):
        raise InputError(
            f"{source}: the header {', '.join(map(repr, first))} is not known; name its columns with --fields "
            f"src=NAME,dst=NAME, read them as {','.join(names)} with --header, or give --no-header if it is an event"
        )
    return None, False


def _is_like_a_row(row: list[str], names: list[str], below: list[Row]) -> bool:
    if len(row) != len(names) or not all(row[:2]):
        return False
    could_be_ids = all(len(name) == 1 for name in names[:2])
    return could_be_ids or is_time(row[-1]) or any(cell in other for cell in row[:2] for other in below)


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names) if name in EVENT_FIELDS}


def _is_above_numbers(others: list[Row], columns: dict[str, int]) -> bool:
    checked = [columns[field] for field in ("ts", "weight") if field in columns]
    if not checked and len(others) >= 5:
        checked = [columns["src"], columns["dst"]]
    return any(all(len(row) > at and is_time(row[at]) for row in others) for at in checked)


def _are_like_names(first: list[str], others: list[Row]) -> bool:
    """One names a field and is no id further down, or they alone are capitalised."""
    cells = {cell for row in others for cell in row}
    stand_out = all(name[:1].isupper() for name in first) and not any(cell[:1].isupper() for cell in cells)
    return stand_out or any(is_a_fields_name(name) and name not in cells for name in first)


def _unnamed_columns(rows: list[Row], is_konect: bool, settings: Settings, purpose: Purpose, source: str) -> Columns:
    if not rows:
        raise InputError(f"{source} holds no events")
    width = max(2, *(at + 1 for row in rows for at, cell in enumerate(row) if cell))  # less empty ones at the end
    rows, names = [row[:width] for row in rows], _DEFAULT_COLUMNS.get(width)
    is_time_first = width > 2 and _starts_with_time(rows)
    if names is None:
        example = ",".join([*(["ts", "src", "dst"] if is_time_first else ["src", "dst", "ts"]), *"_" * (width - 3)])
        raise InputError(f"{source} has {width} columns and no known header; {_USE_COLUMNS} {example} (_ skips one)")
    if is_time_first:
        example = ",".join(["ts", *names[:-1]])
        raise InputError(f"{source}: the first column looks like the time; {_USE_COLUMNS} {example}")
    are_dates = width > 2 and all(is_date(row[2]) for row in rows)
    if width == 4 and are_dates and all(is_time_of_day(row[3]) for row in rows):
        return Columns(_places(_DEFAULT_COLUMNS[3]), time_of_day=3)
    if width == 4 and are_dates and not all(is_date(row[3]) for row in rows):
        raise InputError(f"{source}: the third column looks like the time; {_USE_COLUMNS} src,dst,ts,weight")
    is_graph = purpose == Purpose.GRAPH
    is_weight = (is_graph and settings.weighted) or ((is_graph or is_konect) and not are_dates)
    return Columns(_places(("src", "dst", "weight") if width == 3 and is_weight else names))


def _starts_with_time(rows: list[Row]) -> bool:
    first, second, third, last = ([row[at] for row in rows] for at in (0, 1, 2, -1))
    if not all(map(is_time, first)) or any(map(is_date, last)):
        return False
    if all(map(is_date, first)) and not all(map(is_date, second)):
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

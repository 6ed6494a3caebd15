"""Finds the header among the first rows of a text or a sheet, for events and for tables of nodes."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import is_date, is_number, is_time
from attrwalk_stream.formats.column_names import are_like_names, is_header, node_column, node_fields
from attrwalk_stream.settings import Settings

type Row = list[str]
type Nodes = Collection[str] | None
"""The known ids when a table of nodes is read, and None when events are."""

LINES_ABOVE_HEADER = 20


class Header(NamedTuple):
    names: Row | None
    start: int  # the line of the first row, from 0
    width: int
    remark: str = ""


def find_header(
    rows: dict[int, Row], comments: dict[int, Row], settings: Settings, nodes: Nodes, source: str
) -> Header:
    """`rows` and the `comments` above them are by line. A header may be commented out, or stand below a title."""
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    if settings.header is False:
        return Header(None, 0, width)

    def below(line: int) -> list[Row]:
        return [row for at, row in rows.items() if at > line]

    top = list(rows.items())[:LINES_ABOVE_HEADER]
    known = [
        (line, names)
        for line, names in top
        if is_known(names, settings, nodes)
        and not any(_is_data(row, names, below(line), nodes) for at, row in top if at < line)
    ]
    known += [
        (line, names)
        for line, names in reversed(comments.items())
        if len(names) == width and is_known(names, settings, nodes)
    ]
    whole = [(at, row) for at, row in top if (len(row) == width and sum(map(bool, row)) > 1) or row[0] in (nodes or ())]
    line, names = (known or whole or top)[0]
    if not (known or settings.header or _are_names(names, below(line), settings, nodes, source)):
        return Header(None, 0 if nodes is None else line, width)
    names, titles = [name.strip() for name in names], sum(at < line for at in rows)
    if len(names) + 1 == width and all(row[0] == str(at) and row[-1] for at, row in enumerate(below(line), 1)):
        names = ["", *names]  # R's row numbers
    filled = max((at + 1 for at, name in enumerate(names) if name), default=0)
    if width <= len(names) + 1:  # with more columns still, the last name stands for many
        width = min(len(names), max(width, filled))
    remark = f", below a title of {titles} line{'s' * (titles > 1)}" * bool(titles)
    return Header(names[:width], line + 1, width, remark + f", with a header in line {line + 1}" * (not known))


def is_known(names: Row, settings: Settings, nodes: Nodes) -> bool:
    """Return whether a row's names say which column is which."""
    if nodes is None:
        return is_header(names, settings.fields) or {"node", "attrs"} <= node_fields(names).keys()
    return len(names) > 1 and names[0] not in nodes and node_column(names, is_first_enough=False) is not None


def _is_data(row: Row, names: Row, below: list[Row], nodes: Nodes) -> bool:
    """Return whether a row above a possible header is a record, and no title."""
    if nodes is not None:
        return row[0] in nodes
    if len(row) != len(names) or not all(row[:2]):
        return False
    could_be_ids = all(len(name) == 1 for name in names[:2])
    return could_be_ids or is_time(row[-1]) or any(cell in other for cell in row[:2] for other in below)


def _are_names(first: Row, below: list[Row], settings: Settings, nodes: Nodes, source: str) -> bool:
    """Return whether the rows below show that a first row without known names is a header."""
    if nodes is not None:
        is_a_row = first[0] in nodes or is_number(first[0])
        return not is_a_row and bool(node_column(first) or not first[0] or all(row[1:] != first[1:] for row in below))
    below = [row for row in below if len(row) == len(first)]
    if len(below) > 1 and not first[0] and [row[0] for row in below] == first[1 : len(below) + 1]:
        return True  # as above a matrix
    if below and list(filter(None, first)) == list(map(str, range(sum(map(bool, first))))):
        return len(first) > 2 and all(is_date(row[-1]) for row in below)  # pandas numbers columns that have no names
    if not below or any(map(is_time, first)):
        return False
    used = [at for at, name in enumerate(settings.columns or first) if name not in ("", "_", "-", "skip")]
    typed = [at for at in used if (settings.columns[at] in ("ts", "weight") if settings.columns else len(used) > 2)]
    if any(all(is_time(row[at]) for row in below) for at in typed or used * (len(below) >= 5) if at < len(first)):
        return True
    cells, names = {cell for row in below for cell in row}, [first[at] for at in used if at < len(first)]
    stand_out = all(name[:1].isupper() for name in names) and not any(cell[:1].isupper() for cell in cells)
    stand_out |= all(map(is_number, cells))
    stand_out |= len(below) > 1 and all(re.search(r"\d", cell) for cell in cells) and "".join(names).isalpha()
    are_names = stand_out or are_like_names([name for name in names if name not in cells])
    if are_names and settings.columns:
        raise InputError(f"{source}: {', '.join(map(repr, first))} may be a header; give --header or --no-header")
    return are_names

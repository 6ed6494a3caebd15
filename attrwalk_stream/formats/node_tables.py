"""Tables with a row for each node: attributes, or labels."""

import logging
import re
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats import numbers
from attrwalk_stream.formats.column_names import plain_name
from attrwalk_stream.formats.delimiters import COMMENT_MARKS, find_delimiter, try_split
from attrwalk_stream.formats.files import is_parquet, opened
from attrwalk_stream.formats.headers import SAMPLE_ROWS
from attrwalk_stream.formats.numbers import NUMBER
from attrwalk_stream.formats.rows import PLAIN_COMMENT, Shape, split_rows
from attrwalk_stream.formats.sample import Sample
from attrwalk_stream.formats.text import encoded, not_text, runs_of_lines
from attrwalk_stream.formats.values import text_of_values
from attrwalk_stream.settings import DecimalMark, Settings

log = logging.getLogger(__name__)

ID_NAMES = ("node", "nodeid", "id")
FIRST_COLUMN_OF_IDS = r"(?i:^(name|user|item|account|vertex)$|[\s_-]id$)|[a-z]I[Dd]$"
MISSING = {"", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "?"}
"""Among numbers. Among words, only the first is: NA is Namibia."""


def node_table(source: Any, nodes: Collection[str], settings: Settings, *, as_written: bool = False) -> pd.DataFrame:
    """With ids as text in the column `node`, from a file, a table, a Series or a mapping by node.

    Known `nodes` help to tell the ids from other columns, and a header from a row. A text file's numbers become
    numbers, unless they are wanted `as_written`.
    """
    is_file = isinstance(source, str | PathLike)
    name = str(source) if is_file else "the table of nodes"
    table, is_text = _read(Path(source), nodes, settings) if is_file else (_as_frame(source), False)
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"{name} has the column {table.columns[table.columns.duplicated()][0]!r} twice")
    table = _with_node_column(table, nodes, name)
    ids = _as_ids(table["node"])
    if not all(ids):
        raise InputError(f"{name}, row {1 + list(map(bool, ids)).index(False)}: it has no usable id")
    if is_text:
        decimal = settings.decimal
        typed = (_typed(table[column], decimal, as_written or column in ("node", "kind"), name) for column in table)
        table = pd.concat([column for column in typed if column.name or column.notna().any()], axis=1)
    table = table.assign(node=ids)
    key = [column for column in ("kind", "node") if column in table]
    for _, rows in table[table.duplicated(key, keep=False)].groupby(key, dropna=False):
        if len(rows.astype(str).drop_duplicates()) > 1:
            raise InputError(f"{name} has rows that differ for node {rows['node'].iloc[0]!r}")
    return table.drop_duplicates(key)


def _as_ids(column: pd.Series) -> list[str | None]:
    return text_of_values([str(v) if isinstance(v, tuple) else v for v in column.tolist()], is_id=True)[0].to_pylist()


def _with_node_column(table: pd.DataFrame, nodes: Collection[str], name: str) -> pd.DataFrame:
    """The ids are in a column with a usual name, or else in the index or the first column."""
    is_numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    column = _id_column(list(table.columns), is_first_enough=is_numbered)
    if column is None and is_numbered and len(table.columns) > 1:
        first = set(_as_ids(table.iloc[:, 0]))
        are_nodes = [2 * sum(node in nodes for node in ids) > len(table) for ids in (first, map(str, table.index))]
        if len(first) == len(table) == len(nodes) and all(are_nodes):
            raise InputError(
                f"{name}: both the row numbers and {table.columns[0]!r} could be the ids; call those 'node'"
            )
        column = table.columns[0] if (len(first) == len(table) and are_nodes[0]) or not are_nodes[1] else None
    if column is None or (not is_numbered and column != "node" and table.index.name == "node"):
        is_by_kind = list(table.index.names) == ["kind", "node"]
        table = table if is_by_kind else table.set_axis(table.index.to_flat_index())
        return table.copy().reset_index(names=["kind", "node"] if is_by_kind else "node")
    return table.rename(columns={column: "node"}).reset_index(drop=True)


def _id_column(names: list[str], is_first_enough: bool = True) -> str | None:
    plain = {plain_name(name): name for name in reversed(names)}
    wanted = [plain[name] for name in ID_NAMES if name in plain]
    if is_first_enough and names and re.search(FIRST_COLUMN_OF_IDS, names[0]):
        wanted.append(names[0])
    return wanted[0] if wanted else None


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, dict) and "node" in source and not isinstance(source["node"], str | dict):
        return pd.DataFrame(source)
    if isinstance(source, dict):
        rows = [row if isinstance(row, dict) else {"label": row} for row in source.values()]
        return pd.DataFrame(rows).assign(node=pd.Series(list(source), dtype=object))
    if isinstance(source, pd.Series):
        return source.to_frame("label" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return source
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"a table of nodes must be a file, a table or a mapping, not {type(source).__name__}")
    return _by_first_column(pa.table(source).to_pandas())


def _by_first_column(table: pd.DataFrame) -> pd.DataFrame:
    """For what has no index of its own, so that row numbers cannot be meant."""
    return table if _id_column(list(table.columns)) else table.rename(columns={table.columns[0]: "node"})


def _read(path: Path, nodes: Collection[str], settings: Settings) -> tuple[pd.DataFrame, bool]:
    """The table, and whether it is all text."""
    with opened(path) as file:
        if is_parquet(path):
            return pq.read_table(file).to_pandas(), False
        lines = [line for run in runs_of_lines(file, settings.encoding, str(path)) for line in run]
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty")
    if "\0" in lines[0]:
        raise InputError(f"{path} {not_text(settings.encoding)}")
    if lines[0].startswith("{"):
        return _json_lines(path, lines), False
    shape, first = _shape(path, lines, nodes)
    if settings.comments is None and any(str(node).startswith(tuple(COMMENT_MARKS)) for node in nodes):
        settings = settings.model_copy(update={"comments": False})
    found, has_header = split_rows(lines[first:], first + 1, shape, settings, is_stream=False), bool(shape.header)
    for row, problem in found.problems.items():
        raise InputError(f"{path}, line {found.numbers[row]}: {problem}")
    names = (shape.header or ["node", *(f"column_{at}" for at in range(2, shape.width + 1))])[: shape.width]
    rows = [row[: shape.width] for row in found.fields]
    if not rows:
        raise InputError(f"{path} has a header and no rows")
    log.info("Reading %s as a table of nodes%s", path, "" if has_header else " (no header), with their ids first")
    table = pd.DataFrame(rows, columns=names, dtype=object)
    if not names[0] and table.iloc[:, 0].tolist() == list(map(str, table.index)):  # as pandas writes row numbers
        return table.iloc[:, 1:], True
    return _by_first_column(table), True


def _json_lines(path: Path, lines: list[str]) -> pd.DataFrame:
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records += [msgspec.json.decode(encoded(line), type=dict)] if line.strip() else []
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path}, line {number}: not a JSON object ({error})") from None
    return pd.json_normalize(records).rename(columns=lambda name: name.removeprefix("attrs."))


def _shape(path: Path, lines: list[str], nodes: Collection[str]) -> tuple[Shape, int]:
    """And the line where the rows start, below any title and header."""
    lines = lines[:SAMPLE_ROWS]
    filled = {at: line for at, line in enumerate(lines) if line.strip()}
    unmarked = [line for line in filled.values() if line.lstrip()[0] not in COMMENT_MARKS]
    delimiter = find_delimiter(unmarked or list(filled.values()), {}, str(path))
    fields = {at: try_split(line, delimiter) for at, line in filled.items() if not PLAIN_COMMENT.match(line)}
    rows = {at: row for at, row in fields.items() if sum(map(bool, row)) > 1 or (row and row[0] in nodes)}
    if not rows:
        raise InputError(f"{path} has no rows with a node and a value")
    sample = Sample(lines, delimiter, rows)
    at = sample.find_header(
        lambda names: plain_name(names[0]) in ID_NAMES and names[0] not in nodes, lambda row, _: row[0] in nodes
    )
    if at is None:
        at = next(at for at, row in rows.items() if len(row) == sample.width or row[0] in nodes or _id_column(row))
    first = rows[at] if at in rows and rows[at][0] in nodes else sample.names(at)
    below = sample.below(at)
    is_row = first[0] in nodes or re.match(NUMBER, first[0])
    if is_row or (not _id_column(first) and first[0] and any(row[1:] == first[1:] for row in below)):
        return Shape(delimiter, len(first), None), at
    return Shape(delimiter, 1 + max(place for place, name in enumerate(first) if name), first), at + 1


def _typed(cells: pd.Series, decimal: DecimalMark | None, is_text: bool, source: str) -> pd.Series:
    """Numbers, if all that is there are. Codes such as 01234 stay text."""
    as_text = cells.where(cells != "", None)
    if is_text:
        return as_text
    distinct = sorted(set(cells) - MISSING)
    plain, doubtful = numbers.plain_numbers(pa.array(distinct, pa.string()), decimal, is_whole=True)
    if not (numbers.matches(plain, NUMBER) | doubtful).all() or numbers.matches(plain, r"^0\d").any():
        return as_text
    if doubtful.any():
        raise InputError(f"{source}: {distinct[doubtful.argmax()]} in {cells.name!r} {numbers.DOUBT}")
    values = [int(text) if re.fullmatch(r"-?\d{1,15}", text) else float(text) for text in plain.to_pylist()]
    by_cell = dict(zip(distinct, values, strict=True))
    return pd.Series(list(map(by_cell.get, cells)), cells.index, object, cells.name).infer_objects()

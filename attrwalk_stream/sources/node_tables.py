"""Tables with a row for each node: attributes, or labels."""

import csv
import logging
import re
from collections.abc import Container
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from attrwalk_stream.errors import InputError
from attrwalk_stream.sources.clock import NUMBER
from attrwalk_stream.sources.files import is_parquet, opened
from attrwalk_stream.sources.layout import COMMENT_MARKS, find_delimiter, split, stripped, try_split
from attrwalk_stream.sources.values import text_of_values

log = logging.getLogger(__name__)

ID_NAMES = ("node", "nodeid", "id", "name", "user", "userid", "account", "accountid", "vertex")
"""In order of preference."""
MISSING = {"", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "?"}
"""Among numbers. Among words, only the first is: NA is Namibia."""


def node_table(source: Any, nodes: Container[str] = ()) -> pd.DataFrame:
    """With ids as text in the column `node`, from a file, a table, a Series or a mapping by node.

    The ids are in a column with a usual name, or else in the index or the first column. A file's first row is a
    header unless it starts with one of the `nodes`.
    """
    name = str(source) if isinstance(source, str | PathLike) else "the table of nodes"
    table = _read(Path(source), nodes) if isinstance(source, str | PathLike) else _as_frame(source)
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"{name} has the column {table.columns[table.columns.duplicated()][0]!r} twice")
    table = table.rename(columns={_id_column(list(table.columns)) or table.columns[0]: "node"})
    ids, _ = text_of_values(table["node"].tolist(), is_id=True)
    if ids.null_count or "" in ids.to_pylist():
        raise InputError(
            f"{name}, row {1 + [bool(node) for node in ids.to_pylist()].index(False)}: it has no usable id"
        )
    table = table.assign(node=ids.to_pylist()).reset_index(drop=True)
    key = [column for column in ("kind", "node", "ts") if column in table]
    for _, rows in table[table.duplicated(key, keep=False)].groupby(key, dropna=False):
        if len(rows.astype(str).drop_duplicates()) > 1:
            raise InputError(f"{name} has rows that differ for node {rows['node'].iloc[0]!r}")
    return table.drop_duplicates(key)


def _id_column(names: list[str]) -> str | None:
    plain = {re.sub(r"[\s_#%-]", "", name.lower()): name for name in reversed(names)}
    wanted = [name for name in ID_NAMES if name in plain and (name in ID_NAMES[:3] or plain[name] == names[0])]
    return plain[wanted[0]] if wanted else None


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, dict) and "node" in source and not isinstance(source["node"], str | dict):
        source = pd.DataFrame(source)
    elif isinstance(source, dict):
        is_nested = all(isinstance(row, dict) for row in source.values())
        source = pd.DataFrame(list(source.values()), list(source)) if is_nested else pd.Series(source)
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "label")
    elif not isinstance(source, pd.DataFrame):
        if not hasattr(source, "__arrow_c_stream__"):
            raise InputError(f"a table of nodes must be a file, a table or a mapping, not {type(source).__name__}")
        return pa.table(source).to_pandas()
    if _id_column(list(map(str, source.columns))) and "node" not in source.index.names:
        return source
    return source.copy().reset_index(names=["kind", "node"][-source.index.nlevels :])


def _read(path: Path, nodes: Container[str]) -> pd.DataFrame:
    with opened(path) as file:
        if is_parquet(path):
            table = pq.read_table(file).to_pandas()
            return table if isinstance(table.index, pd.RangeIndex) else _as_frame(table)
        try:
            lines = re.split(r"\r\n?|\n", file.read().decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty")
    if lines[0].startswith("{"):
        return _json_lines(path, lines)
    delimiter, rows = _rows(path, lines, nodes)
    has_header = rows[0][0] not in nodes and (_id_column(rows[0]) or not re.match(NUMBER, rows[0][0]))
    names = rows.pop(0) if has_header else ["node", *(f"column_{at}" for at in range(2, len(rows[0]) + 1))]
    ids = _id_column(names) or names[0]
    log.info("Reading %s with ids in %s", path, f"column {ids!r}" if has_header else "its first column (no header)")
    if not rows:
        raise InputError(f"{path} has a header and no rows")
    columns = zip(names, zip(*rows, strict=True), strict=True)
    typed = [pd.Series(cells, name=name) if name == ids else _typed(cells, name, delimiter) for name, cells in columns]
    return pd.concat([column for column in typed if column.name or column.notna().any()], axis=1)


def _json_lines(path: Path, lines: list[str]) -> pd.DataFrame:
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records += [msgspec.json.decode(line, type=dict)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise InputError(f"{path}, line {number}: not a JSON object ({error})") from None
    return pd.json_normalize(records).rename(columns=lambda name: name.removeprefix("attrs."))


def _rows(path: Path, lines: list[str], nodes: Container[str]) -> tuple[str, list[list[str]]]:
    delimiter = find_delimiter([line for line in lines if line.strip()][:200], {}, str(path))
    rows: dict[int, list[str]] = {}
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if line.lstrip().startswith(tuple(COMMENT_MARKS)) and (try_split(line, delimiter) or [""])[0] not in nodes:
            continue
        try:
            fields = split(stripped(line, delimiter), delimiter, (following for _, following in numbered))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: its quotes do not pair up ({error})") from None
        if any(fields) and (rows or sum(map(bool, fields)) > 1 or fields[0] in nodes):  # or else a title
            rows[number] = fields
    width = len(next(iter(rows.values()), []))
    if not width:
        raise InputError(f"{path} has no rows with a node and a value")
    for number, fields in rows.items():
        if len(fields) < width or any(fields[width:]):
            raise InputError(f"{path}, line {number}: it has {len(fields)} columns, where the first row has {width}")
    return delimiter, [fields[:width] for fields in rows.values()]


def _typed(cells: tuple[str, ...], name: str, delimiter: str) -> pd.Series:
    """Numbers, if all that is there are. Codes such as 01234 stay text."""
    written = {cell: cell.replace(",", ".") if delimiter != "," else cell for cell in set(cells) - MISSING}
    if all(re.match(NUMBER, text) and not re.match(r"0\d", text) for text in written.values()):
        numbers = {
            cell: int(text) if re.fullmatch(r"-?\d{1,15}", text) else float(text) for cell, text in written.items()
        }
        return pd.Series(list(map(numbers.get, cells)), name=name, dtype=object).infer_objects()
    return pd.Series([cell or None for cell in cells], name=name)

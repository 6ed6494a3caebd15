"""Tables with a row for each node: attributes, or labels."""

import logging
import re
from collections.abc import Collection
from os import PathLike
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats import numbers
from attrwalk_stream.formats.avro import avro_objects
from attrwalk_stream.formats.cells import Cells, Objects
from attrwalk_stream.formats.column_names import node_column, node_fields
from attrwalk_stream.formats.delimited import COMMENT_MARKS
from attrwalk_stream.formats.files import place_in, text_batches
from attrwalk_stream.formats.ids import require_one_spelling
from attrwalk_stream.formats.node_events import NOT_AN_OBJECT, attrs_in
from attrwalk_stream.formats.opening import AVRO, PARQUET, files_of, name_of, opened
from attrwalk_stream.formats.raw import TEXT
from attrwalk_stream.formats.spelling import POINT_ZERO
from attrwalk_stream.formats.values import is_missing, text_of_values, texts_of
from attrwalk_stream.formats.workbook import WORKBOOKS, workbook_cells
from attrwalk_stream.settings import DecimalMark, Settings

log = logging.getLogger(__name__)

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "?"}
"""Among numbers. Among words, only the first is: NA is Namibia."""


def node_table(source: Any, nodes: Collection[str], settings: Settings, *, as_written: bool = False) -> pd.DataFrame:
    """With ids as text in the column `node`, from a file, a table, a Series or a mapping by node.

    Known `nodes` help to tell the ids from other columns, and a header from a row. A text file's numbers become
    numbers, unless they are wanted `as_written`.
    """
    is_file = isinstance(source, str | PathLike)
    name = name_of(source) if is_file else "the table of nodes"
    parts = [_read(file, nodes, settings) for file in files_of(source)] if is_file else [(_as_frame(source), False)]
    table, is_text = pd.concat([part for part, _ in parts]) if parts[1:] else parts[0][0], parts[0][1]
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"{name} has the column {table.columns[table.columns.duplicated()][0]!r} twice")
    table = _with_node_column(table, nodes, name)
    table = table.rename(columns={spelled: field for field, spelled in node_fields(table.columns).items()})
    ids = _as_ids(table["node"])
    if not all(ids):
        raise InputError(f"{name}, row {1 + list(map(bool, ids)).index(False)}: it has no usable id")
    if settings.ids == "integer":
        ids = pc.replace_substring_regex(pa.array(ids, TEXT), POINT_ZERO, r"\1").to_pylist()
    unknown = pa.array([node for node in ids if node not in nodes], TEXT)
    require_one_spelling(unknown, pa.array(list(nodes), TEXT) if unknown else unknown, settings, name)
    if is_text:
        decimal = settings.decimal
        typed = (_typed(table[column], decimal, as_written or column in ("node", "kind"), name) for column in table)
        table = pd.concat([column for column in typed if column.name or column.notna().any()], axis=1)
    table = (_with_attrs_as_columns(table, name) if "attrs" in table else table).assign(node=ids)
    key = [column for column in ("kind", "node") if column in table]
    for _, rows in table[table.duplicated(key, keep=False)].groupby(key, dropna=False):
        if len(rows.astype(str).drop_duplicates()) > 1:
            raise InputError(f"{name} has rows that differ for node {rows['node'].iloc[0]!r}")
    return table.drop_duplicates(key)


def _with_attrs_as_columns(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give each attribute a column, where `attrs` holds objects as it does in node events."""
    objects: list[Any] = [{} if is_missing(cell) else attrs_in(cell) for cell in table["attrs"]]
    if not all(isinstance(found, dict) for found in objects):
        raise InputError(f"{name}: {NOT_AN_OBJECT}")
    return table.drop(columns="attrs").join(pd.json_normalize(objects).set_axis(table.index), suffixes=("", ".1"))


def _as_ids(column: pd.Series) -> list[str | None]:
    return text_of_values([str(v) if isinstance(v, tuple) else v for v in column.tolist()], is_id=True).to_pylist()


def _with_node_column(table: pd.DataFrame, nodes: Collection[str], name: str) -> pd.DataFrame:
    """The ids are in a column with a usual name, or else in the index or the first column."""
    is_numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    column = node_column(list(table.columns), is_first_enough=is_numbered)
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
    return table if node_column(list(table.columns)) else table.rename(columns={table.columns[0]: "node"})


def _read(address: str, nodes: Collection[str], settings: Settings) -> tuple[pd.DataFrame, bool]:
    table, is_text = file_table(address, nodes, settings)
    log.info("Reading %s as a table of nodes, with %s", name_of(address), ", ".join(map(repr, table.columns[:12])))
    if is_text and not table.columns[0] and table.iloc[:, 0].tolist() == list(map(str, table.index)):
        return table.iloc[:, 1:], True  # without pandas' row numbers
    return _by_first_column(table) if is_text else table, is_text


def file_table(address: str, nodes: Collection[str], settings: Settings) -> tuple[pd.DataFrame, bool]:
    """Return a file's table, and whether it is all text."""
    name, has_marks = name_of(address), any(str(node).startswith(COMMENT_MARKS) for node in nodes)
    comments = False if settings.comments is None and has_marks else settings.comments
    settings = settings.model_copy(update={"comments": comments, "header": None, "delimiter": None, "fields": {}})
    with opened(address) as (file, suffix):
        if suffix in PARQUET:
            return pq.read_table(file).to_pandas(), False
        if suffix == AVRO:
            return _json_frame(list(avro_objects(file, settings, name)), nodes, address), False
        batches = list((workbook_cells if suffix in WORKBOOKS else text_batches)(file, settings, name, nodes))
    if objects := [batch for batch in batches if isinstance(batch, Objects)]:
        return _json_frame(objects, nodes, address), False
    return _text_frame([batch for batch in batches if isinstance(batch, Cells)], address), True


def _json_frame(batches: list[Objects], nodes: Collection[str], address: str) -> pd.DataFrame:
    records = []
    for value, position in (pair for batch in batches for pair in zip(batch.values, batch.positions, strict=True)):
        try:
            records.append(msgspec.json.decode(value, type=dict))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{place_in(address)} {position}: not a JSON object ({error})") from None
    if len(records) == 1 and not node_column(list(records[0])) and any(key in nodes for key in records[0]):
        return _as_frame(records[0])  # one object, by node
    return pd.json_normalize(records).rename(columns=lambda name: re.sub(r"(?i)^attrs\.", "", name))


def _text_frame(batches: list[Cells], address: str) -> pd.DataFrame:
    """Return cells as text. The first row that has a problem is refused."""
    for cells in batches:
        for position, problem in zip(cells.origin["position"], cells.origin.get("problem", ()), strict=False):
            if problem.is_valid:
                raise InputError(f"{place_in(address)} {position}: {problem}")
    texts = ({at: texts_of(column).to_pylist() for at, column in enumerate(cells.columns)} for cells in batches)
    parts = [pd.DataFrame(columns, dtype=object) for columns in texts]
    if not sum(map(len, parts)):
        raise InputError(f"{name_of(address)} has no rows with a node and a value")
    table = pd.concat(parts, ignore_index=True)
    names = batches[0].names or ["node"]
    table.columns = [*names, *(f"column_{at + 1}" for at in table.columns[len(names) :])]
    return table.loc[:, [at == 0 or bool(name) or any(table.iloc[:, at]) for at, name in enumerate(table.columns)]]


def _typed(cells: pd.Series, decimal: DecimalMark | None, is_text: bool, source: str) -> pd.Series:
    """Numbers, if all that is there are. Codes such as 01234 stay text."""
    as_text = cells.where(cells != "", None)
    if is_text:
        return as_text
    distinct = sorted(set(cells) - MISSING)
    text = pc.utf8_trim_whitespace(pa.array(distinct, pa.string()))
    plain, doubtful = numbers.plain_numbers(text, decimal or numbers.mark_shown(text))
    is_number = numbers.matches(plain, numbers.NUMBER) | doubtful
    if is_number.sum() > 4 * (~is_number).sum() > 0:
        log.warning(
            "%s: %r is read as categories, since %r is no number", source, cells.name, distinct[is_number.argmin()]
        )
    if not is_number.all() or numbers.matches(plain, r"^0\d").any():
        return as_text
    if doubtful.any():
        raise InputError(f"{source}: {distinct[doubtful.argmax()]} in {cells.name!r} {numbers.DOUBT}")
    values = [int(text) if re.fullmatch(r"-?\d{1,15}", text) else float(text) for text in plain.to_pylist()]
    by_cell = dict(zip(distinct, values, strict=True))
    return pd.Series(list(map(by_cell.get, cells)), cells.index, object, cells.name).infer_objects()

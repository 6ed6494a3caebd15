"""Reads tables with named, typed columns: pandas, polars, Arrow and Parquet, or plain Python."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.clock import Clock
from attrwalk_stream.sources.headers import SAMPLE_ROWS, Columns, named_columns, with_time_of_day
from attrwalk_stream.sources.names import field_columns, is_header
from attrwalk_stream.sources.node_events import node_events
from attrwalk_stream.sources.records import RAW, TEXT, checked, raw_table, refuse_bad, time_order
from attrwalk_stream.sources.values import text_of_array, text_of_values, with_unusable

log = logging.getLogger(__name__)


def frame_batch(frame: Any, settings: Settings, clock: Clock | None, *, sort: bool = True) -> Batch:
    """A table of events as one batch. A bad row is refused, unless the settings say to skip it."""
    records, clock = checked(
        read_frame(frame, settings.fields, "the table of events"), settings, clock, is_stream=False
    )
    if not settings.skip_bad:
        refuse_bad(records, "row")
    return Batch(records.take(time_order(records)) if sort else records, clock, "Engine.ingest")


def read_frame(frame: Any, renamed: Mapping[str, str], source: str, *, in_file: Settings | None = None) -> pa.Table:
    """A `RAW` table, with rows counted from 1. A table that was `in_file` is read by the rules for files."""
    if isinstance(frame, Mapping | list):
        try:
            frame = pd.DataFrame(frame, dtype=object)
        except ValueError as error:
            raise InputError(f"{source} is not a table: {error}") from None
    if _has_node_events(frame):
        return _with_node_events(
            frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas(), renamed, source
        )
    if isinstance(frame, pd.DataFrame):
        names, columns = list(map(str, frame.columns)), [column for _, column in frame.items()]
    elif hasattr(frame, "__arrow_c_stream__"):
        frame = _flattened(frame, source)
        names, columns = frame.column_names, frame.columns
    else:
        raise InputError(f"{source} must be a pandas, polars or Arrow table, not {type(frame).__name__}")
    if not len(frame):
        return raw_table(0, {})

    fields, problems = {}, pa.nulls(len(frame), TEXT)
    found = _of_a_file(names, columns, in_file, source) if in_file else Columns(field_columns(names, renamed, source))
    for field, at in found.fields.items():
        column = columns[at]
        if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        is_id = field not in ("ts", "weight")
        if isinstance(column, pd.Series) and pd.api.types.is_object_dtype(column):
            fields[field], unusable = text_of_values(column.tolist(), is_id=is_id)
        else:
            array = pa.array(column) if isinstance(column, pd.Series) else column
            fields[field], unusable = text_of_array(array, is_id=is_id)
        problems = with_unusable(problems, unusable, field)
    if found.time_of_day is not None:
        fields["ts"] = pa.array(with_time_of_day(fields["ts"].to_pylist(), _texts(columns[found.time_of_day])), TEXT)
    return raw_table(len(frame), fields | {"problem": problems, "position": np.arange(1, len(frame) + 1)})


def _of_a_file(names: list[str], columns: list[pa.ChunkedArray], settings: Settings, source: str) -> Columns:
    found = named_columns(names, [_texts(column[:SAMPLE_ROWS]) for column in columns], settings, source)
    log.info("Reading %s as %s", source, found.described(names))
    return found


def _texts(column: pa.ChunkedArray) -> list[str]:
    return text_of_array(column, is_id=False)[0].fill_null("").to_pylist()


def _has_node_events(frame: Any) -> bool:
    names = set(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))
    return {"node", "attrs"} <= names or (
        "node" in names and not names & {"src", "dst"} and not is_header(list(names), {})
    )


def _with_node_events(frame: pd.DataFrame, renamed: Mapping[str, str], source: str) -> pa.Table:
    is_node = frame["node"].notna().to_numpy() | ("attrs" not in frame)
    edges = read_frame(frame[~is_node].drop(columns=["node", "attrs"], errors="ignore"), renamed, source)
    order = np.argsort(np.argsort(is_node, kind="stable"))
    raw = pa.concat_tables([edges, node_events(frame[is_node])]).take(order)
    return raw.set_column(RAW.get_field_index("position"), "position", pa.array(1 + np.arange(len(raw))))


def _flattened(frame: Any, source: str) -> pa.Table:
    """Nested fields become columns with dotted names."""
    try:
        table = pa.table(frame)
    except pa.ArrowInvalid:
        raise InputError(f"{source} must be a table with columns, not a single {type(frame).__name__}") from None
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table

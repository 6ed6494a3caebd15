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
from attrwalk_stream.sources.names import describe_columns, field_columns, is_header, the_time_among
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


def read_frame(frame: Any, renamed: Mapping[str, str], source: str, *, is_file: bool = False) -> pa.Table:
    """A `RAW` table, with rows counted from 1."""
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
    places = field_columns(names, renamed, source)
    if is_file and "ts" not in places and "ts" not in renamed:
        dated = [
            at
            for at, column in enumerate(columns)
            if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
        ]
        places |= the_time_among(names, [at for at in dated if at not in places.values()], source)
    if is_file:
        log.info("Reading %s as %s", source, describe_columns(names, places))
    for field, at in places.items():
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
    return raw_table(len(frame), fields | {"problem": problems, "position": np.arange(1, len(frame) + 1)})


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

"""Reads tables with named, typed columns: pandas, polars, Arrow and Parquet, or plain Python."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.column_names import field_columns, is_header
from attrwalk_stream.formats.headers import SAMPLE_ROWS, Columns, named_columns, with_time_of_day
from attrwalk_stream.formats.node_events import node_events
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import TEXT, concatenated, raw_table, with_columns
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.formats.values import field_of, with_unusable
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)


def read_frame(frame: Any, settings: Settings, source: str) -> pa.Table:
    """Return a table's records as a plainly spelled `RAW` table, with rows counted from 1."""
    return plainly_spelled(frame_as_written(frame, settings, source), settings, is_stream=False)


def frame_as_written(frame: Any, settings: Settings, source: str, file_purpose: Purpose | None = None) -> pa.Table:
    """Return a `RAW` table. The columns of a table that came from a file are found by the rules for files."""
    if isinstance(frame, Mapping | list):
        try:
            frame = pd.DataFrame(frame, dtype=object)
        except ValueError as error:
            raise InputError(f"{source} is not a table: {error}") from None
    if _has_node_events(frame):
        return _with_node_events(
            frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas(), settings, source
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
    if file_purpose:
        found = named_columns(
            names, [_texts(column[:SAMPLE_ROWS]) for column in columns], settings, file_purpose, source
        )
        log.info("Reading %s as %s", source, found.described(names))
    else:
        found = Columns(field_columns(names, settings.fields, source))
    for field, at in found.fields.items():
        fields[field], unusable = field_of(columns[at], field)
        problems = with_unusable(problems, unusable, field)
    if found.time_of_day is not None:
        fields["ts"] = pa.array(with_time_of_day(_texts(fields["ts"]), _texts(columns[found.time_of_day])), TEXT)
    return raw_table(len(frame), fields | {"problem": problems, "position": np.arange(1, len(frame) + 1)})


def _texts(column: pa.ChunkedArray) -> list[str]:
    return field_of(column, "ts")[0].cast(TEXT).fill_null("").to_pylist()


def _has_node_events(frame: Any) -> bool:
    names = set(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))
    return {"node", "attrs"} <= names or (
        "node" in names and not names & {"src", "dst"} and not is_header(list(names), {})
    )


def _with_node_events(frame: pd.DataFrame, settings: Settings, source: str) -> pa.Table:
    is_node = frame["node"].notna().to_numpy() | ("attrs" not in frame)
    edges = frame_as_written(frame[~is_node].drop(columns=["node", "attrs"], errors="ignore"), settings, source)
    order = np.argsort(np.argsort(is_node, kind="stable"))
    raw = concatenated([edges, node_events(frame[is_node])]).take(order)
    return with_columns(raw, position=pa.array(1 + np.arange(len(raw))))


def _flattened(frame: Any, source: str) -> pa.Table:
    """Nested fields become columns with dotted names."""
    try:
        table = pa.table(frame)
    except pa.ArrowInvalid:
        raise InputError(f"{source} must be a table with columns, not a single {type(frame).__name__}") from None
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table

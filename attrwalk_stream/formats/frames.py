"""Reads tables with named, typed columns: pandas, polars, Arrow and Parquet, or plain Python."""

import re
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import ROWS_AT_ONCE, Cells
from attrwalk_stream.formats.column_names import TIME_WORDS, is_header, words_of
from attrwalk_stream.formats.node_events import attrs_by_row
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.settings import EVENT_FIELDS, Settings


def read_frame(frame: Any, settings: Settings, source: str, purpose: Purpose = Purpose.PAIRS) -> pa.Table:
    """Return a table's records as a plainly spelled `RAW` table, with rows counted from 1."""
    raw = RecordReader(settings, purpose, source, is_quiet=True).read(frame_cells(frame, 1, source))
    return plainly_spelled(raw, settings, is_stream=False)


def parquet_cells(file: IO[bytes], settings: Settings, source: str) -> Iterator[Cells]:
    """Yield a Parquet file's rows. A folder such as op=delete gives a column, where that is a field which it lacks."""
    parquet, first = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False), 1
    names = parquet.schema_arrow.names
    times = () if any(words_of(name) & TIME_WORDS for name in names) else TIME_WORDS
    wanted = {*EVENT_FIELDS, *times, *settings.fields.values()} - {"id", *names}
    keys = {key: unquote(value) for key, value in re.findall(r"([^/=]+)=([^/]*)(?=/)", source) if key in wanted}
    for batch in parquet.iter_batches(ROWS_AT_ONCE):
        for key, value in keys.items():
            batch = batch.append_column(
                key, pa.repeat("" if value == "__HIVE_DEFAULT_PARTITION__" else value, len(batch))
            )
        yield frame_cells(batch, first, source)
        first += len(batch)


def frame_cells(frame: Any, first: int, source: str) -> Cells:
    if not isinstance(frame, Mapping | list | pd.DataFrame) and not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"{source} must be a pandas, polars or Arrow table, not {type(frame).__name__}")
    try:
        frame = pd.DataFrame(frame, dtype=object) if isinstance(frame, Mapping | list) else frame
        frame = frame if isinstance(frame, pd.DataFrame) else pa.table(frame)
    except pa.ArrowInvalid:
        raise InputError(f"{source} must be a table with columns, not a single {type(frame).__name__}") from None
    except ValueError as error:
        raise InputError(f"{source} is not a table: {error}") from None
    names = list(map(str, frame.columns)) if isinstance(frame, pd.DataFrame) else frame.column_names
    lowered = set(map(str.lower, names))
    if "node" in lowered and not {"attrs", "src", "dst"} & lowered and not is_header(names, {}):
        frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
        own = [name for name in names if name.lower() in ("node", "kind", "ts")]
        frame, names = frame[own].assign(attrs=attrs_by_row(frame.drop(columns=own))), [*own, "attrs"]
    columns = [column for _, column in frame.items()] if isinstance(frame, pd.DataFrame) else frame.columns
    named = [part for name, column in zip(names, columns, strict=True) for part in _flat(name, column)]
    origin = {"position": np.arange(first, first + len(frame))}
    return Cells([name for name, _ in named], [column for _, column in named], origin)


def _flat(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """Nested fields become columns with dotted names."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_struct(column.type) and name.lower() != "attrs":
        for field, part in zip(column.type, column.flatten(), strict=True):
            yield from _flat(f"{name}.{field.name}", part)
    else:
        yield name, column

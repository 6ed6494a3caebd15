"""Checkpoints: the state as one compressed stream of `.npy` arrays, saved with the tables that users query."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from attrwalk_stream.numeric.arrays import zeros_in_own_pages
from attrwalk_stream.numeric.state import Snapshot
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.migrations import migrated_state
from attrwalk_stream.store.schema import FORMAT

PART_BYTES = 2 * 2**20
"""Arrays are compressed in parts of this size, so that a checkpoint needs little memory of its own."""
ROW_BYTES = 256
"""DuckDB writes small rows straight to the file. Large ones it would buffer, log, and then write a second time."""
_ROWS = pa.schema([("data", pa.binary())])


def write_checkpoint(store: Store, arrays: Snapshot, tables: Iterable[tuple[str, pa.Table]]) -> None:
    """Replace the checkpoint and the users' tables. Call it inside a transaction."""
    arrays, last = arrays | {"format": np.asarray(FORMAT)}, None
    for name, part in tables:
        start = f"INSERT INTO {name}" if name == last else f"CREATE OR REPLACE TABLE {name} AS"
        # DuckDB keeps its input alive until the commit. An exhausted generator no longer holds the data.
        batches = (batch for batch in part.to_batches())
        store.execute_with(f"{start} FROM incoming", pa.RecordBatchReader.from_batches(part.schema, batches))
        store.drop_cache()
        last = name
    # A new table frees the old one's blocks at once, which deleting its rows would not.
    store.connection.execute("CREATE OR REPLACE TABLE internal.checkpoint (data BLOB USING COMPRESSION uncompressed)")
    rows = map(_as_rows, _compressed([np.array(list(arrays)), *arrays.values()]))
    with store.caching_little():
        store.execute_with(
            "INSERT INTO internal.checkpoint FROM incoming", pa.RecordBatchReader.from_batches(_ROWS, rows)
        )


def read_checkpoint(store: Store) -> Snapshot:
    """Return the checkpoint's arrays, migrated to the current format."""
    with store.caching_little(), store.explaining_errors("read"):
        rows = store.connection.sql("FROM internal.checkpoint").to_arrow_reader(1 + PART_BYTES // ROW_BYTES)
        with rows, pa.CompressedInputStream(_Joined(rows), "zstd") as stream:
            arrays = {name: _next_array(stream) for name in _next_array(stream).tolist()}
    return migrated_state(arrays, int(arrays.pop("format", 1)), store.head.settings)


def _compressed(arrays: list[np.ndarray]) -> Iterator[pa.Buffer]:
    codec = pa.Codec("zstd", compression_level=-1)
    for array in arrays:
        header, data = io.BytesIO(), array.ravel().view(np.uint8)
        npy.write_array_header_2_0(header, npy.header_data_from_array_1_0(array) | {"fortran_order": False})
        yield codec.compress(header.getvalue())
        yield from (codec.compress(data[start : start + PART_BYTES]) for start in range(0, len(data), PART_BYTES))


def _next_array(stream: Any) -> np.ndarray:
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise ValueError("a checkpoint holds no Python objects")
    array = zeros_in_own_pages(shape, dtype)
    if stream.readinto(array.ravel().view(np.uint8)) != array.nbytes:
        raise ValueError("the checkpoint ends early")
    return array


def _as_rows(data: pa.Buffer) -> pa.RecordBatch:
    bounds = np.append(np.arange(0, data.size, ROW_BYTES), data.size).astype(np.int32)
    column = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), data])
    return pa.record_batch([column], _ROWS)


class _Joined(io.RawIOBase):
    """A readable stream over the concatenated bytes of the rows."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._parts = (io.BytesIO(b"".join(batch["data"].to_numpy(zero_copy_only=False))) for batch in batches)
        self._part = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._part.readinto(buffer):
            return count
        self._part = next(self._parts, io.BytesIO())
        return self._part.readinto(buffer)

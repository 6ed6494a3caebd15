"""Checkpoints: the state as compressed `.npy` arrays, beside the tables that users query."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO

import numpy as np
import pyarrow as pa

from attrwalk_stream.arrays import Snapshot, roomy
from attrwalk_stream.store.database import Store

PART_BYTES = 2 * 2**20
"""Arrays are saved in parts of about this size, so that a checkpoint needs little memory of its own."""
_COLUMNS = "name VARCHAR, part INTEGER, data BLOB USING COMPRESSION uncompressed"  # it is compressed already


def write_checkpoint(store: Store, arrays: Snapshot, tables: Iterable[tuple[str, pa.Table]]) -> None:
    """Replace the checkpoint and the users' tables, inside a transaction."""
    # A new table frees the old one's blocks at once, which deleting its rows would not.
    store.connection.execute(f"CREATE OR REPLACE TABLE internal.checkpoint ({_COLUMNS})")
    for rows in _rows(arrays):
        store.execute_with("INSERT INTO internal.checkpoint FROM incoming", pa.Table.from_pylist(rows))
    last = None
    for name, part in tables:
        store.execute_with(
            f"{f'INSERT INTO {name}' if name == last else f'CREATE OR REPLACE TABLE {name} AS'} FROM incoming", part
        )
        last = name


def read_checkpoint(store: Store) -> Snapshot:
    parts = defaultdict(list)
    rows = store.read("SELECT name, part, data FROM internal.checkpoint")
    for name, part, data in zip(rows["name"].to_pylist(), rows["part"].to_pylist(), rows["data"], strict=True):
        parts[name].append((part, data.as_buffer()))
    return {name: _array([data for _, data in sorted(packed)]) for name, packed in parts.items()}


def _rows(arrays: Snapshot) -> Iterator[list[dict[str, object]]]:
    rows: list[dict[str, object]] = []
    size = 0
    for name, array in arrays.items():
        pieces = np.array_split(array, 1 + array.nbytes // PART_BYTES) if array.ndim else [array]
        for part, piece in enumerate(pieces):
            if size > PART_BYTES:
                yield rows
                rows, size = [], 0
            rows.append({"name": name, "part": part, "data": _packed(piece)})
            size += piece.nbytes
    yield rows


def _packed(array: np.ndarray) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        np.save(stream, array, allow_pickle=False)
    return sink.getvalue().to_pybytes()


def _array(parts: list[pa.Buffer]) -> np.ndarray:
    first = _unpacked(parts[0])
    if len(parts) == 1:
        return first
    whole, used = roomy((len(parts) * len(first), *first.shape[1:]), first.dtype), 0  # no part is longer than the first
    for piece in map(_unpacked, parts):
        whole[used : used + len(piece)], used = piece, used + len(piece)
    return whole[:used]


def _unpacked(part: pa.Buffer) -> np.ndarray:
    return np.load(BytesIO(pa.CompressedInputStream(pa.BufferReader(part), "zstd").read()), allow_pickle=False)

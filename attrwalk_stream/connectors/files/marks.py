"""What a store remembers of the files that it has read, and which rows of a file that leaves to read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from attrwalk_stream.formats.opening import AVRO, COMPRESSED, PARQUET, is_remote, name_of
from attrwalk_stream.formats.raw import ends_and_bytes, flags, joined_rows, whole
from attrwalk_stream.formats.workbook import WORKBOOKS
from attrwalk_stream.ingest.batch import Positions

KEY_PREFIX, BYTES_AT_ONCE = "file:", 2**18


@dataclass(frozen=True)
class Mark:
    """Progress through rows `start` to `stop` of a file: the first `taken`, in time order, are committed.

    It is stored under the prefix key of the rows up to `stop`.
    """

    path: str
    start: int
    stop: int
    taken: int
    serial: int
    but_last: str  # the prefix key of all rows except the last
    ended_mid_line: bool  # the last row had no line end, so it may have been half written
    last_row: dict[str, Any] | None = None  # of such a file: a `HalfRow`
    size: int | None = None  # in bytes
    bytes_key: str | None = None
    period: list[int] | None = None  # the earliest and the latest time of its rows
    is_written_in_parts: bool = False  # a line of it has been seen half written

    @property
    def is_finished(self) -> bool:
        return self.taken == self.stop - self.start

    def begins(self, path: Path) -> bool:
        """Whether the file still begins with the bytes that it had, as far as the mark can tell."""
        return self.size is None or bytes_key(path, self.size) == self.bytes_key


def stored_marks(positions: Positions) -> dict[str, Mark]:
    return {key: Mark(**value) for key, value in positions.items() if key.startswith(KEY_PREFIX)}


class PrefixKeys:
    """Hashes of a file's first n rows as written. Line endings, comments and compression do not affect them."""

    def __init__(self, lengths: Iterable[int]) -> None:
        self._wanted = sorted(set(lengths))
        self._content, self._sizes, self._rows = xxhash.xxh3_128(), xxhash.xxh3_64(), 0
        self._typed_rows, self._types = xxhash.xxh3_64(), xxhash.xxh3_64()
        self._has_types = False
        self.by_length = {0: self._key()}
        """For each of the `lengths` that the file reaches, and for the last two rows of each part."""

    def add(self, written: pa.Table) -> None:
        rows, first, last = joined_rows(written, "\x1f"), self._rows, self._rows + len(written)
        ends = np.frombuffer(rows.buffers()[1], np.int64)[rows.offset : rows.offset + len(rows) + 1]
        for length in sorted(n for n in {*self._wanted, last - 1, last} if first < n <= last):
            part = ends[self._rows - first : length - first + 1]
            self._content.update(rows.buffers()[2][part[0] : part[-1]])
            self._sizes.update(np.diff(part).tobytes())
            self._add_types(written["type"][self._rows - first : length - first])
            self.by_length[length], self._rows = self._key(), length

    def match(self, length: int, key: str) -> bool:
        """Whether the first `length` rows have this key. One that was made without types matches any types."""
        return bool(key) and self.by_length.get(length, "").startswith(key)

    def _add_types(self, types: pa.ChunkedArray) -> None:
        if types.null_count < len(types):
            ends, letters = ends_and_bytes(whole(types.drop_null()))
            rows = self._rows + np.flatnonzero(flags(types.is_valid()))
            self._typed_rows.update(np.column_stack([rows, np.diff(ends)]).tobytes())
            self._types.update(letters)
            self._has_types = True

    def _key(self) -> str:
        of_types = self._typed_rows.hexdigest() + self._types.hexdigest() if self._has_types else ""
        return KEY_PREFIX + self._content.hexdigest() + self._sizes.hexdigest() + of_types


def lasting_name(path: Path) -> str:
    """Return the name by which a mark knows a file, a folder, a glob or an address."""
    return name_of(path) if is_remote(path) else str(path.resolve())


def size_of(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def bytes_key(path: Path, size: int | None) -> str | None:
    """Hash a file's first `size` bytes."""
    if size is None or not path.is_file():
        return None
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        for start in range(0, size, BYTES_AT_ONCE):
            digest.update(file.read(min(BYTES_AT_ONCE, size - start)))
    return digest.hexdigest()


def ends_mid_line(path: Path) -> bool:
    if path.suffix.lower() in (*COMPRESSED, *PARQUET, *WORKBOOKS, AVRO, ".zip") or not size_of(path):
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() not in (b"\n", b"\r")

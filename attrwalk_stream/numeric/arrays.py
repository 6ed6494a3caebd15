"""Arrays that grow at the end."""

import math
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

NEVER = np.iinfo(np.int64).min
"""The time of something that has not happened."""
LARGE_BYTES = 2**25
ROWS_AT_ONCE = 2**16
"""Rows copied at a time. This many fill a whole number of pages, whatever a row's size."""


def first_appearances(values: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each distinct value, in ascending order."""
    return np.sort(np.unique(values, return_index=True)[1])


def zeros_in_own_pages(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an array of zeros. On Linux a large one gets its own memory map, whose pages `Rows` can release."""
    size = math.prod(shape) * dtype.itemsize
    if size < LARGE_BYTES or sys.platform != "linux":
        return np.zeros(shape, dtype)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def _moved(rows: np.ndarray, capacity: int) -> np.ndarray:
    """Copy `rows` into a new array of `capacity` rows.

    Memory-mapped pages are released as they are copied, so the data is never held twice.
    """
    longer, pages = zeros_in_own_pages((capacity, *rows.shape[1:]), rows.dtype), getattr(rows.base, "base", None)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        longer[start : min(start + ROWS_AT_ONCE, len(rows))] = part = rows[start : start + ROWS_AT_ONCE]
        if isinstance(pages, mmap.mmap):
            pages.madvise(mmap.MADV_DONTNEED, start * rows.strides[0], part.nbytes)
    return longer


class Rows:
    """An array that grows at the end in amortised constant time. New rows are `blank`."""

    def __init__(self, dtype: DTypeLike, blank: Any = 0) -> None:
        self._blank = blank
        self._buffer = np.zeros(0, dtype)
        self.array = self._buffer

    def __len__(self) -> int:
        return len(self.array)

    def __deepcopy__(self, _: object) -> Rows:
        copy = Rows(self.array.dtype, self._blank)
        copy.replace(self.array.copy())  # by default, `array` would stop being a view of the buffer
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the spare capacity, which a cluster's workers do not need."""
        return vars(self) | {"_buffer": self.array}

    def grow_to(self, length: int) -> None:
        """Make `array` at least this long. Earlier references to it go stale."""
        used = len(self.array)
        if length <= used:
            return
        if length > len(self._buffer):
            self._buffer = _moved(self.array, length + length // 2)
        self.array = self._buffer[:length]
        self.array[used:] = self._blank

    def append(self, rows: np.ndarray) -> None:
        used = len(self.array)
        self.grow_to(used + len(rows))
        self.array[used:] = rows

    def truncate(self, length: int) -> None:
        self.array = self._buffer[: min(length, len(self.array))]

    def keep(self, rows: np.ndarray) -> None:
        """Keep only these rows, given in ascending order. Indices past the end are ignored."""
        rows = rows[rows < len(self.array)]
        self.array[: len(rows)] = self.array[rows]
        self.truncate(len(rows))

    def replace(self, rows: np.ndarray) -> None:
        self.array = self._buffer = rows

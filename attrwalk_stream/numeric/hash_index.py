"""A hash index that numbers 64-bit keys in order of first appearance."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.kernels import borrowed, kernel, scramble, wide
from attrwalk_stream.numeric.state import SavedState, Stateful

ABSENT = -1
"""The number of a key, node or pair that is not known."""


class KeyTable(NamedTuple):
    keys: np.ndarray  # by number
    slots: np.ndarray  # open addressing: a key's number, or ABSENT


def halves(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split keys that were made as `first << 32 | second` into their two numbers."""
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)


@kernel
def slot_of(table: KeyTable, key: int) -> int:
    """Return the slot that holds `key`, or the free slot where it belongs."""
    mask = len(table.slots) - 1
    slot = wide(scramble(key)) & mask
    while table.slots[slot] != ABSENT and table.keys[table.slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def find(table: KeyTable, key: int) -> int:
    return table.slots[slot_of(table, key)]


@kernel
def _intern(table: KeyTable, count: int, keys: np.ndarray, numbers: np.ndarray) -> int:
    table = borrowed(table)
    for i in range(len(keys)):
        slot = slot_of(table, keys[i])
        if table.slots[slot] == ABSENT:
            table.keys[count] = keys[i]
            table.slots[slot] = count
            count += 1
        numbers[i] = table.slots[slot]
    return count


class KeyIndex(Stateful):
    SAVED = ("keys",)

    def __init__(self) -> None:
        self.keys = Rows(np.int64)
        self._rehash(0)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def table(self) -> KeyTable:
        return KeyTable(self.keys.array, self._slots)

    def make_room(self, extra: int) -> int:
        """Reserve room for a kernel to add `extra` keys, and return the current number of keys.

        The caller must then truncate `keys` to the number in use.
        """
        count = len(self)
        if 2 * (count + extra) > len(self._slots):
            self._rehash(count + extra)
        self.keys.grow_to(count + extra)
        return count

    def intern(self, keys: np.ndarray) -> np.ndarray:
        """Return the number of each key. New keys get the next free numbers."""
        numbers = np.empty(len(keys), np.int32)
        count = self.make_room(len(keys))
        self.keys.truncate(_intern(self.table, count, keys, numbers))
        return numbers

    def replace(self, keys: np.ndarray) -> None:
        self.keys.replace(keys)
        self._rehash(len(self))

    def restore(self, saved: SavedState) -> None:
        super().restore(saved)
        self._rehash(len(self))

    def _rehash(self, capacity: int) -> None:
        self._slots = np.full(1 << (2 * capacity + 15).bit_length(), ABSENT, np.int32)
        if len(self):
            _intern(self.table, 0, self.keys.array, np.empty(len(self), np.int32))

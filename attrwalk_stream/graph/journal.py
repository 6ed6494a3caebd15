"""Records that can be read both as they are and as they were before the latest moment.

A pair at time t is scored from strictly earlier events, yet events of one timestamp may come in
several batches and must update the attributes at once. So the first change to a record within
a timestamp copies it to a journal, which is emptied when time moves on. A record and its copy
point at each other through the field `twin`.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.numeric.state import Stateful


class Journaled(NamedTuple):
    records: np.ndarray
    journal: np.ndarray  # row 0 stays blank, and stands for anything unknown
    size: np.ndarray  # [1]: rows of the journal in use


@kernel
def _is_journaled(table: Journaled, index: int) -> bool:
    twin = table.records[index].twin
    return 0 < twin < table.size[0] and table.journal[twin].twin == index


@kernel
def read(table: Journaled, index: int, before_moment: bool) -> Any:
    if index == ABSENT:
        return table.journal[0]
    if before_moment and _is_journaled(table, index):
        return table.journal[table.records[index].twin]
    return table.records[index]


@kernel
def edit(table: Journaled, index: int) -> Any:
    if not _is_journaled(table, index):
        row = table.size[0]
        table.journal[row] = table.records[index]
        table.journal[row].twin, table.records[index].twin = index, row
        table.size[0] += 1
    return table.records[index]


class JournaledRows(Stateful):
    SAVED = Journaled._fields

    def __init__(self, dtype: np.dtype) -> None:
        self.records = Rows(dtype)
        self.journal = Rows(dtype)
        self.journal.grow_to(1)
        self.size = np.ones(1, np.int64)

    @property
    def table(self) -> Journaled:
        return Journaled(self.records.array, self.journal.array, self.size)

    def keep(self, kept: Kept) -> None:
        self.records.keep(kept.old)
        self.journal.truncate(self.size[0])
        copies = self.journal.array[1:]
        copies["twin"] = kept.new[copies["twin"]]
        self.journal.keep(np.flatnonzero(self.journal.array["twin"] != ABSENT))
        self.size[0] = len(self.journal)
        self.records.array["twin"][self.journal.array["twin"][1:]] = np.arange(1, len(self.journal))

    def make_room(self, records: int, edits: int) -> None:
        self.records.grow_to(records)
        self.journal.grow_to(min(self.size[0] + edits, records + 1))

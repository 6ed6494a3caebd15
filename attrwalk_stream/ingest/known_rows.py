"""Finds the rows of a file that the store has already, where they have times and no ids.

Such a row is known if it equals a stored event in every field. Real files repeat rows, so occurrences are counted: the
third copy in a file is known only if the store has three. The log answers for one batch at a time, so the memory that
this takes does not grow with the store.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.raw import flags
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.ingest.records import operations
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.log import count_equal_events

FIELDS = ["src", "dst", "src_kind", "dst_kind", "ts", "is_delete", "weight", "attrs", "type"]
NOT_COMPARED, IN_AN_EARLIER_FILE = -1, -2


class Occurrences:
    """Counts how many equal rows precede each row of a source, which it is given in order of time."""

    def __init__(self, newest: int) -> None:
        """No row after the time `newest` can be known."""
        self._newest = newest
        self._latest = pd.DataFrame()  # equal rows have equal times, so only those of the latest time can recur

    def count(self, records: pa.Table, wanted: np.ndarray, files: np.ndarray | None = None) -> np.ndarray:
        """Return the count for each `wanted` row that could be known, and `NOT_COMPARED` for the others.

        Given the `files` of exports that overlap, rows are counted within each file, and may be `IN_AN_EARLIER_FILE`.
        """
        compared = wanted & flags(pc.less_equal(records["ts"], self._newest))
        compared &= flags(records["problem"].is_null()) & flags(records["id"].is_null())
        counts = np.full(len(records), NOT_COMPARED, np.int32)
        if compared.any():
            new = (
                records.select(FIELDS).filter(compared).to_pandas().assign(file=0 if files is None else files[compared])
            )
            rows = pd.concat([self._latest, new], ignore_index=True)
            earlier = rows.groupby([*FIELDS, "file"], dropna=False, sort=False).cumcount()
            if files is not None:
                earlier[rows[FIELDS].assign(earlier=earlier).duplicated()] = IN_AN_EARLIER_FILE
            counts[compared] = earlier[len(self._latest) :]
            self._latest = rows[rows["ts"] == rows["ts"].iloc[-1]]
        return counts


def are_known(records: pa.Table, earlier: np.ndarray, store: Store, nodes: NodeIndex, held: pa.Table) -> np.ndarray:
    """Flag the rows of which the log and the held records have more copies than the file had `earlier`."""
    compared = np.flatnonzero(earlier != NOT_COMPARED)
    copies = np.zeros(len(records), np.int64)
    if len(compared):
        rows = records.take(compared).combine_chunks()
        ends = {end: nodes.look_up_exactly(rows[end].chunk(0), rows[f"{end}_kind"].chunk(0)) for end in ("src", "dst")}
        fields = {name: rows[name] for name in ("ts", "weight", "attrs", "type")}
        copies[compared] = count_equal_events(store, pa.table(ends | fields | {"op": operations(rows)}))
        if len(held):
            waiting = held.select(FIELDS).to_pandas().value_counts(dropna=False).reset_index()
            copies[compared] += rows.select(FIELDS).to_pandas().merge(waiting, "left")["count"].fillna(0).astype(int)
    return (earlier != NOT_COMPARED) & (copies > earlier)

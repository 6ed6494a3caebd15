"""Merges the partitions of topics by event time, keeping the order within each."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from attrwalk_stream.ingest.records import CHECKED

EARLIEST, LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
LOOKAHEAD = 8


def _sort_keys(records: pa.Table) -> np.ndarray:
    """Return non-decreasing sort keys for one partition's records.

    Each time is capped at those of the next records, so that a few far-future times cannot delay the rest.
    """
    ts = records["ts"]
    following = np.append(ts.fill_null(LATEST).to_numpy(), np.full(LOOKAHEAD, LATEST))
    lowest = sliding_window_view(following, LOOKAHEAD + 1).min(axis=1)
    return np.maximum.accumulate(np.minimum(ts.fill_null(EARLIEST).to_numpy(), lowest))


class Merger[Name: (int, tuple[str, int])]:
    def __init__(self) -> None:
        self._waiting: dict[Name, pa.Table] = {}

    def waiting(self, partition: Name) -> int:
        return len(self._waiting.get(partition, ()))

    def first_offset(self, partition: Name) -> int:
        return self._waiting[partition]["position"][0].as_py()

    def drop(self, partition: Name) -> None:
        self._waiting.pop(partition, None)

    def add(self, partition: Name, records: pa.Table) -> None:
        self._waiting[partition] = pa.concat_tables([self._waiting.get(partition, records[:0]), records])

    def take(self, limit: int, with_backlog: Collection[Name]) -> pa.Table:
        """Remove and return up to `limit` of the oldest records.

        It stops where a record not yet fetched from one of the partitions `with_backlog` could come next.
        """
        partitions = sorted(partition for partition in self._waiting if self.waiting(partition))
        if not partitions or any(self.waiting(partition) <= LOOKAHEAD for partition in with_backlog):
            return CHECKED.empty_table()
        heads = [self._waiting[partition][: limit + LOOKAHEAD] for partition in partitions]
        owners = np.repeat(np.arange(len(heads)), [len(head) for head in heads])
        order = np.argsort(np.concatenate([_sort_keys(head) for head in heads]), kind="stable")[:limit]

        # A backlog's last fetched record has no successor yet, so its key is not final: stop before it.
        ends = np.cumsum([len(head) for head in heads])
        last_final = [
            end - 1 - LOOKAHEAD for end, partition in zip(ends, partitions, strict=True) if partition in with_backlog
        ]
        stops = np.flatnonzero(np.isin(order, last_final))
        order = order[: stops[0] + 1] if len(stops) else order

        for partition, taken in zip(partitions, np.bincount(owners[order], minlength=len(heads)).tolist(), strict=True):
            self._waiting[partition] = self._waiting[partition][taken:]
        return pa.concat_tables(heads).take(order)

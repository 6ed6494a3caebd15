"""Computes point-in-time features by advancing the history event by event, and pausing at each query."""

import numpy as np

from attrwalk_stream.embedding.offsets import Offsets
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import Past, advance
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import KeyTable
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.prediction.features import HISTORY_FEATURES, ROW, PairFeatures, Queries, Workspace, write_features
from attrwalk_stream.prediction.paths import REACH
from attrwalk_stream.prediction.taste import TASTE, Taste


@kernel
def _replay(
    past: Past,
    table: KeyTable,
    step: Step,
    queries: Queries,
    before: np.ndarray,
    order: np.ndarray,
    per_second: int,
    work: Workspace,
    stamp: int,
) -> None:
    past, table, step, queries, order, work = borrowed((past, table, step, queries, order, work))
    recorded = change = start = wide(0)
    while start < len(order):
        event, stop = before[order[start]], start + 1
        while stop < len(order) and before[order[stop]] == event:
            stop += 1
        change = advance(past, step, recorded, event, change)
        write_features(past, table, queries, order[start:stop], per_second, work, stamp + start)
        recorded, start = event, stop
    advance(past, step, recorded, len(step.events.src), change)


class FeatureExtractor:
    """Holds the scratch arrays of one thread."""

    def __init__(self) -> None:
        self._reach = Rows(REACH)
        self._stamp = 0

    def along(
        self, graph: Graph, offsets: Offsets, step: Step, queries: Queries, before: np.ndarray, per_second: int
    ) -> PairFeatures:
        """Record a step in the graph's history. Returns the features of query i as of just before event `before[i]`."""
        count = len(queries.src)
        rows, bins = np.empty(count, ROW), np.empty((2, count, len(graph.columns)), np.uint8)
        self._reach.grow_to(len(graph))
        taste = Taste(np.zeros(1, TASTE), np.zeros((3, offsets.dimensions), np.float32))
        work = Workspace(self._reach.array, graph.columns, rows, bins[0], bins[1], offsets.table, taste)
        order = np.argsort(before, kind="stable")
        _replay(
            graph.history.past, graph.pairs.index.table, step, queries, before, order, per_second, work, self._stamp
        )
        self._stamp += count
        return PairFeatures(rows.view(np.float32).reshape(count, len(HISTORY_FEATURES)), bins[0], bins[1])

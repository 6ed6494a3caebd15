"""The graph's parts, kept in step."""

import numpy as np

from attrwalk_stream.arrays import Rows, Stateful
from attrwalk_stream.graph.events import Events, Step
from attrwalk_stream.graph.graphlets import Graphlets
from attrwalk_stream.graph.history import History
from attrwalk_stream.graph.node_set import NodeSet
from attrwalk_stream.graph.pairs import Pairs


class Graph(Stateful):
    SAVED = ("kinds", "pairs", "graphlets", "history", "affected")

    def __init__(self, undirected: bool) -> None:
        self.kinds = Rows(np.int32)
        self.pairs = Pairs(undirected)
        self.graphlets = Graphlets()
        self.history = History(undirected)
        self.affected = NodeSet()
        """Nodes whose role may have changed since the last learning step."""

    def __len__(self) -> int:
        return len(self.kinds)

    def apply(self, events: Events, kinds: np.ndarray, window: int) -> Step:
        """Update the edges and graphlet counts. `kinds` is by node, and may cover later events too.

        The history is only made ready: whoever needs features between events advances it.
        """
        self.kinds.append(kinds[len(self) : max(events.src.max(), events.dst.max()) + 1])
        self.affected.grow_to(len(self))
        step = self.pairs.apply(events, window)
        self.graphlets.apply(step.changes, self.pairs.index.table, len(self), self.affected)
        self.affected.add(events.src[~events.is_delete])
        self.affected.add(events.dst[~events.is_delete])
        self.history.make_room(step, len(self), len(self.pairs))
        return step

"""The graph's parts, kept in step."""

import numpy as np

from attrwalk_stream.graph.bulk import count_all, takes_less
from attrwalk_stream.graph.events import DELETE, Events, Frame, Step
from attrwalk_stream.graph.graphlets import Graphlets
from attrwalk_stream.graph.history import History, advance
from attrwalk_stream.graph.node_set import NodeSet
from attrwalk_stream.graph.pairs import Pairs
from attrwalk_stream.graph.renumbering import Kept, Renumbering
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.numeric.arrays import NEVER, Rows, first_appearances
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.state import Stateful

PROBES = (64, 512, 4_096, 32_768)
"""After so many of a step's changes, their work is extrapolated to the rest."""
WORTH_A_RECOUNT = 20_000_000
"""List entries. Less takes a moment either way, and spares a small stream compiling the kernels for it."""


class Graph(Stateful):
    """Callers name nodes by any *numbers* of their own. Inside, nodes have dense *indices* by first appearance."""

    SAVED = ("numbers", "indices", "kinds", "pairs", "graphlets", "history", "affected")

    def __init__(self, undirected: bool, columns: np.ndarray) -> None:
        self.columns = columns
        """Which attributes φ reads."""
        self.numbers = Rows(np.int32)  # by index
        self.indices = Rows(np.int32, blank=ABSENT)  # by number
        self.kinds = Rows(np.int32)
        self.pairs = Pairs(undirected)
        self.graphlets = Graphlets()
        self.history = History(undirected)
        self.affected = NodeSet()
        """Nodes that an event or an expiry has touched since the last learning step."""

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def structure(self) -> Structure:
        return Structure(self.pairs, self.graphlets)

    def index_of(self, numbers: np.ndarray) -> np.ndarray:
        """Each node's index, or ABSENT."""
        known = (numbers >= 0) & (numbers < len(self.indices))
        indices = np.full(len(numbers), ABSENT, np.int32)
        indices[known] = self.indices.array[numbers[known]]
        return indices

    def apply(self, events: Events, kinds: np.ndarray, window: int) -> Step:
        """`link` and `count`."""
        self.count(step := self.link(events, kinds, window))
        return step

    def link(self, events: Events, kinds: np.ndarray, window: int) -> Step:
        """Update which pairs are live. `kinds` is by number; the step that is returned has indices.

        The history is only made ready: whoever needs features between events advances it.
        """
        self._take_in(np.stack([events.src, events.dst], axis=1).ravel(), kinds)
        events = events._replace(src=self.indices.array[events.src], dst=self.indices.array[events.dst])
        self.affected.grow_to(len(self))
        step = self.pairs.apply(events, window)
        self.affected.add(events.src[events.op != DELETE])
        self.affected.add(events.dst[events.is_add])
        for end in ("src", "dst"):
            self.affected.add(step.changes[end][step.changes["flips_edge"]])
        self.history.make_room(step, len(self), len(self.pairs))
        return step

    def count(self, step: Step) -> None:
        """Bring the graphlet counts up to the last step: edge by edge, or all anew where that is quicker.

        It leaves the history alone, so both can go on at once.
        """
        graphlets, table, work, done = self.graphlets, self.pairs.index.table, 0, 0
        graphlets.grow_to(len(self), len(self.pairs))
        for probe in (probe for probe in PROBES if probe < len(step.changes)):
            work, done = work + graphlets.apply(step.changes[done:probe], table), probe
            expected = work * (len(step.changes) - done) / done
            if expected > WORTH_A_RECOUNT and takes_less(
                graphlets.adjacency.lists, self.pairs.total("edges"), expected
            ):
                graphlets.apply(step.changes[done:], table, counting=False)
                graphlets.take_counts(count_all(graphlets.adjacency.lists))
                return
        graphlets.apply(step.changes[done:], table)

    def drain_affected(self) -> np.ndarray:
        """The nodes whose role may have changed since the last call, however their counts were made."""
        ends = self.affected.drain()
        return np.union1d(ends, self.graphlets.report_octaves(ends))

    def without_idle(self, until: int) -> Renumbering:
        """Drop the pairs whose last event is not after `until`, and the nodes that are in no other pair."""
        # Attributes that came ahead of all times are as old as the first event.
        pairs = np.where((named := self.pairs.last_named()) == NEVER, self.history.now["first_ts"], named) > until
        nodes = np.zeros(len(self), bool)
        nodes[np.concatenate(self.pairs.ends(2 * np.flatnonzero(pairs)))] = True
        return self._renumbered(nodes, pairs)

    def without_node(self, node: int, frame: Frame) -> Renumbering:
        """Delete a node's edges, and drop it with all its pairs."""
        arcs = np.arange(2 * len(self.pairs))
        src, dst = self.pairs.ends(arcs)
        own = (src == node) | (dst == node)
        if len(live := arcs[own & self.pairs.arcs.array["live"]]):
            ends = self.numbers.array[src[live]], self.numbers.array[dst[live]]
            deletes = Events.adding(*ends, self.history.newest)._replace(op=np.full(len(live), DELETE, np.uint8))
            step = self.apply(deletes, frame.kinds, frame.window)  # first, since it may move the history's arrays
            advance(self.history.past, step, 0, len(live), 0)
        return self._renumbered(np.arange(len(self)) != node, ~own[::2])

    def _renumbered(self, nodes: np.ndarray, pairs: np.ndarray) -> Renumbering:
        kept = Renumbering(Kept.where(nodes), Kept.where(pairs))
        self.indices.array[self.numbers.array] = kept.nodes.new
        self.numbers.keep(kept.nodes.old)
        self.kinds.keep(kept.nodes.old)
        self.affected.renumber(kept.nodes)
        for part in (self.pairs, self.graphlets, self.history):
            part.renumber(kept)
        return kept

    def _take_in(self, numbers: np.ndarray, kinds: np.ndarray) -> None:
        self.indices.grow_to(numbers.max() + 1)
        fresh = numbers[self.indices.array[numbers] == ABSENT]
        fresh = fresh[first_appearances(fresh)]
        self.indices.array[fresh] = len(self) + np.arange(len(fresh))
        self.numbers.append(fresh)
        self.kinds.append(kinds[fresh])

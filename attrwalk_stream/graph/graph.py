"""The graph, which keeps its live pairs, graphlet counts and history consistent with each other."""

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
"""After each of these numbers of changes, the work so far is extrapolated to decide on a full recount."""
WORTH_A_RECOUNT = 20_000_000
"""In list entries. Less work is quick either way, and small streams then never compile the recount kernels."""


class Graph(Stateful):
    """The live graph. Callers identify nodes by *numbers* of their own choosing.

    Internally, nodes have dense *indices*, in order of first appearance.
    """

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
        """Return the index of each node number, or ABSENT."""
        known = (numbers >= 0) & (numbers < len(self.indices))
        indices = np.full(len(numbers), ABSENT, np.int32)
        indices[known] = self.indices.array[numbers[known]]
        return indices

    def apply(self, events: Events, kinds: np.ndarray, window: int) -> Step:
        """Apply events by calling `link` and then `count`. Returns the step."""
        self.count(step := self.link(events, kinds, window))
        return step

    def link(self, events: Events, kinds: np.ndarray, window: int) -> Step:
        """Update which pairs are live, and return the step. `kinds` is by node number; the step uses node indices.

        This only makes room in the history. The caller advances it, and so can take point-in-time features between
        events.
        """
        self._add_nodes(np.stack([events.src, events.dst], axis=1).ravel(), kinds)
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
        """Update the graphlet counts for the latest step: edge by edge, or by a full recount if that is faster.

        It does not touch the history, so it can run while another thread advances that.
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
        """Return the nodes whose role may have changed since the last call.

        The result is the same whether counts were updated edge by edge or by a full recount.
        """
        ends = self.affected.drain()
        return np.union1d(ends, self.graphlets.report_octaves(ends))

    def without_idle(self, until: int) -> Renumbering:
        """Drop the pairs whose last event is not after `until`, and the nodes that are in no other pair."""
        # Attributes that were set before any timestamp count as being as old as the first event.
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
            deletes = Events.adding(*ends, self.pairs.total("newest"))  # no add is later, so none outranks them
            deletes.op[:], deletes.watermark[:] = DELETE, self.history.watermark
            step = self.apply(deletes, frame.kinds, frame.window)  # first, since it may move the history's arrays
            deletes.ts[:] = self.history.moment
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

    def _add_nodes(self, numbers: np.ndarray, kinds: np.ndarray) -> None:
        self.indices.grow_to(numbers.max() + 1)
        fresh = numbers[self.indices.array[numbers] == ABSENT]
        fresh = fresh[first_appearances(fresh)]
        self.indices.array[fresh] = len(self) + np.arange(len(fresh))
        self.numbers.append(fresh)
        self.kinds.append(kinds[fresh])

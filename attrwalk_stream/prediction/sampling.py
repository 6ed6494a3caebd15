"""Which events become training examples, and which pairs that did not happen stand beside them.

Every choice is a function of the seed and the event's position in the log.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.kernels import kernel, uniform
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.pools import Pool

EVERY_EVENT_UNTIL = 50_000
LOWEST_RATE = 0.125
STRANGER_SHARE = 0.1
"""Negatives with a node never seen. Without them, only true links would ever lead to one."""
WEIGHTS = np.array([1.0, 1.0, 0.5, 0.1], np.float32)
"""Of the event itself, its source with an earlier destination and with any node, and an earlier pair."""


class Chances(NamedTuple):
    """Numbers in [0, 1), by event."""

    chosen: np.ndarray
    turned: np.ndarray
    destination: np.ndarray
    node: np.ndarray
    stranger: np.ndarray
    arc: np.ndarray


class Sample(NamedTuple):
    queries: Queries
    before: np.ndarray  # the event that each query stands for
    happened: np.ndarray
    weights: np.ndarray


@kernel
def _fill_chances(seed: int, position: int, chances: np.ndarray) -> None:
    for purpose in range(chances.shape[0]):
        for event in range(chances.shape[1]):
            chances[purpose, event] = uniform(seed, (position + event) * chances.shape[0] + purpose)


class Sampler(Stateful):
    SAVED = ("nodes", "destinations", "arcs", "kind_links")

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.nodes, self.destinations, self.arcs = Pool(), Pool(), Pool()
        self.kind_links = np.zeros(0, np.int64)  # source kind << 32 | destination kind

    def kinds_linked_from(self, kind: int | None) -> list[int]:
        """The kinds that this one, or any, has sent events to."""
        links = self.kind_links if kind is None else self.kind_links[self.kind_links >> 32 == kind]
        return np.unique(links & 0xFFFFFFFF).tolist()

    def kinds_linked_to(self, kind: int) -> list[int]:
        return (self.kind_links[self.kind_links & 0xFFFFFFFF == kind] >> 32).tolist()

    def sample(self, graph: Graph, step: Step, position: int) -> Sample:
        """Examples for a step that begins at `position` and is not yet in the history."""
        events = step.events
        table = np.empty((len(Chances._fields), events.size))
        _fill_chances(self.seed, position, table)
        chances = Chances(*table)
        turned = (chances.turned < 0.5) & graph.pairs.undirected
        src, dst = np.where(turned, events.dst, events.src), np.where(turned, events.src, events.dst)
        self._remember(graph, step, src, dst)

        on_time = events.ts >= np.maximum.accumulate(np.maximum(events.ts, graph.history.newest))
        rate = np.maximum(EVERY_EVENT_UNTIL / (position + 1 + np.arange(events.size)), LOWEST_RATE)
        chosen = np.flatnonzero(on_time & ~events.is_delete & (chances.chosen < rate))
        chances, src, dst = Chances(*table[:, chosen]), src[chosen], dst[chosen]

        kinds = graph.kinds.array[dst]
        destination = self.destinations.draw(kinds, chosen, chances.destination)
        destination[chances.stranger < STRANGER_SHARE] = ABSENT
        node = self.nodes.draw(kinds, chosen, chances.node)
        arc = self.arcs.draw(kinds, chosen, chances.arc)
        arc_src, arc_dst = graph.pairs.ends(arc)

        sources = np.stack([src, src, src, arc_src], axis=1)
        targets = np.stack([dst, destination, node, arc_dst], axis=1)
        keep = (sources != src[:, None]) | (targets != dst[:, None])
        keep[:, 0] = True
        keep[:, 3] &= arc != ABSENT
        rows, columns = np.nonzero(keep)
        queries = Queries(sources[keep], targets[keep], events.ts[chosen[rows]])
        return Sample(queries, chosen[rows], columns == 0, WEIGHTS[columns])

    def _remember(self, graph: Graph, step: Step, src: np.ndarray, dst: np.ndarray) -> None:
        adds = np.flatnonzero(~step.events.is_delete)
        src, dst, kinds = src[adds], dst[adds], graph.kinds.array
        ends = np.stack([src, dst], axis=1).ravel()
        self.nodes.add(ends, kinds[ends], adds.repeat(2))
        self.destinations.add(dst, kinds[dst], adds)
        self.arcs.add(2 * step.pairs[adds] + (src > dst), kinds[dst], adds)
        self.kind_links = np.union1d(self.kind_links, kinds[src].astype(np.int64) << 32 | kinds[dst])

"""Which events become training examples or tests, and which pairs that did not happen stand beside them.

Every choice is a function of the seed and the event's position in the log.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.kernels import kernel, uniform
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.prediction.examples import Origin
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.pools import Pool

EVERY_EVENT_UNTIL, LOWEST_RATE = 50_000, 1 / 8
EARLY_TESTS, TEST_RATES, RIVALS = 500, (1 / 128, 1 / 4), 20
STRANGER_SHARE = 0.1
"""Negatives with a node never seen. Without them, only true links would ever lead to one."""
ANY_NODE_SHARE = 0.15
"""Negatives with any node of the right kind, even one that has never received an event."""
ORIGINS = np.array([Origin.EVENT, Origin.OTHER_DESTINATION, Origin.OTHER_DESTINATION, Origin.EARLIER_PAIR], np.uint8)
_TURN, _EXAMPLE, _TEST, _POOL, _DESTINATION, _ARC, _RIVAL = range(7)


class Eligible(NamedTuple):
    """A step's adds that came on time."""

    events: np.ndarray  # places in the step
    positions: np.ndarray  # in the log
    src: np.ndarray
    dst: np.ndarray
    ts: np.ndarray
    kinds: np.ndarray  # of the destinations

    def take(self, rows: np.ndarray) -> "Eligible":
        return Eligible(*(column[rows] for column in self))


class Sample(NamedTuple):
    queries: Queries
    before: np.ndarray  # the event that each query stands for
    origins: np.ndarray


@kernel
def _fill_chances(seed: int, positions: np.ndarray, chances: np.ndarray) -> None:
    for row in range(chances.shape[0]):
        for column in range(chances.shape[1]):
            chances[row, column] = uniform(seed, positions[row] * chances.shape[1] + column)


def _sample(
    chosen: Eligible, sources: np.ndarray, targets: np.ndarray, wanted: np.ndarray, origins: np.ndarray
) -> Sample:
    """From tables by [event, draw] whose first column is the event itself, less the draws that equal it."""
    keep = wanted & ((sources != chosen.src[:, None]) | (targets != chosen.dst[:, None]))
    keep[:, 0] = True
    rows, columns = np.nonzero(keep)
    return Sample(Queries(sources[keep], targets[keep], chosen.ts[rows]), chosen.events[rows], origins[columns])


class Sampler(Stateful):
    SAVED = ("nodes", "destinations", "arcs", "kind_links")

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.nodes, self.destinations, self.arcs = Pool(), Pool(), Pool()
        self.kind_links = np.zeros(0, np.int64)  # source kind << 32 | destination kind

    @property
    def sending_kinds(self) -> np.ndarray:
        return np.unique(self.kind_links >> 32)

    def kinds_linked_from(self, kind: int | None) -> list[int]:
        """The kinds that this one, or any, has sent events to."""
        links = self.kind_links if kind is None else self.kind_links[self.kind_links >> 32 == kind]
        return np.unique(links & 0xFFFFFFFF).tolist()

    def kinds_linked_to(self, kind: int) -> list[int]:
        return (self.kind_links[self.kind_links & 0xFFFFFFFF == kind] >> 32).tolist()

    def take_in(self, graph: Graph, step: Step, position: int) -> Eligible:
        """Note a step that begins at `position` and is not yet in the history."""
        events, kinds = step.events, graph.kinds.array
        on_time = events.ts >= np.maximum.accumulate(np.maximum(events.ts, graph.history.newest))
        adds = np.flatnonzero(~events.is_delete)
        src, dst = events.src[adds], events.dst[adds]
        if graph.pairs.undirected:
            turned = self._chances(_TURN, position + adds)[:, 0] < 0.5
            src, dst = np.where(turned, dst, src), np.where(turned, src, dst)

        ends = np.stack([src, dst], axis=1).ravel()
        self.nodes.add(ends, kinds[ends], adds.repeat(2))
        self.destinations.add(dst, kinds[dst], adds)
        self.arcs.add(2 * step.pairs[adds] + (src > dst), kinds[dst], adds)
        self.kind_links = np.union1d(self.kind_links, kinds[src].astype(np.int64) << 32 | kinds[dst])
        return Eligible(adds, position + adds, src, dst, events.ts[adds], kinds[dst]).take(on_time[adds])

    def examples(self, graph: Graph, eligible: Eligible) -> Sample:
        """Some events, each with two other destinations and one earlier pair."""
        rate = np.maximum(EVERY_EVENT_UNTIL / (eligible.positions + 1), LOWEST_RATE)
        chosen = eligible.take(self._chances(_EXAMPLE, eligible.positions)[:, 0] < rate)
        pool, chances = (self._chances(purpose, chosen.positions, 2) for purpose in (_POOL, _DESTINATION))
        others = np.where(
            pool < 1 - ANY_NODE_SHARE, _draw(self.destinations, chosen, chances), _draw(self.nodes, chosen, chances)
        )
        others[pool < STRANGER_SHARE] = ABSENT
        arc = _draw(self.arcs, chosen, self._chances(_ARC, chosen.positions))[:, 0]
        arc_src, arc_dst = graph.pairs.ends(arc)
        sources = np.column_stack([chosen.src, chosen.src, chosen.src, arc_src])
        targets = np.column_stack([chosen.dst, others, arc_dst])
        return _sample(chosen, sources, targets, (ORIGINS != Origin.EARLIER_PAIR) | (arc != ABSENT)[:, None], ORIGINS)

    def tests(self, eligible: Eligible) -> Sample:
        """Fewer events, each followed by up to `RIVALS` earlier destinations."""
        rate = np.clip(EARLY_TESTS / (eligible.positions + 1), *TEST_RATES)
        chosen = eligible.take(self._chances(_TEST, eligible.positions)[:, 0] < rate)
        rivals = _draw(self.destinations, chosen, self._chances(_RIVAL, chosen.positions, RIVALS))
        targets = np.column_stack([chosen.dst, rivals])
        sources = np.broadcast_to(chosen.src[:, None], targets.shape)
        origins = np.repeat([Origin.EVENT, Origin.OTHER_DESTINATION], [1, RIVALS])
        return _sample(chosen, sources, targets, targets != ABSENT, origins)

    def _chances(self, purpose: int, positions: np.ndarray, count: int = 1) -> np.ndarray:
        """Numbers in [0, 1), by [event, draw]."""
        chances = np.empty((len(positions), count))
        _fill_chances(self.seed << 8 | purpose, positions, chances)
        return chances


def _draw(pool: Pool, chosen: Eligible, chances: np.ndarray) -> np.ndarray:
    count = chances.shape[1]
    return pool.draw(chosen.kinds.repeat(count), chosen.events.repeat(count), chances.ravel()).reshape(chances.shape)

"""Chooses which events become training examples or tests, and draws their negative samples.

Every choice is a function of the seed and the event's position in the log.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.events import DELETE, UNTYPED_EVENT, Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.renumbering import Renumbering
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, uniform
from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.prediction.examples import ANOTHER, EARLIER, OTHER, PROPOSED, SLOTS, Draws
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.pools import Pool
from attrwalk_stream.prediction.proposals import placeholders

EVERY_EVENT_UNTIL, LOWEST_RATE = 30_000, 1 / 12
EARLY_TESTS, TEST_RATES, RIVALS = 500, (1 / 128, 1 / 4), 20
STRANGER_SHARE = 0.1
"""The share of random negative samples with an unseen node. Without them, only true links would ever lead to one."""
ANY_NODE_SHARE = 0.15
"""The share drawn from all nodes of the right kind, including those that have never received an event."""
TYPE_TOLD_SHARE = 0.5
"""The share of examples that say which type of event is asked about. The others teach the scorer to answer for any."""
_MIXER = 0x2545F4914F6CDD1D
_DIRECTION, _EXAMPLE, _TEST, _POOL, _DESTINATION, _PROPOSAL, _ARC, _RIVAL, _TYPE = range(9)


class Eligible(NamedTuple):
    """The adds of a step that may be sampled: all but late ones, and same-time repeats, which duplicate an example."""

    events: np.ndarray  # indices in the step
    positions: np.ndarray  # in the log
    src: np.ndarray
    dst: np.ndarray
    ts: np.ndarray
    kinds: np.ndarray  # of the destinations
    types: np.ndarray

    def take(self, rows: np.ndarray) -> Eligible:
        return Eligible(*(column[rows] for column in self))


class Sample(NamedTuple):
    """The same number of pairs for each event: its own pair first, then its negative samples."""

    queries: Queries
    before: np.ndarray  # the event that each query stands for
    is_false: np.ndarray  # [event, pair]: a valid negative sample, which exists and is not the event's own pair


@kernel
def _fill_chances(seed: int, positions: np.ndarray, chances: np.ndarray) -> None:
    for row in range(chances.shape[0]):
        for column in range(chances.shape[1]):
            chances[row, column] = uniform(seed, positions[row] * chances.shape[1] + column)


def _sample(chosen: Eligible, sources: np.ndarray, targets: np.ndarray, were_drawn: np.ndarray) -> Sample:
    is_false = were_drawn & ((sources != chosen.src[:, None]) | (targets != chosen.dst[:, None]))
    each = targets.shape[1]
    return Sample(
        Queries(sources.ravel(), targets.ravel(), chosen.ts.repeat(each), chosen.types.repeat(each)),
        chosen.events.repeat(each),
        is_false,
    )


class Sampler(Stateful):
    SAVED = ("nodes", "destinations", "arcs", "kind_links")

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.nodes, self.destinations, self.arcs = Pool(), Pool(), Pool()
        self.kind_links = np.zeros(0, np.int64)  # source kind << 32 | destination kind

    def kinds_linked_from(self, kind: int | None) -> list[int]:
        """Return the kinds that `kind` has sent events to, or that any kind has if it is None."""
        links = self.kind_links if kind is None else self.kind_links[self.kind_links >> 32 == kind]
        return np.unique(links & 0xFFFFFFFF).tolist()

    def kinds_linked_to(self, kind: int) -> list[int]:
        return (self.kind_links[self.kind_links & 0xFFFFFFFF == kind] >> 32).tolist()

    def renumber(self, kept: Renumbering) -> None:
        self.nodes.keep(kept.nodes)
        self.destinations.keep(kept.nodes)
        self.arcs.keep(kept.arcs)

    def take_in(self, graph: Graph, step: Step, position: int) -> Eligible:
        """Add a step's nodes and arcs to the pools, and return its eligible adds.

        The step begins at log `position`, and must not be in the history yet.
        """
        events, kinds = step.events, graph.kinds.array
        adds = np.flatnonzero(events.is_add)
        src, dst = events.src[adds], events.dst[adds]
        if graph.pairs.undirected:
            swapped = self._chances(_DIRECTION, position + adds)[:, 0] < 0.5
            src, dst = np.where(swapped, dst, src), np.where(swapped, src, dst)

        named = np.flatnonzero(events.op != DELETE)
        ends = np.column_stack([events.src, events.dst])
        ends[adds] = np.column_stack([src, dst])
        self.nodes.add(ends[named].ravel(), kinds[ends[named].ravel()], named.repeat(2))
        self.destinations.add(dst, kinds[dst], adds)
        self.arcs.add(2 * step.pairs[adds] + (src > dst), kinds[dst], adds)
        self.kind_links = np.union1d(self.kind_links, kinds[src].astype(np.int64) << 32 | kinds[dst])
        every_add = Eligible(adds, position + adds, src, dst, events.ts[adds], kinds[dst], events.type[adds])
        return every_add.take((~events.is_late & ~step.same_time_repeats)[adds])

    def examples(self, graph: Graph, eligible: Eligible) -> tuple[Sample, Draws]:
        rate = np.maximum(EVERY_EVENT_UNTIL / (eligible.positions + 1), LOWEST_RATE)
        chosen = eligible.take(self._chances(_EXAMPLE, eligible.positions)[:, 0] < rate)
        moments = chosen.kinds, chosen.events
        pool, chances = (self._chances(purpose, chosen.positions, 2) for purpose in (_POOL, _DESTINATION))
        others = np.where(
            pool < 1 - ANY_NODE_SHARE, self.destinations.draw(*moments, chances), self.nodes.draw(*moments, chances)
        )
        others[pool < STRANGER_SHARE] = ABSENT
        arc = self.arcs.draw(*moments, self._chances(_ARC, chosen.positions))[:, 0]
        arc_src, arc_dst = (np.where(arc == ABSENT, ABSENT, end) for end in graph.pairs.ends(arc))

        sources, targets = (np.repeat(end[:, None], SLOTS, axis=1) for end in (chosen.src, chosen.dst))
        sources[:, EARLIER], targets[:, EARLIER], targets[:, [OTHER, ANOTHER]] = arc_src, arc_dst, others
        chances = self._chances(_PROPOSAL, chosen.positions, len(PROPOSED))
        targets[:, list(PROPOSED)] = placeholders(np.array(list(PROPOSED.values())), chances)
        is_told = self._chances(_TYPE, chosen.positions)[:, 0] < TYPE_TOLD_SHARE
        sample = _sample(
            chosen._replace(types=np.where(is_told, chosen.types, UNTYPED_EVENT)), sources, targets, sources != ABSENT
        )
        crowds = chosen.ts * _MIXER + chosen.dst
        return sample, Draws(sample.is_false, self.destinations.available(*moments), crowds)

    def tests(self, eligible: Eligible) -> Sample:
        """Sample events for measuring live accuracy, each with `RIVALS` earlier destinations as negative samples."""
        rate = np.clip(EARLY_TESTS / (eligible.positions + 1), *TEST_RATES)
        chosen = eligible.take(self._chances(_TEST, eligible.positions)[:, 0] < rate)
        rivals = self.destinations.draw(chosen.kinds, chosen.events, self._chances(_RIVAL, chosen.positions, RIVALS))
        targets = np.column_stack([chosen.dst, rivals])
        chosen.types[:] = UNTYPED_EVENT
        return _sample(chosen, np.broadcast_to(chosen.src[:, None], targets.shape), targets, targets != ABSENT)

    def _chances(self, purpose: int, positions: np.ndarray, count: int = 1) -> np.ndarray:
        """Return reproducible random numbers in [0, 1), shaped [event, draw]."""
        chances = np.empty((len(positions), count))
        _fill_chances(self.seed << 8 | purpose, positions, chances)
        return chances

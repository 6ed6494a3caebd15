"""A node's vector is its role's plus an offset of its own, which gensim's Skip-Gram learns from the node's events.

Each pass trains only the nodes that its walks visit, starting from where they were. When there is no room for more
offsets, nodes that have been quiet lose theirs, and are then at their role's vector, like a newcomer.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.embedding.skipgram import IN_WALKS, RoleVectors
from attrwalk_stream.embedding.walks import Bias, Walker
from attrwalk_stream.embedding.word2vec import new_seed, skip_gram
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.graph.seats import Seating, Seats, take_seat
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.numeric.state import Learned

MOST_NODES = 2**17
MOST_WAITING = 16_384
"""A pass learns from at most this many of the events since the one before."""
EVERY_EVENT_UNTIL, LOWEST_SHARE = 65_000, 1 / 4
EARLIER_PARTNERS, MEAN_DISTANCE, STEPS_ONWARD = 2, 5, 1
"""A sentence is an event's source, some of its destinations from shortly before, its destination, and a walk on."""
OPTIONS: dict[str, Any] = {"window": 3, "alpha": 0.06, "min_alpha": 0.06, "negative": 3}

type RolesOf = Callable[[np.ndarray], np.ndarray]


class OffsetTable(NamedTuple):
    seating: Seating
    inputs: np.ndarray  # [seat, dimension]
    contexts: np.ndarray


@kernel
def _seat_all(table: OffsetTable, nodes: np.ndarray) -> None:
    for node in nodes:
        if take_seat(table.seating, wide(node)):
            seat = table.seating.seats[node]
            for dimension in range(table.inputs.shape[1]):
                table.inputs[seat, dimension] = table.contexts[seat, dimension] = 0


class Offsets(Learned):
    SAVED = ("seats", "inputs", "contexts", "waiting")

    def __init__(self, dimensions: int) -> None:
        self.dimensions, self.seats = dimensions, Seats(MOST_NODES)
        self.inputs, self.contexts = (Rows(np.dtype((np.float32, (dimensions,)))) for _ in range(2))
        self.waiting = np.zeros((0, 2), np.int32)
        """The source and destination of each add that has not been learned from."""

    @property
    def table(self) -> OffsetTable:
        return OffsetTable(self.seats.seating, self.inputs.array, self.contexts.array)

    def of(self, nodes: np.ndarray) -> np.ndarray:
        """Return the nodes' offsets, which are zero for those that have none."""
        seats, offsets = self.seats.of(nodes), np.zeros((len(nodes), self.dimensions), np.float32)
        offsets[seats != ABSENT] = self.inputs.array[seats[seats != ABSENT]]
        return offsets

    def note(self, src: np.ndarray, dst: np.ndarray) -> None:
        self.waiting = np.concatenate([self.waiting, np.column_stack([src, dst])[src != dst]])[-MOST_WAITING:]

    def keep(self, nodes: Kept) -> None:
        freed = self.seats.keep(nodes)
        self.inputs.array[freed] = self.contexts.array[freed] = 0
        ends = nodes.new[self.waiting]
        self.waiting = ends[(ends != ABSENT).all(axis=1)]

    def moved(self, places: np.ndarray, nodes: int) -> Offsets:
        """Return a copy for a graph of so many `nodes`, in which node i has the index `places[i]`."""
        copy = deepcopy(self)
        copy.seats.move(places, nodes)
        copy.waiting = places[self.waiting]
        return copy

    def learn(self, graph: Graph, vectors: RoleVectors, roles_of: RolesOf, rng: np.random.Generator) -> None:
        """Train on a sentence for each of the waiting events, or on a long stream for a share of them."""
        events, self.waiting = self.waiting, self.waiting[:0]
        share = max(EVERY_EVENT_UNTIL / (1 + graph.history.adds), LOWEST_SHARE)
        sentences = _sentences(graph, events, math.ceil(share * len(events)), rng)
        if not len(sentences):
            return
        nodes, tokens, counts = np.unique(sentences, return_inverse=True, return_counts=True)
        self.seats.make_room(len(graph))
        for rows in (self.inputs, self.contexts):
            rows.grow_to(len(self.seats))
        _seat_all(self.table, nodes)
        seats, roles = self.seats.of(nodes), roles_of(nodes)
        is_seated = seats != ABSENT  # where seats are short, one node of the pass may have taken another's
        own = [rows.array[seats] * is_seated[:, None] for rows in (self.inputs, self.contexts)]
        bases = vectors.inputs[IN_WALKS, roles], vectors.contexts[IN_WALKS, roles]
        inputs, contexts = bases[0] + own[0], bases[1] + own[1]
        skip_gram(inputs, contexts, counts, tokens.tolist(), tokens.size, seed=new_seed(rng), **OPTIONS)
        inputs -= bases[0]
        inputs -= inputs.mean(axis=0)  # Skip-Gram pushes all vectors one way, which would make all nodes look alike
        self.inputs.array[seats[is_seated]] = inputs[is_seated]
        self.contexts.array[seats[is_seated]] = (contexts - bases[1])[is_seated]


def _sentences(graph: Graph, events: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Return nodes by [sentence, place], for a random `most` of the events whose destination still has a link."""
    walker, records = Walker(graph.structure, Bias()), graph.history.nodes.records.array
    events = events[(walker.strengths(events[:, 1]) > 0) & (records["partner_count"][events[:, 0]] > 0)]
    events = events[np.argsort(events[:, 0], kind="stable")]
    chosen = rng.permutation(len(events))[:most]
    src, earlier = (
        events[chosen, :1],
        chosen[:, None] - rng.geometric(1 / MEAN_DISTANCE, (len(chosen), EARLIER_PARTNERS)),
    )
    is_own = (earlier >= 0) & (events[np.maximum(earlier, 0), 0] == src)
    any_partner = records["partners"][src, rng.integers(records["partner_count"][src], size=earlier.shape)]
    partners = np.where(is_own, events[np.maximum(earlier, 0), 1], any_partner)
    return np.hstack([src, partners, walker.walks_from(events[chosen, 1], 1 + STEPS_ONWARD, new_seed(rng))])

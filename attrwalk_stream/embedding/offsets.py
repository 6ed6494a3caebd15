"""A node's vector is its role's plus an offset of its own, which gensim's Skip-Gram learns from the node's events.

Each pass trains only the nodes that its walks visit, starting from where they were. When there is no room for more
offsets, nodes that have been quiet lose theirs, and are then at their role's vector, like a newcomer.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.embedding.skipgram import IN_WALKS, RoleVectors
from attrwalk_stream.embedding.walks import Bias, Walker
from attrwalk_stream.embedding.word2vec import new_seed, skip_gram
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.journal import Journaled, edit
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.graph.seats import Seating, Seats, take_seat
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.numeric.state import Stateful

MOST_NODES, NO_OFFSET = 2**17, 0
SIDES = np.dtype([("written_at", np.int64), ("side", np.int64)])
"""By seat: the number of the moment in which it was last written, and which of its two rows that was."""
MOST_WAITING = 16_384
"""A pass learns from at most this many of the events since the one before."""
EVERY_EVENT_UNTIL, LOWEST_SHARE = 65_000, 1 / 4
EARLIER_PARTNERS, MEAN_DISTANCE, STEPS_ONWARD = 2, 5, 1
"""A sentence is an event's source, some of its destinations from shortly before, its destination, and a walk on."""
OPTIONS: dict[str, Any] = {"window": 3, "alpha": 0.06, "min_alpha": 0.06, "negative": 3}

type RolesOf = Callable[[np.ndarray], np.ndarray]


class OffsetTable(NamedTuple):
    inputs: np.ndarray  # [row, dimension]
    contexts: np.ndarray


@kernel
def _give_rows(
    records: Journaled, seating: Seating, seats: np.ndarray, moment: int, nodes: np.ndarray, rows: np.ndarray
) -> None:
    """Point each node's record at a row that it may write, and list those in `rows`."""
    for at in range(len(nodes)):
        loser = take_seat(seating, wide(nodes[at]))
        if loser != ABSENT:
            edit(records, loser).offset_row = NO_OFFSET
        number = wide(seating.seats[nodes[at]])
        seat = seats[number]
        if seat.written_at != moment:
            seat.written_at, seat.side = moment, 1 - seat.side
        edit(records, wide(nodes[at])).offset_row = 1 + 2 * number + seat.side
    for at in range(len(nodes)):  # where seats are short, a node may have lost its seat again
        rows[at] = records.records[nodes[at]].offset_row


class Offsets(Stateful):
    """Each node's history record points at its row.

    A seat has two rows, which take turns by moment. The one that the journal points at therefore stays as it was.
    """

    SAVED = ("seats", "sides", "inputs", "contexts", "waiting")

    def __init__(self, dimensions: int) -> None:
        self.dimensions, self.seats, self.sides = dimensions, Seats(MOST_NODES), Rows(SIDES, blank=(-1, 0))
        self.inputs, self.contexts = (Rows(np.dtype((np.float32, (dimensions,)))) for _ in range(2))
        self._grow()
        self.waiting = np.zeros((0, 2), np.int32)
        """The source and destination of each add that has not been learned from."""

    @property
    def table(self) -> OffsetTable:
        return OffsetTable(self.inputs.array, self.contexts.array)

    def of(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Return the nodes' offsets, which are zero for those that have none."""
        return self.inputs.array[_rows_of(graph, nodes)]

    def note(self, src: np.ndarray, dst: np.ndarray) -> None:
        self.waiting = np.concatenate([self.waiting, np.column_stack([src, dst])[src != dst]])[-MOST_WAITING:]

    def keep(self, nodes: Kept) -> None:
        freed = self.seats.keep(nodes)
        for rows in (self.inputs, self.contexts):
            rows.array[1 + 2 * freed] = rows.array[2 + 2 * freed] = 0
        ends = nodes.new[self.waiting]
        self.waiting = ends[(ends != ABSENT).all(axis=1)]

    def learn(self, graph: Graph, vectors: RoleVectors, roles_of: RolesOf, rng: np.random.Generator) -> None:
        """Train on a sentence for each of the waiting events, or on a long stream for a share of them."""
        events, self.waiting = self.waiting, self.waiting[:0]
        share = max(EVERY_EVENT_UNTIL / (1 + graph.history.adds), LOWEST_SHARE)
        sentences = _sentences(graph, events, math.ceil(share * len(events)), rng)
        if not len(sentences):
            return
        nodes, tokens, counts = np.unique(sentences, return_inverse=True, return_counts=True)
        rows, roles = _rows_of(graph, nodes), roles_of(nodes)
        bases = vectors.inputs[IN_WALKS, roles], vectors.contexts[IN_WALKS, roles]
        inputs, contexts = bases[0] + self.inputs.array[rows], bases[1] + self.contexts.array[rows]
        skip_gram(inputs, contexts, counts, tokens.tolist(), tokens.size, seed=new_seed(rng), **OPTIONS)
        inputs -= bases[0]
        inputs -= inputs.mean(axis=0)  # Skip-Gram pushes all vectors one way, which would make all nodes look alike
        self._write(graph, nodes, inputs, contexts - bases[1])

    def _write(self, graph: Graph, nodes: np.ndarray, inputs: np.ndarray, contexts: np.ndarray) -> None:
        history, rows = graph.history, np.empty(len(nodes), np.int32)
        self.seats.make_room(len(graph))
        self._grow()
        history.nodes.make_room(len(graph), 2 * len(nodes))
        moment = int(history.now["moments"][0])
        _give_rows(history.nodes.table, self.seats.seating, self.sides.array, moment, nodes, rows)
        for table, values in ((self.inputs, inputs), (self.contexts, contexts)):
            table.array[rows[rows != NO_OFFSET]] = values[rows != NO_OFFSET]

    def _grow(self) -> None:
        self.sides.grow_to(len(self.seats))
        for rows in (self.inputs, self.contexts):
            rows.grow_to(1 + 2 * len(self.seats))


def _rows_of(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    return graph.history.nodes.records.array["offset_row"][nodes]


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

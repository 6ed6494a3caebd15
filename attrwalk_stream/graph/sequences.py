"""What follows what: how often a source went on from one partner to another soon after.

Each seated node has a table of the nodes that came before or after it, of a fixed size. A pair is entered in the tables
of both, so it is lost only if it is among the weakest of both.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.graph.seats import Seating, Seats, seat_of, take_seat
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.numeric.state import Stateful

MOST_TABLES, BUCKETS, WAYS = 2**15, 24, 5
BUCKET = np.dtype(
    [
        ("nodes", np.int32, WAYS),
        ("after", np.float32, WAYS),  # how often that node came after the table's own
        ("before", np.float32, WAYS),
        ("total", np.float32),
    ]
)
"""One cache line. A node's bucket is chosen by its seat, which a renumbering does not change."""
BY_DISTANCE = (0.85 ** np.arange(10)).astype(np.float32)
"""What an event adds to the pair of its destination and the source's last partner, the one before that, and so on."""
WEAR = np.float32(0.25)
"""A pair that finds no room takes this share of its count from the weakest, so that old pairs make way in the end."""


class Tables(NamedTuple):
    seating: Seating
    buckets: np.ndarray  # [seat, BUCKETS]
    totals: np.ndarray  # by seat


@kernel
def _enter(tables: Tables, seat: int, other: int, other_seat: int, after: Any, before: Any) -> None:
    bucket, way, least = tables.buckets[seat, other_seat % BUCKETS], 0, np.float32(np.inf)
    for at in range(WAYS):
        count = np.float32(-1) if bucket.nodes[at] == other else bucket.after[at] + bucket.before[at]
        if count < least:
            way, least = at, count
    gain = after + before
    if least < 0:
        bucket.after[way] += after
        bucket.before[way] += before
    elif least < gain:
        bucket.nodes[way], bucket.after[way], bucket.before[way] = other, after, before
        gain -= least
    else:
        gain *= -WEAR
        bucket.after[way] *= np.float32(1) + gain / least
        bucket.before[way] *= np.float32(1) + gain / least
    bucket.total += gain
    tables.totals[seat] += gain


@kernel
def _seated(tables: Tables, node: int) -> int:
    if take_seat(tables.seating, node):
        seat = tables.seating.seats[node]
        tables.totals[seat] = 0
        for at in range(BUCKETS):
            bucket = tables.buckets[seat, at]
            bucket.total = 0
            for way in range(WAYS):
                bucket.nodes[way], bucket.after[way], bucket.before[way] = ABSENT, 0, 0
    return wide(tables.seating.seats[node])


@kernel
def note_sequence(tables: Tables, source: Any, rank: int) -> None:
    """Count the source's partner of this rank as following those of the next ranks."""
    later, nothing = wide(source.partners[rank]), np.float32(0)
    for distance in range(min(len(BY_DISTANCE), source.partner_count - rank - 1)):
        earlier = wide(source.partners[rank + 1 + distance])
        later_seat, earlier_seat = _seated(tables, later), _seated(tables, earlier)
        _enter(tables, earlier_seat, later, later_seat, BY_DISTANCE[distance], nothing)
        _enter(tables, later_seat, earlier, earlier_seat, nothing, BY_DISTANCE[distance])


@kernel
def counts_in(tables: Tables, seat: int, other: int, other_seat: int) -> tuple[Any, Any]:
    """Return how often `other` came after and before the node in `seat`, by that node's table."""
    bucket, after, before = tables.buckets[seat, other_seat % BUCKETS], np.float32(0), np.float32(0)
    for way in range(WAYS):
        is_it = np.float32(bucket.nodes[way] == other)
        after, before = after + is_it * bucket.after[way], before + is_it * bucket.before[way]
    return after, before


@kernel
def drawn_from(tables: Tables, node: int, chance: float) -> int:
    """Return the node in `node`'s table on which a random number in [0, 1) falls, in proportion to the counts."""
    seat = seat_of(tables.seating, node)
    if seat == ABSENT:
        return ABSENT
    left = chance * tables.totals[seat]
    for at in range(BUCKETS):
        bucket = tables.buckets[seat, at]
        if left >= bucket.total:
            left -= bucket.total
            continue
        for way in range(WAYS):
            left -= bucket.after[way] + bucket.before[way]
            if left < 0:
                return wide(bucket.nodes[way])
    return ABSENT


class Sequences(Stateful):
    SAVED = ("seats", "buckets", "totals")

    def __init__(self) -> None:
        self.seats = Seats(MOST_TABLES)
        self.buckets, self.totals = Rows(np.dtype((BUCKET, BUCKETS))), Rows(np.float64)

    @property
    def tables(self) -> Tables:
        return Tables(self.seats.seating, self.buckets.array, self.totals.array)

    def make_room(self, nodes: int) -> None:
        self.seats.make_room(nodes)
        self.buckets.grow_to(len(self.seats))
        self.totals.grow_to(len(self.seats))

    def keep(self, nodes: Kept) -> None:
        buckets = self.buckets.array
        buckets["nodes"][self.seats.keep(nodes)] = ABSENT
        buckets["nodes"] = np.append(nodes.new, np.int32(ABSENT))[buckets["nodes"]]
        is_free = buckets["nodes"] == ABSENT
        buckets["after"][is_free] = buckets["before"][is_free] = 0
        buckets["total"] = (buckets["after"] + buckets["before"]).sum(axis=2)
        self.totals.array[:] = buckets["total"].sum(axis=1)

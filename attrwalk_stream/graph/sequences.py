"""What follows what: how often a source went on from one partner to another soon after.

Each seated node has a table of the nodes that came before or after it, of a fixed size. A pair is entered in the tables
of both, so it is lost only if it is among the weakest of both.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.graph.journal import Journaled, JournaledRows, edit, read
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.graph.seats import Seating, Seats, take_seat
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.numeric.state import Stateful

MOST_TABLES, BUCKETS, WAYS = 2**15, 24, 5
HEAD = np.dtype([("total", np.float64), ("table", np.int32), ("twin", np.int32)])
"""A node's `table` is its seat plus one, so that a blank head has none. `total` is the sum of the table's counts."""
BUCKET = np.dtype(
    [
        ("owner", np.int32),  # a bucket is empty to the seat's next node, which saves clearing the table
        ("twin", np.int32),
        ("nodes", np.int32, WAYS),
        ("after", np.float32, WAYS),  # how often that node came after the owner
        ("before", np.float32, WAYS),
    ]
)
BY_DISTANCE = (0.85 ** np.arange(10)).astype(np.float32)
"""What an event adds to the pair of its destination and the source's last partner, the one before that, and so on."""
WEAR = np.float32(0.25)
"""A pair that finds no room takes this share of its count from the weakest, so that old pairs make way in the end."""


class Tables(NamedTuple):
    seating: Seating
    heads: Journaled  # by node
    buckets: Journaled  # `BUCKETS` for each seat


@kernel
def head_of(tables: Tables, node: int, before_moment: bool) -> Any:
    return read(tables.heads, node if node < len(tables.heads.records) else ABSENT, before_moment)


@kernel
def bucket_of(table: int, other_table: int) -> int:
    """Return where `table` keeps the node that has `other_table`. Unlike its index, that survives a renumbering."""
    return (table - 1) * BUCKETS + other_table % BUCKETS


@kernel
def _enter(tables: Tables, node: int, other: int, after: Any, before: Any) -> None:
    head = edit(tables.heads, node)
    bucket = edit(tables.buckets, bucket_of(wide(head.table), wide(tables.heads.records[other].table)))
    way, least, gain = 0, np.float32(np.inf), after + before
    for at in range(WAYS):
        if bucket.owner != node:
            bucket.nodes[at], bucket.after[at], bucket.before[at] = ABSENT, 0, 0
        count = np.float32(-1) if bucket.nodes[at] == other else bucket.after[at] + bucket.before[at]
        if count < least:
            way, least = at, count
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
    bucket.owner = node
    head.total += gain


@kernel
def _seat(tables: Tables, node: int) -> None:
    loser = take_seat(tables.seating, node)
    if loser != ABSENT:
        head = edit(tables.heads, loser)
        head.table = head.total = 0
    edit(tables.heads, node).table = tables.seating.seats[node] + 1


@kernel
def note_sequence(tables: Tables, source: Any, later: int) -> None:
    """Count the node `later` as following the source's latest partners."""
    distance, nothing = 0, np.float32(0)
    for rank in range(source.partner_count):
        earlier = wide(source.partners[rank])
        if earlier != later and distance < len(BY_DISTANCE):
            _seat(tables, later)
            _seat(tables, earlier)
            if tables.heads.records[later].table:  # unless the one has just taken the other's seat
                _enter(tables, earlier, later, BY_DISTANCE[distance], nothing)
                _enter(tables, later, earlier, nothing, BY_DISTANCE[distance])
            distance += 1


@kernel
def counts_in(bucket: Any, owner: int, other: int) -> tuple[Any, Any]:
    """Return how often `other` came after and before `owner`, by a bucket of the owner's table."""
    after = before = np.float32(0)
    for way in range(WAYS):
        is_it = np.float32((bucket.nodes[way] == other) & (bucket.owner == owner))
        after, before = after + is_it * bucket.after[way], before + is_it * bucket.before[way]
    return after, before


@kernel
def drawn_from(tables: Tables, node: int, before_moment: bool, chance: float) -> int:
    """Return the node in `node`'s table on which a random number in [0, 1) falls, in proportion to the counts."""
    head = head_of(tables, node, before_moment)
    left = chance * head.total
    for number in range(BUCKETS if head.table else 0):
        bucket = read(tables.buckets, bucket_of(wide(head.table), number), before_moment)
        for way in range(WAYS if bucket.owner == node else 0):
            left -= bucket.after[way] + bucket.before[way]
            if left < 0:
                return wide(bucket.nodes[way])
    return ABSENT


@kernel
def _renumber(buckets: np.ndarray, new: np.ndarray) -> None:
    for bucket in buckets:
        bucket.owner = ABSENT if bucket.owner == ABSENT else new[bucket.owner]
        for way in range(WAYS):
            is_gone = bucket.owner == ABSENT or bucket.nodes[way] == ABSENT or new[bucket.nodes[way]] == ABSENT
            if is_gone:
                bucket.nodes[way], bucket.after[way], bucket.before[way] = ABSENT, 0, 0
            else:
                bucket.nodes[way] = new[bucket.nodes[way]]


class Sequences(Stateful):
    SAVED = ("seats", "heads", "buckets")

    def __init__(self) -> None:
        self.seats, self.heads, self.buckets = Seats(MOST_TABLES), JournaledRows(HEAD), JournaledRows(BUCKET)

    @property
    def tables(self) -> Tables:
        return Tables(self.seats.seating, self.heads.table, self.buckets.table)

    def make_room(self, nodes: int, sequences: int) -> None:
        """Prepare for so many calls of `note_sequence`."""
        self.seats.make_room(nodes)
        self.heads.make_room(nodes, 4 * len(BY_DISTANCE) * sequences)
        known = len(self.buckets.records)
        self.buckets.make_room(BUCKETS * len(self.seats), 2 * len(BY_DISTANCE) * sequences)
        self.buckets.records.array["owner"][known:] = ABSENT

    def keep(self, nodes: Kept) -> None:
        self.seats.keep(nodes)
        self.heads.keep(nodes)
        self.buckets.journal.truncate(self.buckets.size[0])
        for buckets in (self.buckets.records.array, self.buckets.journal.array[1:]):
            _renumber(buckets, nodes.new)

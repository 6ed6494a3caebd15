"""Gives a bounded number of rows, the *seats*, to the nodes that have been active lately.

When all are taken, a hand goes round them, and hands over the first that was not used since it last passed.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.numeric.state import Stateful


class Seating(NamedTuple):
    seats: np.ndarray  # by node, or ABSENT
    owners: np.ndarray  # by seat, or ABSENT
    was_used: np.ndarray  # by seat
    turns: np.ndarray  # [1]: how many seats the hand has passed


@kernel
def take_seat(seating: Seating, node: int) -> int:
    """See that the node has a seat. Returns the node that lost one to it, or ABSENT."""
    seat = wide(seating.seats[node])
    while seat == ABSENT:
        passed = seating.turns[0] % len(seating.owners)
        seating.turns[0] += 1
        seat, seating.was_used[passed] = ABSENT if seating.was_used[passed] else passed, False
    loser = ABSENT if seating.owners[seat] == node else wide(seating.owners[seat])
    if loser != ABSENT:
        seating.seats[loser] = ABSENT
    seating.seats[node], seating.owners[seat], seating.was_used[seat] = seat, node, True
    return loser


class Seats(Stateful):
    SAVED = Seating._fields

    def __init__(self, most: int) -> None:
        self.most = most
        self.seats, self.owners = Rows(np.int32, blank=ABSENT), Rows(np.int32, blank=ABSENT)
        self.was_used, self.turns = Rows(np.bool_), np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def seating(self) -> Seating:
        return Seating(self.seats.array, self.owners.array, self.was_used.array, self.turns)

    def make_room(self, nodes: int) -> None:
        """Prepare to seat any of a graph's nodes."""
        arrivals = nodes - len(self.seats)
        self.seats.grow_to(nodes)
        for rows in (self.owners, self.was_used):
            rows.grow_to(min(len(rows) + arrivals, self.most))

    def keep(self, nodes: Kept) -> np.ndarray:
        """Renumber the nodes. Returns the seats of those that were dropped, whose rows the caller must clear."""
        self.seats.keep(nodes.old)
        taken = np.flatnonzero(self.owners.array != ABSENT)
        self.owners.array[taken] = nodes.new[self.owners.array[taken]]
        return taken[self.owners.array[taken] == ABSENT]

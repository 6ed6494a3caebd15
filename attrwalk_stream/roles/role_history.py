"""Role history: each node's latest roles, the transitions between roles, and role sizes over time."""

import numpy as np

from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.state import Stateful

UNTYPED = -1
ROLES_KEPT, MOST_READINGS = 6, 256
STAY = np.dtype([("since", np.int64), ("role", np.int16), ("by_attributes", np.bool_)])
"""One period in a role. `by_attributes` is false for a node's first role, and for a change caused by a refit of φ."""


class RoleHistory(Stateful):
    """Role changes and role sizes, as of each node's last re-typing."""

    SAVED = ("stays", "fits", "transitions", "sizes", "times", "readings", "steps_per_reading")

    def __init__(self, roles: int) -> None:
        self.stays = Rows(np.dtype((STAY, ROLES_KEPT)), blank=(0, UNTYPED, False))  # by node, the latest first
        self.fits = Rows(np.int32)  # by node: which fit of φ last typed it
        self.transitions = np.zeros((roles, roles), np.int64)  # [from, to]
        self.sizes = np.zeros(roles, np.int32)
        self.times, self.readings = np.zeros(0, np.int64), np.zeros((0, roles), np.int32)
        self.steps_per_reading = 1

    def note(
        self, nodes: np.ndarray, roles: np.ndarray, unchanged: np.ndarray, fit: int, ts: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Record the roles of distinct nodes. `unchanged` holds the roles that their previous attributes would give.

        Returns the nodes whose role changed, and their previous roles.
        """
        for rows in (self.stays, self.fits):
            rows.grow_to(nodes.max(initial=-1) + 1)
        stays = self.stays.array
        before = stays["role"][nodes, 0]
        moved, before, after, unchanged = (part[roles != before] for part in (nodes, before, roles, unchanged))
        by_attributes = ((self.fits.array[moved] == fit) | (unchanged == before)) & (before != UNTYPED)
        self.fits.array[nodes] = fit
        stays[moved, 1:] = stays[moved, :-1]
        stays["since"][moved, 0], stays["role"][moved, 0], stays["by_attributes"][moved, 0] = ts, after, by_attributes
        np.add.at(self.transitions, (before[by_attributes], after[by_attributes]), 1)
        self.sizes += self._counted(after) - self._counted(before)
        return moved, before

    def take_reading(self, step: int, ts: int) -> None:
        """Record the role sizes if a reading is due. When full, drop every other reading and double the interval."""
        if len(self.times) == MOST_READINGS:
            self.times, self.readings = self.times[::2], self.readings[::2]
            self.steps_per_reading *= 2
        if step % self.steps_per_reading == 0:
            self.times, self.readings = np.append(self.times, ts), np.vstack([self.readings, self.sizes])

    def keep(self, nodes: np.ndarray) -> None:
        self.stays.keep(nodes)
        self.fits.keep(nodes)
        self.sizes = self._counted(self.stays.array["role"][:, 0])

    def _counted(self, roles: np.ndarray) -> np.ndarray:
        return np.bincount(roles[roles != UNTYPED], minlength=len(self.sizes)).astype(np.int32)

"""A tally summarises one series of events: what a node sent or received, or one direction of a pair.

Decay is measured in *ordinals*: an event's ordinal is the number of adds before its moment. Half-lives
therefore do not depend on the time unit or the event rate, and events with the same timestamp weigh the same.
"""

from typing import Any

import numpy as np

from attrwalk_stream.numeric.kernels import kernel

HALF_LIVES = (10, 100, 1_000, 10_000, 100_000)
MOST_HALVINGS = 60
_LEFT = np.exp2(-np.outer([1, 2**8, 2**16], np.arange(256)) / np.reshape(HALF_LIVES, (-1, 1, 1)))
"""Decay factors by [scale, byte of `elapsed`, that byte's value]. Three lookups are much faster than a power."""

TALLY = np.dtype(
    [
        ("count", np.int64),
        ("last_ts", np.int64),
        ("last_ordinal", np.int64),
        ("moments", np.uint32),  # how many times `last_ordinal` has advanced
        ("decayed", np.float32, len(HALF_LIVES)),  # as of `last_ordinal`
    ]
)


@kernel
def fading(elapsed: int, scale: int) -> float:
    """Return the fraction that remains after `elapsed` adds, for the half-life `HALF_LIVES[scale]`."""
    if elapsed >= MOST_HALVINGS * HALF_LIVES[scale]:
        return 0.0
    return (
        _LEFT[scale, 0, elapsed & 255] * _LEFT[scale, 1, (elapsed >> 8) & 255] * _LEFT[scale, 2, (elapsed >> 16) & 255]
    )


@kernel
def decayed(tally: Any, scale: int, ordinal: int) -> float:
    return tally.decayed[scale] * fading(max(ordinal - tally.last_ordinal, 0), scale) if tally.count else 0.0


@kernel
def add_event(tally: Any, ts: int, ordinal: int) -> None:
    if tally.count == 0:
        tally.last_ts, tally.last_ordinal = ts, ordinal
    latest = max(ordinal, tally.last_ordinal)
    for scale in range(len(HALF_LIVES)):
        tally.decayed[scale] = decayed(tally, scale, latest) + fading(latest - ordinal, scale)
    tally.moments += ordinal > tally.last_ordinal
    tally.count += 1
    # Not the highest time, or one wrong time would stay for good.
    tally.last_ts, tally.last_ordinal = ts if ordinal == latest else tally.last_ts, latest

"""A tally sums up one series of events: what a node sent or received, or one direction of a pair.

Decay runs on the *beat*, the number of adds with an earlier timestamp. Half-lives then mean the
same whatever the time unit and the rate, and events of one timestamp weigh the same.
"""

import math
from typing import Any

import numpy as np

from attrwalk_stream.kernels import kernel

HALF_LIVES = (10, 100, 1_000, 10_000, 100_000)

TALLY = np.dtype(
    [
        ("count", np.int64),
        ("last_ts", np.int64),
        ("last_beat", np.int64),
        ("moments", np.uint32),  # how often its time moved on
        ("decayed", np.float32, len(HALF_LIVES)),  # as of `last_beat`
    ]
)


@kernel
def fading(beats: int, scale: int) -> float:
    """The share that is left after `beats`, at the `scale`-th half-life."""
    halvings = beats / HALF_LIVES[scale]
    return math.exp2(-halvings) if halvings < 60 else 0.0


@kernel
def decayed(tally: Any, scale: int, beat: int) -> float:
    return tally.decayed[scale] * fading(beat - tally.last_beat, scale) if tally.count else 0.0


@kernel
def add_event(tally: Any, ts: int, beat: int) -> None:
    if tally.count == 0:
        tally.last_ts, tally.last_beat = ts, beat
    latest = max(beat, tally.last_beat)
    for scale in range(len(HALF_LIVES)):
        tally.decayed[scale] = decayed(tally, scale, latest) + fading(latest - beat, scale)
    tally.moments += beat > tally.last_beat
    tally.count += 1
    tally.last_ts, tally.last_beat = max(ts, tally.last_ts), latest

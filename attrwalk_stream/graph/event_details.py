"""What nodes and pairs remember of their events' weights and types."""

import math
from typing import Any

import numpy as np

from attrwalk_stream.graph.events import TYPE_SLOTS
from attrwalk_stream.numeric.kernels import kernel

EVENTS_AVERAGED = 32

SIDE = np.dtype(
    [
        ("mean_weight", np.float32),
        ("last_weight", np.float32),
        ("negative", np.float32),  # the share of events with a negative weight
        ("averaged", np.uint8),  # how many events the means cover, up to EVENTS_AVERAGED
        ("last_type", np.uint8),
    ],
    align=True,
)
NODE_DETAILS = np.dtype(
    [
        ("sent", SIDE),
        ("received", SIDE),
        ("types_received", np.float32, TYPE_SLOTS),  # the share of each
    ],
    align=True,
)
ARC_DETAILS = np.dtype([("last_weight", np.float32), ("last_type", np.uint8), ("types", np.uint8)])
"""`types` has a bit for each type that the arc has had."""


@kernel
def _note_side(side: Any, weight: float, event_type: int) -> None:
    side.averaged = min(side.averaged + 1, EVENTS_AVERAGED)
    side.mean_weight += (weight - side.mean_weight) / side.averaged
    side.negative += ((weight < 0) - side.negative) / side.averaged
    side.last_weight, side.last_type = weight, event_type


@kernel
def note_details(sender: Any, receiver: Any, arc: Any, weight: float, event_type: int) -> None:
    """Record an add in the details of its two nodes and its arc.

    Weights are kept as their inverse hyperbolic sine, which keeps the sign and lets no outlier rule a mean.
    """
    weight = math.asinh(weight)
    _note_side(sender.sent, weight, event_type)
    _note_side(receiver.received, weight, event_type)
    for slot in range(TYPE_SLOTS):
        shares = receiver.types_received
        shares[slot] += ((slot == event_type) - shares[slot]) / receiver.received.averaged
    arc.last_weight, arc.last_type = weight, event_type
    arc.types |= 1 << event_type

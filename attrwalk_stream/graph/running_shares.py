"""Moving averages of a node's behaviour. They decay with each of the node's own events, not with time."""

from typing import Any

import numpy as np

from attrwalk_stream.graph.tally import MOST_HALVINGS
from attrwalk_stream.numeric.kernels import kernel, wide

OWN_HALF_LIVES = (2, 8, 32)
"""In events of the node itself."""
_LEFT = np.exp2(-np.minimum(np.arange(2_048) / np.reshape(OWN_HALF_LIVES, (-1, 1)), MOST_HALVINGS))

SHARES = np.dtype(
    [
        ("novelty", np.float32, len(OWN_HALF_LIVES)),  # of its sent events: the first to that partner
        ("loyalty", np.float32),  # …to the same partner as the event before
        ("replying", np.float32),  # …to a partner who sent the pair's previous event
        ("attraction", np.float32),  # of its received events: the first from that partner
    ]
)
"""Running shares. They start at zero, so read them with `share`, which corrects that bias."""

RECENCY = np.dtype(
    [
        # The two nodes' counts at the last event. They may wrap around: only differences are read.
        ("sent", np.uint32),
        ("sent_moments", np.uint32),
        ("received", np.uint32),
        ("of_sender", np.float32, len(OWN_HALF_LIVES)),  # its running share of what the sender sent
        ("of_receiver", np.float32),
    ]
)
"""How recent and how frequent one direction of a pair is, relative to the other events of its two nodes."""
MEDIUM, SLOW = 1, 2


@kernel
def since(count: int, then: int) -> int:
    return (wide(count) - wide(then)) & 0xFFFFFFFF


@kernel
def left_after(events: int, scale: int) -> float:
    return _LEFT[scale, min(wide(events), _LEFT.shape[1] - 1)]


@kernel
def share(running: float, events: int, scale: int) -> float:
    return running / (1 - left_after(events, scale)) if events else np.nan


@kernel
def _moved(running: float, events: int, happened: bool, scale: int) -> float:
    """Return a running share after `events` more events. `happened` applies to the last; the others count as false."""
    return running * left_after(events, scale) + happened * (1 - left_after(1, scale))


@kernel
def update_shares(sender: Any, receiver: Any, arc: Any, reverse: Any) -> None:
    """Update the running shares for one event. The nodes' tallies must already count it, and the arc's must not."""
    recency, is_new = arc.recency, arc.tally.count == 0
    sent, received = since(sender.sent.count, recency.sent), since(receiver.received.count, recency.received)
    is_reply = reverse.tally.count > 0 and (is_new or reverse.tally.last_ordinal > arc.tally.last_ordinal)
    for scale in range(len(OWN_HALF_LIVES)):
        sender.shares.novelty[scale] = _moved(sender.shares.novelty[scale], 1, is_new, scale)
        recency.of_sender[scale] = _moved(recency.of_sender[scale], sent, True, scale)
    sender.shares.loyalty = _moved(sender.shares.loyalty, 1, sent == 1 and not is_new, MEDIUM)
    sender.shares.replying = _moved(sender.shares.replying, 1, is_reply, MEDIUM)
    receiver.shares.attraction = _moved(receiver.shares.attraction, 1, is_new, MEDIUM)
    recency.of_receiver = _moved(recency.of_receiver, received, True, SLOW)
    recency.sent, recency.sent_moments, recency.received = (
        sender.sent.count,
        sender.sent.moments,
        receiver.received.count,
    )

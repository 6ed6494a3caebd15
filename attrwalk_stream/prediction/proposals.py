"""Draws negative samples that resemble the candidates of a recommendation.

They depend on the history at the query's time, so a query carries a placeholder for its destination: a number below
ABSENT that holds the way of drawing and a random number. Each way's chance of drawing a node is one of the features.
"""

import math
from typing import Any

import numpy as np

from attrwalk_stream.graph.history import DESTINATIONS_KEPT, RECENT, Past
from attrwalk_stream.graph.sequences import drawn_from
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.prediction.taste import FADE, partners_in_taste

A_PARTNER, A_RECENT_DESTINATION, A_FOLLOWER = range(3)
"""One of the source's recent partners; the destination of a recent add; a node that follows the source's partners."""
_CHANCES = 2**28


def placeholders(ways: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Encode ways of drawing, each with a random number in [0, 1)."""
    return (ABSENT - 1 - ways * _CHANCES - np.floor(chances * _CHANCES)).astype(np.int32)


@kernel
def drawn(past: Past, src: Any, ordinal: int, before_moment: bool, placeholder: int) -> int:
    """Return the node that a placeholder stands for, or ABSENT if there is none."""
    way, bits = divmod(ABSENT - 1 - placeholder, _CHANCES)
    chance = bits / _CHANCES
    if way == A_RECENT_DESTINATION:
        add = ordinal - 1 - int(-HALF_LIVES[RECENT] * math.log2(1 - chance)) % max(ordinal, 1)
        is_kept = add >= max(past.now[0].adds - DESTINATIONS_KEPT, 0)
        return wide(past.destinations[add % DESTINATIONS_KEPT]) if is_kept else ABSENT
    if not src.partner_count:
        return ABSENT
    if way == A_PARTNER:
        return wide(src.partners[int(chance * src.partner_count)])
    count = partners_in_taste(src)
    rank = min(int(math.log(1 - chance * (1 - FADE**count)) / math.log(FADE)), count - 1)
    return drawn_from(past.sequences, wide(src.partners[rank]), before_moment, chance * 2**12 % 1)

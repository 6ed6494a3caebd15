"""The attributes that φ can read on a stream, and which of them the settings choose."""

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.graph.derived import BESIDE
from attrwalk_stream.graph.events import SKETCH_COLUMNS
from attrwalk_stream.graph.orbits import LOCAL_ORBITS
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.roles.choice import OWN, Choice
from attrwalk_stream.settings import Settings

_BESIDE = list(BESIDE.names or ())
GROUPS = {
    "orbits": [f"orbit_{orbit}" for orbit in LOCAL_ORBITS],
    "weights": _BESIDE[:2],
    "neighbours": _BESIDE[2:],
    "degrees": ["in_degree", "out_degree"],
    "activity": [f"{side}_{life}" for life in HALF_LIVES for side in ("sent", "received")]
    + ["since_sent", "since_received"],
}
NAMES = [name for group in GROUPS.values() for name in group]
FIRST_BESIDE, IN_DEGREE, FIRST_DECAYED, SINCE_SENT = map(
    NAMES.index, (_BESIDE[0], "in_degree", "sent_10", "since_sent")
)
FIRST_OF_SKETCH = len(NAMES)
LABEL = FIRST_OF_SKETCH + SKETCH_COLUMNS

ALL_NAMES = [*NAMES, *(f"own_sketch_{column}" for column in range(SKETCH_COLUMNS)), "own_label"]
"""Indexed by column number. A saved model stores the names of the columns that its φ reads."""

ORBIT_WEIGHT, RECENCY_WEIGHT = 0.15, 1.5
FEW_AND_MANY_ROLES = (16, 96)


def choice_of(settings: Settings) -> Choice:
    if "motif" in (settings.attributes or ""):
        raise InputError("on a stream, φ reads the orbits that the motifs are sums of; choose orbits, or use embed")
    default = "orbits,degrees" if settings.structural else f"orbits,degrees,activity,{OWN}"
    return Choice.parse(settings.attributes or default, GROUPS)


def chosen_columns(settings: Settings) -> np.ndarray:
    choice = choice_of(settings)
    if settings.phi == "label":
        return np.array([LABEL])
    sketch = range(FIRST_OF_SKETCH, LABEL) if choice.has_own else ()
    return np.array([*sorted(map(NAMES.index, choice.columns)), *sketch])


def columns_named(names: str) -> np.ndarray | None:
    """Return the columns for comma-separated names, or None if one of them no longer exists."""
    listed = names.split(",")
    return np.array([ALL_NAMES.index(name) for name in listed]) if set(listed) <= set(ALL_NAMES) else None


def column_weights(columns: np.ndarray, max_roles: int) -> np.ndarray:
    """Return the weight of each column when φ is fitted.

    Orbit counts are strongly correlated, and at full weight would drown out the activity columns that predict links.
    A small number of roles cannot capture both, so the weights then favour the long-lived structure.
    """
    weights = np.ones(LABEL + 1)
    if ((columns >= FIRST_DECAYED) & (columns < FIRST_OF_SKETCH)).any():
        weights[1:FIRST_BESIDE] = np.interp(max_roles, FEW_AND_MANY_ROLES, (1.0, ORBIT_WEIGHT))
        weights[SINCE_SENT:FIRST_OF_SKETCH] = np.interp(max_roles, FEW_AND_MANY_ROLES, (0.1, RECENCY_WEIGHT))
    return weights[columns]

"""Lists the nodes whose latest change of role is rare and leads far."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from attrwalk_stream.analysis.findings import Names
from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.analysis.role_descriptions import descriptions
from attrwalk_stream.roles.phi import Phi

FEWEST_TRANSITIONS = 20
"""A role needs this many transitions out of it before one of them can be reported as an anomaly."""


class RoleHistory(NamedTuple):
    numbers: np.ndarray  # by node
    stays: np.ndarray  # [node, 2]: its latest role, and the one before
    transitions: np.ndarray
    phi: Phi


def role_changes(history: RoleHistory, profiles: NodeProfiles, k: int, since: int, names: Names) -> pd.DataFrame:
    """Return the `k` most anomalous role changes. Only a node's latest counts, so busy nodes get no extra chances."""
    stays, transitions, leaving = history.stays, history.transitions, history.transitions.sum(axis=1)
    counts = (
        stays["by_attributes"][:, 0]
        & (stays["since"][:, 0] > since)
        & np.isin(stays["role"], profiles.roles).all(axis=1)
    )
    nodes = np.flatnonzero(counts & (leaving[stays["role"][:, 1]] >= FEWEST_TRANSITIONS))
    after, before = stays["role"][nodes].T
    centres = np.zeros((len(leaving), history.phi.prototypes.shape[1]))
    centres[history.phi.ids] = history.phi.prototypes
    # A rare move to a very similar role is not interesting, so rarity is weighted by the distance between the roles.
    apart = cdist(centres, centres)
    usual = np.maximum((apart * transitions).sum(axis=1) / np.maximum(leaving, 1), 1e-9)
    scores = -np.log2(transitions[before, after] / leaving[before]) * apart[before, after] / usual[before]
    best, words = np.argsort(-scores, kind="stable")[:k], descriptions(profiles)
    reasons = [
        f"{transitions[a, b]:,} of {leaving[a]:,} turns from role {a} led to {b}. "
        f"Typical of role {a}: {words[a]}. Typical of role {b}: {words[b]}"
        for a, b in zip(before[best].tolist(), after[best].tolist(), strict=True)
    ]
    table = names.table(history.numbers[nodes[best]], stays["since"][nodes[best], 0])
    return table.assign(type="role-change", score=scores[best], reason=reasons, number=history.numbers[nodes[best]])

"""Finds nodes that fit no role, by their local structure relative to their degree. A high degree alone is not odd."""

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.graph.derived import MOTIFS
from attrwalk_stream.roles.phi import NearestCentre
from attrwalk_stream.static.matrix import log_scale

FEWEST_MEMBERS, SMALLEST_SHARE = 5, 0.005
"""Smaller roles are not used as references, because they may consist only of misfits."""
PEERS = 20
SHAPE = {f"motif_{name}": f"{name.replace('_', '-')}s" for name in MOTIFS if name != "edge"}
SHAPE |= {"motif_tailed_triangle": "tailed triangles", "neighbour_mean_degree": "partners per partner"}
DIRECTION = {"in_degree": "sources", "out_degree": "destinations"}


def misfits(profiles: NodeProfiles, k: int, among: np.ndarray | bool = True) -> pd.DataFrame:
    """Return the `k` nodes that fit worst, of those that are flagged in `among`. All nodes set what is usual."""
    words = SHAPE | (DIRECTION if profiles.directed else {})
    facts, degrees = profiles.facts[list(words)].fillna(0), profiles.facts["degree"].to_numpy()
    counts = log_scale(facts.to_numpy()).astype(float)
    expected, spreads = _usual_for_size(counts, degrees)
    shapes = (counts - expected) / spreads

    by_role = pd.DataFrame(shapes).groupby(profiles.roles)
    enough = min(max(FEWEST_MEMBERS, SMALLEST_SHARE * len(shapes)), by_role.size().max())
    centres = by_role.median()[by_role.size() >= enough]
    nearest = NearestCentre.among(centres.to_numpy())(np.ascontiguousarray(shapes))
    gaps = shapes - centres.to_numpy()[nearest]
    scores = np.linalg.norm(gaps, axis=1) * among
    best = np.argsort(-scores, kind="stable")[:k]
    best = best[scores[best] > 1e-6]

    reasons, usual = [], np.maximum(2 ** (expected / 2) - 1, 0)
    for node in best:
        odd = " and ".join(
            f"{facts.iat[node, at]:,.0f} {words[facts.columns[at]]} (usually {usual[node, at]:,.0f})"
            for at in np.argsort(-np.abs(shapes[node]))[:2]
        )
        reasons.append(f"at degree {degrees[node]:,} it has {odd}; the nearest role is {centres.index[nearest[node]]}")
    return profiles.names(best).assign(type="misfit", score=scores[best], reason=reasons, place=best)


def _usual_for_size(counts: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each count's expected value given the degree, and its spread among nodes of similar degree."""
    sizes = log_scale(degrees).astype(float)
    # Groups of half an octave, with the sparse top ones joined until each has enough members.
    levels, members = np.unique(sizes.astype(int), return_counts=True)
    group_of, group, gathered = np.zeros(levels.max() + 1, int), 0, 0
    for level, count, left in zip(levels[::-1], members[::-1], len(sizes) - np.cumsum(members[::-1]), strict=True):
        group_of[level], gathered = group, gathered + count
        if min(gathered, left) >= PEERS:
            group, gathered = group + 1, 0
    expected, spreads = np.zeros((2, *counts.shape))
    for rows in pd.Series(sizes).groupby(group_of[sizes.astype(int)]).indices.values():
        trend = np.column_stack([np.ones(len(rows)), sizes[rows] - sizes[rows].mean()])
        expected[rows] = trend @ np.linalg.lstsq(trend, counts[rows], rcond=1e-6)[0]
        spreads[rows] = np.maximum((counts[rows] - expected[rows]).std(axis=0), 1.0)
    return expected, spreads

"""The attribute vector that φ reads, quantised to half-octaves so that most changes leave it alone.

Its columns are the local orbits, the in- and out-degree, and then, unless roles are purely
structural, the decayed counts of events sent and received, and how recent the last of each is.
"""

import math
from typing import Any

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import Past
from attrwalk_stream.graph.journal import read
from attrwalk_stream.graph.orbits import LOCAL_ORBITS, local_orbits
from attrwalk_stream.graph.tally import HALF_LIVES, decayed
from attrwalk_stream.kernels import kernel, wide

ORBIT_COLUMNS = len(LOCAL_ORBITS)
STRUCTURAL_COLUMNS = ORBIT_COLUMNS + 2
ACTIVITY_COLUMNS = STRUCTURAL_COLUMNS + 2 * len(HALF_LIVES)
ALL_COLUMNS = ACTIVITY_COLUMNS + 2
LONG_AGO = 2**18
"""In beats: from here on, a node's last event says no more than none."""
ACTIVITY_RESOLUTION = 16
"""Decayed counts are fractions; this many steps make one event."""
ORBIT_WEIGHT, RECENCY_WEIGHT = 0.15, 1.5
FEW_AND_MANY_ROLES = (16, 96)


def column_weights(columns: int, max_roles: int) -> np.ndarray:
    """The orbits rise and fall together, and at full weight would drown the activity that foretells links.

    A few roles cannot tell both, and are spent on what lasts.
    """
    weights = np.ones(columns)
    if columns > STRUCTURAL_COLUMNS:
        weights[1:ORBIT_COLUMNS] = np.interp(max_roles, FEW_AND_MANY_ROLES, (1.0, ORBIT_WEIGHT))
        weights[ACTIVITY_COLUMNS:] = np.interp(max_roles, FEW_AND_MANY_ROLES, (0.1, RECENCY_WEIGHT))
    return weights


@kernel
def log_bin(value: float) -> int:
    return int(2 * math.log2(1.0 + value))


@kernel
def write_bins(node: Any, beat: int, bins: np.ndarray) -> None:
    """A history record's bins. Degrees and activity are current; other orbits are as last re-typed."""
    bins[0] = log_bin(float(node.degree))
    for column in range(1, ORBIT_COLUMNS):
        bins[column] = node.orbit_bins[column]
    bins[ORBIT_COLUMNS] = log_bin(float(node.in_degree))
    bins[ORBIT_COLUMNS + 1] = log_bin(float(node.out_degree))
    if len(bins) == STRUCTURAL_COLUMNS:
        return
    for side, tally in enumerate((node.sent, node.received)):
        bins[ACTIVITY_COLUMNS + side] = log_bin(LONG_AGO / max(beat - tally.last_beat, 1)) if tally.count else 0
    for scale in range(len(HALF_LIVES)):
        column = STRUCTURAL_COLUMNS + 2 * scale
        bins[column] = log_bin(ACTIVITY_RESOLUTION * decayed(node.sent, scale, beat))
        bins[column + 1] = log_bin(ACTIVITY_RESOLUTION * decayed(node.received, scale, beat))


@kernel
def _write_all_bins(past: Past, nodes: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(nodes)):
        write_bins(read(past.nodes, wide(nodes[row]), False), past.now[0].adds, bins[row])


@kernel
def _quantise(counts: np.ndarray, bins: np.ndarray) -> None:
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            bins[row, column] = log_bin(float(counts[row, column]))


def orbit_bins(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    bins = np.empty((len(nodes), ORBIT_COLUMNS), np.uint8)
    _quantise(local_orbits(graph.graphlets, nodes), bins)
    return bins


def cached_bins(graph: Graph, nodes: np.ndarray, columns: int) -> np.ndarray:
    """Bins at a constant cost per node, with the orbits as of each node's last re-typing."""
    bins = np.empty((len(nodes), columns), np.uint8)
    _write_all_bins(graph.history.past, nodes, bins)
    return bins


def exact_bins(graph: Graph, nodes: np.ndarray, columns: int) -> np.ndarray:
    """Bins of the attributes as they are now."""
    bins = cached_bins(graph, nodes, columns)
    bins[:, :ORBIT_COLUMNS] = orbit_bins(graph, nodes)
    return bins

"""The attributes that φ reads on a stream, quantised to half-octaves so that most changes leave them alone."""

from typing import Any

import numpy as np

from attrwalk_stream.graph.derived import look_beside
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import SLOW_BINS, Past
from attrwalk_stream.graph.journal import read
from attrwalk_stream.graph.orbits import local_orbits
from attrwalk_stream.graph.tally import decayed
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.roles.columns import FIRST_BESIDE, FIRST_DECAYED, FIRST_OF_SKETCH, IN_DEGREE, LABEL, SINCE_SENT

LONG_AGO = 2**18
"""Measured in events. A node whose last event is older than this gets the same bin as a node with no events."""
ACTIVITY_RESOLUTION = 16
"""Decayed counts are fractional, so they are multiplied by this before binning."""


@kernel
def log_bin(value: float) -> int:
    """Return floor(2 log₂(1 + value)), capped at 255. It is read from the float exponent of (1 + value)²."""
    above_one = 1.0 + max(value, 0.0)
    return min(wide(np.float64(above_one * above_one).view(np.int64) >> 52) - 1_023, 255)


@kernel
def _bin(node: Any, ordinal: int, column: int) -> int:
    if column >= FIRST_OF_SKETCH:
        return wide(node.traits.label if column == LABEL else node.traits.sketch[column - FIRST_OF_SKETCH])
    if column >= SINCE_SENT:
        tally = node.sent if column == SINCE_SENT else node.received
        return log_bin(LONG_AGO / max(ordinal - tally.last_ordinal, 1)) if tally.count else 0
    if column >= FIRST_DECAYED:
        scale, is_received = divmod(column - FIRST_DECAYED, 2)
        return log_bin(ACTIVITY_RESOLUTION * decayed(node.received if is_received else node.sent, scale, ordinal))
    if column >= IN_DEGREE:
        return log_bin(float(node.in_degree if column == IN_DEGREE else node.out_degree))
    return wide(node.slow_bins[column]) if column else log_bin(float(node.degree))


@kernel
def write_bins(node: Any, ordinal: int, columns: np.ndarray, bins: np.ndarray) -> None:
    """Write the bins of a node's history record into `bins`.

    Attributes that need a scan of the neighbours are as of the last re-typing. The others are current.
    """
    for at in range(len(columns)):
        bins[at] = _bin(node, ordinal, columns[at])


@kernel
def _write_all_bins(past: Past, nodes: np.ndarray, columns: np.ndarray, bins: np.ndarray) -> None:
    past, columns, bins = borrowed((past, columns, bins))
    for row in range(len(nodes)):
        write_bins(read(past.nodes, wide(nodes[row]), False), past.now[0].adds, columns, bins[row])


@kernel
def _quantise(counts: np.ndarray, bins: np.ndarray) -> None:
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            bins[row, column] = log_bin(float(counts[row, column]))


def slow_bins(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    bins = np.zeros((len(nodes), SLOW_BINS), np.uint8)
    _quantise(local_orbits(graph.graphlets, nodes), bins)
    if ((graph.columns >= FIRST_BESIDE) & (graph.columns < SLOW_BINS)).any():
        beside = look_beside(graph.structure, nodes)[0].view(np.float64).reshape(-1, SLOW_BINS - FIRST_BESIDE)
        _quantise(beside, bins[:, FIRST_BESIDE:])
    return bins


def cached_bins(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return bins in constant time per node, with the slow attributes as of each node's last re-typing."""
    bins = np.empty((len(nodes), len(graph.columns)), np.uint8)
    _write_all_bins(graph.history.past, nodes, graph.columns, bins)
    return bins


def exact_bins(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return the bins of the current attributes, recomputing the slow ones."""
    bins, are_slow = cached_bins(graph, nodes), graph.columns < SLOW_BINS
    bins[:, are_slow] = slow_bins(graph, nodes)[:, graph.columns[are_slow]]
    return bins

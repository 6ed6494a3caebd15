"""Counts paths of two and three steps between a pair, over each node's recent partners.

The paths from the source are expanded once, after which each destination needs only a scan of its own partners. Three
steps matter because a bipartite graph has no triangles.
"""

import math
from typing import Any

import numpy as np

from attrwalk_stream.graph.history import RECENT_PARTNERS
from attrwalk_stream.graph.journal import Journaled, read
from attrwalk_stream.numeric.kernels import kernel, wide

_WEIGHTS = np.dtype([(name, np.float32) for name in ("count", "fresh", "latest", "rare")])
"""Path counts: unweighted, and weighted by recency in events, by recency rank, and by low degree of the inner nodes."""
PATHS = np.dtype([("two", _WEIGHTS), ("three", _WEIGHTS)])
REACH = np.dtype([("stamp", np.int64), ("one", _WEIGHTS), ("two", _WEIGHTS)])
"""Paths from the source to a node. An entry is valid only while its `stamp` is current, which avoids clearing."""
_ONE = np.float32(1)  # single precision throughout avoids conversions
_BY_RANK = 1 / np.arange(1, 1 + RECENT_PARTNERS, dtype=np.float32)


@kernel
def _freshness(node: Any, rank: int, ordinal: int) -> float:
    return np.float32(10) / np.sqrt(np.float32(100 + ordinal - node.partner_ordinals[rank]))


@kernel
def _clear(weights: Any) -> None:
    weights.count = weights.fresh = weights.latest = weights.rare = 0.0


@kernel
def _add(weights: Any, count: Any, fresh: Any, latest: Any, rare: Any) -> None:
    weights.count += count
    weights.fresh += fresh
    weights.latest += latest
    weights.rare += rare


@kernel
def _reached(reach: np.ndarray, node: int, stamp: int) -> Any:
    entry = reach[node]
    if entry.stamp != stamp:
        entry.stamp = stamp
        _clear(entry.one)
        _clear(entry.two)
    return entry


@kernel
def spread(nodes: Journaled, src_index: int, ordinal: int, before_moment: bool, reach: np.ndarray, stamp: int) -> None:
    src = read(nodes, src_index, before_moment)
    for rank in range(src.partner_count):
        index = wide(src.partners[rank])
        second = read(nodes, index, before_moment)
        fresh, latest, rare = (
            _freshness(src, rank, ordinal),
            _BY_RANK[rank],
            np.float32(1 / math.sqrt(1 + second.degree)),
        )
        _add(_reached(reach, index, stamp).one, _ONE, fresh, latest, rare)
        for onward in range(second.partner_count):
            if second.partners[onward] != src_index:
                third = _reached(reach, wide(second.partners[onward]), stamp)
                _add(third.two, _ONE, fresh * _freshness(second, onward, ordinal), latest * _BY_RANK[onward], rare)


@kernel
def write_paths(dst: Any, ordinal: int, reach: np.ndarray, stamp: int, out: Any) -> None:
    _clear(out.two)
    _clear(out.three)
    for rank in range(dst.partner_count):
        entry = reach[dst.partners[rank]]
        if entry.stamp == stamp:
            fresh, latest, rare = _freshness(dst, rank, ordinal), _BY_RANK[rank], dst.partner_rarities[rank]
            _add(out.two, entry.one.count, entry.one.fresh * fresh, entry.one.latest * latest, entry.one.rare * rare)
            _add(out.three, entry.two.count, entry.two.fresh * fresh, entry.two.latest * latest, entry.two.rare * rare)

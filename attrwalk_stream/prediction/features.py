"""What is known of a pair just before a given time."""

import math
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.arrays import Rows
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import Past, advance, beat_at, read
from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.graph.tally import HALF_LIVES, decayed
from attrwalk_stream.kernels import kernel, wide
from attrwalk_stream.keys import KeyTable
from attrwalk_stream.roles.bins import write_bins

_TALLY = ["count", "beats_since", "time_since", "gap", *(f"decayed_{life}" for life in HALF_LIVES)]
_NODE = ["degree", "in_degree", "out_degree", "age", "repeat_rate"]
_NODE += [f"{side}_{name}" for side in ("sent", "received") for name in _TALLY]
HISTORY_FEATURES = [
    *(f"{end}_{name}" for end in ("src", "dst") for name in _NODE),
    *(f"{way}_{name}" for way in ("forward", "backward") for name in [*_TALLY, "live"]),
    *(f"share_of_{end}_{life}" for life in HALF_LIVES[1:] for end in ("src", "dst")),
    *(f"{end}_{name}" for end in ("src", "dst") for name in ("partner_rank", "knows_others_partners")),
    "common_partners",
    "common_partners_weighted",
    "three_step_paths",
    "three_step_paths_weighted",
]


class Queries(NamedTuple):
    src: np.ndarray  # int32; ABSENT for a node never seen
    dst: np.ndarray
    ts: np.ndarray  # int64; never before the newest event


class Described(NamedTuple):
    history: np.ndarray  # [query, HISTORY_FEATURES]
    src_bins: np.ndarray
    dst_bins: np.ndarray


class Moment(NamedTuple):
    ts: int
    beat: int
    before_newest: bool
    ticks_per_second: int


@kernel
def _write_tally(tally: Any, at: Moment, row: np.ndarray, column: int) -> int:
    row[column] = tally.count
    row[column + 1] = at.beat - tally.last_beat if tally.count else np.nan
    row[column + 2] = (float(at.ts) - float(tally.last_ts)) / at.ticks_per_second if tally.count else np.nan
    row[column + 3] = tally.gap if tally.gap else np.nan
    for scale in range(len(HALF_LIVES)):
        row[column + 4 + scale] = decayed(tally, scale, at.beat)
    return column + 4 + len(HALF_LIVES)


@kernel
def _write_node(node: Any, at: Moment, row: np.ndarray, column: int) -> int:
    events = node.sent.count + node.received.count
    row[column], row[column + 1], row[column + 2] = node.degree, node.in_degree, node.out_degree
    row[column + 3] = at.beat - node.first_beat if events else np.nan
    row[column + 4] = events / max(node.degree, 1)
    return _write_tally(node.received, at, row, _write_tally(node.sent, at, row, column + 5))


@kernel
def _write_acquaintance(
    past: Past, table: KeyTable, index: int, other_index: int, at: Moment, row: np.ndarray, column: int
) -> int:
    """Where the other node stands among a node's recent partners, and how many of its own the node knows."""
    node, other = read(past.nodes, index, at.before_newest), read(past.nodes, other_index, at.before_newest)
    row[column] = np.nan
    for rank in range(node.partner_count):
        if node.partners[rank] == other_index:
            row[column] = rank
    known = 0.0
    for rank in range(other.partner_count):
        if other.partners[rank] != index:
            pair = read(past.pairs, find_pair(table, index, wide(other.partners[rank])), at.before_newest)
            known += (pair.upward.count + pair.downward.count > 0) / (2.0 + rank)
    row[column + 1] = known
    return column + 2


@kernel
def _freshness(node: Any, rank: int, at: Moment) -> float:
    return 1.0 / math.sqrt(1.0 + (at.beat - node.partner_beats[rank]) / 100.0)


@kernel
def _write_paths(
    past: Past, src_index: int, dst_index: int, at: Moment, near_dst: np.ndarray, row: np.ndarray, column: int
) -> None:
    """Paths of two and three steps over recent partners. `near_dst` is all zero, before and after."""
    src, dst = read(past.nodes, src_index, at.before_newest), read(past.nodes, dst_index, at.before_newest)
    for rank in range(dst.partner_count):
        if dst.partners[rank] != src_index:
            near_dst[dst.partners[rank]] = _freshness(dst, rank, at)
    common = paths = 0
    common_weight = paths_weight = 0.0
    for rank in range(src.partner_count if dst.partner_count else 0):
        second_index = wide(src.partners[rank])
        if second_index == dst_index:
            continue
        weight = _freshness(src, rank, at)
        common += near_dst[second_index] > 0
        common_weight += weight * near_dst[second_index]
        second = read(past.nodes, second_index, at.before_newest)
        for onward in range(second.partner_count):
            if near_dst[second.partners[onward]] > 0:
                paths += 1
                paths_weight += weight * _freshness(second, onward, at) * near_dst[second.partners[onward]]
    for rank in range(dst.partner_count):
        near_dst[dst.partners[rank]] = 0
    row[column], row[column + 1], row[column + 2], row[column + 3] = common, common_weight, paths, paths_weight


@kernel
def _describe(
    past: Past, table: KeyTable, step: Step, queries: Queries, before: np.ndarray, ticks_per_second: int,
    scratch: np.ndarray, out: Described,
) -> None:  # fmt: skip
    """Record `step` in the history, describing each query just before the event `before` names."""
    recorded = change = wide(0)
    for i in range(len(queries.src)):
        if before[i] > recorded:
            change = advance(past, step, recorded, before[i], change)
            recorded = before[i]
        ts, src_index, dst_index = queries.ts[i], wide(queries.src[i]), wide(queries.dst[i])
        at = Moment(ts, beat_at(past, ts), ts <= past.now[0].newest, ticks_per_second)
        src, dst = read(past.nodes, src_index, at.before_newest), read(past.nodes, dst_index, at.before_newest)
        pair = read(past.pairs, find_pair(table, src_index, dst_index), at.before_newest)
        write_bins(src, at.beat, out.src_bins[i])
        write_bins(dst, at.beat, out.dst_bins[i])

        row = out.history[i]
        column = _write_node(dst, at, row, _write_node(src, at, row, wide(0)))
        for downward in (src_index > dst_index, src_index < dst_index):
            column = _write_tally(pair.downward if downward else pair.upward, at, row, column)
            row[column] = pair.live[int(downward)]
            column += 1
        forward = pair.downward if src_index > dst_index else pair.upward
        for scale in range(1, len(HALF_LIVES)):
            recent = decayed(forward, scale, at.beat)
            row[column] = recent / (decayed(src.sent, scale, at.beat) + 1e-9) if recent else 0.0
            row[column + 1] = recent / (decayed(dst.received, scale, at.beat) + 1e-9) if recent else 0.0
            column += 2
        column = _write_acquaintance(past, table, src_index, dst_index, at, row, column)
        column = _write_acquaintance(past, table, dst_index, src_index, at, row, column)
        _write_paths(past, src_index, dst_index, at, scratch, row, column)
    advance(past, step, recorded, len(step.events.src), change)


class Describer:
    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._scratch = Rows(np.float32)

    def along(self, graph: Graph, step: Step, queries: Queries, before: np.ndarray, per_second: int) -> Described:
        """Record a step in the graph's history, and describe query i just before event `before[i]`."""
        count = len(queries.src)
        bins = np.empty((2, count, self._columns), np.uint8)
        out = Described(np.empty((count, len(HISTORY_FEATURES)), np.float32), bins[0], bins[1])
        self._scratch.grow_to(len(graph))
        past, table = graph.history.past, graph.pairs.index.table
        _describe(past, table, step, queries, before, per_second, self._scratch.array, out)
        return out

    def now(self, graph: Graph, queries: Queries, per_second: int) -> Described:
        return self.along(graph, Step.empty(), queries, np.zeros(len(queries.src), np.int64), per_second)

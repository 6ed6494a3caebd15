"""Point-in-time features of a pair: what was known about it just before a given time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.embedding.offsets import OffsetTable
from attrwalk_stream.graph.events import UNTYPED_EVENT
from attrwalk_stream.graph.history import Past, arc_of, excludes_latest_moment, recent_adds
from attrwalk_stream.graph.journal import read
from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.graph.running_shares import MEDIUM, OWN_HALF_LIVES, SLOW, left_after, share, since
from attrwalk_stream.graph.tally import HALF_LIVES, decayed
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.prediction.paths import PATHS, spread, write_paths
from attrwalk_stream.prediction.proposals import drawn
from attrwalk_stream.prediction.taste import (
    LIKENESS,
    OFFSET,
    SEQUENCE,
    Taste,
    numbers,
    sum_up,
    write_likeness,
    write_offsets,
    write_sequence,
)
from attrwalk_stream.roles.bins import write_bins

_TALLY = [*numbers("events_since time_since"), ("decayed", np.float32, len(HALF_LIVES))]
_SIDE = [*_TALLY, *numbers("mean_weight last_weight negative last_type")]
_NODE = [*numbers("degree in_degree age idle repeat_rate replying"), ("sent", _SIDE), ("received", _SIDE)]
_ARC = [*numbers("count live received_since share_of_receiver last_weight last_type types"), ("tally", _TALLY)]
ROW = np.dtype(
    [
        (
            "src",
            [*_NODE, *numbers("out_degree recent_partners loyalty type"), ("novelty", np.float32, len(OWN_HALF_LIVES))],
        ),
        ("dst", [*_NODE, *numbers("attraction recent_share type_share"), ("met", _TALLY)]),
        ("forward", [*_ARC, *numbers("moments_since lag partner_rank recent_share lasting_share has_type burst")]),
        ("backward", [*_ARC, *numbers("lead partner_rank")]),
        ("share_of_sender", np.float32, len(OWN_HALF_LIVES)),
        ("is_self_loop", np.float32),
        ("paths", PATHS),
        ("sequence", SEQUENCE),
        ("likeness", LIKENESS),
        ("offset", OFFSET),
    ]
)
_RECENT, _LASTING = HALF_LIVES.index(1_000), HALF_LIVES.index(100_000)


def _names(dtype: np.dtype, path: str) -> Iterator[str]:
    if dtype.names:
        for name in dtype.names:
            yield from _names(dtype[name], path if name == "tally" else f"{path}_{name}")
    elif dtype.shape:
        yield from (f"{path}_{life}" for life in (HALF_LIVES if path.endswith("decayed") else OWN_HALF_LIVES))
    else:
        yield path


HISTORY_FEATURES = [name.lstrip("_") for name in _names(ROW, "")]


class Queries(NamedTuple):
    src: np.ndarray  # int32; ABSENT for a node never seen
    dst: np.ndarray
    ts: np.ndarray  # int64
    type: np.ndarray  # uint8: of the event that is asked about, or UNTYPED_EVENT for any

    @staticmethod
    def of(src: np.ndarray, dst: np.ndarray, ts: np.ndarray, types: np.ndarray | int = UNTYPED_EVENT) -> Queries:
        return Queries(src, dst, ts, np.full(len(src), types, np.uint8))

    def take(self, rows: np.ndarray | slice) -> Queries:
        return Queries(*(column[rows] for column in self))


class PairFeatures(NamedTuple):
    history: np.ndarray  # [query, HISTORY_FEATURES]
    src_bins: np.ndarray
    dst_bins: np.ndarray

    def take(self, rows: np.ndarray | slice) -> PairFeatures:
        return PairFeatures(*(table[rows] for table in self))

    def column(self, name: str) -> np.ndarray:
        return self.history[:, HISTORY_FEATURES.index(name)]


class Moment(NamedTuple):
    ts: int
    ordinal: int
    before_moment: bool
    ticks_per_second: int


@kernel
def _write_tally(tally: Any, at: Moment, out: Any) -> None:
    out.events_since = at.ordinal - tally.last_ordinal if tally.count else np.nan
    out.time_since = abs(float(at.ts) - float(tally.last_ts)) / at.ticks_per_second if tally.count else np.nan
    for scale in range(len(HALF_LIVES)):
        out.decayed[scale] = decayed(tally, scale, at.ordinal)


@kernel
def _write_side(side: Any, out: Any) -> None:
    out.mean_weight = out.last_weight = out.negative = np.nan
    if side.averaged:
        out.mean_weight, out.last_weight, out.negative = side.mean_weight, side.last_weight, side.negative
    out.last_type = side.last_type


@kernel
def _write_type(src: Any, dst: Any, arc: Any, asked: int, out: Any) -> None:
    """Write how usual the type is for the destination and the pair. If none is asked, it is the source's last."""
    event_type = wide(src.details.sent.last_type) if asked == UNTYPED_EVENT else asked
    out.src.type, out.dst.type_share = asked, dst.details.types_received[event_type]
    out.forward.has_type = arc.details.types >> event_type & 1


@kernel
def _write_node(node: Any, at: Moment, out: Any) -> None:
    events = node.sent.count + node.received.count
    _write_tally(node.sent, at, out.sent)
    _write_tally(node.received, at, out.received)
    _write_side(node.details.sent, out.sent)
    _write_side(node.details.received, out.received)
    out.degree, out.in_degree = node.degree, node.in_degree
    out.age = at.ordinal - node.first_ordinal if events else np.nan
    out.idle = np.fmin(out.sent.events_since, out.received.events_since)
    out.repeat_rate = events / max(node.degree, 1)
    out.replying = share(node.shares.replying, node.sent.count, MEDIUM)


@kernel
def _write_source(node: Any, at: Moment, out: Any) -> None:
    _write_node(node, at, out)
    out.out_degree, out.recent_partners = node.out_degree, node.partner_count
    out.loyalty = share(node.shares.loyalty, node.sent.count, MEDIUM)
    for scale in range(len(OWN_HALF_LIVES)):
        out.novelty[scale] = share(node.shares.novelty[scale], node.sent.count, scale)


@kernel
def _write_destination(node: Any, at: Moment, out: Any) -> None:
    _write_node(node, at, out)
    out.attraction = share(node.shares.attraction, node.received.count, MEDIUM)
    _write_tally(node.met, at, out.met)


@kernel
def _write_arc(arc: Any, sender: Any, receiver: Any, receiver_index: int, at: Moment, out: Any) -> None:
    _write_tally(arc.tally, at, out.tally)
    out.count, out.live = arc.tally.count, arc.live
    out.last_weight = arc.details.last_weight if arc.details.types else np.nan
    out.last_type, out.types = arc.details.last_type, arc.details.types
    received = since(receiver.received.count, arc.recency.received)
    out.received_since = received if arc.tally.count else np.nan
    out.share_of_receiver = arc.recency.of_receiver * left_after(received, SLOW) if arc.tally.count else 0.0
    out.partner_rank = np.nan
    for rank in range(sender.partner_count):
        if sender.partners[rank] == receiver_index:
            out.partner_rank = rank


@kernel
def _write_standing(arc: Any, src: Any, out: Any) -> None:
    """Write how recent and how frequent the pair is among the events that the source has sent."""
    forward, known = out.forward, arc.tally.count > 0
    forward.moments_since = since(src.sent.moments, arc.recency.sent_moments) if known else np.nan
    forward.burst = arc.tally.count / (1 + arc.tally.moments)
    forward.lag = forward.tally.events_since - out.src.sent.events_since
    out.backward.lead = out.src.sent.events_since - out.backward.tally.events_since
    forward.recent_share = forward.tally.decayed[_RECENT] / (out.src.sent.decayed[_RECENT] + 1e-9)
    forward.lasting_share = forward.tally.decayed[_LASTING] / (out.src.sent.decayed[_LASTING] + 1e-9)
    sent = since(src.sent.count, arc.recency.sent)
    for scale in range(len(OWN_HALF_LIVES)):
        running = arc.recency.of_sender[scale] * left_after(sent, scale) if known else 0.0
        out.share_of_sender[scale] = share(running, src.sent.count, scale) if known else 0.0


class Workspace(NamedTuple):
    reach: np.ndarray  # by node, of REACH
    columns: np.ndarray  # of the bins
    rows: np.ndarray  # by query, of ROW
    src_bins: np.ndarray
    dst_bins: np.ndarray
    offsets: OffsetTable
    taste: Taste


@kernel
def write_features(
    past: Past, table: KeyTable, queries: Queries, order: np.ndarray, per_second: int, work: Workspace, stamp: int
) -> None:
    """Write the features of the queries in `order` from the current history, which is not modified.

    This uses the stamps of `work.reach` after `stamp`, at most one for each query.
    """
    first = wide(-1)  # starts a run of queries with the same source and time, which reuse its source features
    for i in order:
        ts, src_index, dst_index = queries.ts[i], wide(queries.src[i]), wide(queries.dst[i])
        before_moment = excludes_latest_moment(past, ts)
        at = Moment(ts, past.now[0].ordinal if before_moment else past.now[0].adds, before_moment, per_second)
        src = read(past.nodes, src_index, at.before_moment)
        if dst_index < ABSENT:
            dst_index = drawn(past, src, at.ordinal, at.before_moment, dst_index)
        dst = read(past.nodes, dst_index, at.before_moment)
        pair = wide(find_pair(table, src_index, dst_index))
        row = work.rows[i]

        if first >= 0 and queries.src[first] == src_index and queries.ts[first] == ts:
            row.src = work.rows[first].src
            for column in range(work.src_bins.shape[1]):
                work.src_bins[i, column] = work.src_bins[first, column]
        else:
            first, stamp = i, stamp + 1
            _write_source(src, at, row.src)
            write_bins(src, at.ordinal, work.columns, work.src_bins[i])
            sum_up(past, work.offsets, src_index, at.before_moment, work.taste)
            spread(past.nodes, src_index, at.ordinal, at.before_moment, work.reach, stamp)
        _write_destination(dst, at, row.dst)
        row.dst.recent_share = row.dst.received.decayed[_RECENT] / (recent_adds(past, at.ordinal) + 1e-30)
        write_bins(dst, at.ordinal, work.columns, work.dst_bins[i])

        forward = read(past.arcs, arc_of(past, pair, src_index, dst_index), at.before_moment)
        backward = read(past.arcs, arc_of(past, pair, dst_index, src_index), at.before_moment)
        _write_arc(forward, src, dst, dst_index, at, row.forward)
        _write_arc(backward, dst, src, src_index, at, row.backward)
        _write_standing(forward, src, row)
        row.is_self_loop = src_index == dst_index and not math.isnan(row.src.age)  # unseen nodes all share ABSENT
        write_paths(dst, at.ordinal, work.reach, stamp, row.paths)
        _write_type(src, dst, forward, wide(queries.type[i]), row)
        write_sequence(past, work.taste.summary[0], src, dst, dst_index, at.before_moment, row.sequence)
        write_likeness(work.taste.summary[0], src, dst, row.likeness)
        write_offsets(work.offsets, work.taste, dst, row.offset)

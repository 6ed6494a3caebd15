"""Compares a destination with the source's latest partners: by what follows them, by attributes, and by offsets.

The source's partners are summed up once, as its *taste*, after which each destination costs a few lookups.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.embedding.offsets import NO_OFFSET, OffsetTable
from attrwalk_stream.graph.events import SKETCH_COLUMNS
from attrwalk_stream.graph.history import Past
from attrwalk_stream.graph.journal import read
from attrwalk_stream.graph.sequences import bucket_of, counts_in, head_of
from attrwalk_stream.numeric.kernels import kernel, wide


def numbers(names: str) -> list[tuple[str, Any]]:
    return [(name, np.float32) for name in names.split()]


SEQUENCE = np.dtype(numbers("score after before last support chance"))
"""`score` sums both directions, damped by popularity. `chance` is how often `proposals` would draw the destination."""
LIKENESS = np.dtype(numbers("popularity last_popularity age last_age own_age own_idle attributes own_attributes"))
"""The destination beside the source's partners, beside its `last` partner, and beside its `own` self."""
OFFSET = np.dtype(numbers("affinity taste taste_affinity last"))
"""Cosines. An `affinity` is with the destination's context offset, and the others are with its own."""

TASTE_PARTNERS, FADE = 10, 0.8
BY_RANK = (FADE ** np.arange(TASTE_PARTNERS)).astype(np.float32)
_TOTALS = np.cumsum(BY_RANK)
TASTE = np.dtype(
    [
        ("tables", np.int32, TASTE_PARTNERS),  # in the sequences
        ("damped", np.float32, TASTE_PARTNERS),  # the weight of each partner's counts, which falls with its popularity
        ("chances", np.float32, TASTE_PARTNERS),  # that one count of its table is drawn
        ("sketch", np.float32, SKETCH_COLUMNS),
        *numbers("popularity last_popularity age last_age"),
    ]
)


class Taste(NamedTuple):
    summary: np.ndarray  # [1] of TASTE
    offsets: np.ndarray  # [3, dimension]: the source's, the mean of its partners', and its last partner's


@kernel
def partners_in_taste(src: Any) -> int:
    return min(wide(src.partner_count), TASTE_PARTNERS)


@kernel
def _cosine(a: np.ndarray, b: np.ndarray) -> Any:
    """Return NaN if either is zero."""
    product = a_squared = b_squared = np.float32(0)
    for at in range(len(a)):
        x, y = np.float32(a[at]), np.float32(b[at])
        product, a_squared, b_squared = product + x * y, a_squared + x * x, b_squared + y * y
    return product / np.sqrt(a_squared * b_squared)


@kernel
def _add_offset(offsets: OffsetTable, node: Any, weight: Any, out: np.ndarray) -> None:
    own = offsets.inputs[node.offset_row]
    for dimension in range(len(out)):
        out[dimension] += weight * own[dimension]


@kernel
def sum_up(past: Past, offsets: OffsetTable, src_index: int, before_moment: bool, taste: Taste) -> None:
    src, out = read(past.nodes, src_index, before_moment), taste.summary[0]
    count = partners_in_taste(src)
    taste.offsets[:] = 0
    out.sketch[:] = 0
    out.popularity = out.age = 0 if src.partner_count else np.nan
    out.last_popularity = out.last_age = np.nan
    _add_offset(offsets, src, np.float32(1), taste.offsets[0])
    for rank in range(count):
        index, share = wide(src.partners[rank]), BY_RANK[rank] / _TOTALS[count - 1]
        partner, head = read(past.nodes, index, before_moment), head_of(past.sequences, index, before_moment)
        out.tables[rank], out.damped[rank] = head.table, BY_RANK[rank] / math.sqrt(1 + partner.received.count)
        out.chances[rank] = share / max(head.total, 1e-9)
        popularity = math.log(1 + partner.degree)
        out.popularity += share * popularity
        out.age += share * (src.first_ordinal - partner.first_ordinal)
        if partner.traits.is_given:
            for column in range(SKETCH_COLUMNS):
                out.sketch[column] += share * partner.traits.sketch[column]
        _add_offset(offsets, partner, share, taste.offsets[1])
        if rank == 0:
            out.last_popularity, out.last_age = popularity, src.first_ordinal - partner.first_ordinal
            _add_offset(offsets, partner, np.float32(1), taste.offsets[2])


@kernel
def write_sequence(past: Past, taste: Any, src: Any, dst: Any, dst_index: int, before_moment: bool, out: Any) -> None:
    out.score = out.after = out.before = out.last = out.support = out.chance = 0
    table, buckets = wide(head_of(past.sequences, dst_index, before_moment).table), past.sequences.buckets
    for rank in range(partners_in_taste(src) if table else 0):
        partner, its_table = wide(src.partners[rank]), wide(taste.tables[rank])
        if its_table:
            after, before = counts_in(read(buckets, bucket_of(its_table, table), before_moment), partner, dst_index)
            out.chance += taste.chances[rank] * (after + before)
            own = read(buckets, bucket_of(table, its_table), before_moment)
            own_before, own_after = counts_in(own, dst_index, partner)
            after, before = max(after, own_after), max(before, own_before)
            out.after += taste.damped[rank] * after
            out.before += taste.damped[rank] * before
            out.support += after + before > 0
            if rank == 0:
                out.last = taste.damped[rank] * (after + before)
    out.score = (out.after + out.before) / math.sqrt(math.sqrt(1 + dst.received.count))


@kernel
def write_likeness(taste: Any, src: Any, dst: Any, out: Any) -> None:
    popularity, is_known = math.log(1 + dst.degree), dst.sent.count + dst.received.count > 0
    age = src.first_ordinal - dst.first_ordinal if is_known else np.nan
    out.popularity, out.last_popularity = popularity - taste.popularity, popularity - taste.last_popularity
    out.age, out.last_age = age - taste.age, age - taste.last_age
    both = is_known and src.sent.count + src.received.count > 0
    out.own_age = src.first_ordinal - dst.first_ordinal if both else np.nan
    latest = max(src.sent.last_ordinal, src.received.last_ordinal)
    out.own_idle = latest - max(dst.sent.last_ordinal, dst.received.last_ordinal) if both else np.nan
    out.attributes = _cosine(taste.sketch, dst.traits.sketch) if dst.traits.is_given else np.nan
    out.own_attributes = _cosine(src.traits.sketch, dst.traits.sketch) if dst.traits.is_given else np.nan


@kernel
def write_offsets(offsets: OffsetTable, taste: Taste, dst: Any, out: Any) -> None:
    out.affinity = out.taste = out.taste_affinity = out.last = np.nan
    row = wide(dst.offset_row)
    if row != NO_OFFSET:
        out.affinity = _cosine(taste.offsets[0], offsets.contexts[row])
        out.taste = _cosine(taste.offsets[1], offsets.inputs[row])
        out.taste_affinity = _cosine(taste.offsets[1], offsets.contexts[row])
        out.last = _cosine(taste.offsets[2], offsets.inputs[row])

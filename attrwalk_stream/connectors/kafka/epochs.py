"""Remembers under which leader epochs a partition's records were written, to notice when its log is truncated.

After an unclean election the new leader may lack records that were read already, and gives their offsets to others.
An offset alone does not show that. An epoch and an offset together name one record for good.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

SPANS_KEPT = 8


class Span(NamedTuple):
    """The records of one epoch from the offset `start` up to `end`."""

    epoch: int
    start: int
    end: int


class Continuation(NamedTuple):
    offset: int  # where the leader's log has the first record that was not read
    is_truncated: bool  # it lacks records that were read
    spans: list[Span]  # those that still bear on this log


def spans_of(records: Sequence[Any]) -> list[Span]:
    """Return the spans of a partition's consecutive Kafka records."""
    is_one_epoch = records[0].leader_epoch == records[-1].leader_epoch
    runs = [records] if is_one_epoch else [list(run) for _, run in groupby(records, attrgetter("leader_epoch"))]
    return [Span(run[0].leader_epoch, run[0].offset, run[-1].offset + 1) for run in runs if run[0].leader_epoch >= 0]


def extended(spans: Iterable[Span], later: Iterable[Span]) -> list[Span]:
    joined = list(spans)
    for span in later:
        if joined and joined[-1].epoch == span.epoch:
            span = span._replace(start=joined.pop().start)
        joined.append(span)
    return joined[-SPANS_KEPT:]


def continuation(read: list[Span], offset: int, end_of: Callable[[int], tuple[int, int] | None]) -> Continuation | None:
    """Compare the spans that were `read` up to `offset` with the leader's log. None if the leader cannot tell.

    `end_of` gives the leader's latest epoch up to a given one, and the offset at which that ends.
    """
    shared, end = list(read), offset
    while shared:
        if (answer := end_of(shared[-1].epoch)) is None:
            return None
        epoch, end = answer
        if epoch == shared[-1].epoch:
            break
        shared = [span for span in shared if span.epoch <= epoch]
    if shared != read:  # the leader never had the latest epoch that was read
        return Continuation(min(end, shared[-1].end if shared else read[0].start), True, shared)
    # Only transaction markers lie between the last record and `offset`, so going back there repeats nothing.
    last = read[-1].end
    return Continuation(min(end, max(offset, last)), end < min(offset, last), read)

"""Hops: a node receives one event and then sends another. A hop is evidence as far as it is unlikely by chance.

Its *chance* is the expected number of the node's receipts that are as close to the send both in time and in amount.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.weight_outliers import are_amounts
from attrwalk_stream.numeric.kernels import kernel

MOST_RECEIPTS, LONGEST_SECONDS = 32, 30 * 86_400
"""A send is compared with so many of its source's latest receipts, which bounds the cost at a hub."""
SHORTEST_SECONDS = 60
STEPS_PER_E, CLOSEST_STEPS = 100, 2
"""Amounts are compared in steps of 1%, and two steps apart is as close as any."""
LEAST_SHARE_PER_STEP = 2e-4
"""Even the rarest amounts count as this common."""
PRIOR_RECEIPTS = 5


class Lists(NamedTuple):
    """The events that each node has received, or those that it has sent, in order of time."""

    rows: np.ndarray  # node after node
    start: np.ndarray  # by node, and one more: where its rows start
    place: np.ndarray  # by event: where it would stand in the list of its other end


class Flows(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    seconds: np.ndarray  # since the first event
    amount: np.ndarray  # 0 where there is none
    step: np.ndarray  # the amount on a log scale
    up_to_step: np.ndarray  # by step: the share of events with a lower one
    novelty: np.ndarray  # 1 for a pair's only event, falling with the root of their number
    rarity: np.ndarray  # −log₂ of the share of events whose pairs have at most as many
    received: Lists
    sent: Lists
    shortest: float  # the resolution of the times, in seconds


def flows_of(events: pd.DataFrame, per_second: int) -> Flows:
    """Index logged adds, which must be in order of time and have no self-loops."""
    src, dst, ts = (events[name].to_numpy(np.int64, copy=True) for name in ("src", "dst", "ts"))
    seconds = (ts.astype(float) - ts[:1]) / per_second
    amount = events["weight"].to_numpy().clip(0) * are_amounts(events["weight"])
    step = np.rint(STEPS_PER_E * np.log(amount.clip(1e-12, 1e30))).astype(np.int64)
    step -= step.min(initial=0)
    up_to_step = np.append(0, np.cumsum(np.bincount(step))) / max(len(step), 1)
    count = np.maximum(events.groupby("pair")["pair"].transform("size"), events["earlier"] + 1).to_numpy(float)
    shortest = max(float(np.min(gaps)) if len(gaps := np.diff(np.unique(seconds))) else 0.0, SHORTEST_SECONDS)
    rarity = -np.log2(np.searchsorted(np.sort(count), count, "right") / max(len(count), 1))
    lists = _lists(dst, src), _lists(src, dst)
    return Flows(src, dst, seconds, amount, step, up_to_step, count**-0.5, rarity, *lists, shortest)


def _lists(owners: np.ndarray, others: np.ndarray) -> Lists:
    rows, count = np.argsort(owners, kind="stable"), len(owners)
    start = np.searchsorted(owners[rows], np.arange(max(owners.max(initial=0), others.max(initial=0)) + 2))
    return Lists(rows, start, np.searchsorted(owners[rows] * count + rows, others * count + np.arange(count)))


@kernel
def expected_in(flows: Flows, lists: Lists, node: int, seconds: float) -> float:
    """Return how many events of a node's list fall into so long a time, at its mean rate."""
    count = lists.start[node + 1] - lists.start[node]
    return count * max(seconds, flows.shortest) / max(flows.seconds[-1], flows.shortest)


@kernel
def first_receipt(flows: Flows, send: int) -> int:
    """Return the place of the earliest receipt that a send is compared with."""
    return max(flows.received.start[flows.src[send]], flows.received.place[send] - MOST_RECEIPTS)


@kernel
def hop_bits(flows: Flows, send: int, place: int, most_chance: float) -> tuple[float, float]:
    """Return −log₂ of the chances in time and in amount of the hop from the receipt at `place` to a send.

    Both are 0 if the whole chance is above `most_chance`.
    """
    receipt, stop = flows.received.rows[place], flows.received.place[send]
    gap = flows.seconds[send] - flows.seconds[receipt]
    in_time = max(expected_in(flows, flows.received, flows.src[send], gap), stop - 1.0 - place)
    step, last = flows.step[send], len(flows.up_to_step) - 1
    apart = max(abs(flows.step[receipt] - step), CLOSEST_STEPS)
    common = flows.up_to_step[min(step + apart + 1, last)] - flows.up_to_step[max(step - apart, 0)]
    common = min(max(common, LEAST_SHARE_PER_STEP * apart), 1.0)
    if gap > LONGEST_SECONDS or in_time * common > most_chance:
        return 0.0, 0.0

    # An amount that is rare in the stream may be usual for this node.
    alike, first = -1, first_receipt(flows, send)
    for other in flows.received.rows[first:stop]:
        alike += abs(flows.step[other] - step) <= apart
    common = max(common, (alike + PRIOR_RECEIPTS * common) / (stop - first - 1 + PRIOR_RECEIPTS))
    return (0.0, 0.0) if in_time * common > most_chance else (-math.log2(in_time), -math.log2(common))

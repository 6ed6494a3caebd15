"""Bursts: how far a node's recent events exceed what its long-run rate predicts.

Counts decay by clock time. A burst is measured in bits, as the log-likelihood ratio of a Poisson count (half its
deviance). Events with strangers are also counted apart, which measures fan-out and fan-in.
"""

import math
from typing import Any

import numpy as np

from attrwalk_stream.numeric.kernels import borrowed, kernel

HALF_LIVES = {"1m": 60.0, "1h": 3_600.0, "1d": 86_400.0}
_SECONDS = tuple(HALF_LIVES.values())
ALL, STRANGERS = range(2)
"""The two series of a `RATE`. An event is with a stranger if it is its pair's first, in either direction."""
LEAST_EXPECTED = 0.3
"""Added to each expected count, so that a new node's first event is no burst."""
BURST_WEIGHT = 0.1
"""Real events cluster far more than Poisson's law says, so a bit of burst counts for less than a bit of surprise."""
SCALE_WEIGHTS = np.array([[1, 0.03, 0.003], [1, 1, 1]], np.float32)
"""By [series, half-life]. Among known partners, ordinary activity too rises and falls by hours and days."""

RATE = np.dtype(
    [
        ("last_ts", np.int64),
        ("at_last", np.uint32, 2),  # by series: the events at `last_ts`, which the other fields leave out
        ("count", np.uint32, 2),
        ("decayed", np.float32, (2, len(HALF_LIVES))),  # as of `last_ts`
    ],
    align=True,
)
"""What one node has sent, or what it has received."""


@kernel
def _left_at(rate: Any, ts: int, scale: int, per_second: int) -> float:
    # Time counts in either direction, so that one wrong time does not stop a node's counts from decaying.
    return math.exp2(-abs(float(ts) - float(rate.last_ts)) / per_second / _SECONDS[scale])


@kernel
def add_event(rate: Any, ts: int, is_stranger: bool, per_second: int) -> None:
    if ts != rate.last_ts:
        for scale in range(len(_SECONDS)):
            left = _left_at(rate, ts, scale, per_second)
            for series in range(2):
                rate.decayed[series, scale] = (rate.decayed[series, scale] + rate.at_last[series]) * left
        for series in range(2):
            rate.count[series] += rate.at_last[series]
            rate.at_last[series] = 0
        rate.last_ts = ts
    rate.at_last[ALL] += 1
    rate.at_last[STRANGERS] += is_stranger


@kernel
def count_before(rate: Any, series: int, ts: int) -> int:
    return rate.count[series] + rate.at_last[series] * (ts != rate.last_ts)


@kernel
def _bits(recent: float, total: float, scale: int, stream_seconds: float) -> float:
    life = _SECONDS[scale] / math.log(2)
    expected = LEAST_EXPECTED - total * life * math.expm1(-stream_seconds / life) / stream_seconds
    return (recent * math.log(recent / expected) - recent + expected) / math.log(2) if recent > expected else 0.0


@kernel
def seconds_since(first_ts: int, ts: int, per_second: int) -> float:
    return 1 + abs(float(ts) - float(first_ts)) / per_second


@kernel
def bits_with_one_more(rate: Any, series: int, scale: int, ts: int, per_second: int, stream_seconds: float) -> float:
    """Return the burst that an event at `ts` would make with those of other timestamps."""
    recent = float(rate.decayed[series, scale])
    if ts != rate.last_ts:
        recent = float(np.float32((recent + rate.at_last[series]) * _left_at(rate, ts, scale, per_second)))
    return _bits(recent + 1.0, count_before(rate, series, ts) + 1.0, scale, stream_seconds)


@kernel
def _follow(
    nodes: np.ndarray, ts: np.ndarray, is_stranger: np.ndarray, per_second: int, rates: np.ndarray, bits: np.ndarray
) -> None:
    rates, bits = borrowed((rates, bits))
    for i in range(len(nodes)):
        rate, stream_seconds = rates[nodes[i]], seconds_since(ts[0], ts[i], per_second)
        add_event(rate, ts[i], is_stranger[i], per_second)
        for series in range(1 + is_stranger[i]):
            total = float(rate.count[series] + rate.at_last[series])
            for scale in range(len(_SECONDS)):
                recent = float(rate.decayed[series, scale]) + rate.at_last[series]
                bits[i, series, scale] = _bits(recent, total, scale, stream_seconds)


def bursts_along(nodes: np.ndarray, ts: np.ndarray, is_stranger: np.ndarray, per_second: int) -> np.ndarray:
    """Return the bursts at one end of each event, shaped [event, series, half-life], from it and earlier arrivals."""
    rates, bits = np.zeros(nodes.max(initial=0) + 1, RATE), np.zeros((len(nodes), 2, len(HALF_LIVES)), np.float32)
    _follow(nodes.astype(np.int64), ts.astype(np.int64), is_stranger.astype(bool), per_second, rates, bits)
    return bits


def strongest(bits: np.ndarray) -> np.ndarray:
    """Return each event's burst and its fan, shaped [event, series], from bits shaped [event, series, half-life]."""
    return np.column_stack([(bits[:, ALL] * SCALE_WEIGHTS[ALL]).sum(axis=1), bits[:, STRANGERS].max(axis=1)])


def anomaly_scores(surprise: np.ndarray, src_bits: np.ndarray, dst_bits: np.ndarray) -> np.ndarray:
    """Return each event's anomaly score: the link's surprise, plus the bursts and fans at both of its ends."""
    return surprise + BURST_WEIGHT * (strongest(src_bits) + strongest(dst_bits)).sum(axis=1)

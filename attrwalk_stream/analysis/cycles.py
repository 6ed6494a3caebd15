"""Lists the accounts on cycles whose events follow each other closely in time and in amount."""

import math

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.findings import Cut, Names
from attrwalk_stream.analysis.hops import Flows, first_receipt, hop_bits
from attrwalk_stream.numeric.kernels import borrowed, kernel

SHORTEST, LONGEST, MOST_STEPS = 3, 8, 512
"""A cycle of two is a refund or a reply. The search from one event tries at most `MOST_STEPS` hops."""
BITS_PER_HOP, LEAST_BITS = 2.0, 20
"""Each hop loses some bits, since longer paths have more ways to arise."""


@kernel
def _best_cycle(
    flows: Flows, closing: int, path: np.ndarray, places: np.ndarray, sums: np.ndarray, best: np.ndarray
) -> float:
    """Search back from an event for its best cycle. Writes its events to `best`, last first, and returns its bits."""
    origin, top, depth = flows.dst[closing], 0.0, 0
    sends = flows.sent.start[origin + 1] - flows.sent.start[origin]
    if flows.sent.place[closing] == flows.sent.start[origin]:
        return top
    path[0], places[0], sums[0] = closing, flows.received.place[closing], 0.0
    for _ in range(MOST_STEPS):
        while depth >= 0 and places[depth] == first_receipt(flows, path[depth]):
            depth -= 1
        if depth < 0:
            break
        places[depth] -= 1
        send, receipt = path[depth], flows.received.rows[places[depth]]
        in_time, in_amount = hop_bits(flows, send, places[depth], 2**-BITS_PER_HOP)
        # Regular partners answer each other quickly, so their timing says less.
        novelty = min(flows.novelty[send], flows.novelty[receipt])
        gain, payer = min(in_time, in_time * novelty) + in_amount - BITS_PER_HOP, flows.src[receipt]
        for earlier in path[: depth + 1]:
            gain = -1.0 if flows.src[earlier] == payer else gain
        if gain < 0:
            continue
        path[depth + 1] = receipt
        if payer != origin and depth + 2 < LONGEST:
            depth += 1
            places[depth], sums[depth] = flows.received.place[receipt], sums[depth - 1] + gain
        elif payer == origin and depth + 2 >= SHORTEST:
            bits = sums[depth] + gain + math.log2(len(flows.src) / sends) * flows.novelty[closing]
            if bits > top:
                top = bits
                for at in range(LONGEST):
                    best[at] = path[at] if at < depth + 2 else -1
    return top


@kernel
def _search(
    flows: Flows, path: np.ndarray, places: np.ndarray, sums: np.ndarray, rows: np.ndarray, bits: np.ndarray
) -> None:
    flows, path, places, sums, rows = borrowed((flows, path, places, sums, rows))
    for closing in range(len(bits)):
        bits[closing] = _best_cycle(flows, closing, path, places, sums, rows[closing])


def cycles_in(events: pd.DataFrame, flows: Flows) -> pd.DataFrame:
    """Return a row for each account on the best cycle that each event closes, with the cycle's event `rows`."""
    rows, bits = np.zeros((len(events), LONGEST), np.int32), np.zeros(len(events))
    _search(flows, np.zeros(LONGEST, np.int64), np.zeros(LONGEST, np.int64), np.zeros(LONGEST), rows, bits)
    closing = np.flatnonzero(bits >= LEAST_BITS)
    cycle, at = np.nonzero((rows := rows[closing]) >= 0)
    own = {"node": flows.src[rows[cycle, at]], "partner": flows.dst[rows[cycle, at]], "rows": list(rows[cycle])}
    return pd.DataFrame(own | {"ts": events["ts"].to_numpy()[closing[cycle]], "score": bits[closing[cycle]]})


def cycles(events: pd.DataFrame, found: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    best = cut.best(found)
    behind = [events.iloc[rows[rows >= 0][::-1]] for rows in best["rows"]]
    return names.findings("cycle", best, [_reason(cycle, names) for cycle in behind], behind)


def _reason(cycle: pd.DataFrame, names: Names) -> str:
    route = " → ".join(names.nodes.ids[node] for node in (*cycle["src"], cycle["src"].iloc[0]))
    reason = f"it is on the cycle {route}, which took {names.duration(np.ptp(cycle['ts']))}"
    first, last = cycle["weight"].iloc[[0, -1]]
    return reason + f"; {first:,.12g} left and {last:,.12g} came back" * bool((cycle["weight"] != 1).any())

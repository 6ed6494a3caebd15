"""Lists the accounts that pass money on soon and nearly whole, and scatter-gather patterns made of such accounts."""

import math
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.findings import EVENTS_SHOWN, Cut, Names
from attrwalk_stream.analysis.hops import LONGEST_SECONDS, Flows, Lists, expected_in, first_receipt, hop_bits
from attrwalk_stream.numeric.kernels import borrowed, kernel
from attrwalk_stream.system.plurals import count_of

LEAST_KEPT, MOST_KEPT = 0.8, 1.02
"""The range of what is sent, as a share of what was received."""
MOST_SUMMED, MOST_BITS_OF_A_SUM = 16, 22.0
FEWEST_BITS, USUAL_BITS, BITS_PER_SEND, LEAST_BITS = 5.0, 8.0, 0.05, 10
"""A match counts by its bits above the usual. An account loses a little for each send, which is another chance."""
FEWEST_INTERMEDIARIES, LEAST_EXCESS = 3, 2.0

MATCH = np.dtype([("bits", np.float64), ("first", np.int64), ("stop", np.int64)])
"""For one event, the best run of the events on the other side of its node, as places in that side's list."""


@kernel
def _match_sum(flows: Flows, event: int, is_send: bool, lists: Lists, match: Any) -> None:
    """Match a send with the receipts just before it, or a receipt with the sends just after it."""
    node, total, log_factorial = flows.src[event] if is_send else flows.dst[event], 0.0, 0.0
    for count in range(1, 1 + MOST_SUMMED):
        place = lists.place[event] - count if is_send else lists.place[event] + count - 1
        if not lists.start[node] <= place < lists.start[node + 1]:
            return
        total, log_factorial = total + flows.amount[lists.rows[place]], log_factorial + math.log2(count)
        kept = flows.amount[event] / total if is_send else total / flows.amount[event]
        span = abs(flows.seconds[event] - flows.seconds[lists.rows[place]])
        if count > 1 and LEAST_KEPT <= kept <= MOST_KEPT and span <= LONGEST_SECONDS:
            # Some sum nearly always fits, so the evidence is in how many events came in so short a time.
            bits = min(log_factorial - count * math.log2(expected_in(flows, lists, node, span)), MOST_BITS_OF_A_SUM)
            if bits > match.bits:
                match.bits, match.first = bits, min(place, lists.place[event])
                match.stop = match.first + count


@kernel
def _match_all(flows: Flows, of_sends: np.ndarray, of_receipts: np.ndarray) -> None:
    flows = borrowed(flows)
    for event in range(len(flows.src)):
        if flows.amount[event] == 0:
            continue
        match = of_sends[event]
        for place in range(first_receipt(flows, event), flows.received.place[event]):
            if LEAST_KEPT <= flows.amount[event] / flows.amount[flows.received.rows[place]] <= MOST_KEPT:
                in_time, in_amount = hop_bits(flows, event, place, 2**-FEWEST_BITS)
                if in_time + in_amount > match.bits:
                    match.bits, match.first, match.stop = in_time + in_amount, place, place + 1
        for is_send, lists, matches in ((True, flows.received, of_sends), (False, flows.sent, of_receipts)):
            _match_sum(flows, event, is_send, lists, matches[event])


def matches_in(events: pd.DataFrame, flows: Flows) -> pd.DataFrame:
    """Return each time that a `node` passed money on, with the rows of its `receipts` and `sends`."""
    of_sends, of_receipts = np.zeros((2, len(events)), MATCH)
    if flows.amount.any():
        _match_all(flows, of_sends, of_receipts)
    found = []
    for matches, lists in ((of_sends, flows.received), (of_receipts, flows.sent)):
        for event in np.flatnonzero(matches["bits"] > FEWEST_BITS):
            bits, first, stop = matches[event]
            receipts, sends = (lists.rows[first:stop], np.array([event]))[:: 1 if matches is of_sends else -1]
            # A sum among regular partners is a payroll or a settlement.
            novelty = flows.novelty[sends].mean() ** (1 if stop - first == 1 else 2)
            bits += flows.rarity[receipts].mean() + flows.rarity[sends].mean()
            found.append((receipts[0], sends[-1], max(bits - USUAL_BITS, 0) * novelty, receipts, sends))
    table = pd.DataFrame(found, columns=["first", "last", "excess", "receipts", "sends"])
    table = table.astype({"first": int, "last": int, "excess": float})
    table = (
        table[table["excess"] > 0]
        .sort_values("excess", ascending=False, kind="stable")
        .drop_duplicates("first")
        .drop_duplicates("last")
    )
    first, last = table["first"].to_numpy(), table["last"].to_numpy()
    ends = {"payer": flows.src[first], "node": flows.src[last], "partner": flows.dst[last]}
    return table.assign(**ends, ts=events["ts"].to_numpy()[last])


def pass_through(events: pd.DataFrame, matches: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    matches = matches[(matches["ts"] > cut.since) & (matches["payer"] != matches["partner"])]  # a refund goes back
    by_node = matches.groupby("node")["excess"]
    sends = matches["node"].map(events["src"][events["ts"] > cut.since].value_counts())
    scores = USUAL_BITS + by_node.transform("sum") - np.log2(sends) - BITS_PER_SEND * sends
    best = cut.best(matches.assign(score=scores, times=by_node.transform("size")), least=LEAST_BITS)
    reasons, behind = [], []
    for receipts, sent, times in best[["receipts", "sends", "times"]].itertuples(index=False):
        received, passed = events.iloc[receipts], events.iloc[sent]
        behind.append(pd.concat([received, passed[: EVENTS_SHOWN - 1]]))  # a long split still shows its receipt
        took = names.duration(passed["ts"].max() - received["ts"].min())
        reasons.append(
            f"it received {_total(received)} and sent on {_total(passed)} within {took}"
            + f"; it passed money on {times:,} times" * (times > 1)
        )
    return names.findings("pass-through", best, reasons, behind)


def _total(events: pd.DataFrame) -> str:
    return f"{events['weight'].sum():,.12g}" + f" in {count_of(len(events), 'event')}" * (len(events) > 1)


def scatter_gather(events: pd.DataFrame, matches: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    """Return the sources, intermediaries and sinks where several accounts pass money on between the same two."""
    hops = matches[(matches["receipts"].map(len) == 1) & (matches["sends"].map(len) == 1)]
    hops = hops[(hops["payer"] != hops["partner"]) & (hops["excess"] >= LEAST_EXCESS)].drop_duplicates(
        ["payer", "partner", "node"]
    )
    hops = hops[hops.groupby(["payer", "partner"])["node"].transform("size") >= FEWEST_INTERMEDIARIES]
    groups = hops.groupby(["payer", "partner"])
    hops = hops.assign(
        group=groups.ngroup(), score=USUAL_BITS + groups["excess"].transform("sum"), ts=groups["ts"].transform("max")
    )
    members = [hops.assign(node=hops["payer"]), hops.assign(node=hops["partner"], partner=hops["payer"]), hops]
    best = cut.best(pd.concat(members), least=LEAST_BITS)
    reasons, behind = [], []
    for group in best["group"]:
        own = hops[hops["group"] == group]
        source, sink = (names.nodes.ids[own[end].iloc[0]] for end in ("payer", "partner"))
        behind.append(events.iloc[np.sort([*own["first"], *own["last"]])])
        reasons.append(
            f"{source} scattered {events['weight'].iloc[own['first']].sum():,.12g} over {len(own):,} accounts, "
            f"and {sink} gathered {events['weight'].iloc[own['last']].sum():,.12g} from them within "
            f"{names.duration(np.ptp(behind[-1]['ts']))}"
        )
    return names.findings("scatter-gather", best, reasons, behind)

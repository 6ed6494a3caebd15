"""Finds unlikely events, using the surprise score that each event got just before it was applied."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.kernels import kernel

MOST_EVENTS = 1_000_000
MEAN_BITS, UNREMARKABLE_BITS = 1 / math.log(2), 2.6
"""An event below `UNREMARKABLE_BITS`, which is outside the least likely sixth, lowers the score of a run."""
PRIOR_EVENTS = 20
"""The number of events after which a source's own mean surprise counts as much as the global mean."""
RUN = np.dtype([("bits", np.float64), ("events", np.int64), ("new_pairs", np.int64), ("strangers", np.int64)])
SETTLING_EVENTS, SETTLING_SHARE = 10_000, 0.2
"""The warm-up period. Every event is surprising at the start of a stream, so none is listed."""
LATELY = 2_000


class Names(NamedTuple):
    nodes: NodeIndex
    clock: Clock

    def table(self, numbers: np.ndarray, times: np.ndarray, partners: np.ndarray | None = None) -> pd.DataFrame:
        others = {} if partners is None else self.nodes.columns(partners, "partner", "partner_kind")
        return pa.table(self.nodes.columns(numbers) | others | {"ts": self.clock.column(times)}).to_pandas()


@kernel
def _follow_runs(src: np.ndarray, bits: np.ndarray, earlier: np.ndarray, shared: np.ndarray, runs: np.ndarray) -> None:
    """Fill `runs` with each source's cumulative surprise above its usual level, restarting once that drops to zero.

    The events must be sorted by source and then by time.
    """
    seen, total, in_run = 0, 0.0, 0.0
    for at in range(len(src)):
        if at == 0 or src[at] != src[at - 1]:
            seen, total, in_run = 0, 0.0, 0.0
        elif runs[at - 1].bits > 0:
            runs[at] = runs[at - 1]
        else:
            seen, total, in_run = seen + runs[at - 1].events, total + in_run, 0.0
        run = runs[at]
        # A source that has always been hard to foresee must do more to stand out.
        run.bits += bits[at] - UNREMARKABLE_BITS - max(total, 0.0) / (seen + PRIOR_EVENTS)
        run.events += 1
        run.new_pairs += earlier[at] == 0
        run.strangers += earlier[at] == 0 and shared[at] == 0
        in_run += bits[at] - MEAN_BITS


def runs_in(adds: pa.Table) -> pd.DataFrame:
    """Return the logged adds that have a surprise score, each with the `RUN` that it ends."""
    events = adds.filter(adds["surprise"].is_valid()).to_pandas().sort_values("position")
    # Scores are not probabilities and they drift, so bits come from the rank of the excess over a rolling median.
    excess = events["surprise"] - events["surprise"].rolling(LATELY, min_periods=1).median()
    events["share"] = excess.rank(ascending=False, method="max", pct=True)
    events = events.sort_values("src", kind="stable", ignore_index=True)
    src, earlier, shared = (events[name].to_numpy(np.int64, copy=True) for name in ("src", "earlier", "shared"))
    _follow_runs(src, -np.log2(events["share"].to_numpy(float)), earlier, shared, runs := np.zeros(len(events), RUN))
    return events.join(pd.DataFrame(runs))


def settled_at(runs: pd.DataFrame, position: int) -> int:
    early = runs["ts"][runs["position"] < min(SETTLING_EVENTS, SETTLING_SHARE * position)]
    return int(early.max()) if len(early) and early.max() < runs["ts"].max() else NEVER


def scored_events(runs: pd.DataFrame, since: int, names: Names) -> pd.DataFrame:
    events = runs[runs["ts"] > since].sort_values("position")
    return _worded(events.assign(score=-np.log2(events["share"]) + np.log2(1 + events["bits"].clip(0))), names)


def unlikely_events(runs: pd.DataFrame, k: int, since: int, names: Names) -> pd.DataFrame:
    """Return the top `k` sources, each with its most unlikely run of events.

    A score is reduced by log₂ of the source's event count, since a busy source has more chances of an unlikely run.
    """
    events = runs[runs["ts"] > since]
    chances = events.groupby("src")["src"].transform("size")
    events = events.assign(score=events["bits"] + UNREMARKABLE_BITS - np.log2(chances))
    events = events[events["bits"] > 0]
    return _worded(events.loc[events.groupby("src")["score"].idxmax()].nlargest(k, "score"), names)


def _worded(events: pd.DataFrame, names: Names) -> pd.DataFrame:
    table = names.table(*(events[name].to_numpy() for name in ("src", "ts", "dst")))
    facts = events[["share", "earlier", "shared", "events", "new_pairs", "strangers"]].itertuples(index=False)
    return table.assign(type="event", score=events["score"].to_numpy(), reason=[_reason(*row) for row in facts])


def _reason(share: float, earlier: int, shared: int, events: int, new_pairs: int, strangers: int) -> str:
    pair = f"their first event, with {shared or 'no'} recent partner{'s' * (shared != 1)} in common"
    if earlier:
        pair = f"they had {earlier:,} event{'s' * (earlier > 1)} before"
    reason = f"1 in {1 / share:,.0f} events is as unlikely: {pair}" if share < 0.5 else f"it was to be expected: {pair}"
    if events == 1:
        return reason
    run = f"{events:,} unlikely events, {new_pairs:,} with new partners and {strangers:,} with strangers"
    return f"it ends a run of {run}; {reason}"

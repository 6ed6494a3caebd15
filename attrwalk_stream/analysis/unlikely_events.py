"""Finds unlikely events, using the surprise score that each event got just before it was applied."""

import math

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.findings import Cut, Names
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


def runs_in(adds: pd.DataFrame) -> pd.DataFrame:
    """Return the logged adds by source, each with the `RUN` that it ends."""
    events = adds.copy()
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


def unlikely_events(runs: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    """Return the listed sources, each with its most unlikely run of events.

    A score is reduced by log₂ of the source's event count, since a busy source has more chances of an unlikely run.
    """
    events = runs[runs["ts"] > cut.since]
    chances = events.groupby("src")["src"].transform("size")
    events = events.assign(score=events["bits"] * events["run_counts"] + UNREMARKABLE_BITS - np.log2(chances))
    best = cut.best(events[events["bits"] * events["run_counts"] > 0].rename(columns={"src": "node", "dst": "partner"}))
    behind = (runs.iloc[last + 1 - length : last + 1] for last, length in best["events"].items())
    return names.findings("event", best, run_reasons(best), behind)


def run_reasons(runs: pd.DataFrame) -> list[str]:
    facts = runs[["share", "earlier", "shared", "events", "new_pairs", "strangers"]].itertuples(index=False)
    return [_reason(*row) for row in facts]


def _reason(share: float, earlier: int, shared: int, events: int, new_pairs: int, strangers: int) -> str:
    pair = f"their first event, with {shared or 'no'} recent partner{'s' * (shared != 1)} in common"
    if earlier:
        pair = f"they had {earlier:,} event{'s' * (earlier > 1)} before"
    reason = f"1 in {1 / share:,.0f} events is as unlikely: {pair}" if share < 0.5 else f"it was to be expected: {pair}"
    if events == 1:
        return reason
    run = f"{events:,} unlikely events, {new_pairs:,} with new partners and {strangers:,} with strangers"
    return f"it ends a run of {run}; {reason}"

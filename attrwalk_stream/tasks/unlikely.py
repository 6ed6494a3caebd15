"""Unlikely events, from the surprise that each was given just before it was applied."""

import math

import numpy as np
import pandas as pd

from attrwalk_stream.engine import Engine
from attrwalk_stream.kernels import kernel
from attrwalk_stream.sources.clock import Clock

MOST_EVENTS = 1_000_000
MEAN_BITS, UNREMARKABLE_BITS = 1 / math.log(2), 2.6
"""An event that is not among the least likely sixth wears a run down."""
HABIT_EVENTS = 20
"""How many events it takes for a node's own habits to count as much as everyone's."""
RUN = np.dtype([("bits", np.float64), ("events", np.int64), ("new_pairs", np.int64), ("strangers", np.int64)])
TRUSTED_FROM = 1_000
"""Before this position every event is a surprise, and none is listed."""


@kernel
def _follow_runs(src: np.ndarray, bits: np.ndarray, earlier: np.ndarray, shared: np.ndarray, runs: np.ndarray) -> None:
    """Events are by source, then by time. A run sums up a source's surprises in excess of what is usual for it."""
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
        run.bits += bits[at] - UNREMARKABLE_BITS - max(total, 0.0) / (seen + HABIT_EVENTS)
        run.events += 1
        run.new_pairs += earlier[at] == 0
        run.strangers += earlier[at] == 0 and shared[at] == 0
        in_run += bits[at] - MEAN_BITS


def _runs(engine: Engine, since: int, most: int) -> pd.DataFrame:
    query = """
        SELECT position, src, dst, ts, surprise, earlier, shared FROM internal.log
        WHERE position >= ? AND surprise IS NOT NULL ORDER BY src, position
    """
    events = engine.keeper.store.read(query, max(engine.pipeline.position - most, 0)).to_pandas()
    # Scores are no probabilities, so an event's bits come from its rank among all.
    events["share"] = events["surprise"].rank(ascending=False, method="max", pct=True)
    src, earlier, shared = (events[name].to_numpy(np.int64, copy=True) for name in ("src", "earlier", "shared"))
    _follow_runs(src, -np.log2(events["share"].to_numpy(float)), earlier, shared, runs := np.zeros(len(events), RUN))
    return events.join(pd.DataFrame(runs))[events["ts"] > since]


def scored_events(engine: Engine, since: int, most: int) -> pd.DataFrame:
    with engine.reading():
        events = _runs(engine, since, most).sort_values("position")
        return _worded(engine, events.assign(score=-np.log2(events["share"]) + np.log2(1 + events["bits"].clip(0))))


def unlikely_events(engine: Engine, k: int, since: int, most: int) -> pd.DataFrame:
    """Each source's most unlikely run of events, less the bits that having had many chances would explain."""
    with engine.reading():
        events = _runs(engine, since, most)
        events = events[events["position"] >= min(TRUSTED_FROM, engine.pipeline.position // 2)]
        chances = events.groupby("src")["src"].transform("size")
        events = events.assign(score=events["bits"] + UNREMARKABLE_BITS - np.log2(chances))
        return _worded(engine, events.sort_values("score", ascending=False, kind="stable").drop_duplicates("src")[:k])


def _worded(engine: Engine, events: pd.DataFrame) -> pd.DataFrame:
    nodes, clock = engine.intake.nodes, engine.intake.clock or Clock(dated=False)
    columns = nodes.columns(events["src"].to_numpy()) | nodes.columns(
        events["dst"].to_numpy(), "partner", "partner_kind"
    )
    table = pd.DataFrame(
        {name: c.to_pandas() for name, c in (columns | {"ts": clock.column(events["ts"].to_numpy())}).items()}
    )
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

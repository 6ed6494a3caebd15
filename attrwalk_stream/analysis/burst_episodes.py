"""Lists the accounts with a burst of events, or with a fan-out or fan-in of strangers, at either end."""

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.findings import Cut, Names
from attrwalk_stream.patterns.bursts import ALL, HALF_LIVES, SCALE_WEIGHTS, STRANGERS, bursts_along, strongest
from attrwalk_stream.system.plurals import count_of

OTHER_END = {"src": "dst", "dst": "src"}
VERBS = {"src": "sent", "dst": "received"}
LEAST_BITS = 16
HABIT_SECONDS, HABIT_WEIGHT = 86_400, 2
"""A burst loses twice the account's strongest of a day or more before, so a monthly payroll is listed once."""
HALF_LIVES_SHOWN = 4


def bursts_in(events: pd.DataFrame, per_second: int) -> dict[str, np.ndarray]:
    """Return by end the bits of each logged add, shaped [event, series, half-life]."""
    ts, is_stranger = events["ts"].to_numpy(), events["is_stranger"].to_numpy()
    return {end: bursts_along(events[end].to_numpy(), ts, is_stranger, per_second) for end in OTHER_END}


def peaks_in(events: pd.DataFrame, bursts: dict[str, np.ndarray], per_second: int) -> pd.DataFrame:
    """Return the events at which an account bursts, each with a `score` in bits above the account's own habit."""
    parts = []
    for end, bits in bursts.items():
        for series, own in enumerate(strongest(bits).T):
            rows = np.flatnonzero(own >= LEAST_BITS / (1 + HABIT_WEIGHT))
            scale = (bits[rows, series] * SCALE_WEIGHTS[series]).argmax(axis=1)
            columns = {
                "node": events[end],
                "partner": events[OTHER_END[end]],
                "ts": events["ts"],
                "counts": events[f"{end}_counts"],
            }
            found = (
                pd.DataFrame(columns).iloc[rows].assign(row=rows, end=end, scale=scale, bits=own[rows].astype(float))
            )
            found = found.sort_values("ts", kind="stable")
            habits = found[["node"]].assign(
                ts=found["ts"] + HABIT_SECONDS * per_second, habit=found.groupby("node")["bits"].cummax()
            )
            found = pd.merge_asof(found, habits, on="ts", by="node")
            parts.append(found.assign(score=found["bits"] * found["counts"] - HABIT_WEIGHT * found["habit"].fillna(0)))
    return pd.concat(parts, ignore_index=True).query(f"score >= {LEAST_BITS}")


def burst_episodes(events: pd.DataFrame, peaks: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    best, reasons, behind = cut.best(peaks), [], []
    start, seconds = events["ts"].min(), list(HALF_LIVES.values())
    for node, end, row, ts, scale in best[["node", "end", "row", "ts", "scale"]].itertuples(index=False):
        own = events.iloc[np.flatnonzero(events[end].to_numpy()[: row + 1] == node)]
        recent = own[own["ts"] >= ts - int(HALF_LIVES_SHOWN * seconds[scale] * names.clock.ticks_per_second)]
        first, earlier = recent["ts"].min(), len(own) - len(recent)
        span = f"in {names.duration(length)}" if (length := recent["ts"].max() - first) else "at once"
        reasons.append(
            f"it {VERBS[end]} {count_of(len(recent), 'event')} {span}, "
            f"{recent['is_stranger'].sum():,} with new partners, "
            f"after {f'{earlier:,}' if earlier else 'none'} in the {names.duration(first - start)} before"
        )
        behind.append(recent)
    return names.findings("event", best, reasons, behind)


def burst_reasons(bursts: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the bits of each event's strongest burst, and what kind of burst that is, in words."""
    words = {
        ("src", ALL): "it is in a burst of events that its source sends",
        ("src", STRANGERS): "it is in a fan-out of its source to new partners",
        ("dst", ALL): "it is in a burst of events that its destination receives",
        ("dst", STRANGERS): "it is in a fan-in of new partners to its destination",
    }
    bits = np.hstack([strongest(bursts[end]) for end in OTHER_END])
    return bits.max(axis=1), np.array(list(words.values()), object)[bits.argmax(axis=1)]

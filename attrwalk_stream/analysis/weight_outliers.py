"""Events with a weight, such as a payment's amount, far above what is usual for their source."""

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.findings import Cut, Names

PRIOR_EVENTS = 5
"""The number of events after which a source's own weights count as much as the global ones."""
FEWEST_DISTINCT, WIDEST_SCALE = 20, 100
"""Fewer distinct weights within this ratio are ratings or codes, not amounts."""
LEAST_DEVIATIONS = 3.0


def are_amounts(weights: pd.Series) -> bool:
    amounts = weights[~weights.isin([0, 1])].abs()
    return bool(amounts.nunique() >= FEWEST_DISTINCT or amounts.max() > WIDEST_SCALE * amounts.min())


def weight_outliers(adds: pd.DataFrame, cut: Cut, names: Names) -> pd.DataFrame:
    """Return the listed sources, each with its most outsized event. Absolute weights are compared on a log scale."""
    events = adds[["position", "src", "dst", "ts", "weight"]].sort_values(["ts", "position"])
    events = events.assign(before=events.groupby("src").cumcount())
    events = events[~events["weight"].isin([0, 1])]  # 1 means unweighted
    events = events if are_amounts(events["weight"]) else events[:0]
    sizes = np.log(events["weight"].abs())
    middle, sizes = sizes.median(), sizes - sizes.median()
    by_source = sizes.groupby(events["src"])
    earlier = by_source.cumcount()
    sums, squares = (values.groupby(events["src"]).cumsum() - values for values in (sizes, sizes**2))
    within = ((sizes - by_source.transform("mean")) ** 2).sum() / max(len(sizes) - by_source.ngroups, 1)
    between = max(sizes.var() - within, within / PRIOR_EVENTS, 1e-9)

    # The mean of the source's earlier weights, shrunk towards the global median while they are few.
    counted = earlier + within / between + 1e-9
    usual = sums / counted
    spread = (squares - sums**2 / earlier.clip(1) + PRIOR_EVENTS * within) / ((earlier - 1).clip(0) + PRIOR_EVENTS)
    deviations = (sizes - usual) / np.sqrt(spread + (within + 1e-9 * between) / counted + 1e-3)
    events = events.assign(deviations=deviations, usual=np.exp(middle + usual))
    events = events[events["ts"] > cut.since]
    by_chance = np.sqrt(2 * np.log(events.groupby("src")["src"].transform("size")))  # expected maximum
    events = events.assign(score=(events["deviations"] ** 2 - by_chance**2) / (2 * np.log(2)))  # in bits
    events = events[(events["deviations"] >= LEAST_DEVIATIONS) & (events["score"] > 0)]
    best = cut.best(events.rename(columns={"src": "node", "dst": "partner"}))
    reasons = [_reason(*row) for row in best[["weight", "usual", "before"]].itertuples(index=False)]
    return names.findings("weight", best, reasons, (events.loc[[row]] for row in best.index))


def _reason(weight: float, usual: float, before: int) -> str:
    basis = f"after its {before:,} earlier event{'s' * (before > 1)}" if before else "of a first event"
    rounded = float(f"{usual:.4g}")
    return (
        f"its weight of {weight:,.12g} is {abs(weight) / usual:,.1f} times the {rounded:,.12g} to be expected {basis}"
    )

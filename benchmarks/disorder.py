"""Scores and live accuracy on public streams that arrive out of order, beside the same streams in order.

    python -m benchmarks.disorder DATA_FOLDER

Each stream is sped up to 20 events a second on average, so that a skew of seconds moves an event by many places.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from attrwalk_stream import Engine

STREAMS = {"UCI": ("CollegeMsg.txt.gz", 3), "MathOverflow": ("sx-mathoverflow.txt.gz", 1)}  # with the number of seeds
EVENTS_A_SECOND, START = 20, 1_700_000_000
CLOCK_ERRORS = np.array([0, 5 / 3, 10 / 3, 5])
DELAYED_SHARE, DELAY_SECONDS = 0.01, (60, 600)


def arrivals(events: pd.DataFrame, kind: str, rng: np.random.Generator) -> pd.DataFrame:
    """Return sorted events as they arrive: `ordered`, `skewed` by four clocks, or `both` skewed and delayed."""
    stamped = events.assign(ts=events["ts"] + rng.choice(CLOCK_ERRORS, len(events)) * (kind in ("skewed", "both")))
    is_delayed = (rng.random(len(events)) < DELAYED_SHARE) & (kind == "both")
    arrival = events["ts"].to_numpy() + is_delayed * rng.uniform(*DELAY_SECONDS, len(events))
    return stamped.iloc[np.argsort(arrival, kind="stable")]


def measure(events: pd.DataFrame, seed: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        with Engine.open(folder, seed=seed) as engine:
            for start in range(0, len(events), 16_384):
                engine.ingest(events[start : start + 16_384], sort=False)
        with duckdb.connect(Path(folder, "store.duckdb"), read_only=True) as store:
            [(scored,)] = store.sql("SELECT count(surprise) / count(*) FROM internal.log").fetchall()
            [(mean_ap,)] = store.sql("SELECT avg(ap) FROM live_accuracy WHERE events > 10000").fetchall()
    status = engine.status()
    behind = (events["ts"] < events["ts"].cummax()).mean()
    shares = {"out of order": behind, "scored": scored, "late": status["late"] / len(events)}
    return {
        name: 100 * share for name, share in (shares | {"AP": status["accuracy"]["ap"], "mean AP": mean_ap}).items()
    }


def main(data: Path) -> None:
    for name, (file, seeds) in STREAMS.items():
        events = pd.read_csv(data / "temporal" / file, sep=" ", names=["src", "dst", "ts"])
        events = events.sort_values("ts", kind="stable", ignore_index=True)
        elapsed = events["ts"] - events["ts"].min()
        events["ts"] = START + elapsed / elapsed.max() * len(events) / EVENTS_A_SECOND
        for kind in ("ordered", "skewed", "both"):
            runs = [measure(arrivals(events, kind, np.random.default_rng(seed)), seed) for seed in range(seeds)]
            print(name, kind, pd.DataFrame(runs).mean().round(2).to_dict(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

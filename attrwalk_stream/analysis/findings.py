"""What the detectors of anomalies share: which accounts to list, and how to name nodes, times and events."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.system.plurals import count_of

EVENTS_SHOWN = 10
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


class Cut(NamedTuple):
    """Which findings to list: those after the time `since`, and of them the `k` best that score at least `least`."""

    k: int
    since: int
    least: float = -np.inf

    def best(self, found: pd.DataFrame, node: str = "node", least: float = -np.inf) -> pd.DataFrame:
        """Return each listed node's best row of a table with `ts` and `score`, best first."""
        found = found[(found["ts"] > self.since) & (found["score"] >= max(self.least, least))]
        return found.sort_values("score", ascending=False, kind="stable").drop_duplicates(node)[: self.k]


class Names(NamedTuple):
    nodes: NodeIndex
    clock: Clock

    def table(self, numbers: np.ndarray, times: np.ndarray, partners: np.ndarray | None = None) -> pd.DataFrame:
        others = {} if partners is None else self.nodes.columns(partners, "partner", "partner_kind")
        return pa.table(self.nodes.columns(numbers) | others | {"ts": self.clock.column(times)}).to_pandas()

    def findings(
        self, type: str, best: pd.DataFrame, reasons: list[str], events: Iterable[pd.DataFrame]
    ) -> pd.DataFrame:
        """Return the listed rows for a table of `node`, `ts`, `partner` and `score`, given the events behind each."""
        table = self.table(*(best[name].to_numpy(np.int64) for name in ("node", "ts", "partner")))
        shown = pd.Series(list(map(self.events, events)), dtype=object)
        return table.assign(type=type, score=best["score"].to_numpy(float), reason=reasons, events=shown)

    def events(self, events: pd.DataFrame) -> list[str]:
        """Return the last few of some logged events in words. A weight of 1 is left out, since it is the default."""
        rows = zip(
            *(events[name].iloc[-EVENTS_SHOWN:].tolist() for name in ("ts", "src", "dst", "weight")), strict=True
        )
        return [
            f"{self.clock.text(ts)} {self.nodes.ids[src]} → {self.nodes.ids[dst]}" + f" {weight:,.12g}" * (weight != 1)
            for ts, src, dst, weight in rows
        ]

    def duration(self, ticks: float) -> str:
        """Return a length of time in words, such as "3.5 hours"."""
        seconds = ticks / self.clock.ticks_per_second
        if not self.clock.dated:
            return count_of(round(seconds, 1), "time unit")
        unit, length = next((entry for entry in _UNITS if seconds >= 2 * entry[1]), _UNITS[-1])
        return count_of(round(seconds / length, 1), unit)

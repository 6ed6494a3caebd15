"""A copy of a store's recent events and roles, and the lists of anomalies that the detectors make from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.analysis.burst_episodes import burst_episodes, burst_reasons, bursts_in, peaks_in
from attrwalk_stream.analysis.cycles import cycles, cycles_in
from attrwalk_stream.analysis.findings import Cut, Names
from attrwalk_stream.analysis.hops import Flows, flows_of
from attrwalk_stream.analysis.misfits import misfits
from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.analysis.pass_through import matches_in, pass_through, scatter_gather
from attrwalk_stream.analysis.role_changes import RoleHistory, role_changes
from attrwalk_stream.analysis.unlikely_events import MOST_EVENTS, run_reasons, runs_in, settled_at, unlikely_events
from attrwalk_stream.analysis.weight_outliers import weight_outliers
from attrwalk_stream.errors import InputError, require_some, suggestion
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.patterns.bursts import BURST_WEIGHT, anomaly_scores
from attrwalk_stream.runtime.tables import shown_nodes
from attrwalk_stream.runtime.view import View
from attrwalk_stream.store.log import scored_adds

IN_BITS = ("event", "weight", "cycle", "pass-through", "scatter-gather")
OF_ROLES = ("role-change", "misfit")
TYPES = (*IN_BITS, *OF_ROLES)
COLUMNS = ("type", "node", "kind", "partner", "partner_kind", "ts", "score", "reason", "events")
USUAL_K, USUAL_THRESHOLD = 10, 16.0
DAY, REGULAR_AFTER_DAYS = 86_400, 6


class Request(NamedTuple):
    k: int
    types: Sequence[str]
    last: str | float | None
    threshold: float  # −∞ for the top k of each type

    @staticmethod
    def of(
        k: int | None,
        types: str | Sequence[str] | None,
        last: str | float | None,
        threshold: float | None,
        budget: int | None,
    ) -> Request:
        """Check a user's options."""
        is_one_list = threshold is not None or budget is not None
        types = [types] if isinstance(types, str) else types or (IN_BITS if is_one_list else TYPES)
        for name in set(types) - set(TYPES):
            raise InputError(f"there is no type {name!r}{suggestion(name, TYPES)}; there are {', '.join(TYPES)}")
        if not is_one_list:
            require_some(k := USUAL_K if k is None else k)
            return Request(k, types, last, -math.inf)
        if k is not None:
            raise InputError("k counts the nodes of each type; with a threshold, limit the list by a budget")
        if not set(types) <= set(IN_BITS):
            raise InputError(f"a threshold or a budget is for the types that score in bits: {', '.join(IN_BITS)}")
        if (budget is not None and budget < 1) or (threshold is not None and not math.isfinite(threshold)):
            raise InputError("the budget must be at least 1, and the threshold a finite number")
        return Request(budget or 2**62, types, last, USUAL_THRESHOLD if threshold is None else threshold)

    @property
    def is_one_list(self) -> bool:
        return self.threshold > -math.inf


@dataclass(frozen=True)
class Evidence:
    """What an engine knows as of one commit. Each search runs once, when a list first needs it."""

    adds: pa.Table
    position: int
    newest: int
    names: Names
    roles: RoleHistory
    shown: np.ndarray  # the numbers of the nodes that have profiles
    last_active: np.ndarray  # by profile

    @staticmethod
    def of(view: View, most: int = MOST_EVENTS) -> Evidence:
        pipeline, stays, shown = view.pipeline, view.pipeline.assignment.history, shown_nodes(view.pipeline)
        numbers, records = pipeline.graph.numbers.array.copy(), pipeline.graph.history.nodes.records.array
        tallies = records["sent"][shown], records["received"][shown]
        return Evidence(
            adds=scored_adds(view.store, max(pipeline.position - most, 0)),
            position=pipeline.position,
            newest=pipeline.graph.history.watermark,
            names=Names(view.nodes.names_only(), view.clock or Clock(dated=False)),
            roles=RoleHistory(numbers, stays.stays.array[:, :2].copy(), stays.transitions.copy(), pipeline.model.phi),
            shown=numbers[shown],
            last_active=np.max([np.where(tally["count"], tally["last_ts"], NEVER) for tally in tallies], axis=0),
        )

    @cached_property
    def events(self) -> pd.DataFrame:
        """The adds in order of arrival. Format 1 scored no late event, so those count as expected."""
        events = self.adds.to_pandas().fillna({"surprise": 0.0, "earlier": 0, "shared": 0})
        events = with_pairs(events.astype({"earlier": np.int64, "shared": np.int64}))
        return _with_discounts(events, self.names.clock.ticks_per_second)

    def anomalies(self, profiles: NodeProfiles | None, request: Request) -> pd.DataFrame:
        cut = Cut(request.k, self._start_of(request.last), request.threshold)
        parts = [self._listed(name, profiles, cut) for name in TYPES if name in request.types]
        return _each_once(tidy(parts), request.k) if request.is_one_list else tidy(parts)

    def every_event(self, last: str | float | None) -> pd.DataFrame:
        events, bursts = self.events, self._bursts
        scores = anomaly_scores(events["surprise"].to_numpy(float), bursts["src"], bursts["dst"])
        (bits, reasons), is_listed = burst_reasons(bursts), events["ts"].to_numpy() > self._start_of(last)
        is_plain = is_listed & (BURST_WEIGHT * bits <= np.maximum(events["surprise"].to_numpy(), 1))
        reasons[is_plain] = run_reasons(self._runs.sort_values("position")[is_plain])
        table = self.names.table(*(events[name].to_numpy()[is_listed] for name in ("src", "ts", "dst")))
        return tidy([table.assign(type="event", score=scores[is_listed], reason=reasons[is_listed])]).drop(
            columns="events"
        )

    def _listed(self, type: str, profiles: NodeProfiles | None, cut: Cut) -> pd.DataFrame:
        names = self.names
        if type == "cycle":
            return cycles(self._payments, self._cycles, cut, names)
        if type in ("pass-through", "scatter-gather"):
            return (pass_through if type == "pass-through" else scatter_gather)(
                self._payments, self._matches, cut, names
            )
        settled = cut._replace(since=max(cut.since, settled_at(self.events, self.position)))
        if type == "event":
            bursting = burst_episodes(self.events, self._peaks, settled, names)
            return _each_once(tidy([bursting, unlikely_events(self._runs, settled, names)]), cut.k)
        if type == "weight":
            return weight_outliers(self.events, settled, names)
        assert profiles
        if type == "role-change":
            found = role_changes(self.roles, profiles, cut.k, settled.since, names)
            return found.assign(events=self._latest_of(found["number"]))
        found = misfits(profiles, cut.k, cut.since == NEVER or self.last_active > cut.since)
        return found.assign(events=self._latest_of(self.shown[found["place"]]))

    def _start_of(self, last: str | float | None) -> int:
        return NEVER if last is None else max(self.newest - self.names.clock.window_ticks(str(last)), NEVER)

    def _latest_of(self, numbers: np.ndarray) -> pd.Series:
        src, dst = self.events["src"].to_numpy(), self.events["dst"].to_numpy()
        return pd.Series(
            [self.names.events(self.events[(src == node) | (dst == node)]) for node in numbers], dtype=object
        )

    @cached_property
    def _runs(self) -> pd.DataFrame:
        return runs_in(self.events)

    @cached_property
    def _bursts(self) -> dict[str, np.ndarray]:
        return bursts_in(self.events, self.names.clock.ticks_per_second)

    @cached_property
    def _peaks(self) -> pd.DataFrame:
        return peaks_in(self.events, self._bursts, self.names.clock.ticks_per_second)

    @cached_property
    def _payments(self) -> pd.DataFrame:
        """The adds between two nodes, in order of time."""
        return self.events[self.events["src"] != self.events["dst"]].sort_values("ts", kind="stable")

    @cached_property
    def _flows(self) -> Flows:
        return flows_of(self._payments, self.names.clock.ticks_per_second)

    @cached_property
    def _cycles(self) -> pd.DataFrame:
        return cycles_in(self._payments, self._flows)

    @cached_property
    def _matches(self) -> pd.DataFrame:
        return matches_in(self._payments, self._flows)


def with_pairs(events: pd.DataFrame) -> pd.DataFrame:
    """Add the key of each add's undirected `pair`, and flag a pair's first add as `is_stranger`."""
    low, high = np.minimum(events["src"], events["dst"]), np.maximum(events["src"], events["dst"])
    pairs = low.astype(np.int64) * 2**32 + high
    return events.assign(pair=pairs, is_stranger=~pairs.duplicated() & (events["earlier"] == 0))


def _with_discounts(events: pd.DataFrame, per_second: int) -> pd.DataFrame:
    """Add the shares of its end's events of that day that count towards a burst, and towards a run of unlikely events.

    A pair whose events span a week or so is regular, as a salary is. It makes no run, and its first event no fan.
    """
    times, days = events.groupby("pair")["ts"], events["ts"] // (DAY * per_second)
    is_regular = times.transform("max") - times.transform("min") >= REGULAR_AFTER_DAYS * DAY * per_second
    counted = {f"{end}_counts": (~(is_regular & events["is_stranger"]), end) for end in ("src", "dst")}
    counted["run_counts"] = ~is_regular, "src"
    return events.assign(
        **{name: flags.groupby([events[end], days]).transform("mean") for name, (flags, end) in counted.items()}
    )


def tidy(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    return table.reindex(columns=[name for name in COLUMNS if "kind" not in name or name in table])


def _each_once(found: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return the best row of each of the `most` best nodes."""
    ranked = found.sort_values("score", ascending=False, kind="stable")
    return ranked.drop_duplicates(ranked.columns.intersection(["node", "kind"]))[:most].reset_index(drop=True)

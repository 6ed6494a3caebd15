"""Anomalies: unlikely events, outsized weights, unusual role changes, and nodes that fit no role."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial.distance import cdist

from attrwalk_stream.analysis.misfits import misfits
from attrwalk_stream.analysis.node_profiles import NodeProfiles, profiles_of, profiles_of_view
from attrwalk_stream.analysis.role_descriptions import descriptions
from attrwalk_stream.analysis.unlikely_events import (
    MOST_EVENTS,
    Names,
    runs_in,
    scored_events,
    settled_at,
    unlikely_events,
)
from attrwalk_stream.analysis.weight_outliers import weight_outliers
from attrwalk_stream.errors import InputError, require_some, suggestion
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.clock import Clock, with_unit
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.event_stream import batches_of
from attrwalk_stream.runtime.handles import Handle, coordinator_of, is_engine_or_store
from attrwalk_stream.runtime.view import View
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.static.inputs import is_list_of_events, network_of
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import is_store
from attrwalk_stream.store.log import scored_adds
from attrwalk_stream.system.progress import progress

log = logging.getLogger(__name__)

TYPES = ("event", "weight", "role-change", "misfit")
COLUMNS = ("type", "node", "kind", "partner", "partner_kind", "ts", "score", "reason")
FEWEST_TRANSITIONS = 20
"""A role needs this many transitions out of it before one of them can be reported as an anomaly."""


def anomalies(
    source: Any,
    k: int = 10,
    *,
    types: str | Sequence[str] = TYPES,
    last: str | float | None = None,
    every_event: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Return the `k` most anomalous nodes of each `type`, each once, with a `score` and a `reason`.

    `last`, such as "1d", keeps only the events and role changes of that period. `every_event` gives a row for
    each event instead, in order. A file or table of events is ingested in memory first, with these `settings`.
    """
    require_some(k)
    types = [types] if isinstance(types, str) else types
    for name in set(types) - set(TYPES):
        raise InputError(f"there is no type {name!r}{suggestion(name, TYPES)}; there are {', '.join(TYPES)}")
    if every_event and "event" not in types:
        raise InputError("only the type event has a score for every event")
    batches = (
        [] if is_engine_or_store(source) or not is_list_of_events(source, settings) else _batches(source, settings)
    )
    if not is_engine_or_store(source) and not any(flags(batch.records["ts_given"]).any() for batch in batches):
        if every_event or last or "misfit" not in types:
            raise InputError("the graph has no times, so only nodes that fit no role can be found")
        log.info("The graph has no times, so only nodes that fit no role are looked for")
        return _tidy([misfits(profiles_of(network_of(source, None, settings)), k)])
    with _coordinator_with_log(source, batches, settings) as coordinator, coordinator.reading() as view:
        evidence = Evidence.of(view, 2**62 if every_event else MOST_EVENTS)
        profiles = None if every_event or set(types) <= {"event", "weight"} else profiles_of_view(view)
    if every_event:
        return _tidy([scored_events(evidence.runs, start_of(last, evidence), evidence.names)])
    if types == ["weight"] and (evidence.events["weight"].to_numpy() == 1).all():
        log.warning("No event has a weight; name yours at ingest, as in --fields weight=amount")
    return evidence.anomalies(profiles, k, types, start_of(last, evidence))


@dataclass(frozen=True)
class Evidence:
    """A copy of what an engine knows of recent events and role changes, as of one commit."""

    events: pa.Table
    position: int
    newest: int
    names: Names
    numbers: np.ndarray  # by node
    stays: np.ndarray  # [node, 2]: its latest role, and the one before
    transitions: np.ndarray
    phi: Phi

    @staticmethod
    def of(view: View, most: int = MOST_EVENTS) -> Evidence:
        pipeline, history = view.pipeline, view.pipeline.assignment.history
        return Evidence(
            events=scored_adds(view.store, max(pipeline.position - most, 0)),
            position=pipeline.position,
            newest=pipeline.graph.history.watermark,
            names=Names(view.nodes.names_only(), view.clock or Clock(dated=False)),
            numbers=pipeline.graph.numbers.array.copy(),
            stays=history.stays.array[:, :2].copy(),
            transitions=history.transitions.copy(),
            phi=pipeline.model.phi,
        )

    @cached_property
    def runs(self) -> pd.DataFrame:
        return runs_in(self.events)

    def anomalies(self, profiles: NodeProfiles | None, k: int, types: Sequence[str], since: int) -> pd.DataFrame:
        since = max(since, settled_at(self.runs, self.position))
        parts = [unlikely_events(self.runs, k, since, self.names)] if "event" in types else []
        parts += [weight_outliers(self.events, k, since, self.names)] if "weight" in types else []
        if profiles and "role-change" in types:
            parts.append(_role_changes(self, profiles, k, since))
        return _tidy([*parts, misfits(profiles, k)] if profiles and "misfit" in types else parts)


def _tidy(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    return table.reindex(columns=[name for name in COLUMNS if "kind" not in name or name in table])


@contextmanager
def _coordinator_with_log(source: Any, batches: list[Batch], settings: dict[str, Any]) -> Iterator[Coordinator]:
    """Yield a coordinator whose store is open: the engine's own, a snapshot, or one in memory for the batches."""
    own = coordinator_of(source) if isinstance(source, Handle) else None
    if own and (own.is_writable or not own.store.folder):
        yield own
    elif folder := own.store.folder if own else Path(source) if is_store(source) else None:
        with snapshot(folder) as store:
            yield Coordinator(store, settings)
    else:
        with Store(None, writing=True) as store:
            coordinator = Coordinator(store, settings)
            with progress("Ingesting", sum(len(batch.records) for batch in batches)) as advance:
                for batch in batches:
                    coordinator.consume(batch)
                    advance(len(batch.records))
            yield coordinator


def _batches(source: Any, given: dict[str, Any]) -> list[Batch]:
    settings = settings_for_store(given, {})
    return batches_of(source, settings, with_unit(None, settings.time_unit))


def start_of(last: str | float | None, evidence: Evidence) -> int:
    if last is None:
        return NEVER
    return max(evidence.newest - evidence.names.clock.window_ticks(str(last)), NEVER)


def _role_changes(evidence: Evidence, profiles: NodeProfiles, k: int, since: int) -> pd.DataFrame:
    """Return the `k` most anomalous role changes. Only a node's latest counts, so busy nodes get no extra chances."""
    stays, transitions, leaving = evidence.stays, evidence.transitions, evidence.transitions.sum(axis=1)
    counts = (
        stays["by_attributes"][:, 0]
        & (stays["since"][:, 0] > since)
        & np.isin(stays["role"], profiles.roles).all(axis=1)
    )
    nodes = np.flatnonzero(counts & (leaving[stays["role"][:, 1]] >= FEWEST_TRANSITIONS))
    after, before = stays["role"][nodes].T
    centres = np.zeros((len(leaving), evidence.phi.prototypes.shape[1]))
    centres[evidence.phi.ids] = evidence.phi.prototypes
    # A rare move to a very similar role is not interesting, so rarity is weighted by the distance between the roles.
    apart = cdist(centres, centres)
    usual = np.maximum((apart * transitions).sum(axis=1) / np.maximum(leaving, 1), 1e-9)
    scores = -np.log2(transitions[before, after] / leaving[before]) * apart[before, after] / usual[before]
    best, words = np.argsort(-scores, kind="stable")[:k], descriptions(profiles)
    reasons = [
        f"{transitions[a, b]:,} of {leaving[a]:,} turns from role {a} led to {b}. Before: {words[a]}. After: {words[b]}"
        for a, b in zip(before[best].tolist(), after[best].tolist(), strict=True)
    ]
    table = evidence.names.table(evidence.numbers[nodes[best]], stays["since"][nodes[best], 0])
    return table.assign(type="role-change", score=scores[best], reason=reasons)

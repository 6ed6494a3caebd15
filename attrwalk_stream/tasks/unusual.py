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

from attrwalk_stream.arrays import NEVER
from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import InputError, require_some, suggestion
from attrwalk_stream.framework.inputs import is_list_of_events, network_of
from attrwalk_stream.progress import progress
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.clock import Clock, with_unit
from attrwalk_stream.sources.records import flags
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.tasks.census import Census, census_of, has_own_roles
from attrwalk_stream.tasks.heavy import heavy_events
from attrwalk_stream.tasks.misfits import misfits
from attrwalk_stream.tasks.unlikely import (
    MOST_EVENTS,
    RECENT_ADDS,
    Names,
    runs_in,
    scored_events,
    settled_at,
    unlikely_events,
)
from attrwalk_stream.tasks.wording import descriptions
from attrwalk_stream.whole_stream import batches_of, is_store

log = logging.getLogger(__name__)

TYPES = ("event", "weight", "role-change", "misfit")
COLUMNS = ("type", "node", "kind", "partner", "partner_kind", "ts", "score", "reason")
FEWEST_TURNS = 20
"""From a role, before one of them can be called unusual."""


def anomalies(
    source: Any,
    k: int = 10,
    *,
    types: str | Sequence[str] = TYPES,
    last: str | float | None = None,
    every_event: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """The `k` most unusual nodes of each `type`, each once, with a `score` and a `reason`.

    `last`, such as "1d", keeps to the events and role changes of that period. `every_event` gives a row for
    each event instead, in order. A file or table of events is ingested in memory first, with these `settings`.
    """
    require_some(k)
    types = [types] if isinstance(types, str) else types
    for name in set(types) - set(TYPES):
        raise InputError(f"there is no type {name!r}{suggestion(name, TYPES)}; there are {', '.join(TYPES)}")
    if every_event and "event" not in types:
        raise InputError("only the type event has a score for every event")
    batches = [] if has_own_roles(source) or not is_list_of_events(source) else _batches(source, settings)
    if not has_own_roles(source) and not any(flags(batch.records["ts_given"]).any() for batch in batches):
        if every_event or last or "misfit" not in types:
            raise InputError("the graph has no times, so only nodes that fit no role can be found")
        log.info("The graph has no times, so only nodes that fit no role are looked for")
        return _tidy([misfits(census_of(network_of(source, None, settings)), k)])
    with _engine_of(source, batches, settings) as engine, engine.reading():
        evidence = Evidence.of(engine, 2**62 if every_event else MOST_EVENTS)
        census = None if every_event or set(types) <= {"event", "weight"} else census_of(engine)
    if every_event:
        return _tidy([scored_events(evidence.runs, start_of(last, evidence), evidence.names)])
    if types == ["weight"] and (evidence.events["weight"].to_numpy() == 1).all():
        log.warning("No event has a weight; name yours at ingest, as in --fields weight=amount")
    return evidence.anomalies(census, k, types, start_of(last, evidence))


@dataclass(frozen=True)
class Evidence:
    """A copy of what an engine knows of recent events and role changes, as of one commit."""

    events: pa.Table
    position: int
    newest: int
    names: Names
    numbers: np.ndarray  # by node
    stays: np.ndarray  # [node, 2]: its latest role, and the one before
    turns: np.ndarray
    phi: Phi

    @staticmethod
    def of(engine: Engine, most: int = MOST_EVENTS) -> Evidence:
        pipeline, trails = engine.pipeline, engine.pipeline.assignment.trails
        return Evidence(
            events=engine.keeper.store.read(RECENT_ADDS, max(pipeline.position - most, 0)),
            position=pipeline.position,
            newest=pipeline.graph.history.newest,
            names=Names(engine.intake.nodes.names_only(), engine.intake.clock or Clock(dated=False)),
            numbers=pipeline.graph.numbers.array.copy(),
            stays=trails.stays.array[:, :2].copy(),
            turns=trails.turns.copy(),
            phi=pipeline.model.phi,
        )

    @cached_property
    def runs(self) -> pd.DataFrame:
        return runs_in(self.events)

    def anomalies(self, census: Census | None, k: int, types: Sequence[str], since: int) -> pd.DataFrame:
        since = max(since, settled_at(self.runs, self.position))
        parts = [unlikely_events(self.runs, k, since, self.names)] if "event" in types else []
        parts += [heavy_events(self.events, k, since, self.names)] if "weight" in types else []
        if census and "role-change" in types:
            parts.append(_role_changes(self, census, k, since))
        return _tidy([*parts, misfits(census, k)] if census and "misfit" in types else parts)


def _tidy(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    return table.reindex(columns=[name for name in COLUMNS if "kind" not in name or name in table])


@contextmanager
def _engine_of(source: Any, batches: list[Batch], settings: dict[str, Any]) -> Iterator[Engine]:
    if isinstance(source, Engine) and not (source.keeper.refusal and source.keeper.store.folder):
        yield source
    elif isinstance(source, Engine) or is_store(source):  # an engine that has let go of its store has no log
        with snapshot(Path(source.keeper.store.folder or "" if isinstance(source, Engine) else source)) as store:
            yield Engine(store, settings)
    else:
        total = sum(len(batch.records) for batch in batches)
        with Engine.open(**settings) as engine:
            with progress("Ingesting", total) as advance:
                for batch in batches:
                    engine.consume(batch)
                    advance(len(batch.records))
            yield engine


def _batches(source: Any, given: dict[str, Any]) -> list[Batch]:
    settings = settings_for_store(given, {})
    return batches_of(source, settings, with_unit(None, settings.time_unit))


def start_of(last: str | float | None, evidence: Evidence) -> int:
    if last is None:
        return NEVER
    return max(evidence.newest - evidence.names.clock.window_ticks(str(last)), NEVER)


def _role_changes(evidence: Evidence, census: Census, k: int, since: int) -> pd.DataFrame:
    """Only each node's latest change counts, so that a busy node has no more chances than another."""
    stays, turns, leaving = evidence.stays, evidence.turns, evidence.turns.sum(axis=1)
    counts = (
        stays["is_own_doing"][:, 0] & (stays["since"][:, 0] > since) & np.isin(stays["role"], census.roles).all(axis=1)
    )
    nodes = np.flatnonzero(counts & (leaving[stays["role"][:, 1]] >= FEWEST_TURNS))
    after, before = stays["role"][nodes].T
    centres = np.zeros((len(leaving), evidence.phi.prototypes.shape[1]))
    centres[evidence.phi.ids] = evidence.phi.prototypes
    # A rare turn to a role next door is no news, so its rarity counts by how far it leads.
    apart = cdist(centres, centres)
    usual = np.maximum((apart * turns).sum(axis=1) / np.maximum(leaving, 1), 1e-9)
    scores = -np.log2(turns[before, after] / leaving[before]) * apart[before, after] / usual[before]
    best, words = np.argsort(-scores, kind="stable")[:k], descriptions(census)
    reasons = [
        f"{turns[a, b]:,} of {leaving[a]:,} turns from role {a} led to {b}. Before: {words[a]}. After: {words[b]}"
        for a, b in zip(before[best].tolist(), after[best].tolist(), strict=True)
    ]
    table = evidence.names.table(evidence.numbers[nodes[best]], stays["since"][nodes[best], 0])
    return table.assign(type="role-change", score=scores[best], reason=reasons)

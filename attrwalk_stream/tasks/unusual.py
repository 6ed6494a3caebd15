"""Anomalies: unlikely events, unusual role changes, and nodes that fit no role."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream import tables
from attrwalk_stream.arrays import NEVER
from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.framework.inputs import is_list_of_events, network_of
from attrwalk_stream.progress import progress
from attrwalk_stream.settings import StaticSettings, settings_for_store
from attrwalk_stream.sources.clock import Clock
from attrwalk_stream.sources.files import FileSource
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.tasks.census import Census, census_of, has_own_roles
from attrwalk_stream.tasks.discovery import require_some
from attrwalk_stream.tasks.misfits import misfits
from attrwalk_stream.tasks.unlikely import MOST_EVENTS, scored_events, unlikely_events
from attrwalk_stream.tasks.wording import descriptions
from attrwalk_stream.whole_stream import is_store

log = logging.getLogger(__name__)

TYPES = ("event", "role-change", "misfit")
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
    if not has_own_roles(source) and not (is_list_of_events(source) and network_of(source, None, settings).clock):
        if every_event or last or "misfit" not in types:
            raise InputError("the graph has no times, so only nodes that fit no role can be found")
        log.info("The graph has no times, so only nodes that fit no role are looked for")
        return _tidy([misfits(census_of(network_of(source, None, settings)), k)])
    with _engine_of(source, settings) as engine:
        since = _start_of(last, engine)
        if every_event:
            return _tidy([scored_events(engine, since, most=2**62)])
        return found_in(engine, census_of(engine) if set(types) != {"event"} else None, k, types, since)


def found_in(
    engine: Engine, census: Census | None, k: int, types: Sequence[str], since: int = NEVER, most: int = MOST_EVENTS
) -> pd.DataFrame:
    parts = [unlikely_events(engine, k, since, most)] if "event" in types else []
    if census and "role-change" in types:
        parts.append(_role_changes(engine, census, k, since))
    return _tidy([*parts, misfits(census, k)] if census and "misfit" in types else parts)


def _tidy(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return table.reindex(columns=[name for name in COLUMNS if "kind" not in name or name in table])


@contextmanager
def _engine_of(source: Any, settings: dict[str, Any]) -> Iterator[Engine]:
    if isinstance(source, Engine) and not (source.keeper.refusal and source.keeper.store.folder):
        yield source
    elif isinstance(source, Engine) or is_store(source):  # an engine that has let go of its store has no log
        with snapshot(Path(source.keeper.store.folder or "" if isinstance(source, Engine) else source)) as store:
            yield Engine(store, settings)
    else:
        with Engine.open(**settings) as engine:
            if isinstance(source, str | PathLike):
                _ingest(engine, Path(source))
            else:
                engine.ingest(source)
            yield engine


def _ingest(engine: Engine, path: Path) -> None:
    source = FileSource(path, engine.settings, engine.intake.clock, {})
    with closing(source), progress("Ingesting", source.remaining) as advance:
        while source.remaining:
            engine.consume(batch := source.next_batch())
            advance(len(batch.records))


def _start_of(last: str | float | None, engine: Engine) -> int:
    if last is None or not engine.intake.clock:
        return NEVER
    period = str(settings_for_store({"window": last}, {}, StaticSettings).window)
    return max(engine.pipeline.graph.history.newest - engine.intake.clock.window_ticks(period), NEVER)


def _role_changes(engine: Engine, census: Census, k: int, since: int) -> pd.DataFrame:
    """Only each node's latest change counts, so that a busy node has no more chances than another."""
    with engine.reading():
        pipeline, trails = engine.pipeline, engine.pipeline.assignment.trails
        stays, phi = trails.stays.array, pipeline.model.phi
        leaving = trails.turns.sum(axis=1)
        nodes = np.flatnonzero(stays["is_own_doing"][:, 0] & (stays["since"][:, 0] > since))
        nodes = nodes[
            (leaving[stays["role"][nodes, 1]] >= FEWEST_TURNS)
            & np.isin(stays["role"][nodes, :2], census.roles).all(axis=1)
        ]
        after, before = stays["role"][nodes, :2].T
        centres = np.zeros((len(leaving), phi.prototypes.shape[1]))
        centres[phi.ids] = phi.prototypes
        # A rare turn to a role next door is no news, so its rarity counts by how far it leads.
        apart = np.linalg.norm(centres[:, None] - centres, axis=2)
        usual = np.maximum((apart * trails.turns).sum(axis=1) / np.maximum(leaving, 1), 1e-9)
        scores = -np.log2(trails.turns[before, after] / leaving[before]) * apart[before, after] / usual[before]
        best = np.argsort(-scores, kind="stable")[:k]
        named = tables.named(pipeline, engine.intake.nodes, nodes[best])
        times = (engine.intake.clock or Clock(dated=False)).column(stays["since"][nodes[best], 0])
        turns = [
            (int(a), int(b), trails.turns[a, b], leaving[a]) for a, b in zip(before[best], after[best], strict=True)
        ]
    words = descriptions(census) if turns else {}
    reasons = [
        f"only {count:,} of {total:,} turns from role {a} led to {b}. Before: {words[a]}. After: {words[b]}"
        for a, b, count, total in turns
    ]
    columns = {name: column.to_pandas() for name, column in (named | {"ts": times}).items()}
    return pd.DataFrame(columns).assign(type="role-change", score=scores[best], reason=reasons)

"""Anomalies: unlikely events and bursts, outsized weights, laundering patterns, role changes and misfits."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from attrwalk_stream.analysis.evidence import OF_ROLES, Evidence, Request, tidy
from attrwalk_stream.analysis.misfits import misfits
from attrwalk_stream.analysis.node_profiles import profiles_of, profiles_of_view
from attrwalk_stream.analysis.unlikely_events import MOST_EVENTS
from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.clock import with_unit
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.event_stream import batches_of
from attrwalk_stream.runtime.handles import Handle, coordinator_of, is_engine_or_store
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.static.inputs import is_list_of_events, network_of
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import is_store
from attrwalk_stream.system.progress import progress

log = logging.getLogger(__name__)


def anomalies(
    source: Any,
    k: int | None = None,
    *,
    types: str | Sequence[str] | None = None,
    last: str | float | None = None,
    threshold: float | None = None,
    budget: int | None = None,
    every_event: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Return the `k` (10) most anomalous nodes of each `type`, with a `score`, a `reason` and the `events` behind it.

    A `threshold` in bits, or a `budget` of nodes, gives one ranked list instead, which is short on a quiet day.
    `last`, such as "1d", keeps to that period. `every_event` gives a row for each add instead, in order. A file or
    table of events is ingested in memory first, with these `settings`.
    """
    request = Request.of(k, types, last, threshold, budget)
    if every_event and ("event" not in request.types or request.is_one_list):
        raise InputError("a score for every event is of the type event, and takes neither a threshold nor a budget")
    batches = (
        [] if is_engine_or_store(source) or not is_list_of_events(source, settings) else _batches(source, settings)
    )
    if not is_engine_or_store(source) and not any(flags(batch.records["ts_given"]).any() for batch in batches):
        if every_event or last or "misfit" not in request.types:
            raise InputError("the graph has no times, so only nodes that fit no role can be found")
        log.info("The graph has no times, so only nodes that fit no role are looked for")
        found = misfits(profiles_of(network_of(source, None, settings)), request.k)
        return tidy([found.assign(events=[[] for _ in found.index])])
    with _coordinator_with_log(source, batches, settings) as coordinator, coordinator.reading() as view:
        evidence = Evidence.of(view, 2**62 if every_event else MOST_EVENTS)
        profiles = None if every_event or not set(request.types) & set(OF_ROLES) else profiles_of_view(view)
    if every_event:
        return evidence.every_event(last)
    if set(request.types) <= {"weight", "pass-through", "scatter-gather"} and (evidence.events["weight"] == 1).all():
        log.warning("No event has a weight; name yours at ingest, as in --fields weight=amount")
    return evidence.anomalies(profiles, request)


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

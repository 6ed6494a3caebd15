"""Point-in-time features for each add of a file, a table or a store's log, from the code that serves them live."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.connectors.files.source import FileSource
from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.other_columns import other_columns_of_file, other_columns_of_frame
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import with_columns
from attrwalk_stream.ingest.batch import Batch, frame_batch
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.ingestor import Ingestor
from attrwalk_stream.ingest.log_rows import logged_events
from attrwalk_stream.prediction import surprise
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.feature_rows import Described, named_ends
from attrwalk_stream.runtime.handles import Handle, coordinator_of
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.runtime.recovery import apply_operation
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.settings import RESULT_TOPICS, settings_for_store
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import is_store
from attrwalk_stream.store.log import listed_adds, operations_after
from attrwalk_stream.system.progress import progress
from attrwalk_stream.system.stopwatch import Stopwatch

log = logging.getLogger(__name__)

EVENTS_AT_ONCE = 16_384


class Part(NamedTuple):
    rows: pa.Table
    records: int  # about how many the whole source has
    clock: Clock | None


def features(source: Any, *, model: str | PathLike[str] | None = None, **settings: Any) -> pd.DataFrame:
    """Return a row for each add: `src`, `dst`, `ts`, the source's other columns, and features named `f_*`.

    Features are as of just before the event. A file or a table is ingested in memory, in order of time, with these
    `settings` and any saved `model`. A store's log is replayed in order of arrival, with the store's own.
    """
    return pa.concat_tables(part.rows for part in feature_parts(source, settings, model)).to_pandas()


def feature_parts(source: Any, given: Mapping[str, Any], model: str | PathLike[str] | None = None) -> Iterator[Part]:
    """Yield the rows of `features` in parts that have the same columns. There is at least one row."""
    given, schema = {name: value for name, value in given.items() if name not in RESULT_TOPICS}, None
    saved = SavedModel.read(Path(model)) if model else None
    if isinstance(source, Handle) and not (source := coordinator_of(source).store.folder):
        raise InputError("an engine in memory gives features as it goes: call engine.features(events, ingest=True)")
    for part in (_of_store if is_store(source) else _of_records)(source, given, saved):
        if len(part.rows):
            schema = schema or part.rows.schema
            yield part._replace(rows=part.rows.select(schema.names))  # kinds may first appear in a later batch
    if schema is None:
        raise InputError(f"{source if isinstance(source, str | PathLike) else 'the table of events'} holds no adds")


def _of_records(source: Any, given: Mapping[str, Any], model: SavedModel | None) -> Iterator[Part]:
    with Store(None, writing=True) as store:
        coordinator = Coordinator(store, given, model)
        read = _file if isinstance(source, str | PathLike) else _table
        for batch, others, count in read(source, coordinator):
            if described := coordinator.consume(batch, with_features=True):
                yield Part(described.rows(others.take(described.positions)), count, coordinator.ingestor.clock)
        if store.head.dead_letters or store.head.duplicates:
            log.warning(
                "Left out %d bad rows and %d with a repeated id", store.head.dead_letters, store.head.duplicates
            )


def _file(source: str | PathLike[str], coordinator: Coordinator) -> Iterator[tuple[Batch, pa.Table, int]]:
    """Yield each batch with its records' row numbers as positions, the file's other columns, and its number of rows."""
    path, settings = Path(source), coordinator.settings
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, and features reads its input twice; save it as a file")
    with closing(FileSource(path, settings, coordinator.ingestor.progress(), Purpose.FEATURES)) as file:
        others, count = other_columns_of_file(path, settings), file.remaining
        with progress("Describing", count) as advance:
            while file.remaining:
                batch = file.next_batch()
                yield (
                    dataclasses.replace(batch, records=with_columns(batch.records, position=pa.array(batch.rows))),
                    others,
                    count,
                )
                advance(len(batch.records))


def _table(source: Any, coordinator: Coordinator) -> Iterator[tuple[Batch, pa.Table, int]]:
    whole = frame_batch(source, coordinator.settings, coordinator.ingestor.clock)
    records = with_columns(whole.records, position=pa.array(whole.records["position"].to_numpy() - 1))
    others, count = other_columns_of_frame(source, coordinator.settings), len(records)
    for first in range(0, count, EVENTS_AT_ONCE):
        stop = first + EVENTS_AT_ONCE
        yield dataclasses.replace(whole, records=records[first:stop], is_last=stop >= count), others, count


def _of_store(folder: str | PathLike[str], given: Mapping[str, Any], model: SavedModel | None) -> Iterator[Part]:
    with snapshot(Path(folder)) as store:
        head, model = store.head, model or SavedModel.kept_in(store)
        settings = settings_for_store(model.settings_with(given) if model else given, head.settings)
        ingestor, pipeline = Ingestor(store, settings), Pipeline(settings, Stopwatch(), model.model if model else None)
        pipeline.training.may_use_a_thread = True
        if not ingestor.progress().is_log_whole:
            log.warning("Retention or forget has taken events from the log, so rows can differ from those given live")
        refits = [one for one in operations_after(store, 0) if one.name == "refit"]
        cuts = sorted({*range(0, head.events, EVENTS_AT_ONCE), *(one.position for one in refits), head.events})
        with progress("Describing", head.events, "events") as advance:
            for start, stop in pairwise(cuts):
                for refit in (one for one in refits if one.position == start and pipeline.position):
                    apply_operation(pipeline, refit, ingestor.frame)
                for events in logged_events(store, start, stop, head.types):
                    _, found = pipeline.apply_with_features(events, ingestor.frame, surprise.of_each(events))
                    adds = listed_adds(store, start, stop)
                    described = Described(named_ends(adds, ingestor.nodes, ingestor.clock), np.zeros(0), found)
                    yield Part(described.rows(adds.select(["id", "weight", "type"])), head.events, ingestor.clock)
                advance(stop - start)

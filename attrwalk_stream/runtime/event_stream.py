"""Loads all events of a file, a table or a store's log into memory."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from attrwalk_stream.connectors.files.marks import lasting_name
from attrwalk_stream.connectors.files.source import FileSource
from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.graph.events import Events, Frame
from attrwalk_stream.ingest.batch import Batch, Progress, frame_batch
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.ingestor import Ingestor
from attrwalk_stream.ingest.log_rows import logged_events
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.ingest.own_attributes import OwnAttributes
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.settings import Settings, StaticSettings, settings_for_store
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import is_store


@dataclass(frozen=True)
class Stream:
    name: str
    events: Events  # in order of time
    frame: Frame
    nodes: NodeIndex
    own: OwnAttributes
    clock: Clock
    settings: Settings
    has_times: bool
    bad_rows: int
    kept_model: SavedModel | None  # the saved model, if the source is a store that runs on one
    types: Sequence[str] = ()  # the names of the events' types

    @cached_property
    def adds(self) -> np.ndarray:
        return np.flatnonzero(self.events.is_add)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.nodes.ids, self.events)

    def pair_keys(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return an int64 key for each pair. In an undirected stream, both directions have the same key."""
        if self.settings.undirected:
            src, dst = np.minimum(src, dst), np.maximum(src, dst)
        return src.astype(np.int64) << 32 | dst

    def ends_of(self, events: np.ndarray, end: str) -> np.ndarray:
        """Return the distinct nodes at the `src` or `dst` end of some events, or at both ends if undirected."""
        columns = ("src", "dst") if self.settings.undirected else (end,)
        return np.unique([getattr(self.events, column)[events] for column in columns])


def fingerprint(ids: Iterable[str], events: Events) -> str:
    """Return a hash of the parsed events and node ids, which does not depend on the file format."""
    digest = xxhash.xxh3_128("\0".join(ids).encode())
    for column in (events.src, events.dst, events.ts, events.op, events.weight, events.traits):
        digest.update(column.tobytes())
    digest.update(events.type.tobytes() if events.type.any() else b"")
    return digest.hexdigest()


def batches_of(source: Any, settings: Settings, clock: Clock | None, purpose: Purpose = Purpose.EVENTS) -> list[Batch]:
    """Read a whole file as a list of batches, or a table as a single batch."""
    if not isinstance(source, str | PathLike):
        return [frame_batch(source, settings, clock)]
    with closing(FileSource(Path(source), settings, Progress(clock), purpose)) as file:
        return [file.next_batch() for _ in range(0, file.remaining, settings.batch_size)]


def load(source: Any, given: Mapping[str, Any], purpose: Purpose = Purpose.EVENTS, types: Sequence[str] = ()) -> Stream:
    """Read a file, a store's event log or a table, by the same rules as `run`. The given `types` are numbered first."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    from_store = is_store(source)
    with snapshot(path) if path and from_store else Store(None, writing=True) as store:
        settings = settings_for_store(
            given, store.head.settings, StaticSettings if purpose == Purpose.GRAPH else Settings
        )
        ingestor, has_times, bad_rows = Ingestor(store, settings, types), True, 0
        kept_model = SavedModel.kept_in(store)
        if from_store:
            types = list(dict.fromkeys([*types, *store.head.types]))
            parts = list(logged_events(store, 0, store.head.events, types))
        else:
            whole = settings.model_copy(update={"batch_size": 2**62})
            [batch] = batches_of(source, whole, ingestor.clock, purpose)
            ingestor.check(batch)
            has_times = bool(flags(batch.records["ts_given"]).any())
            events, changes = ingestor.take(batch)
            parts, bad_rows, types = [events], changes.head.dead_letters, changes.head.types
    name = Path(lasting_name(path)).name if path else "a table of events"
    if ingestor.clock is None or not parts:
        raise InputError(f"{name} holds no events")
    events = Events.joined(parts).in_time_order()
    return Stream(
        name,
        events,
        ingestor.frame,
        ingestor.nodes,
        ingestor.own,
        ingestor.clock,
        settings,
        has_times,
        bad_rows,
        kept_model,
        types,
    )

"""From a source's batch to numbered events, and to everything that their commit must write."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from attrwalk_stream.graph.events import Events, Frame
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.node_index import NodeIndex
from attrwalk_stream.settings import SHAPING, Settings
from attrwalk_stream.sources.admission import Admission
from attrwalk_stream.sources.base import Batch, Positions
from attrwalk_stream.sources.clock import Clock, with_unit
from attrwalk_stream.sources.records import CHECKED
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import dead_letter_rows, log_rows, stored_fingerprints, stored_nodes


class Taken(NamedTuple):
    events: Events
    head: Head
    rows: dict[str, pa.Table]  # to append, by table


class Intake:
    """The state that every commit saves in full: the clock, node ids, seen event ids and source positions."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, head = store, settings, store.head
        self.clock = with_unit(None if head.dated is None else Clock(head.dated, head.time_unit), settings.time_unit)
        self.nodes = NodeIndex()
        self.nodes.intern(*stored_nodes(store))
        held = pa.ipc.open_stream(head.held).read_all() if head.held else CHECKED.empty_table()
        seen = stored_fingerprints(store) if store.writing else np.zeros((0, 2), np.int64)
        self._gate = Admission(seen, held)

    @property
    def positions(self) -> Positions:
        return self._store.head.positions

    @property
    def held(self) -> pa.Table:
        return self._gate.held

    @property
    def frame(self) -> Frame:
        per_second = self.clock.ticks_per_second if self.clock else 1
        return Frame(self.nodes.kinds.array, self._window_on(self.clock), per_second)

    def check(self, batch: Batch) -> None:
        """Raise whatever this batch would raise, before anything changes."""
        self._window_on(batch.clock)
        if batch.is_stream and not self._settings.skip_bad:
            self._gate.require_mostly_good(batch, store_is_empty=not self._store.head.settings)

    def would_change(self, batch: Batch) -> bool:
        moved = self.positions | batch.positions != self.positions
        return bool(len(batch.records) or moved or (batch.is_last and len(self.held)))

    def take(self, batch: Batch, newest: int) -> Taken:
        before, known = self._store.head, len(self.nodes)
        admitted = self._gate.admit(batch, batch.clock or Clock(dated=False), newest, self._window_on(batch.clock))
        records = admitted.events
        ends = self.nodes.intern(_interleaved(records, "src", "dst"), _interleaved(records, "src_kind", "dst_kind"))
        columns = [ends[0::2], ends[1::2], *(records[name].to_numpy() for name in ("ts", "is_delete", "weight"))]
        events = Events._make(column.copy() for column in columns)  # kernels are compiled for writable arrays

        head = replace(
            before,
            positions=before.positions | batch.positions,
            held=_serialised(self.held),
            events=before.events + events.size,
            dead_letters=before.dead_letters + len(admitted.rejected),
            duplicates=before.duplicates + admitted.duplicates,
            tombstones=before.tombstones + admitted.tombstones,
            skipped=before.skipped + admitted.skipped,
        )
        if batch.clock and (head.events or head.held):  # until then, a wrong setting can still be corrected
            self.clock, head.dated, head.time_unit = batch.clock, batch.clock.dated, batch.clock.unit
            head.settings = self._settings.model_dump(include=set(SHAPING))
        new = np.arange(known, len(self.nodes))
        rows = {
            "internal.nodes": pa.table(
                {"index": new, "kind": self.nodes.kind_column(new), "id": self.nodes.id_column(new)}
            ),
            "internal.log": log_rows(before.events, events, admitted),
            "dead_letters": dead_letter_rows(batch.source, admitted.rejected),
        }
        return Taken(events, head, rows)

    def _window_on(self, clock: Clock | None) -> int:
        return clock.window_ticks(self._settings.window) if clock and self._settings.window else NO_WINDOW


def _interleaved(records: pa.Table, first: str, second: str) -> pa.Array:
    both = pa.concat_arrays([records[first].combine_chunks(), records[second].combine_chunks()])
    return both.take(np.arange(len(both)).reshape(2, -1).T.ravel())


def _serialised(records: pa.Table) -> bytes:
    if not len(records):
        return b""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, records.schema) as writer:
        writer.write_table(records)
    return sink.getvalue().to_pybytes()

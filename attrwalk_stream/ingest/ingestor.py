"""Turns a source's batch into numbered events, and collects the changes that their commit must write."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.node_events import attrs_by_row
from attrwalk_stream.formats.node_tables import node_table
from attrwalk_stream.graph.events import Events, Frame
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.ingest.admission import HORIZON, Admission
from attrwalk_stream.ingest.batch import Batch, Positions, Progress, frame_batch
from attrwalk_stream.ingest.clock import MAX_TICKS, Clock, with_unit
from attrwalk_stream.ingest.event_types import type_numbers, with_new_types
from attrwalk_stream.ingest.failing_streams import FailingStream, proven_topics
from attrwalk_stream.ingest.fingerprints import SeenIds
from attrwalk_stream.ingest.known_rows import are_known
from attrwalk_stream.ingest.log_rows import dead_letter_rows, log_rows
from attrwalk_stream.ingest.node_index import NO_KIND, NodeIndex
from attrwalk_stream.ingest.own_attributes import OwnAttributes
from attrwalk_stream.ingest.records import CHECKED, operations
from attrwalk_stream.ingest.watermark import Limits
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.settings import RESULT_TOPICS, SHAPING, Settings
from attrwalk_stream.store import dead_letters
from attrwalk_stream.store import log as event_log
from attrwalk_stream.store.commit import Changes, Origins
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.erasing import erase_until
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.nodes import replace_nodes, stored_attributes, stored_nodes
from attrwalk_stream.system.arrow_bytes import from_bytes, to_bytes

log = logging.getLogger(__name__)

WINDOWS_RETAINED = 2
HORIZON_MOVES_EVERY = 65_536


def stored_clock(head: Head) -> Clock | None:
    return None if head.dated is None else Clock(head.dated, head.time_unit)


def held_records(head: Head) -> pa.Table:
    """A field that the records were held without is null."""
    parts = [CHECKED.empty_table(), *([from_bytes(head.held)] if head.held else [])]
    return pa.concat_tables(parts, promote_options="default")


class Ingestor:
    """Owns the state that every commit saves in full: the clock, nodes, seen event ids and source positions."""

    def __init__(self, store: Store, settings: Settings, first_types: Sequence[str] = ()) -> None:
        """`first_types` are those of a saved model, which must keep their numbers."""
        self.first_types = first_types
        self._store, self._settings, head = store, settings, store.head
        self.clock = with_unit(stored_clock(head), settings.time_unit)
        self.nodes = NodeIndex()
        self.nodes.restore(stored_nodes(store), head.kinds)
        self.own = OwnAttributes(settings, stored_attributes(store), head.labels)
        seen = event_log.fingerprints(store) if store.writing else np.zeros((0, 2), np.int64)
        self._admission = Admission(seen, held_records(head), head.watermark)
        self._failing = FailingStream()

    @property
    def positions(self) -> Positions:
        return self._store.head.positions

    @property
    def watermark(self) -> int:
        return self._admission.watermark

    @property
    def limits(self) -> Limits:
        return Limits.of(self.clock or Clock(dated=False), self._window_on(self.clock))

    def progress(self) -> Progress:
        newest, logged = event_log.newest_and_count(self._store)
        head = self._store.head
        newest = max(newest, head.horizon, pc.max(self.held["ts"]).as_py() or NEVER)
        return Progress(self.clock, self.positions, self.watermark, newest, head.horizon, logged == head.events)

    @property
    def held(self) -> pa.Table:
        return self._admission.held

    @property
    def frame(self) -> Frame:
        return self.frame_under(self._settings.retention)

    def frame_under(self, retention: str | None) -> Frame:
        per_second, window = self.clock.ticks_per_second if self.clock else 1, self._window_on(self.clock)
        return Frame(self.nodes.kinds.array, window, per_second, self._retention_on(self.clock, retention))

    def summary(self) -> dict[str, Any]:
        """Return the part of `status` that describes the stream's time."""
        clock, is_set = self.clock or Clock(dated=False), self.watermark > NEVER
        return {
            "watermark": clock.text(self.watermark) if is_set else None,
            "watermark_seconds": self.watermark / clock.ticks_per_second if is_set else None,
            "behind_seconds": self._admission.furthest_behind / clock.ticks_per_second,
            "held": len(self.held),
        }

    def check(self, batch: Batch) -> None:
        """Raise any error that ingesting this batch would cause, before the batch changes anything."""
        self._retention_on(batch.clock, self._settings.retention)
        if batch.is_stream and not self._settings.skip_bad:
            self._failing.check(batch, self._store.head)

    def would_change(self, batch: Batch) -> bool:
        moved = self.positions | batch.positions != self.positions
        return bool(len(batch.records) or moved or (len(self.held) and self._admission.pauses_at(batch)))

    def attribute_events(self, source: Any, coming: pa.Table) -> Batch:
        """Return a batch of node events for the rows of a node table that change an attribute.

        Unchanged rows are left out, so loading the same table again has no effect. Pass the next batch's records as
        `coming` so that their ids and kinds are recognised.
        """
        ids = {*self.nodes.ids, *coming["src"].to_pylist(), *coming["dst"].to_pylist()} - {"", None}
        kinds = {*self.nodes.kind_names, *coming["src_kind"].to_pylist(), *coming["dst_kind"].to_pylist()} - {"", None}
        kinds = kinds or (set(self._settings.kind_names) if self._settings.bipartite else set())
        table = node_table(source, ids, self._settings)
        if kinds and ("kind" not in table or not table["kind"].isin(kinds).any()):
            raise InputError(
                f"the nodes have kinds, so their table needs a column 'kind' with {' or '.join(sorted(kinds))}"
            )
        if ids and len(table) > 1 and not table["node"].isin(ids).any():
            log.warning("No id of the table of nodes, such as %r, has had an event so far", table["node"].iloc[0])
        naming = ["node", "kind"] if kinds else ["node"]
        batch = frame_batch(
            table[naming].assign(attrs=attrs_by_row(table.drop(columns=naming))), self._settings, self.clock
        )
        rows = batch.records.select(["src", "src_kind", "attrs", "problem"]).to_pydict().values()
        is_change = [
            bool(problem) or not self.own.has(self.nodes.exactly(node, kind or NO_KIND), attrs)
            for node, kind, attrs, problem in zip(*rows, strict=True)
        ]
        return dataclasses.replace(batch, records=batch.records.filter(pa.array(is_change, pa.bool_())))

    def take(self, batch: Batch) -> tuple[Events, Changes]:
        """Admit and number a batch's records. Returns the events, and what their commit must write."""
        before = self._store.head
        retention = self._retention_on(batch.clock, self._settings.retention)
        horizon = np.array([(HORIZON_MOVES_EVERY, retention, before.events, before.horizon)], HORIZON)
        known = 0
        if batch.occurrences is not None:
            is_known = are_known(batch.records, batch.occurrences, self._store, self.nodes, self.held)
            known = int(is_known.sum())
            batch = dataclasses.replace(batch, records=batch.records.filter(~is_known)) if known else batch
        admitted = self._admission.admit(
            batch, batch.clock or Clock(dated=False), self._window_on(batch.clock), horizon
        )
        records, rejected = admitted.events, len(admitted.rejected)
        ends, new = self.nodes.intern(
            _interleaved(records, "src", "dst"), _interleaved(records, "src_kind", "dst_kind")
        )
        columns = [ends[0::2], ends[1::2], records["ts"].to_numpy(), operations(records), records["weight"].to_numpy()]
        traits, own = self.own.take(columns[0], columns[2], records["attrs"])
        types = with_new_types(before.types or self.first_types, records["type"])
        # Copy, because kernels are compiled for writable arrays.
        columns += [traits, admitted.watermarks, admitted.is_late, type_numbers(types, records["type"])]
        events = Events._make(column.copy() for column in columns)

        head = replace(
            before,
            positions=before.positions | batch.positions,
            held=self._held_bytes,
            watermark=admitted.watermark_state,
            proven_topics=proven_topics(batch, before),
            kinds=self.nodes.kind_names,
            types=types,
            labels=list(self.own.labels),
            horizon=admitted.horizon,
            result_topics=self._settings.model_dump(include=set(RESULT_TOPICS), exclude_none=True),
            events=before.events + events.size,
            dead_letters=before.dead_letters + rejected - len(batch.replayed),
            dead_letters_ever=before.dead_letters_ever + rejected,
            duplicates=before.duplicates + admitted.duplicates + known,
            tombstones=before.tombstones + admitted.tombstones,
            skipped=before.skipped + admitted.skipped,
        )
        if head.events or head.held:  # until the first event arrives, a wrong setting can still be corrected
            head.settings = self._settings.model_dump(include=set(SHAPING))
            if batch.clock:
                self.clock, head.dated, head.time_unit = batch.clock, batch.clock.dated, batch.clock.unit
        logged = log_rows(before.events, events, admitted)
        letters = dead_letter_rows(batch, admitted.rejected, before.dead_letters_ever, self.watermark)
        origins = Origins(records["record_id"], admitted.rejected["record_id"], records["position"])
        return events, Changes(head, logged, self._node_rows(new), own, letters, batch.replayed, origins=origins)

    def stop_holding(self, node: str, kind: str | None) -> int:
        """Drop the held events that have the node at an end. Returns how many there were."""

        def is_at(end: str) -> pa.ChunkedArray:
            is_of_kind = kind is None or pc.equal(self.held[f"{end}_kind"].fill_null(NO_KIND), kind)
            return pc.and_(pc.equal(self.held[end], node), is_of_kind)

        naming = pc.or_(is_at("src"), is_at("dst"))
        self._admission.held = self.held.filter(pc.invert(naming))
        return pc.sum(naming, min_count=0).as_py()

    def prune(self, in_graph: np.ndarray, head: Head) -> None:
        """Delete what is past the retention horizon or was erased, and update `head` to match.

        Call this inside a checkpoint's transaction.
        """
        if head.horizon > NEVER and erase_until(self._store, head.horizon):
            head.pruned_until = head.horizon
        self._admission.seen = SeenIds(event_log.fingerprints(self._store))
        self.nodes.release(np.setdiff1d(self.nodes.numbers, np.append(in_graph, event_log.node_numbers(self._store))))
        replace_nodes(self._store, self._node_rows(self.nodes.numbers), self.own.keep(self.nodes.numbers))
        head.dead_letters = dead_letters.count(self._store)
        head.held = self._held_bytes

    @property
    def _held_bytes(self) -> bytes:
        return to_bytes(self.held) if len(self.held) else b""

    def _node_rows(self, numbers: np.ndarray) -> pa.Table:
        return pa.table(
            {
                "number": numbers.astype(np.int32),
                "kind": self.nodes.kind_column(numbers),
                "id": self.nodes.id_column(numbers),
            }
        )

    def _retention_on(self, clock: Clock | None, retention: str | None) -> int:
        window = self._window_on(clock)
        if not (clock and retention):
            return min(WINDOWS_RETAINED * window, int(MAX_TICKS))
        if (ticks := clock.window_ticks(retention)) < window:
            raise InputError(f"the retention, {retention}, is shorter than the window")
        return ticks

    def _window_on(self, clock: Clock | None) -> int:
        return clock.window_ticks(self._settings.window) if clock and self._settings.window else NO_WINDOW


def _interleaved(records: pa.Table, first: str, second: str) -> pa.Array:
    both = pa.concat_arrays([records[first].combine_chunks(), records[second].combine_chunks()])
    return both.take(np.arange(len(both)).reshape(2, -1).T.ravel())

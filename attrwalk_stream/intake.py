"""From a source's batch to numbered events, and to everything that their commit must write."""

import dataclasses
import logging
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrwalk_stream.arrays import NEVER
from attrwalk_stream.arrow_bytes import from_bytes, to_bytes
from attrwalk_stream.errors import InputError
from attrwalk_stream.graph.events import Events, Frame
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.node_index import NO_KIND, NodeIndex
from attrwalk_stream.own_attributes import OwnAttributes
from attrwalk_stream.settings import RESULT_TOPICS, SHAPING, Settings
from attrwalk_stream.sources.admission import HORIZON, Admission
from attrwalk_stream.sources.base import Batch, Positions
from attrwalk_stream.sources.clock import MAX_TICKS, Clock, with_unit
from attrwalk_stream.sources.frames import frame_batch
from attrwalk_stream.sources.node_events import attrs_by_row
from attrwalk_stream.sources.node_tables import node_table
from attrwalk_stream.sources.records import CHECKED
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.erasing import erase_until, numbers_in_log
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import dead_letter_rows, log_rows, stored_fingerprints, stored_nodes

log = logging.getLogger(__name__)

WINDOWS_RETAINED = 2
HORIZON_MOVES_EVERY = 65_536


class Taken(NamedTuple):
    events: Events
    head: Head
    log: pa.Table
    dead_letters: pa.Table
    statements: list[tuple[str, pa.Table]]  # for `Store.commit`, which also needs the log's


class Intake:
    """The state that every commit saves in full: the clock, nodes, seen event ids and source positions."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, head = store, settings, store.head
        self.clock = with_unit(None if head.dated is None else Clock(head.dated, head.time_unit), settings.time_unit)
        self.nodes = NodeIndex()
        self.nodes.restore(*stored_nodes(store), head.kinds)
        self.own = OwnAttributes(settings, store.read("FROM internal.own ORDER BY rowid"), head.labels)
        held = from_bytes(head.held) if head.held else CHECKED.empty_table()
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
        return Frame(self.nodes.kinds.array, self._window_on(self.clock), per_second, self._retention_on(self.clock))

    def check(self, batch: Batch) -> None:
        """Raise whatever this batch would raise, before anything changes."""
        self._retention_on(batch.clock)
        if batch.is_stream and not self._settings.skip_bad:
            self._gate.require_mostly_good(batch, store_is_empty=not self._store.head.settings)

    def would_change(self, batch: Batch) -> bool:
        moved = self.positions | batch.positions != self.positions
        return bool(len(batch.records) or moved or (batch.is_last and len(self.held)))

    def attribute_events(self, source: Any, coming: pa.Table) -> Batch:
        """Node events for the rows of a table that say something new, so that it can be given again and again."""
        ids = {*self.nodes.ids, *coming["src"].to_pylist(), *coming["dst"].to_pylist()} - {"", None}
        kinds = {*self.nodes.kind_names, *coming["src_kind"].to_pylist(), *coming["dst_kind"].to_pylist()} - {"", None}
        kinds = kinds or ({"src", "dst"} if self._settings.bipartite else set())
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
        is_news = [
            bool(problem) or not self.own.has(self.nodes.exactly(node, kind or NO_KIND), attrs)
            for node, kind, attrs, problem in zip(*rows, strict=True)
        ]
        return dataclasses.replace(batch, records=batch.records.filter(pa.array(is_news, pa.bool_())))

    def take(self, batch: Batch, newest: int) -> Taken:
        before = self._store.head
        retention = self._retention_on(batch.clock)
        horizon = np.array([(HORIZON_MOVES_EVERY, retention, before.events, newest, before.horizon)], HORIZON)
        admitted = self._gate.admit(batch, batch.clock or Clock(dated=False), self._window_on(batch.clock), horizon)
        records, rejected = admitted.events, len(admitted.rejected)
        ends, new = self.nodes.intern(
            _interleaved(records, "src", "dst"), _interleaved(records, "src_kind", "dst_kind")
        )
        columns = [ends[0::2], ends[1::2], *(records[name].to_numpy() for name in ("ts", "is_delete", "weight"))]
        traits, own = self.own.take(columns[0], columns[2], records["attrs"])
        events = Events._make(
            column.copy() for column in [*columns, traits]
        )  # kernels are compiled for writable arrays

        head = replace(
            before,
            positions=before.positions | batch.positions,
            held=self._held_bytes,
            kinds=self.nodes.kind_names,
            labels=list(self.own.labels),
            horizon=admitted.horizon,
            result_topics=self._settings.model_dump(include=set(RESULT_TOPICS), exclude_none=True),
            events=before.events + events.size,
            dead_letters=before.dead_letters + rejected - len(batch.replayed),
            dead_letters_ever=before.dead_letters_ever + rejected,
            duplicates=before.duplicates + admitted.duplicates,
            tombstones=before.tombstones + admitted.tombstones,
            skipped=before.skipped + admitted.skipped,
        )
        if head.events or head.held:  # until then, a wrong setting can still be corrected
            head.settings = self._settings.model_dump(include=set(SHAPING))
            if batch.clock:
                self.clock, head.dated, head.time_unit = batch.clock, batch.clock.dated, batch.clock.unit
        logged = log_rows(before.events, events, admitted)
        letters = dead_letter_rows(batch.source, admitted.rejected, before.dead_letters_ever, int(horizon["newest"][0]))
        appended = {"nodes": self._node_rows(new), "own": own, "dead_letters": letters}
        statements = [(f"INSERT INTO internal.{name} BY NAME FROM incoming", rows) for name, rows in appended.items()]
        replayed = pa.table({"serial": np.array(batch.replayed, np.int64)})
        statements.append(("DELETE FROM internal.dead_letters WHERE serial IN (FROM incoming)", replayed))
        return Taken(events, head, logged, letters, statements)

    def stop_holding(self, node: str) -> int:
        naming = pc.or_(pc.equal(self.held["src"], node), pc.equal(self.held["dst"], node))
        self._gate.held = self.held.filter(pc.invert(naming))
        return pc.sum(naming, min_count=0).as_py()

    def shed(self, in_graph: np.ndarray, head: Head) -> None:
        """Inside a checkpoint's transaction, let go of what is past the horizon or erased, and amend `head`."""
        if head.horizon > NEVER:
            erase_until(self._store, head.horizon)
        self._gate.remember_only(stored_fingerprints(self._store))
        self.nodes.release(np.setdiff1d(self.nodes.numbers, np.append(in_graph, numbers_in_log(self._store))))
        self._store.execute_with(
            "CREATE OR REPLACE TABLE internal.nodes AS FROM incoming", self._node_rows(self.nodes.numbers)
        )
        self._store.execute_with(
            "CREATE OR REPLACE TABLE internal.own AS FROM incoming", self.own.keep(self.nodes.numbers)
        )
        head.dead_letters = self._store.read("SELECT count(*) FROM dead_letters")[0][0].as_py()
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

    def _retention_on(self, clock: Clock | None) -> int:
        window = self._window_on(clock)
        if not (clock and self._settings.retention):
            return min(WINDOWS_RETAINED * window, int(MAX_TICKS))
        if (retention := clock.window_ticks(self._settings.retention)) < window:
            raise InputError(f"the retention, {self._settings.retention}, is shorter than the window")
        return retention

    def _window_on(self, clock: Clock | None) -> int:
        return clock.window_ticks(self._settings.window) if clock and self._settings.window else NO_WINDOW


def _interleaved(records: pa.Table, first: str, second: str) -> pa.Array:
    both = pa.concat_arrays([records[first].combine_chunks(), records[second].combine_chunks()])
    return both.take(np.arange(len(both)).reshape(2, -1).T.ravel())

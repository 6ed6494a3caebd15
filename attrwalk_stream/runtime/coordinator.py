"""Keeps the pipeline and the store consistent across commits, checkpoints and user operations.

Between a change in memory and the transaction that records it, the state is *torn*. After an interruption at that
point, only the store is valid, so reads and writes are refused until it is opened again.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from attrwalk_stream.errors import REBUILD_ADVICE, InputError, StoreError
from attrwalk_stream.ingest.batch import Batch, Positions, frame_batch
from attrwalk_stream.ingest.dead_letters import replay_batch
from attrwalk_stream.ingest.half_rows import HalfRow, take_back
from attrwalk_stream.ingest.ingestor import Ingestor
from attrwalk_stream.ingest.records import CHECKED
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction import surprise
from attrwalk_stream.runtime import results, tables
from attrwalk_stream.runtime.feature_rows import Described, named_ends
from attrwalk_stream.runtime.forgetting import Erasure, erase_records, mapping_of
from attrwalk_stream.runtime.pipeline import run_directly
from attrwalk_stream.runtime.recovery import apply_operation, recovered
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.runtime.view import View
from attrwalk_stream.settings import SHAPING, settings_for_store
from attrwalk_stream.store import dead_letters, erasing
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.checkpoint import write_checkpoint
from attrwalk_stream.store.commit import Changes, commit
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.given_model import keep_model
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import Operation, operations_after
from attrwalk_stream.system.memory import give_memory_back

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
WORK_PER_CHECKPOINT = 10
"""On a large graph, checkpoints are spaced so that they take at most a tenth of the time."""


class Coordinator:
    """Owns an open store and its pipeline. It is thread-safe: calls are serialised by `lock`."""

    def __init__(self, store: Store, given: Mapping[str, Any], model: SavedModel | None = None) -> None:
        model = _model_for(store, model)
        self.store, self.lock = store, threading.RLock()
        self.settings = settings_for_store(model.settings_with(given) if model else given, store.head.settings)
        self.ingestor = Ingestor(store, self.settings, model.types if model else ())
        # The log is replayed under the retention that it was written under.
        retention = store.head.settings.get("retention", self.settings.retention)
        frame = self.ingestor.frame_under(retention)
        self.pipeline = recovered(store, self.settings, frame, model.model if model else None)
        self.stopwatch = self.pipeline.stopwatch
        self.resources = ExitStack()
        """The resources that `close` releases."""
        self.source_status: dict[str, Any] = {}
        self.version = 0
        """Incremented on every change, so that caches can tell when they are stale."""
        self.changed_at = -math.inf
        self.is_closed = self._torn = False
        self._next_checkpoint = monotonic() + CHECKPOINT_SECONDS
        if store.writing and (note := self._finish_forgetting().remaining.described()):
            log.warning("Finished an interrupted forget. %s", note)
        if retention != self.settings.retention:
            self.checkpoint()

    @staticmethod
    def read(folder: Path, given: Mapping[str, Any] | None = None, model: SavedModel | None = None) -> Coordinator:
        """Load a store as of one commit, and release it."""
        with snapshot(folder) as store:
            return Coordinator(store, given or {}, model)

    def close(self) -> None:
        """Write a checkpoint and release the store. Reading still works."""
        with self.lock, self.resources:
            try:
                self.checkpoint()
            finally:
                self.is_closed = True

    @property
    def is_writable(self) -> bool:
        return self.store.writing and not self.is_closed

    @contextmanager
    def reading(self) -> Iterator[View]:
        """Yield a consistent view of the state. Commits are blocked until the context exits."""
        with self.lock:
            self._require_whole()
            yield self._view

    def status(self) -> dict[str, Any]:
        """Return the counts as of the last commit, without waiting for a batch."""
        return self.store.status() | self.source_status

    def note_source(self, name: str, state: str, lag: int) -> None:
        """Record the state of the source that is being read, for `status`."""
        times = {"heard": time.time(), "stage_seconds": dict(self.stopwatch.seconds)}
        role = {"standby": True} if self.settings.standby else {}
        self.source_status = {"reading": name, "source": state, "lag": lag} | times | role

    def ingest(self, table: Any, *, sort: bool = True, with_features: bool = False) -> Described | None:
        """Consume a user's table as one batch, and write a checkpoint if one is due. Returns what `consume` does."""
        with self.lock:
            with self.stopwatch.stage("read"):
                batch = frame_batch(table, self.settings, self.ingestor.clock, self.ingestor.watermark, sort=sort)
            described = self.consume(batch, with_features=with_features)
            if self.checkpoint_is_due:
                self.checkpoint()
            return described

    def consume(self, batch: Batch, *, with_features: bool = False) -> Described | None:
        """Process one batch: 1. admit its events, 2. run the stages, 3. commit the events and source positions.

        `with_features` returns the features of its adds, unless the batch changes nothing.
        """
        with self._writing():
            self.ingestor.check(batch)
            if batch.retracted:
                self._retract(batch.retracted, batch.positions)
            if not self.ingestor.would_change(batch):
                return None
            with self._changing():
                with self.stopwatch.stage("admit"):
                    events, changes = self.ingestor.take(batch)
                asked, features = surprise.of_each(events), None
                if with_features or self.settings.feature_topic:
                    answers, features = self.pipeline.apply_with_features(events, self.ingestor.frame, asked)
                else:
                    answers = self.pipeline.apply(events, self.ingestor.frame, asked)
                with self.stopwatch.stage("commit"):
                    for name, column in surprise.columns(asked, answers, events.size).items():
                        changes.events = changes.events.append_column(name, column)
                    changes.head.mapping = changes.head.mapping | mapping_of(self.settings)
                    self._commit(changes, features)
            if features is None or changes.origins is None:
                return None
            ends = named_ends(changes.events.take(asked.before), self.ingestor.nodes, self.ingestor.clock)
            return Described(ends, changes.origins.offset.take(asked.before).to_numpy(), features)

    def set_attributes(self, nodes: Any, upcoming: pa.Table | None = None) -> int:
        """Ingest the rows of a node table that change a node's attributes. Returns the number of such rows.

        Pass the next batch's records as `upcoming`, so that its ids and kinds are recognised.
        """
        with self.lock:
            batch = self.ingestor.attribute_events(nodes, upcoming or CHECKED.empty_table())
            self.consume(batch)
            return len(batch.records)

    @property
    def checkpoint_is_due(self) -> bool:
        return (
            monotonic() >= self._next_checkpoint
            and not self.store.head.is_checkpointed
            and not self.store.copying.locked()
            and not self.pipeline.training.is_training
        )

    def checkpoint(self) -> None:
        """Save the state, so that opening the store need not replay the log, and refresh the users' tables."""
        with self.lock:
            is_useful = self.store.folder or self.settings.window
            if is_useful and self.is_writable and not self._torn and not self.store.head.is_checkpointed:
                with self._saving():
                    pass

    def refit(self) -> dict[str, Any]:
        """Refit φ and retrain the scorer now. Returns the status."""
        with self._writing():
            if not self.pipeline.predictor.learns or not self.pipeline.position:
                raise StoreError("there is nothing to refit: this store has no events yet, or runs on a saved model")
            # The request may arrive outside the flow's thread, where Prefect tasks cannot run.
            scheduled, self.pipeline.run_task = self.pipeline.run_task, run_directly
            try:
                self._operate(Operation(self.store.head.revision + 1, self.pipeline.position, "refit"))
            finally:
                self.pipeline.run_task = scheduled
            return self.status()

    def forget(self, node: str, kind: str | None, **given: Any) -> dict[str, Any]:
        """Erase a node, reading dead letters under any `fields` or `columns` that are `given`.

        Returns how many `events` and `dead_letters` were erased, and where the id is `remaining`, also as a `note`.
        """
        with self._writing():
            nodes, head = self.ingestor.nodes, self.store.head
            found = nodes.find(node, kind)
            number = None if found == ABSENT else found
            kind = (kind or None) if number is None else nodes.kind_names[nodes.kinds.array[number]]
            self._remember(mapping_of(self.settings) | mapping_of(settings_for_store(given, {})))
            self._operate(Operation(head.revision + 1, self.pipeline.position, "forget", node, number, kind))
            erased = self._finish_forgetting()
            note = erased.remaining.described()
            if number is None and not (erased.held or erased.dead_letters or erased.results):
                raise InputError(f"there is no node {node!r} in this store{note and f'. {note}'}")
            counts = {"events": erased.events, "dead_letters": erased.dead_letters}
            return counts | {"remaining": asdict(erased.remaining), "note": note}

    def replay(self, **given: Any) -> int:
        """Ingest the dead letters that are valid under corrected settings. Returns how many were valid."""
        with self._writing():
            shaping = self.settings.model_dump(include=set(SHAPING))
            settings = settings_for_store(self.settings.model_dump(exclude_unset=True) | given, shaping)
            letters = dead_letters.in_order(self.store)
            batch = replay_batch(
                letters, settings, self.ingestor.clock, self.ingestor.watermark, self.ingestor.positions
            )
            self.consume(batch)
            if batch.replayed:
                self._remember(mapping_of(settings))
            return len(batch.replayed)

    def compact(self) -> dict[str, Any]:
        """Write a checkpoint and reclaim the file's free space. Returns the status."""
        with self._writing():
            self.checkpoint()
            self.store.compact()
            return self.status()

    def _retract(self, half: HalfRow, positions: Positions) -> None:
        """Take back a half-written row. An event cannot be undone, so the state is computed from the log again."""
        head, earlier = replace(self.store.head, positions=self.store.head.positions | positions), self.pipeline
        with self._changing():
            with self.store.transaction(head):
                has_changed = take_back(self.store, half, head, self.ingestor.limits)
            if has_changed:
                log.info(
                    "Line %d of %s was half written; computing the store's state without it", half.line, half.source
                )
                given = None if earlier.predictor.learns else earlier.model
                self.ingestor = Ingestor(self.store, self.settings, self.ingestor.first_types)
                self.pipeline = recovered(self.store, self.settings, self.ingestor.frame, given)
                self.pipeline.run_task, self.pipeline.stopwatch = earlier.run_task, self.stopwatch

    def _remember(self, mapping: dict[str, Any]) -> None:
        """Commit where records have their nodes, so that any writer can finish a `forget`."""
        head = self.store.head
        if head.mapping | mapping != head.mapping:
            commit(self.store, Changes(replace(head, mapping=head.mapping | mapping)))

    def _operate(self, operation: Operation) -> None:
        with self._changing():
            apply_operation(self.pipeline, operation, self.ingestor.frame)
            self._commit(Changes(replace(self.store.head, revision=operation.revision), operation=operation))

    def _commit(self, changes: Changes, features: pa.Table | None = None) -> None:
        changes.results = results.for_topics(self._view, changes, features)
        changes.head.summary = self._summary()
        commit(self.store, changes)

    def _finish_forgetting(self) -> Erasure:
        """Erase the data of the node with a pending `forget`, which may be one that a crash interrupted."""
        erased = Erasure()
        for operation in operations_after(self.store, 0):
            if operation.node is not None:
                with self._saving() as head:
                    erased = erase_records(self.store, operation.node, operation.kind)
                    erased.events = erasing.erase_events(self.store, operation.number)
                    erased.held = self.ingestor.stop_holding(operation.node, operation.kind)
                    erasing.mark_erased(self.store)
                    head.needs_compaction = True
                erased.remaining.attributes = erasing.attributes_with_value(self.store, operation.node)
        if self.store.head.needs_compaction:
            self.store.compact()
        return erased

    @property
    def _view(self) -> View:
        return View(self.pipeline, self.ingestor.nodes, self.ingestor.own, self.ingestor.clock, self.store)

    def _summary(self) -> dict[str, Any]:
        return tables.summary(self._view) | self.ingestor.summary()

    def _require_whole(self) -> None:
        if self._torn:
            raise StoreError("a batch was interrupted; open the store again to go on from its last commit")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self.lock:
            self._require_whole()
            if not self.is_writable:
                raise StoreError(f"this engine {'is closed' if self.store.writing else 'was opened read-only'}")
            yield

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._torn, self.version = True, self.version + 1
        yield
        self._torn, self.changed_at = False, monotonic()

    @contextmanager
    def _saving(self) -> Iterator[Head]:
        """Write a checkpoint in the same transaction as the body's changes. Yields the head that will be committed."""
        started, store = monotonic(), self.store
        head = replace(store.head, checkpointed=store.head.events, checkpointed_revision=store.head.revision)
        head.tables_are_outdated = False
        give_memory_back(self.pipeline.position)
        with store.copying, self._changing():
            with store.transaction(head):
                yield head
                with self.stopwatch.stage("checkpoint"):
                    if head.needs_compaction or head.horizon > NEVER:
                        self.ingestor.prune(self.pipeline.graph.numbers.array, head)
                    head.summary = self._summary()
                    if store.folder:
                        write_checkpoint(store, self.pipeline.snapshot(), tables.published(self._view))
            with self.stopwatch.stage("checkpoint"):
                store.fold_journal()
                give_memory_back(self.pipeline.position)
        self._next_checkpoint = monotonic() + max(CHECKPOINT_SECONDS, WORK_PER_CHECKPOINT * (monotonic() - started))


def _model_for(store: Store, given: SavedModel | None) -> SavedModel | None:
    """Return the saved model that a store runs on, if any. Only a store without events can take one."""
    if given and store.writing and not store.head.events:
        keep_model(store, given.packed())
    model = SavedModel.kept_in(store)
    if given and not (model and given.equals(model)):
        raise StoreError(f"{store.folder} already has a model of its own; {REBUILD_ADVICE}, and takes --model")
    return model

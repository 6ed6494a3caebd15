"""Keeps the pipeline and the store in step: recovery, commits, checkpoints and upkeep.

Between a change in memory and the transaction that records it, the state is *torn*. If that is
interrupted only the store counts, and nothing more is answered or saved until it is opened again.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from attrwalk_stream import results, tables
from attrwalk_stream.arrays import NEVER
from attrwalk_stream.errors import InputError, StoreError
from attrwalk_stream.intake import Intake, Taken
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.memory import give_memory_back
from attrwalk_stream.model_file import SavedModel
from attrwalk_stream.pipeline import Pipeline
from attrwalk_stream.prediction import surprise
from attrwalk_stream.settings import Settings, settings_for_store
from attrwalk_stream.sources.admission import REASONS
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.dead_letters import read_again
from attrwalk_stream.sources.records import are_bad, time_order
from attrwalk_stream.stopwatch import Stopwatch
from attrwalk_stream.store.checkpoint import read_checkpoint, write_checkpoint
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.erasing import erase_events, erase_records
from attrwalk_stream.store.log import events_from
from attrwalk_stream.store.outbox import outbox_statement

CHECKPOINT_SECONDS = 30.0
WORK_PER_CHECKPOINT = 10
"""On a large graph, checkpoints are spaced so that they take at most a tenth of the time."""

type Statements = list[tuple[str, pa.Table]]


class Keeper:
    def __init__(self, store: Store, given: dict[str, Any], model: SavedModel | None) -> None:
        model = _model_for(store, model)
        self.store, self.stopwatch = store, Stopwatch()
        self.settings = settings_for_store(model.settings_with(given) if model else given, store.head.settings)
        self.pipeline = Pipeline(self.settings, self.stopwatch, model.model if model else None)
        self.pipeline.succession.may_use_a_thread = True
        self.intake = Intake(store, self.settings)
        if store.head.checkpointed:
            try:
                self.pipeline.restore(read_checkpoint(store))
            except KeyError, ValueError, OSError:
                raise StoreError(f"the checkpoint in {store.folder} is damaged; restore a backup") from None
        for events in events_from(store, self.pipeline.position):
            self.pipeline.apply(events, self.intake.frame)
        if self.pipeline.position != store.head.events:
            raise StoreError(f"the log in {store.folder} is damaged: events are missing from it; restore a backup")
        self.refusal = "" if store.writing else "was opened read-only"
        self.version = 0
        """Rises with every change."""
        self.changed_at = -math.inf
        self._torn = False
        self._next_checkpoint = monotonic() + CHECKPOINT_SECONDS

    def require_whole(self) -> None:
        if self._torn:
            raise StoreError("a batch was interrupted; open the store again to go on from its last commit")

    def consume(self, batch: Batch) -> None:
        """One micro-batch: 1. admit its events, 2. run them through the stages, 3. commit them with its positions."""
        self._require_writable()
        self.intake.check(batch)
        if not self.intake.would_change(batch):
            return
        with self._changing():
            newest = self.pipeline.graph.history.newest
            with self.stopwatch.stage("admit"):
                taken = self.intake.take(batch, newest)
            asked = surprise.of_each(taken.events, newest)
            judged = surprise.columns(
                asked, self.pipeline.apply(taken.events, self.intake.frame, asked), taken.events.size
            )
            with self.stopwatch.stage("commit"):
                log = pa.table(dict(zip(taken.log.column_names, taken.log.columns, strict=True)) | judged)
                statements = [*taken.statements, ("INSERT INTO internal.log BY NAME FROM incoming", log)]
                statements += self._role_changes() + self._dead_letters(taken) + self._surprises(log)
                taken.head.summary = self._summary()
                self.store.commit(taken.head, statements)

    @property
    def checkpoint_is_due(self) -> bool:
        head = self.store.head
        return (
            monotonic() >= self._next_checkpoint
            and head.checkpointed != head.events
            and not self.store.copying.locked()
            and not self.pipeline.succession.is_training
        )

    def checkpoint(self) -> None:
        head = self.store.head
        is_useful = self.store.folder or self.settings.window
        if is_useful and not self.refusal and not self._torn and head.checkpointed != head.events:
            with self._saving():
                pass

    def refit(self) -> None:
        """Refit φ and retrain the scorer now."""
        self._require_writable()
        if not self.pipeline.predictor.learns or not self.pipeline.position:
            raise StoreError("there is nothing to refit: this store has no events yet, or runs on a saved model")
        with self._saving(is_revision=True):
            self.pipeline.role_changes = []
            self.pipeline.step(refit=True, retrain=True)
            for statement, rows in self._role_changes():
                self.store.execute_with(statement, rows)

    def forget(self, node: str, kind: str) -> int:
        """Returns how many events of the log named the node."""
        self._require_writable()
        number = self.intake.nodes.find(node, kind)
        with self._saving(is_revision=True, has_erased=True):
            self.pipeline.forget(number, self.intake.frame)
            held, events = self.intake.stop_holding(node), erase_events(self.store, number)
            records = erase_records(self.store, node)
        self.store.compact()  # even for an unknown node, since an earlier attempt may have stopped short of this
        if number == ABSENT and not held + records:
            raise InputError(f"there is no node {node!r} in this store")
        return events

    def replay(self, settings: Settings) -> int:
        """Ingest the dead letters that are good under these settings. Returns how many were."""
        self._require_writable()
        # A wrong time is no fault of the settings, and two of them side by side would confirm each other.
        query = "FROM internal.dead_letters WHERE NOT list_contains(?, reason) ORDER BY serial"
        letters = self.store.read(query, list(REASONS.values()))
        records, clock = read_again(letters, settings, self.intake.clock)
        good = records.filter(~are_bad(records))
        serials = good["position"].to_pylist()
        self.consume(Batch(good.take(time_order(good)), clock, "dead letters", is_stream=True, replayed=serials))
        return len(serials)

    def compact(self) -> None:
        self._require_writable()
        self.checkpoint()
        self.store.compact()

    def _require_writable(self) -> None:
        self.require_whole()
        if self.refusal:
            raise StoreError(f"this engine {self.refusal}")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._torn, self.version = True, self.version + 1
        yield
        self._torn, self.changed_at = False, monotonic()

    @contextmanager
    def _saving(self, is_revision: bool = False, has_erased: bool = False) -> Iterator[None]:
        """A checkpoint, in one transaction with whatever the body changes."""
        started, store = monotonic(), self.store
        head = replace(store.head, checkpointed=store.head.events, revision=store.head.revision + is_revision)
        give_memory_back(self.pipeline.position)
        with store.copying, self._changing():
            with store.transaction(head):
                yield
                with self.stopwatch.stage("checkpoint"):
                    if has_erased or head.horizon > NEVER:
                        self.intake.shed(self.pipeline.graph.numbers.array, head)
                    head.summary = self._summary()
                    if store.folder:
                        published = tables.published(self.pipeline, self.intake)
                        write_checkpoint(store, self.pipeline.snapshot(), published)
            with self.stopwatch.stage("checkpoint"):
                store.fold_journal()
                give_memory_back(self.pipeline.position)
        self._next_checkpoint = monotonic() + max(CHECKPOINT_SECONDS, WORK_PER_CHECKPOINT * (monotonic() - started))

    def _summary(self) -> dict[str, Any]:
        return tables.summary(self.pipeline, self.intake)

    def _role_changes(self) -> Statements:
        if not (self.settings.role_topic and self.intake.clock):
            return []
        about = self.intake.nodes, self.intake.clock
        changes = (results.role_changes(self.store.head.id, some, *about) for some in self.pipeline.role_changes)
        return [(outbox_statement("roles"), rows) for rows in changes]

    def _surprises(self, log: pa.Table) -> Statements:
        if not (self.settings.surprise_topic and self.intake.clock):
            return []
        rows = results.surprises(self.store.head.id, log, self.intake.nodes, self.intake.clock)
        return [(outbox_statement("surprises"), rows)]

    def _dead_letters(self, taken: Taken) -> Statements:
        if not self.settings.dead_letter_topic:
            return []
        return [(outbox_statement("dead_letters"), results.dead_letters(taken.head.id, taken.dead_letters))]


def _model_for(store: Store, given: SavedModel | None) -> SavedModel | None:
    """The saved model that a store runs on, if any. Only a store without events can take one."""
    if given and store.writing and not store.head.events:
        store.keep_model(given.packed())
    model = SavedModel.kept_in(store)
    if given and not (model and given.equals(model)):
        raise StoreError(f"{store.folder} already has a model of its own; a saved one needs a new store")
    return model

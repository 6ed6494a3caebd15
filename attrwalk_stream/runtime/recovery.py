"""Recovers the pipeline: loads the store's checkpoint, then replays the events and operations logged since."""

import logging

from attrwalk_stream.errors import StoreError
from attrwalk_stream.graph.events import Frame
from attrwalk_stream.ingest.log_rows import logged_events
from attrwalk_stream.numeric.state import LaterStateError, SavedState, StateError
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.roles.columns import columns_named
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.settings import Settings
from attrwalk_stream.store.checkpoint import read_checkpoint
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.log import Operation, operations_after
from attrwalk_stream.system.stopwatch import Stopwatch

log = logging.getLogger(__name__)

READ_BY_PHI = ("predictor.model", "predictor.earlier_model", "predictor.examples", "assignment.bins")
"""The checkpoint sections that depend on which attributes φ reads."""


def recovered(store: Store, settings: Settings, frame: Frame, given: Model | None) -> Pipeline:
    """Return the pipeline as of the store's last commit."""
    head = store.head
    pipeline = _restored(store, settings, given) if head.checkpointed else Pipeline(settings, Stopwatch(), given)
    pipeline.training.may_use_a_thread = True

    def replay_until(position: int) -> None:
        for events in logged_events(store, pipeline.position, position, head.types):
            pipeline.apply(events, frame)
        if pipeline.position != position:
            raise StoreError(f"the log in {store.folder} is damaged: events are missing from it; restore a backup")

    for operation in operations_after(store, head.checkpointed_revision):
        replay_until(operation.position)
        apply_operation(pipeline, operation, frame)
    replay_until(head.events)
    return pipeline


def apply_operation(pipeline: Pipeline, operation: Operation, frame: Frame) -> None:
    pipeline.role_changes = []
    if operation.name == "refit":
        pipeline.step(refit=True, retrain=True)
    elif operation.number is not None:
        pipeline.forget(operation.number, frame)


def _restored(store: Store, settings: Settings, given: Model | None) -> Pipeline:
    try:
        saved = SavedState(read_checkpoint(store))
        columns = columns_named(saved.text("predictor.model.attributes"))
        for section in READ_BY_PHI if columns is None else ():
            saved.part(section).discard()
        pipeline = Pipeline(settings, Stopwatch(), given, columns)
        pipeline.restore(saved)
        saved.require_all_read()
    except LaterStateError:
        raise StoreError(f"the checkpoint in {store.folder} is from a later release; upgrade attrwalk-stream") from None
    except (KeyError, ValueError, OSError) as error:
        cause = f"cannot be read ({error})" if isinstance(error, StateError) else "is damaged"
        raise StoreError(
            f"the checkpoint in {store.folder} {cause}; restore a backup, or make a store from its log with "
            "`attrwalk rebuild --into NEW`"
        ) from None
    if saved.discarded:
        log.info("Training again what an earlier release learned: %s", ", ".join(sorted(saved.discarded)))
        pipeline.train_again()
    return pipeline

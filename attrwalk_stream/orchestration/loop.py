"""Moves batches from a source into a store until the source ends or a signal asks to stop."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from attrwalk_stream.connectors.addresses import open_source
from attrwalk_stream.connectors.source import Source
from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.orchestration.alerts import Alert, Watch, stay_silent
from attrwalk_stream.orchestration.publisher import Publisher, result_topics
from attrwalk_stream.orchestration.standby import Standby
from attrwalk_stream.queries.dispatch import dispatch, open_writer
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.pipeline import RunTask, run_directly
from attrwalk_stream.serving.address import Address
from attrwalk_stream.store.liveness import ingesting
from attrwalk_stream.system.progress import progress
from attrwalk_stream.system.signals import stop_signal

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Outcome:
    new_events: int
    seconds: float
    stage_seconds: dict[str, float]
    status: dict[str, Any]
    was_stopped: bool = False
    known: int = 0  # records that the store had already


@dataclass(frozen=True)
class Job:
    source: str
    store: str
    settings: dict[str, Any]  # as for `Engine.open`, plus optional `nodes` (a table) and `address` (to serve at)
    until_caught_up: bool
    is_brief: bool = False


def ingest(job: Job, run_task: RunTask = run_directly, alert: Alert = stay_silent) -> Outcome:
    """Run an ingest job and return its outcome.

    Each checkpoint, and each run of batches between checkpoints, is executed through `run_task`.
    """
    started, given = monotonic(), dict(job.settings)
    nodes, address = given.pop("nodes", None), given.pop("address", None)
    if given.get("standby") and not job.source.startswith("kafka:"):
        raise InputError("--standby needs a Kafka source")
    with stop_signal() as stop, ExitStack() as opened:
        answers = open_writer(Path(job.store), given, is_brief=job.is_brief)
        coordinator = opened.enter_context(closing(answers.coordinator))
        opened.enter_context(ingesting(Path(job.store), is_stream=not Path(job.source).is_file()))
        before, ingestor, stopwatch = coordinator.status(), coordinator.ingestor, coordinator.stopwatch
        coordinator.pipeline.run_task = run_task
        topics = result_topics(coordinator.settings.result_topics, job.source)
        group = coordinator.settings.group or f"attrwalk-{coordinator.store.head.id}"
        settings = coordinator.settings.model_copy(update={"group": group})
        with stopwatch.stage("read"):
            source = open_source(job.source, settings, ingestor.progress(), job.until_caught_up)
        opened.enter_context(closing(source))
        coordinator.note_source(job.source, "lagging", source.remaining or 0)
        if address:
            from attrwalk_stream.serving.server import serving

            opened.enter_context(serving(partial(dispatch, answers), Path(job.store), Address(**address)))
        publisher = (Standby if settings.standby else Publisher)(coordinator, topics, job.source)
        opened.callback(publisher.close)
        advance = opened.enter_context(progress("Ingesting", source.remaining))
        loop = _Loop(job, coordinator, source, publisher, Watch(alert, before), stop, advance, nodes)
        while not loop.is_over:
            run_task("consume", loop.until_a_checkpoint_is_due)
            run_task("checkpoint", coordinator.checkpoint)

    status = coordinator.store.status()
    if rejected := status["dead_letters_ever"] - before["dead_letters_ever"]:
        log.warning("Bad records kept as dead letters: %s. See `attrwalk export dead-letters`.", f"{rejected:,}")
    for name in coordinator.ingestor.own.never_given():
        log.warning("No node has the attribute %r that the settings name", name)
    if status.get("held") and not source.remaining:
        log.warning("The last event is more than a window ahead. It is kept, and counts once another confirms it.")
    if stop.is_set() and source.remaining:
        log.warning("Stopped with %s records still to read. The next run goes on from here.", f"{source.remaining:,}")
    seconds = monotonic() - started
    known = source.skipped_as_read + status["duplicates"] - before["duplicates"]
    return Outcome(status["events"] - before["events"], seconds, dict(stopwatch.seconds), status, stop.is_set(), known)


@dataclass
class _Loop:
    job: Job
    coordinator: Coordinator
    source: Source
    publisher: Publisher | Standby
    watch: Watch
    stop: threading.Event
    advance: Callable[[int], None]
    nodes: str | None  # the node table to read, or None once it has been read
    is_over: bool = False

    def until_a_checkpoint_is_due(self) -> None:
        coordinator = self.coordinator
        while not self.is_over and not coordinator.checkpoint_is_due:
            with coordinator.stopwatch.stage("read"):
                batch = self.source.next_batch()
            if self.nodes and (len(batch.records) or batch.is_last):
                self.coordinator.ingestor.check(batch)
                log.info(
                    "Nodes with new attributes: %s", f"{self.coordinator.set_attributes(self.nodes, batch.records):,}"
                )
                self.nodes = None
            is_stopping = self.stop.is_set() and not self.source.stop()
            # At a stop, events that wait for votes are decided as at the end of the input, unless votes are in sight.
            self.coordinator.consume(replace(batch, is_last=True) if is_stopping and not batch.lag else batch)
            self.source.committed(batch)
            self._report(batch)
            with coordinator.stopwatch.stage("publish"):
                self._publish(batch)
            self.is_over = batch.is_last or is_stopping

    def _report(self, batch: Batch) -> None:
        state = "stalled" if batch.is_stalled else "lagging" if batch.lag else "caught up"
        self.coordinator.note_source(batch.source, state, batch.lag)
        self.watch.look_at(self.coordinator.status())
        self.advance(len(batch.records))

    def _publish(self, batch: Batch) -> None:
        """Send the outbox. Continuous ingest blocks while that fails, so that the outbox cannot grow without bound."""
        while True:
            try:
                return self.publisher.drain(batch.positions)
            except SourceError as error:
                if self.job.until_caught_up or not self.job.source.startswith("kafka:"):
                    raise
                log.warning("Results cannot be sent (%s); they are kept, and ingest waits", error)
                self.coordinator.source_status = self.coordinator.source_status | {"source": "stalled"}
                self.watch.look_at(self.coordinator.status())
                if self.stop.wait(RETRY_SECONDS):
                    return None

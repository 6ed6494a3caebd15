"""Moves batches from a source into a store until the source ends or a signal asks to stop."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from time import monotonic
from typing import Any

from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import SourceError
from attrwalk_stream.orchestration.alerts import Alert, Watch, stay_silent
from attrwalk_stream.orchestration.publisher import Publisher, result_topics
from attrwalk_stream.pipeline import RunTask, run_directly
from attrwalk_stream.progress import progress
from attrwalk_stream.serving.address import Address
from attrwalk_stream.signals import stop_signal
from attrwalk_stream.sources.addresses import open_source
from attrwalk_stream.sources.base import Batch, Source

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Outcome:
    new_events: int
    seconds: float
    stage_seconds: dict[str, float]
    status: dict[str, Any]
    was_stopped: bool = False


@dataclass(frozen=True)
class Job:
    source: str
    store: str
    settings: dict[str, Any]  # `Engine.open`'s, and perhaps a table of `nodes` and an `address` to serve at
    until_caught_up: bool
    is_brief: bool = False


def ingest(job: Job, run_task: RunTask = run_directly, alert: Alert = stay_silent) -> Outcome:
    """Each checkpoint-sized piece of work goes through `run_task`."""
    started, given = monotonic(), dict(job.settings)
    nodes, address = given.pop("nodes", None), given.pop("address", None)
    with (
        stop_signal() as stop,
        Engine.open(job.store, is_brief=job.is_brief, **given) as engine,
        ExitStack() as opened,
    ):
        before, intake, stopwatch = engine.status(), engine.intake, engine.keeper.stopwatch
        engine.pipeline.run_task = run_task
        topics = result_topics(engine.settings.result_topics, job.source)
        settings = engine.settings.model_copy(
            update={"group": engine.settings.group or f"attrwalk-{engine.keeper.store.head.id}"}
        )
        with stopwatch.stage("read"):
            source = open_source(job.source, settings, intake.clock, intake.positions, job.until_caught_up)
        opened.enter_context(closing(source))
        engine.note_source(job.source, "lagging", source.remaining or 0)
        answers = cache(partial(_answers, engine))
        engine.more_operations["answer"] = lambda question, arguments: answers()(question, arguments)
        if address:
            from attrwalk_stream.serving.server import serving

            opened.enter_context(serving(answers(), Path(job.store), Address(**address)))
        publisher = opened.enter_context(closing(Publisher(engine, topics)))
        advance = opened.enter_context(progress("Ingesting", source.remaining))
        loop = _Loop(job, engine, source, publisher, Watch(alert, before), stop, advance, nodes)
        while not loop.is_over:
            run_task("consume", loop.until_a_checkpoint_is_due)
            run_task("checkpoint", engine.checkpoint)

    status = engine.keeper.store.status()
    if rejected := status["dead_letters_ever"] - before["dead_letters_ever"]:
        log.warning("Bad records kept as dead letters: %s. See `attrwalk export dead-letters`.", f"{rejected:,}")
    late = status.get("late", 0) - before.get("late", 0)
    if 2 * late > status["events"] - before["events"] and not job.source.startswith("kafka:"):
        log.warning(
            "%s of these events are older than the store's newest. If it had them, they now count twice.", f"{late:,}"
        )
    for name in intake.own.never_given():
        log.warning("No node has the attribute %r that the settings name", name)
    if status.get("held"):
        log.warning("The last events are more than a window ahead. They are kept, and count once others confirm them.")
    if stop.is_set() and source.remaining:
        log.warning("Stopped with %s records still to read. The next run goes on from here.", f"{source.remaining:,}")
    seconds = monotonic() - started
    return Outcome(status["events"] - before["events"], seconds, dict(stopwatch.seconds), status, stop.is_set())


def _answers(engine: Engine) -> Callable[[str, dict[str, Any]], Any]:
    from attrwalk_stream.serving.answers import Answers  # only a run that is asked pays for loading the tasks

    return Answers(engine)


@dataclass
class _Loop:
    job: Job
    engine: Engine
    source: Source
    publisher: Publisher
    watch: Watch
    stop: threading.Event
    advance: Callable[[int], None]
    nodes: str | None  # a table that is yet to be read
    is_over: bool = False

    def until_a_checkpoint_is_due(self) -> None:
        keeper = self.engine.keeper
        while not self.is_over and not keeper.checkpoint_is_due:
            with keeper.stopwatch.stage("read"):
                batch = self.source.next_batch()
            if self.nodes and (len(batch.records) or batch.is_last):
                self.engine.intake.check(batch)
                log.info("Nodes with new attributes: %s", f"{self.engine.set_attributes(self.nodes, ahead_of=batch):,}")
                self.nodes = None
            self.engine.consume(batch)
            self.source.committed(batch)
            self._report(batch)
            with keeper.stopwatch.stage("publish"):
                self._publish()
            self.is_over = batch.is_last or self.stop.is_set()

    def _report(self, batch: Batch) -> None:
        state = "stalled" if batch.is_stalled else "lagging" if batch.lag else "caught up"
        self.engine.note_source(batch.source, state, batch.lag)
        self.watch.look_at(self.engine.status())
        self.advance(len(batch.records))

    def _publish(self) -> None:
        """Ingest waits for the results' broker, or the outbox would grow without bound."""
        while True:
            try:
                return self.publisher.drain()
            except SourceError as error:
                if self.job.until_caught_up or not self.job.source.startswith("kafka:"):
                    raise
                log.warning("Results cannot be sent (%s); they are kept, and ingest waits", error)
                self.engine.source_status = self.engine.source_status | {"source": "stalled"}
                self.watch.look_at(self.engine.status())
                if self.stop.wait(RETRY_SECONDS):
                    return None

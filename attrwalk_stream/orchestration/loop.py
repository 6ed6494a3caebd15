"""Moves batches from a source into a store until the source ends or a signal asks to stop."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any

from attrwalk_stream.engine import Engine
from attrwalk_stream.pipeline import RunTask, run_directly
from attrwalk_stream.progress import progress
from attrwalk_stream.sources.addresses import open_source
from attrwalk_stream.sources.base import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    new_events: int
    seconds: float
    stage_seconds: dict[str, float]
    status: dict[str, Any]


def ingest(
    address: str, store: str, settings: dict[str, Any], until_caught_up: bool, run_task: RunTask = run_directly
) -> Outcome:
    """Each checkpoint-sized piece of work goes through `run_task`."""
    started = monotonic()
    with Engine.open(store, **settings) as engine:
        before = engine.status()
        engine.pipeline.run_task = run_task
        with engine.stopwatch.stage("read"):
            intake = engine.intake
            source = open_source(address, engine.settings, intake.clock, intake.positions, until_caught_up)
        with closing(source), _stop_signal() as stop, progress("Ingesting", source.remaining) as advance:
            finished = False
            while not finished:
                finished = run_task("consume", lambda: _consume(engine, source, stop, advance))
                run_task("checkpoint", engine.checkpoint)

    status = engine.status()
    if rejected := status["dead_letters"] - before["dead_letters"]:
        log.warning("Bad records kept as dead letters: %s. See `attrwalk export dead-letters`.", f"{rejected:,}")
    if status.get("held"):
        log.warning("The last event is more than a window ahead. It is kept, and counts once another confirms it.")
    return Outcome(status["events"] - before["events"], monotonic() - started, dict(engine.stopwatch.seconds), status)


def _consume(engine: Engine, source: Source, stop: threading.Event, advance: Callable[[int], None]) -> bool:
    """Consume until a checkpoint is due. Returns whether the run is over."""
    consumed = 0
    while not stop.is_set():
        with engine.stopwatch.stage("read"):
            batch = source.next_batch()
        engine.consume(batch)
        advance(len(batch.records))
        consumed += len(batch.records)
        if batch.is_last:
            break
        if consumed and engine.checkpoint_is_due:
            return False
    return True


@contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM ends the run after the batch in hand. A second one ends it at once."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    in_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

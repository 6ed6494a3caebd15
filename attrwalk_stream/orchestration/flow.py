"""The ingest loop as Prefect flows."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.runtime import deployment

from attrwalk_stream.connectors.kafka.topic import topics_at
from attrwalk_stream.errors import SourceError
from attrwalk_stream.orchestration.loop import Job, Outcome, ingest
from attrwalk_stream.orchestration.retries import restart_after_crash, retried
from attrwalk_stream.orchestration.tasks import run_as_task
from attrwalk_stream.orchestration.watchdog import Watchdog, protected
from attrwalk_stream.store.access import status_of
from attrwalk_stream.store.files import is_store
from attrwalk_stream.store.lock import StoreBusyError
from attrwalk_stream.system.signals import stop_with_parent
from attrwalk_stream.system.tuning import tuned_for_reading_ahead

COUNTS = ("events", "nodes", "edges", "roles", "dead_letters", "duplicates", "tombstones", "refits", "tokens")
POLL_SECONDS = 1.0


@flow(name="attrwalk-ingest", persist_result=False, on_crashed=[restart_after_crash])
def ingest_flow(
    source: str,
    store: str,
    settings: dict[str, Any] | None = None,
    until_caught_up: bool = False,
    is_patient: bool = False,
    last_delay: float = 0,
) -> Outcome:
    """Ingest a file, standard input or a Kafka topic into a store.

    With `is_patient`, a failure is retried with a back-off, and a deployed run that crashes is followed by a new one.
    `last_delay` carries the back-off to that run.
    """
    _watch_a_deployed_run()
    attempt = partial(_reported, Job(source, store, settings or {}, until_caught_up))
    return retried(attempt, source, Path(store)) if is_patient else attempt()


@flow(name="attrwalk-catch-up", persist_result=False)
def catch_up_flow(source: str, store: str, settings: dict[str, Any] | None = None) -> None:
    """Ingest up to the source's current end. If the store's writer is already reading that source, wait for it."""
    _watch_a_deployed_run()
    is_done = _writer_has_caught_up(source)
    while True:
        status = status_of(Path(store)) if is_store(store) else {}
        if status.get("reading") == source:
            if is_done(status):
                return
            if status["source"] == "stalled":
                raise SourceError(f"the writer of {store} is stalled, {status['lag']:,} records behind")
        else:
            try:
                _reported(Job(source, store, settings or {}, until_caught_up=True, is_brief=True))
                return
            except StoreBusyError:
                if status.get("reading"):  # the writer is reading another source, not just starting up
                    raise
        time.sleep(POLL_SECONDS)


def _watch_a_deployed_run() -> None:
    """Make a deployed run's process end when it is asked to, and a served one's also when `deploy` ends."""
    context = FlowRunContext.get()
    run = context and context.flow_run
    if run and run.deployment_id and threading.current_thread() is threading.main_thread():
        Watchdog()
        if not run.work_pool_name:
            stop_with_parent()


def _writer_has_caught_up(source: str) -> Callable[[dict[str, Any]], bool]:
    if not source.startswith("kafka:"):
        return lambda status: status["lag"] == 0
    ends = dict(topic.present_end() for topic in topics_at(source))

    def is_done(status: dict[str, Any]) -> bool:
        return all(
            status["positions"].get(key, {}).get("offsets", {}).get(str(partition), 0) >= end
            for key, own in ends.items()
            for partition, end in own.items()
        )

    return is_done


def _reported(job: Job) -> Outcome:
    folder = Path(job.store).resolve()
    resource = {"prefect.resource.id": f"attrwalk.store.{folder.name}", "prefect.resource.name": str(folder)}

    def alert(name: str, details: dict[str, Any]) -> None:
        emit_event(name, resource, payload=details)

    # Tuning is process-wide, so apply it only to a deployment's run, which has its own process.
    with tuned_for_reading_ahead() if deployment.id and job.source.startswith("kafka:") else nullcontext():
        outcome = protected(partial(ingest, job, run_as_task, alert))
    measures = {
        "new_events": outcome.new_events,
        **{name: outcome.status.get(name, 0) for name in COUNTS},
        **{f"seconds in {stage}": round(seconds, 3) for stage, seconds in outcome.stage_seconds.items()},
        "seconds in all": round(outcome.seconds, 3),
    }
    create_table_artifact(
        [{"measure": name, "value": value} for name, value in measures.items()],
        key="attrwalk-ingest",
        description="Counts in the store after this run, and the time of each stage.",
    )
    return outcome

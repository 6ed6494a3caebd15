"""Keeps deployed ingest up: after an error it is tried again in its process, and after a crash in a new flow run."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas import FlowRun
from prefect.states import Scheduled

from attrwalk_stream.errors import AttrwalkError, BrokerAwayError
from attrwalk_stream.store.access import status_of
from attrwalk_stream.store.lock import StoreBusyError

FIRST_SECONDS, MOST_SECONDS = 5, 300
HEALTHY_SECONDS = 600
"""After an attempt that lasted this long, the back-off starts over."""


def next_delay(last_delay: float, lasted: float) -> float:
    """Return the seconds to wait after an attempt that failed after `lasted` seconds. The first `last_delay` is 0."""
    return FIRST_SECONDS if lasted >= HEALTHY_SECONDS else min(max(2 * last_delay, FIRST_SECONDS), MOST_SECONDS)


def retried[Result](attempt: Callable[[], Result], source: str, store: Path) -> Result:
    """Call `attempt` until it succeeds, or until it is clear that another writer is reading the same source.

    Prefect's own retries of a flow have no back-off, and need its server to be up.
    """
    delay, heard = 0.0, None
    while True:
        started = time.monotonic()
        try:
            return attempt()
        except Exception as error:
            if isinstance(error, StoreBusyError) and not error.writer.is_brief:
                earlier, heard = heard, _last_report(source, store)
                if earlier and heard and heard > earlier:  # a writer that is stopping reports no more
                    raise
            # Looking for the broker or the lock costs nothing, so it needs no back-off.
            is_waiting = isinstance(error, BrokerAwayError | StoreBusyError)
            delay = FIRST_SECONDS if is_waiting else next_delay(delay, time.monotonic() - started)
            is_bug = not isinstance(error, AttrwalkError)
            get_run_logger().error("%s; trying again in %d s", error, delay, exc_info=is_bug)
        time.sleep(delay)


def restart_after_crash(flow: Any, flow_run: FlowRun, state: Any) -> None:
    """Schedule a new run in place of a patient one whose process died. Prefect calls this hook by keyword."""
    if not (flow_run.deployment_id and flow_run.parameters.get("is_patient")):
        return
    now = datetime.now(UTC)
    delay = next_delay(flow_run.parameters.get("last_delay", 0), (now - (flow_run.start_time or now)).total_seconds())
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            flow_run.deployment_id,
            parameters=flow_run.parameters | {"last_delay": delay},
            state=Scheduled(scheduled_time=now + timedelta(seconds=delay)),
            idempotency_key=f"after-{flow_run.id}",  # both the run and its runner may report the crash
        )


def _last_report(source: str, store: Path) -> float | None:
    """Return when the store's writer last reported on this source, or None if it is not reading it."""
    with suppress(AttrwalkError):
        if (status := status_of(store)).get("reading") == source:
            return status["heard"]
    return None

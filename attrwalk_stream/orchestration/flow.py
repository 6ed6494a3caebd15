"""The ingest loop as a Prefect flow."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from attrwalk_stream.orchestration.loop import Outcome, ingest

COUNTS = ("events", "nodes", "edges", "roles", "dead_letters", "duplicates", "tombstones", "refits", "tokens")


@flow(name="attrwalk-ingest", persist_result=False)
def ingest_flow(
    source: str, store: str, settings: dict[str, Any] | None = None, until_caught_up: bool = False
) -> Outcome:
    """Ingest a file, standard input or a Kafka topic into a store."""
    outcome = ingest(source, store, settings or {}, until_caught_up, lambda name, work: _task(name)(work))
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


@cache
def _task(name: str) -> Callable[[Callable[[], Any]], Any]:
    # The work comes as a closure: Prefect would traverse and hash arguments that it can see into.
    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run(work: Callable[[], Any]) -> Any:
        return work()

    return run

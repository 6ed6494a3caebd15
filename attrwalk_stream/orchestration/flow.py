"""The ingest loop as a Prefect flow."""

from typing import Any

from prefect import flow
from prefect.artifacts import create_table_artifact

from attrwalk_stream.orchestration.loop import Outcome, ingest
from attrwalk_stream.orchestration.tasks import run_as_task

COUNTS = ("events", "nodes", "edges", "roles", "dead_letters", "duplicates", "tombstones", "refits", "tokens")


@flow(name="attrwalk-ingest", persist_result=False)
def ingest_flow(
    source: str, store: str, settings: dict[str, Any] | None = None, until_caught_up: bool = False
) -> Outcome:
    """Ingest a file, standard input or a Kafka topic into a store."""
    outcome = ingest(source, store, settings or {}, until_caught_up, run_as_task)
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

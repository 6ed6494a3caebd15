"""Maintenance flows for a store. If it has a running writer, they send their requests to that writer."""

from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_table_artifact

from attrwalk_stream.queries.client import perform
from attrwalk_stream.store.access import status_of
from attrwalk_stream.store.files import require_store
from attrwalk_stream.store.reports import next_report


@flow(name="attrwalk-refit", persist_result=False)
def refit_flow(store: str) -> None:
    """Refit the roles and retrain the scorer now."""
    status = perform(Path(store), "refit")
    _record("attrwalk-refit", {name: status[name] for name in ("events", "roles", "refits", "drift")})


@flow(name="attrwalk-upkeep", persist_result=False)
def upkeep_flow(store: str) -> None:
    """Write a checkpoint, drop data past the retention period, and reclaim free space."""
    before = status_of(Path(store))["store_bytes"]
    _record("attrwalk-upkeep", {"bytes before": before, "bytes after": perform(Path(store), "compact")["store_bytes"]})


@flow(name="attrwalk-report", persist_result=False)
def report_flow(store: str, options: dict[str, Any] | None = None) -> None:
    """Evaluate the store's log, and keep the report in its folder `reports`."""
    from attrwalk_stream.orchestration.evaluation_flow import evaluate_flow

    require_store(Path(store))
    evaluate_flow(store, str(next_report(Path(store))), options or {"seeds": 1})


def _record(key: str, measures: dict[str, Any]) -> None:
    create_table_artifact([{"measure": name, "value": value} for name, value in measures.items()], key)

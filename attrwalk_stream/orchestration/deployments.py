"""One store's six deployments, served by this process or handed to a work pool."""

import re
import threading
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from prefect import serve
from prefect.client.orchestration import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType

from attrwalk_stream.errors import InputError
from attrwalk_stream.orchestration.alerts_flow import alerts_flow
from attrwalk_stream.orchestration.flow import catch_up_flow, ingest_flow
from attrwalk_stream.orchestration.server import require_configured_server
from attrwalk_stream.orchestration.upkeep_flows import refit_flow, report_flow, upkeep_flow
from attrwalk_stream.orchestration.watchdog import Watchdog

POLL_SECONDS = 2


@dataclass
class Plan:
    source: str
    store: Path
    settings: dict[str, Any]
    name: str
    intervals: dict[str, timedelta | None]  # by flow; None means on demand only
    continuous: bool = True
    work_pool: str | None = None
    alerts_to: Path | None = None  # by default a folder beside the store
    alert_budget: int = 50

    def __post_init__(self) -> None:
        # Prefect refuses some of these, puts the others into URLs unescaped, and drops a final ".py".
        self.name = re.sub(r"[/%&<>#?\x00-\x1f\x7f]|\.(?=py$)|^\.(?=\.?$)", "-", self.name)


def deployments(plan: Plan) -> dict[str, RunnerDeployment]:
    """Return a plan's deployments by name.

    They have no concurrency limits: a crashed run would keep its slot, and the store's lock allows only one writer.
    """
    store = {"store": str(plan.store.resolve())}
    source = plan.source if plan.source.startswith("kafka:") else str(Path(plan.source).resolve())
    reading = store | {"source": source, "settings": plan.settings}
    period = plan.intervals.get("alerts") or timedelta(days=1)
    folder = plan.alerts_to or plan.store.resolve().with_name(f"{plan.store.resolve().name}-alerts")
    alerts = {"folder": str(folder.resolve()), "last": f"{period.total_seconds():.0f}s", "budget": plan.alert_budget}
    flows: dict[str, tuple[Any, dict[str, Any]]] = {
        "ingest": (ingest_flow, reading | {"is_patient": True}),
        "catch-up": (catch_up_flow, reading),
        "refit": (refit_flow, store),
        "report": (report_flow, store),
        "upkeep": (upkeep_flow, store),
        "alerts": (alerts_flow, store | alerts),
    }
    return {
        name: flow.to_deployment(
            plan.name,
            parameters=parameters,
            interval=plan.intervals.get(name),
            tags=["attrwalk"],
            work_pool_name=plan.work_pool,
            entrypoint_type=EntrypointType.MODULE_PATH,  # a worker needs the package, and no checkout
        )
        for name, (flow, parameters) in flows.items()
    }


def deploy(*plans: Plan) -> None:
    """Create the deployments and start continuous ingest. Serve those without a work pool until interrupted."""
    require_configured_server()
    served: list[RunnerDeployment] = []
    for plan in plans:
        made = deployments(plan)
        with get_client(sync_client=True) as client:
            _refuse_to_replace_another_stores(client, plan)
            _require_work_pool(client, plan.work_pool)
            ids: dict[str, Any] = {name: deployment.apply() for name, deployment in made.items()}
            if plan.continuous and plan.source.startswith("kafka:"):
                client.create_flow_run_from_deployment(ids["ingest"])
        served += [] if plan.work_pool else made.values()
    if served:
        if threading.current_thread() is threading.main_thread():
            Watchdog()
        serve(*served, print_starting_message=False, query_seconds=POLL_SECONDS)


def _require_work_pool(client: Any, name: str | None) -> None:
    try:
        if name:
            client.read_work_pool(name)
    except ObjectNotFound:
        raise InputError(f"there is no work pool {name!r}; `prefect work-pool create` makes one") from None


def _refuse_to_replace_another_stores(client: Any, plan: Plan) -> None:
    try:
        theirs = client.read_deployment_by_name(f"{ingest_flow.name}/{plan.name}").parameters["store"]
    except ObjectNotFound:
        return
    if theirs != str(plan.store.resolve()):
        raise InputError(f"the deployments named {plan.name!r} belong to the store {theirs}; choose another --name")

"""Queries that need the whole graph: similar nodes, roles and anomalies."""

import threading
from dataclasses import dataclass
from time import monotonic

import pandas as pd

from attrwalk_stream.analysis import discovery
from attrwalk_stream.analysis.evidence import Evidence, Request
from attrwalk_stream.analysis.node_profiles import NodeProfiles, profiles_of_view
from attrwalk_stream.errors import UnknownError
from attrwalk_stream.queries import roles
from attrwalk_stream.queries.json_values import Values, records
from attrwalk_stream.runtime.coordinator import Coordinator

WORK_PER_SURVEY = 10
"""During ingest, surveys are spaced so that they take at most a tenth of the time."""
QUIET_SECONDS = 1.0


@dataclass
class Survey:
    """A copy of the whole graph's profiles and recent events, as of one commit."""

    stamp: Values
    version: int
    profiles: NodeProfiles | None  # None while the store has no nodes
    evidence: Evidence
    role_sizes: Values
    fresh_until: float


class Surveys:
    """Answers from the latest survey, and takes a new one when that is stale."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._surveying = coordinator, threading.Lock()
        self._latest: Survey | None = None

    def similar(self, node: str, kind: str | None, k: int) -> Values:
        survey = self.latest()
        if not (survey.profiles and survey.profiles.places_of(node, kind).size):
            survey = self.latest(at_once=True)
        return survey.stamp | {"node": node, "results": records(discovery.similar(survey.profiles, node, k, kind=kind))}

    def roles(self) -> Values:
        survey = self.latest()
        return survey.stamp | roles.role_map(survey.profiles) | {"sizes": survey.role_sizes}

    def members(self, role: int, k: int) -> Values:
        survey = self.latest()
        if not survey.profiles or role not in survey.profiles.roles:
            raise UnknownError(f"role {role} has no members")
        return survey.stamp | {"role": role, "results": roles.members(survey.profiles, role, k)}

    def anomalies(
        self, k: int | None, type: str | None, last: str | None, threshold: float | None, budget: int | None
    ) -> Values:
        request, survey = Request.of(k, type, last, threshold, budget), self.latest()
        found = survey.evidence.anomalies(survey.profiles, request) if survey.profiles else pd.DataFrame()
        return survey.stamp | {"results": records(found)}

    def latest(self, at_once: bool = False) -> Survey:
        """Return the latest survey. During ingest it may be from an earlier commit, unless `at_once` is set."""
        coordinator = self._coordinator
        with self._surveying:
            last, now = self._latest, monotonic()
            is_busy = now < coordinator.changed_at + QUIET_SECONDS and not at_once
            if (
                last
                and last.stamp["revision"] == coordinator.store.head.revision
                and (last.version == coordinator.version or (is_busy and now < last.fresh_until))
            ):
                return last
            with coordinator.reading() as view:
                started = monotonic()
                profiles = profiles_of_view(view) if coordinator.status()["nodes"] else None
                parts = view.stamp, coordinator.version, profiles, Evidence.of(view), roles.sizes_over_time(view)
            self._latest = Survey(*parts, fresh_until=started + WORK_PER_SURVEY * (monotonic() - started))
            return self._latest

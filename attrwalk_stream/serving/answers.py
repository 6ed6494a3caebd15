"""What the API says, as JSON values. Each answer is exact as of the one commit that it names."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import tables, tasks
from attrwalk_stream.advisor import Wish
from attrwalk_stream.arrays import NEVER
from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import UnknownError
from attrwalk_stream.serving import node_view, role_view
from attrwalk_stream.serving.pulse import with_state
from attrwalk_stream.serving.values import Values, records
from attrwalk_stream.tasks.census import Census, census_of
from attrwalk_stream.tasks.unusual import TYPES, Evidence, start_of

WORK_PER_SURVEY = 10
"""During ingest, what takes the whole graph is worked out again only so often that it takes a tenth of the time."""
QUIET_SECONDS = 1.0
SHOWN_READINGS, SHOWN_LETTERS, SHOWN_BYTES = 500, 20, 300


@dataclass
class Survey:
    """The whole graph as of one commit."""

    stamp: Values
    version: int
    census: Census | None  # None while the store has no nodes
    evidence: Evidence
    role_sizes: Values
    fresh_until: float


class Answers:
    """Any thread may ask."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._surveying = engine, threading.Lock()
        self._survey: Survey | None = None
        self._letters: Values | None = None

    def __call__(self, name: str, arguments: Values) -> Values:
        questions: list[Callable[..., Values]] = [self.status, self.stream, self.recommend, self.score, self.search]
        questions += [self.node, self.similar, self.roles, self.members, self.anomalies]
        return {question.__name__: question for question in questions}[name](**arguments)

    def keep_what_needs_the_store(self) -> None:
        """For an engine that is about to let go of it."""
        self._letters = self._dead_letters()
        self._surveyed()

    def status(self) -> Values:
        return with_state(self.engine.status())

    def stream(self) -> Values:
        with self.engine.reading():
            accuracy = tables.live_accuracy(self.engine.pipeline, self.engine.intake.clock)
            rows = np.unique(np.linspace(0, len(accuracy) - 1, min(len(accuracy), SHOWN_READINGS)).astype(int))
            return self._stamp | {"accuracy": records(accuracy.take(rows))} | (self._letters or self._dead_letters())

    def recommend(self, node: str, kind: str | None, k: int, new_only: bool, explain: bool) -> Values:
        with self.engine.advising() as advisor:
            best, is_known = advisor.for_node(node, kind, Wish(k, new_only, explain))
            return self._stamp | {"node": node, "known": is_known, "results": best.to_pylist()}

    def score(self, pairs: list[Values]) -> Values:
        with self.engine.reading():
            return self._stamp | {"scores": self.engine.score(pairs).tolist()}

    def search(self, text: str, k: int) -> Values:
        numbers = node_view.numbers_like(self.engine.intake.nodes, text)  # a scan, for which ingest need not wait
        with self.engine.reading():
            return self._stamp | {"results": node_view.found(self.engine, numbers, text, k)}

    def node(self, node: str, kind: str | None) -> Values:
        with self.engine.reading():
            return self._stamp | node_view.of(self.engine, node_view.index_of(self.engine, node, kind))

    def similar(self, node: str, kind: str | None, k: int) -> Values:
        with self.engine.reading():
            node_view.index_of(self.engine, node, kind)
        survey = self._surveyed()
        if not (survey.census and survey.census.places_of(node, kind).size):
            survey = self._surveyed(at_once=True)
        return survey.stamp | {"node": node, "results": records(tasks.similar(survey.census, node, k, kind=kind))}

    def roles(self) -> Values:
        survey = self._surveyed()
        return survey.stamp | role_view.of(survey.census) | {"sizes": survey.role_sizes}

    def members(self, role: int, k: int) -> Values:
        survey = self._surveyed()
        if not survey.census or role not in survey.census.roles:
            raise UnknownError(f"role {role} has no members")
        return survey.stamp | {"role": role, "results": role_view.members(survey.census, role, k)}

    def anomalies(self, k: int, type: str | None, last: str | None) -> Values:
        survey = self._surveyed()
        since = start_of(last, survey.evidence) if survey.census else NEVER
        found = (
            survey.evidence.anomalies(survey.census, k, [type] if type else TYPES, since)
            if survey.census
            else pd.DataFrame()
        )
        return survey.stamp | {"results": records(found)}

    @property
    def _stamp(self) -> Values:
        head = self.engine.keeper.store.head
        return {"commit": head.events, "revision": head.revision}

    def _surveyed(self, at_once: bool = False) -> Survey:
        engine, keeper = self.engine, self.engine.keeper
        with self._surveying:
            last, now = self._survey, monotonic()
            is_busy = now < keeper.changed_at + QUIET_SECONDS and not at_once
            if (
                last
                and last.stamp["revision"] == keeper.store.head.revision
                and (last.version == keeper.version or (is_busy and now < last.fresh_until))
            ):
                return last
            with engine.reading():
                started, census = monotonic(), census_of(engine) if engine.status()["nodes"] else None
                parts = self._stamp, keeper.version, census, Evidence.of(engine), role_view.sizes_over_time(engine)
            self._survey = Survey(*parts, fresh_until=started + WORK_PER_SURVEY * (monotonic() - started))
            return self._survey

    def _dead_letters(self) -> Values:
        read = self.engine.keeper.store.read
        reasons = read(
            "SELECT reason, count(*) AS count FROM dead_letters GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?", SHOWN_LETTERS
        )
        query = (
            "SELECT source, partition, position, reason, raw FROM internal.dead_letters ORDER BY serial DESC LIMIT ?"
        )
        latest: pa.Table = read(query, SHOWN_LETTERS)
        texts = [
            row | {"raw": (row["raw"] or b"")[:SHOWN_BYTES].decode("utf-8", "backslashreplace")}
            for row in latest.to_pylist()
        ]
        return {"reasons": reasons.to_pylist(), "dead_letters": texts}

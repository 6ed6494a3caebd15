"""The stages, left to right: graph → roles → walks → Skip-Gram → scorer. Arrays in, arrays out.

Learning happens at fixed positions in the log and is seeded by position, so one order of events
gives one model however the events were cut into batches.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.embedding.walks import walks_around
from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.predictor import Predictor
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.roles.assignment import Assignment
from attrwalk_stream.roles.bins import ALL_COLUMNS, STRUCTURAL_COLUMNS, exact_bins
from attrwalk_stream.roles.factor import FactorPhi
from attrwalk_stream.settings import Settings
from attrwalk_stream.stopwatch import Stopwatch

LONGEST_STEP = 4_096
LONGEST_WAIT_FOR_REFIT = 65_536
LONGEST_WAIT_FOR_SCORER = 131_072
SWEPT_PER_EVENT = 0.25
TOKENS_PER_STEP = 8_192
TOKENS_PER_EARLY_EVENT = 32
WALK_LENGTH = 8
REFIT_SAMPLE = 4_096

RunTask = Callable[[str, Callable[[], Any]], Any]


def run_directly(name: str, work: Callable[[], Any]) -> Any:
    return work()


def _after(position: int, longest_wait: int) -> int:
    """When something is next due: after half as many events again, at first."""
    return position + min(max(position // 2, 1), longest_wait)


class Pipeline(Stateful):
    SAVED = ("graph", "assignment", "predictor", "position", "last_step", "next_refit", "next_scorer")

    def __init__(self, settings: Settings, stopwatch: Stopwatch) -> None:
        self.settings, self.stopwatch = settings, stopwatch
        columns = STRUCTURAL_COLUMNS if settings.structural else ALL_COLUMNS
        untrained = RoleVectors(settings.max_roles, settings.dimensions, settings.seed)
        self.graph = Graph(settings.undirected)
        self.assignment = Assignment(columns)
        self.predictor = Predictor(Model(FactorPhi(columns), untrained, Scorer()), settings.seed)
        self.position = self.last_step = self.next_refit = self.next_scorer = 0
        self.run_task: RunTask = run_directly
        """Runs the occasional heavy stages. An orchestrator may put its own here."""

    @property
    def model(self) -> Model:
        return self.predictor.model

    def apply(self, events: Events, kinds: np.ndarray, window: int, ticks_per_second: int) -> None:
        while events.size:
            next_step = _after(self.last_step, LONGEST_STEP)
            due = next_step - self.position
            now, events = events.between(0, due), events.between(due, events.size)
            with self.stopwatch.stage("graphlets"):
                step = self.graph.apply(now, kinds, window)
            with self.stopwatch.stage("history"):
                self.predictor.observe(self.graph, step, self.position, ticks_per_second)
            self.position += now.size
            if self.position == next_step:
                self._learn()
                self.last_step = next_step

    def score(self, queries: Queries, ticks_per_second: int) -> np.ndarray:
        return self.predictor.score(self.graph, queries, ticks_per_second)

    def _learn(self) -> None:
        rng = np.random.default_rng([self.settings.seed, self.position])
        graph, phi, vectors, scorer = self.graph, self.model.phi, self.model.roles, self.model.scorer
        affected = graph.affected.drain()

        if self.position >= self.next_refit:
            with self.stopwatch.stage("refit"):
                phi, parents = self.run_task("refit-roles", lambda: self._refit(affected, rng))
                vectors = vectors.inherited(phi.ids, parents)
            self.next_refit = _after(self.position, LONGEST_WAIT_FOR_REFIT)

        with self.stopwatch.stage("roles"):
            budget = math.ceil(SWEPT_PER_EVENT * (self.position - self.last_step))
            checked = np.union1d(affected, self.assignment.next_in_sweep(len(graph), budget))
            changed = np.union1d(affected, self.assignment.retype(graph, phi, checked))

        with self.stopwatch.stage("walks"):
            count = min(TOKENS_PER_STEP, TOKENS_PER_EARLY_EVENT * self.position) // WALK_LENGTH
            walks = walks_around(graph.graphlets.adjacency.lists, changed, count, WALK_LENGTH, rng)
            visited, visits = np.unique(walks, return_inverse=True)
            attributed = self.assignment.of(graph, phi, visited)[visits]

        with self.stopwatch.stage("skip-gram"):
            vectors = vectors.trained(attributed, _seed_from(rng))

        if self.position >= self.next_scorer:
            with self.stopwatch.stage("scorer"):
                examples, seed = self.predictor.examples, _seed_from(rng)
                if Scorer.can_learn_from(examples):
                    scorer = self.run_task("train-scorer", lambda: Scorer.trained(examples, seed))
                    self.next_scorer = _after(self.position, LONGEST_WAIT_FOR_SCORER)

        self.predictor.adopt(Model(phi, vectors, scorer, as_of=graph.history.newest))

    def _refit(self, affected: np.ndarray, rng: np.random.Generator) -> tuple[FactorPhi, np.ndarray]:
        """Fit φ to nodes from everywhere and from where things are happening, in equal parts."""
        everyone = self.predictor.sampler.nodes.items.array
        parts = [rng.choice(n, min(len(n), REFIT_SAMPLE), replace=False) for n in (everyone, affected)]
        sample = exact_bins(self.graph, np.concatenate(parts), self.model.phi.columns)
        if not len(sample):
            return self.model.phi, self.model.phi.ids
        roles = min(self.settings.max_roles, max(2, round(2 * math.sqrt(len(everyone)))))
        return self.model.phi.refitted(sample, roles, _seed_from(rng))


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))

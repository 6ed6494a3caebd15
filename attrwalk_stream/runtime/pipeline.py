"""The processing stages, on arrays: graph → roles → walks → Skip-Gram → scorer.

Learning happens at fixed positions in the log and is seeded by position, so the same sequence of events gives the same
model however it is split into batches.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.embedding.skipgram import Corpus, RoleVectors
from attrwalk_stream.embedding.walks import Bias, Walker
from attrwalk_stream.embedding.word2vec import new_seed
from attrwalk_stream.graph.events import Events, Frame, Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.renumbering import Renumbering
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import thread_count
from attrwalk_stream.numeric.state import AS_NEW, Stateful
from attrwalk_stream.patterns.features import PATTERNS
from attrwalk_stream.patterns.tracker import PatternTracker
from attrwalk_stream.prediction.background_training import NOT_TRAINING, BackgroundTraining
from attrwalk_stream.prediction.drift import DriftWatch
from attrwalk_stream.prediction.event_features import feature_table, with_features
from attrwalk_stream.prediction.examples import EVENT, OTHER
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.predictor import Asked, Predictor
from attrwalk_stream.prediction.recommend import Recommender
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.prediction.shortlist import Shortlist
from attrwalk_stream.prediction.training import MIN_EXAMPLES, challenge
from attrwalk_stream.roles.assignment import Assignment
from attrwalk_stream.roles.bins import exact_bins
from attrwalk_stream.roles.columns import column_weights
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.memory import give_memory_back
from attrwalk_stream.system.stopwatch import Stopwatch
from attrwalk_stream.system.threads import beside

LONGEST_STEP, EVENTS_WORTH_A_THREAD = 4_096, 500
LONGEST_WAIT_FOR_REFIT = 65_536
LONGEST_WAIT_FOR_SCORER, EVENTS_DURING_TRAINING = 262_144, 81_920
EXAMPLES_AFTER_DRIFT = 3_000
"""After a drift, a scorer is trained at once on only so many of the newest examples."""
YOUNG_UNTIL = 50_000
SETTLED_FROM, STEPS_PER_SETTLED_TRAINING = 200_000, 4
"""From `SETTLED_FROM` events on, vectors change slowly. Every step reassigns roles, but only some train on walks."""
SHORTEST_WAIT_FOR_PRUNING, PAIRS_PER_EVENT_OF_WAIT = 65_536, 8
SWEPT_PER_EVENT = 0.25
WALKS_PER_STEP = 512
WALK_LENGTH = 8
EVENTS_PER_WALK = 16
REFIT_SAMPLE = 4_096

type RunTask = Callable[[str, Callable[[], Any]], Any]
NOTHING_ASKED = Asked(
    Queries._make(np.zeros(0, kind) for kind in (np.int32, np.int32, np.int64, np.uint8)), np.zeros(0, np.int64)
)


class RoleChanges(NamedTuple):
    step: int
    position: int
    ts: int
    numbers: np.ndarray
    before: np.ndarray  # negative where the node had none
    after: np.ndarray


def run_directly(name: str, work: Callable[[], Any]) -> Any:
    return work()


def _wait(events: int, longest: int) -> int:
    """Return the number of events until the next run of a periodic task: half of `events`, from 1 to `longest`."""
    return min(max(events // 2, 1), longest)


class Pipeline(Stateful):
    """Runs events through the stages.

    Given a `model`, it does no training, and only keeps the graph, the history and the roles current.
    """

    SAVED = (
        *("graph", "assignment", "predictor", "shortlist", "training", "patterns"),
        *("position", "last_step", "next_refit", "next_scorer", "scorers_trained", "scorers_turned_down"),
        *("steps", "next_pruning", "role_shares", "drift", "drift_watch"),
    )
    STARTS: ClassVar = {"drift_watch": AS_NEW, "patterns": AS_NEW}

    def __init__(
        self, settings: Settings, stopwatch: Stopwatch, model: Model | None = None, columns: np.ndarray | None = None
    ) -> None:
        self.settings, self.stopwatch = settings, stopwatch
        first_model = model or Model.untrained(settings, columns)
        self.graph = Graph(settings.undirected, first_model.columns)
        self.predictor = Predictor(first_model, len(self.graph.columns), settings.seed, learns=model is None)
        self.assignment = Assignment(len(self.graph.columns), settings.max_roles)
        self.shortlist, self.training, self.drift_watch = Shortlist(), BackgroundTraining(), DriftWatch()
        self.patterns = PatternTracker()
        self.position = self.last_step = self.next_refit = self.next_scorer = 0
        self.scorers_trained = self.scorers_turned_down = 0
        self.steps, self.next_pruning = 0, SHORTEST_WAIT_FOR_PRUNING
        self.role_shares, self.drift = np.zeros(settings.max_roles), 0.0
        """Each role's share of event sources at the last refit, and how far the shares moved since the one before."""
        self.role_changes: list[RoleChanges] = []
        """The role changes since the start of the last `apply` call."""
        self.run_task: RunTask = run_directly
        """Runs the occasional expensive stages (refit, scorer training). An orchestrator may replace it."""

    @property
    def model(self) -> Model:
        return self.predictor.model

    def apply(
        self, events: Events, frame: Frame, asked: Asked = NOTHING_ASKED, patterns: list[np.ndarray] | None = None
    ) -> np.ndarray:
        """Run events through the stages. Returns the point-in-time answers to `asked`, whose `before` must ascend.

        If there is a list of `patterns`, the adds' rows of `PATTERNS` are appended to it.
        """
        answers, done, self.role_changes = [], 0, []
        while done < events.size:
            next_step = self.last_step + _wait(self.last_step, LONGEST_STEP)
            now = events.between(done, done + next_step - self.position)
            with self.stopwatch.stage("graphlets"):
                step = self.graph.link(now, frame.kinds, frame.window)
            is_large = now.size >= EVENTS_WORTH_A_THREAD and thread_count() > 1
            with beside(partial(self._count, step), is_worth_a_thread=is_large), self.stopwatch.stage("history"):
                rows = slice(*np.searchsorted(asked.before, [done, done + now.size]))
                due = asked._replace(queries=self._indexed(asked.queries.take(rows)), before=asked.before[rows] - done)
                self.patterns.observe(self.graph.history, step, frame.ticks_per_second, patterns)
                answers.append(self.predictor.observe(self.graph, step, self.position, frame.ticks_per_second, due))
            self.position, done = self.position + now.size, done + now.size
            if self.position == next_step:
                self._prune(frame.retention)
                self.step()
        return np.concatenate([part for part in answers if len(part)] or [np.zeros(0)])

    def apply_with_features(self, events: Events, frame: Frame, asked: Asked) -> tuple[np.ndarray, pa.Table]:
        """Run events through the stages. Returns the answers to `surprise.of_each`, and each add's features."""
        patterns = [np.zeros(0, PATTERNS)]
        answers = self.apply(events, frame, with_features(asked), patterns)
        return answers, feature_table(answers, np.concatenate(patterns))

    def features(self, queries: Queries, ticks_per_second: int) -> pa.Table:
        """Return the features that each pair would have as the next event."""
        queries = self._indexed(queries)
        asked = with_features(Asked(queries, np.zeros(len(queries.ts), np.int64)))
        answers = self.predictor.answer(self.graph, asked, ticks_per_second)
        return feature_table(answers, self.patterns.describe(queries.src, queries.dst, queries.ts, ticks_per_second))

    def score(self, queries: Queries, ticks_per_second: int) -> np.ndarray:
        return self.predictor.score(self.graph, self._indexed(queries), ticks_per_second)

    def recommender(self, ticks_per_second: int) -> Recommender:
        return Recommender(self.graph, self.predictor, self.shortlist, ticks_per_second)

    def forget(self, number: int, frame: Frame) -> None:
        [index] = self.graph.index_of(np.array([number])).tolist()
        if index != ABSENT:
            self._renumber(self.graph.without_node(index, frame))

    def step(self, *, refit: bool = False, retrain: bool = False) -> None:
        """Run one learning step. It refits φ and retrains the scorer when they are due or requested."""
        rng = np.random.default_rng([self.settings.seed, self.position])
        graph, phi, vectors, learns = self.graph, self.model.phi, self.model.roles, self.predictor.learns
        affected = graph.drain_affected()

        if learns and (refit or self.position >= self.next_refit):
            with self.stopwatch.stage("refit"):
                phi, parents = self.run_task("refit-roles", lambda: self._refitted(self.model.phi, rng))
                vectors = vectors.inherited(phi.ids, parents)
                self._measure_drift(self.model.phi, phi)
            self.next_refit = self.position + _wait(graph.history.adds, LONGEST_WAIT_FOR_REFIT)

        with self.stopwatch.stage("roles"):
            budget = math.ceil(SWEPT_PER_EVENT * (self.position - self.last_step))
            checked = np.union1d(affected, self.assignment.next_in_sweep(len(graph), budget))
            retyped, before = self.assignment.retype(graph, phi, checked)
            self.assignment.history.take_reading(self.steps, graph.history.watermark)
            changes = graph.numbers.array[retyped], before, self.assignment.roles.array[retyped]
            self.role_changes.append(RoleChanges(self.steps, self.position, graph.history.watermark, *changes))
            changed = np.union1d(affected, retyped)
            self.shortlist.update(graph, affected)
        self.predictor.accuracy.take_reading(self.position, graph.history.watermark)
        self.last_step, self.steps = self.position, self.steps + 1
        if not learns:
            return

        if self.position < SETTLED_FROM or self.steps % STEPS_PER_SETTLED_TRAINING == 0 or phi is not self.model.phi:
            vectors = self.trained(vectors, phi, changed, rng)
        with self.stopwatch.stage("offsets"):
            self.predictor.offsets.learn(graph, vectors, partial(self.assignment.of, graph, phi), rng)
        model = Model(self.model.attributes, phi, vectors, self.model.scorer, graph.history.moment)
        with self.stopwatch.stage("scorer"):
            examples = self.predictor.examples
            if (retrain or self.position >= self.next_scorer) and len(examples) >= MIN_EXAMPLES:
                adds = graph.history.adds
                is_young = adds < YOUNG_UNTIL
                self.next_scorer = self.position + (adds if is_young else min(2 * adds, LONGEST_WAIT_FOR_SCORER))
                self._train(model, new_seed(rng), len(examples), is_awaited=retrain or is_young)
            elif self.training.due == NOT_TRAINING and self.drift_watch.has_drifted(model, examples, self.position):
                self._train(model, new_seed(rng), EXAMPLES_AFTER_DRIFT, is_awaited=True)
            if next_scorer := self.training.scorer_due_at(self.position):
                self.scorers_trained += 1
                self.scorers_turned_down += next_scorer.choice == model.scorer.choice
                model.scorer = next_scorer
                self.drift_watch.start_anew(self.position)
        self.predictor.adopt(model)

    def train_again(self) -> None:
        """Refit φ and retrain the scorer, after learned state was discarded as outdated."""
        self.assignment.forget_fits()
        self.step(refit=True, retrain=True)
        if len(self.predictor.examples) < MIN_EXAMPLES:  # the examples were discarded too: retry once there are more
            self.next_refit = self.next_scorer = self.position + LONGEST_STEP

    def _count(self, step: Step) -> None:
        with self.stopwatch.stage("graphlets"):
            self.graph.count(step)

    def _train(self, model: Model, seed: int, examples: int, is_awaited: bool) -> None:
        """Start training a scorer on the newest `examples`. Unless `is_awaited`, it may run beside ingest."""
        threads = max(thread_count() - (self.training.may_use_a_thread and not is_awaited), 1)
        train = partial(
            self.run_task,
            "train-scorer",
            partial(self.challenge(model, seed, self.predictor.examples.latest(examples)), threads),
        )
        self.training.begin(train, self.position + (0 if is_awaited else EVENTS_DURING_TRAINING), is_awaited)

    def _prune(self, retention: int) -> None:
        if retention and self.position >= self.next_pruning:
            with self.stopwatch.stage("pruning"):
                until = max(self.graph.history.watermark - retention, NEVER)
                self._renumber(self.graph.without_idle(until), until)
            wait = max(SHORTEST_WAIT_FOR_PRUNING, len(self.graph.pairs) // PAIRS_PER_EVENT_OF_WAIT)
            self.next_pruning = self.position + wait

    def _renumber(self, kept: Renumbering, until: int = NEVER) -> None:
        self.patterns.keep(kept.nodes, until)
        self.assignment.keep(kept.nodes)
        self.predictor.sampler.renumber(kept)
        self.predictor.offsets.keep(kept.nodes)
        self.shortlist.nodes = kept.nodes.remaining(self.shortlist.nodes)

    def _measure_drift(self, old: Phi, new: Phi) -> None:
        examples = self.predictor.examples
        sources = examples.src_bins.array[examples.latest(REFIT_SAMPLE), EVENT]
        by_old, by_new = (
            np.bincount(phi(sources), minlength=len(self.role_shares)) / max(len(sources), 1) for phi in (old, new)
        )
        self.drift, self.role_shares = float(np.abs(by_old - self.role_shares).sum() / 2), by_new

    def _indexed(self, queries: Queries) -> Queries:
        return queries._replace(src=self.graph.index_of(queries.src), dst=self.graph.index_of(queries.dst))

    def _refitted(self, phi: Phi, rng: np.random.Generator) -> tuple[Phi, np.ndarray]:
        """Refit φ on a uniform sample of nodes. Returns the new φ and the parent of each of its roles.

        Unless roles are `structural`, the sample also has the endpoints of recent examples, with their point-in-time
        attributes.
        """
        everyone = self.predictor.sampler.nodes.items.array
        if not len(everyone):
            return phi, phi.ids
        count = REFIT_SAMPLE if self.settings.structural else REFIT_SAMPLE // 2
        parts = [exact_bins(self.graph, rng.choice(everyone, min(len(everyone), count), replace=False))]
        if not self.settings.structural:
            count, examples = min(self.position, REFIT_SAMPLE), self.predictor.examples
            parts += [examples.drawn(count // 2, OTHER, rng).dst_bins, *examples.drawn(count, EVENT, rng)]
        roles = min(self.settings.max_roles, max(2, round(2 * math.sqrt(len(parts[-1])))))
        emphasis = column_weights(self.graph.columns, self.settings.max_roles)
        return phi.refitted(np.concatenate(parts), roles, new_seed(rng), emphasis)

    def trained(self, vectors: RoleVectors, phi: Phi, changed: np.ndarray, rng: np.random.Generator) -> RoleVectors:
        with self.stopwatch.stage("walks"):
            count = min(WALKS_PER_STEP, self.position)
            settings, length = self.settings, 2 if self.settings.walk == "line" else WALK_LENGTH
            bias = Bias(settings.p, settings.q, settings.weighted, settings.directed_walks)
            walks = Walker(self.graph.structure, bias).walks_around(changed, count * WALK_LENGTH // length, length, rng)
            visited, visits = np.unique(walks[walks != ABSENT], return_inverse=True)
            walks[walks != ABSENT] = self.assignment.of(self.graph, phi, visited)[visits]
            examples = self.predictor.examples
            events, others = (examples.drawn(count * EVENTS_PER_WALK, slot, rng) for slot in (EVENT, OTHER))
            corpus = Corpus(
                walks=walks,
                events=np.column_stack([phi(events.src_bins), phi(events.dst_bins)]),
                bystanders=phi(others.dst_bins),
            )
        with self.stopwatch.stage("skip-gram"):
            return vectors.trained(corpus, new_seed(rng))

    def challenge(self, model: Model, seed: int, rows: np.ndarray) -> Callable[[int], Scorer]:
        examples = self.predictor.examples
        give_memory_back(self.position)
        return challenge(model.scorer, model.features_of(examples, rows), examples.draws(rows), seed)

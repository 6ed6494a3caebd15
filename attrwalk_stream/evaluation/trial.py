"""One seed of an evaluation: train on the past, then score the test events and their negatives as they come."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from attrwalk_stream.embedding.offsets import Offsets
from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.ablations import MODELS, Ablations, PipelineWithAblations
from attrwalk_stream.evaluation.baselines import BASELINES, EdgeBank, Heuristics
from attrwalk_stream.evaluation.fixed_negatives import FixedRivals
from attrwalk_stream.evaluation.negatives import Pairs, Rivals, earlier_negatives, random_negatives
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.prediction.features import PairFeatures, Queries
from attrwalk_stream.prediction.metrics import ranks
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.predictor import Asked, Judge
from attrwalk_stream.prediction.training import MIN_EXAMPLES
from attrwalk_stream.runtime.event_stream import Stream
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.system.stopwatch import Stopwatch

COLUMNS = (*MODELS, *BASELINES)
TESTS_AT_ONCE, RANKED_AT_ONCE = 4_096, 48
LEARNING_STAGES = ("refit", "walks", "skip-gram", "offsets")
NEVER_DUE = 2**62


class Regime(NamedTuple):
    """The full model's and the roles' scores under one training regime (frozen, warm or scratch), and its cost."""

    events: np.ndarray
    negatives: np.ndarray
    steps: int
    seconds: float


class Trained(NamedTuple):
    """What the training events have taught."""

    model: Model
    offsets: Offsets
    numbers: np.ndarray  # of their nodes
    offset_rows: np.ndarray  # of those nodes


@dataclass
class Scores:
    """One seed's scores. Each table is indexed by [test event, COLUMNS]."""

    new_nodes: np.ndarray  # by test event: one of its nodes was never seen in training
    tables: dict[str, np.ndarray]  # "events", and each kind of negatives
    ranked: np.ndarray  # indices of the ranked test events
    ranks: np.ndarray  # [ranked, COLUMNS]
    learning: dict[str, Regime] = field(default_factory=dict)


class Trial:
    def __init__(
        self, stream: Stream, split: Split, heuristics: Heuristics, seed: int, advance: Callable[[int], None]
    ) -> None:
        self.stream, self.split, self._advance = stream, split, advance
        self.settings = stream.settings.model_copy(update={"seed": seed})
        self._ablations = Ablations(self.settings)
        self._trained: Trained | None = None
        training_rng, rng, self._rivals_rng = np.random.default_rng(seed).spawn(3)
        self.training = split.training(stream, training_rng)
        seen = stream.events.take(np.intersect1d(self.training, stream.adds))
        if seen.size < MIN_EXAMPLES:
            raise InputError(
                f"once a tenth of its nodes are withheld, {stream.name} has only {len(self.training)} events "
                f"to train on, and {MIN_EXAMPLES} are needed"
            )
        self._baselines = EdgeBank(stream, split, self.training), heuristics

        events, tests = stream.events, split.tests
        known = np.union1d(seen.src, seen.dst)
        self.new_nodes = ~np.isin(events.src[tests], known) | ~np.isin(events.dst[tests], known)
        self.questions = {
            "events": Pairs(events.src[tests], events.dst[tests], tests),
            "random": random_negatives(stream, tests, stream.adds, rng),
            "historical": earlier_negatives(stream, split, rng, inductive=False),
            "inductive": earlier_negatives(stream, split, rng, inductive=True),
            "random among new": random_negatives(stream, tests, tests[self.new_nodes], rng),
        }

    def trained(self) -> Model:
        """Return the model after the training events. Only the last scorer would be used, so only that is trained."""
        learner = PipelineWithAblations(self.settings, self._ablations, judged_from=0)
        learner.next_scorer = NEVER_DUE
        learner.apply(self.stream.events.take(self.training), self.stream.frame)
        learner.step(retrain=True)
        rows = learner.graph.history.nodes.records.array["offset_row"].copy()
        self._trained = Trained(
            learner.model.for_another_stream(), learner.predictor.offsets, learner.graph.numbers.array, rows
        )
        return self._trained.model

    def frozen(self, model: Model) -> Pipeline:
        """Return a pipeline that does not learn. With the `trained` model it has the offsets of that training too."""
        pipeline = self._up_to_the_tests(Pipeline(self.settings, Stopwatch(), model))
        if (trained := self._trained) and model is trained.model:
            records, pipeline.predictor.offsets = pipeline.graph.history.nodes.records.array, trained.offsets
            records["offset_row"][pipeline.graph.index_of(trained.numbers)] = trained.offset_rows
        return pipeline

    def online(self, with_ablation: bool) -> PipelineWithAblations:
        pipeline = PipelineWithAblations(self.settings, self._ablations if with_ablation else None, self.split.start)
        self._up_to_the_tests(pipeline)
        return pipeline

    def judged(self, pipeline: Pipeline, ranked: np.ndarray, fixed: FixedRivals | None = None) -> Scores:
        """Return every model's and baseline's scores, and their ranks for the test events in `ranked`."""
        rivals, tests = fixed or Rivals(self.stream), self.split.tests
        tables: dict[str, list[np.ndarray]] = {name: [] for name in self.questions}
        found = [np.zeros((0, len(COLUMNS)))]
        cuts = np.unique([*range(0, len(tests), TESTS_AT_ONCE), *ranked[::RANKED_AT_ONCE], len(tests)])
        for start, stop in pairwise(cuts):
            groups = [Pairs(*(column[start:stop] for column in pairs)) for pairs in self.questions.values()]
            chosen = tests[ranked[(ranked >= start) & (ranked < stop)]]
            groups += [rivals.of(chosen, self._rivals_rng)] if len(chosen) else []
            answers = self._answers(pipeline, groups, tests[stop - 1] + 1, self._ablations)
            scored = [
                np.hstack([own, *(some.score(pairs) for some in self._baselines)])
                for own, pairs in zip(answers, groups, strict=True)
            ]
            for name, table in zip(tables, scored, strict=False):
                tables[name].append(table)
            if len(chosen):
                true, owners = (
                    scored[0][np.searchsorted(tests[start:stop], chosen)],
                    np.searchsorted(chosen, groups[-1].events),
                )
                found.append(np.column_stack([ranks(*pair, owners) for pair in zip(true.T, scored[-1].T, strict=True)]))
            self._advance(stop - start)
        whole = {name: np.concatenate(parts) for name, parts in tables.items()}
        return Scores(self.new_nodes, whole, ranked, np.concatenate(found))

    def with_learning_compared(self, scores: Scores, model: Model) -> Scores:
        """Score the test events with `model` frozen, with warm starts, and with vectors trained anew at each step."""
        warm = self.online(with_ablation=False)
        cold = deepcopy(warm)
        cold.starts_cold = True
        regimes, groups = {}, [self.questions[name] for name in ("events", "random")]
        for name, pipeline in (("frozen", self.frozen(model)), ("warm", warm), ("scratch", cold)):
            pipeline.stopwatch.seconds.clear()
            before = pipeline.steps
            events, negatives = self._answers(pipeline, groups, self.split.stop, _full_and_roles)
            seconds = sum(pipeline.stopwatch.seconds[stage] for stage in LEARNING_STAGES)
            regimes[name] = Regime(events, negatives, (pipeline.steps - before) * pipeline.predictor.learns, seconds)
        return replace(scores, learning=regimes)

    def _up_to_the_tests(self, pipeline: Pipeline) -> Pipeline:
        """Apply all events before the evaluated part, including the withheld ones, and return the pipeline."""
        pipeline.apply(self.stream.events.between(0, self.split.start), self.stream.frame)
        return pipeline

    def _answers(self, pipeline: Pipeline, groups: list[Pairs], stop: int, judge: Judge) -> list[np.ndarray]:
        """Apply the events up to `stop`, and return each group's scores. A pair is scored just before its event."""
        src, dst, events = (np.concatenate(columns) for columns in zip(*groups, strict=True))
        order = np.argsort(events, kind="stable")
        queries = Queries.of(src, dst, self.stream.events.ts[events], self.stream.events.type[events]).take(order)
        asked = Asked(queries, events[order] - pipeline.position, judge)
        in_order = pipeline.apply(self.stream.events.between(pipeline.position, stop), self.stream.frame, asked)
        answers = np.empty_like(in_order)
        answers[order] = in_order
        return np.split(answers, np.cumsum([len(pairs.events) for pairs in groups])[:-1])


def _full_and_roles(model: Model, pairs: PairFeatures) -> np.ndarray:
    return np.column_stack([model.score(pairs), model.affinities[model.roles_of(pairs)]])

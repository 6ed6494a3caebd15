"""Collects examples as events pass, and scores pairs with the right model for their time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import ClassVar, NamedTuple

import numpy as np

from attrwalk_stream.embedding.offsets import Offsets
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.numeric.kernels import thread_count
from attrwalk_stream.numeric.state import AS_NEW, Stateful
from attrwalk_stream.prediction.accuracy import LiveAccuracy, model_and_baseline
from attrwalk_stream.prediction.examples import Examples
from attrwalk_stream.prediction.features import PairFeatures, Queries
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.point_in_time import FeatureExtractor
from attrwalk_stream.prediction.sampling import Sampler

PAIRS_AT_ONCE = 8_192

type Judge = Callable[[Model, PairFeatures], np.ndarray]
"""Returns a number, or a row of numbers, for each pair."""


class Asked(NamedTuple):
    """Pairs to evaluate at given points within a step, and the function that evaluates them."""

    queries: Queries
    before: np.ndarray  # by query: the event that it precedes
    judge: Judge = Model.score
    averaged: slice = slice(None)  # the columns in which an undirected pair gets the mean of its two directions


class Predictor(Stateful):
    SAVED = ("model", "earlier_model", "sampler", "examples", "accuracy", "offsets")
    STARTS: ClassVar = {"offsets": AS_NEW}

    def __init__(self, model: Model, columns: int, seed: int, learns: bool) -> None:
        self.model, self.learns = model, learns
        self.earlier_model = deepcopy(model) if learns else model
        """Scores queries at `model.as_of`, because `model` has already trained on some events of that timestamp."""
        self.offsets = Offsets(model.roles.vectors.shape[1])
        self.sampler = Sampler(seed)
        self.examples = Examples(columns)
        self.accuracy = LiveAccuracy()
        self._extractors = [FeatureExtractor()]  # each thread needs scratch of its own

    def adopt(self, model: Model) -> None:
        if model.as_of != self.model.as_of:
            self.earlier_model = self.model
        self.model = model

    def observe(self, graph: Graph, step: Step, position: int, per_second: int, asked: Asked) -> np.ndarray:
        """Record a step in the history, sample examples and tests from it, and return the answers to `asked`.

        All features are point-in-time: they are taken just before the event that they belong to.
        """
        eligible = self.sampler.take_in(graph, step, position)
        examples, draws = self.sampler.examples(graph, eligible if self.learns else eligible.take(np.zeros(0, int)))
        tests = self.sampler.tests(eligible)
        questions = [asked, Asked(tests.queries, tests.before, model_and_baseline)]
        described, (answers, scores) = self._along(graph, step, per_second, Asked(*examples[:2]), questions)
        self.examples.add(described, draws)
        if self.learns:
            self.offsets.note(eligible.src, eligible.dst)
        if len(scores):
            self.accuracy.add(scores, tests.is_false)
        return answers

    def score(self, graph: Graph, queries: Queries, per_second: int) -> np.ndarray:
        """Score pairs against the current graph."""
        order, scores = np.argsort(queries.src, kind="stable"), np.empty(len(queries.src))  # to reuse source features
        parts = np.array_split(order, 1 + len(order) // PAIRS_AT_ONCE)
        threads = min(thread_count(), len(parts))
        self._extractors += [FeatureExtractor() for _ in range(threads - len(self._extractors))]

        def fill(thread: int) -> None:
            for rows in parts[thread::threads]:
                asked = Asked(queries.take(rows), np.zeros(len(rows), np.int64))
                scores[rows] = self.answer(graph, asked, per_second, thread)

        if threads == 1:
            fill(0)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(fill, range(threads)))
        return scores

    def answer(self, graph: Graph, asked: Asked, per_second: int, thread: int = 0) -> np.ndarray:
        """Judge pairs against the current graph."""
        nothing = Asked(asked.queries.take(slice(0)), asked.before[:0])
        return self._along(graph, Step.empty(), per_second, nothing, [asked], thread)[1][0]

    def describe(self, graph: Graph, queries: Queries, per_second: int) -> PairFeatures:
        return self._extractors[0].along(
            graph, self.offsets, Step.empty(), queries, np.zeros(len(queries.ts), np.int64), per_second
        )

    def _along(
        self, graph: Graph, step: Step, per_second: int, described: Asked, judged: Sequence[Asked], thread: int = 0
    ) -> tuple[PairFeatures, list[np.ndarray]]:
        """Return the features of `described` and the answers to each of `judged`, from one pass over a step.

        An undirected pair is evaluated in both directions, and gets the mean.
        """
        groups = [described, *judged]
        if graph.pairs.undirected:
            groups += [
                one._replace(queries=one.queries._replace(src=one.queries.dst, dst=one.queries.src)) for one in judged
            ]
        queries = Queries._make(map(np.concatenate, zip(*(group.queries for group in groups), strict=True)))
        pairs = self._extractors[thread].along(
            graph, self.offsets, step, queries, np.concatenate([g.before for g in groups]), per_second
        )
        ends = np.cumsum([len(group.before) for group in groups])
        parts = [pairs.take(slice(end - len(group.before), end)) for group, end in zip(groups, ends, strict=True)]
        answers = [self._judged(group, part) for group, part in zip(groups[1:], parts[1:], strict=True)]
        for group, forward, backward in zip(judged, answers, answers[len(judged) :], strict=False):
            forward[..., group.averaged] = (forward[..., group.averaged] + backward[..., group.averaged]) / 2
        return parts[0], answers[: len(judged)]

    def _judged(self, asked: Asked, pairs: PairFeatures) -> np.ndarray:
        later = asked.queries.ts > self.model.as_of
        if not len(later):
            return np.zeros(0)
        if later.all() or not later.any():
            return asked.judge(self.model if later[0] else self.earlier_model, pairs)
        answers = asked.judge(self.earlier_model, pairs.take(~later)), asked.judge(self.model, pairs.take(later))
        return np.concatenate(answers)[np.argsort(np.argsort(later, kind="stable"))]

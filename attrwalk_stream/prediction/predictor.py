"""Collects examples as events pass, and scores pairs with the right model for their time."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.prediction.examples import Examples
from attrwalk_stream.prediction.features import Described, Describer, Queries
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.sampling import Sampler
from attrwalk_stream.prediction.scorer import FEATURES

PAIRS_AT_ONCE = 32_768


class Predictor(Stateful):
    SAVED = ("model", "earlier_model", "sampler", "examples")

    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        self.earlier_model = deepcopy(model)
        """Scores the timestamp that `model` has learned part of."""
        self.sampler = Sampler(seed)
        self.examples = Examples(len(FEATURES))
        self._describer = Describer(model.phi.columns)

    def adopt(self, model: Model) -> None:
        if model.as_of > self.model.as_of:
            self.earlier_model = self.model
        self.model = model

    def observe(self, graph: Graph, step: Step, position: int, ticks_per_second: int) -> None:
        """Record a step in the history, taking each example's features before its event."""
        sample = self.sampler.sample(graph, step, position)
        described = self._describer.along(graph, step, sample.queries, sample.before, ticks_per_second)
        for model, rows, part in self._by_model(sample.queries.ts, described):
            self.examples.add(model.features(part), sample.happened[rows], sample.weights[rows])

    def score(self, graph: Graph, queries: Queries, ticks_per_second: int) -> np.ndarray:
        scores = self._score_directed(graph, queries, ticks_per_second)
        if graph.pairs.undirected:
            turned = Queries(queries.dst, queries.src, queries.ts)
            scores = (scores + self._score_directed(graph, turned, ticks_per_second)) / 2
        return scores

    def _score_directed(self, graph: Graph, queries: Queries, ticks_per_second: int) -> np.ndarray:
        scores = np.empty(len(queries.ts))
        for start in range(0, len(scores), PAIRS_AT_ONCE):
            chunk = slice(start, start + PAIRS_AT_ONCE)
            some = Queries(*(column[chunk] for column in queries))
            for model, rows, part in self._by_model(some.ts, self._describer.now(graph, some, ticks_per_second)):
                scores[chunk][rows] = model.scorer(model.features(part))
        return scores

    def _by_model(self, ts: np.ndarray, pairs: Described) -> Iterator[tuple[Model, np.ndarray, Described]]:
        later = ts > self.model.as_of
        for model, rows in ((self.earlier_model, ~later), (self.model, later)):
            if rows.any():
                yield model, rows, pairs if rows.all() else Described(*(table[rows] for table in pairs))

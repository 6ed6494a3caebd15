"""The production pipeline, extended to train and score ablations. Every model reads the same features."""

from collections.abc import Callable
from copy import copy

import numpy as np

from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.prediction.features import HISTORY_FEATURES, PairFeatures
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.prediction.training import challenge
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.runtime.pipeline import EVENTS_DURING_TRAINING, YOUNG_UNTIL, Pipeline
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.stopwatch import Stopwatch

MODELS = ("full", "history", "roles", "roles_untrained")
WITHOUT_VECTORS = [name for name in HISTORY_FEATURES if not name.startswith("offset_")]  # those come last
SCRATCH_PASSES = 8
"""The number of training passes, each the size of one step, for vectors that are trained from scratch."""


class Ablations:
    """A `Judge` that returns one column of scores for each of `MODELS`."""

    def __init__(self, settings: Settings) -> None:
        self.without_roles: dict[Scorer, Scorer] = {}
        """Maps each production scorer to one trained at the same time without role vectors and offsets."""
        self._untrained = RoleVectors(settings.max_roles, settings.dimensions, settings.seed).affinity()

    def __call__(self, model: Model, pairs: PairFeatures) -> np.ndarray:
        roles = model.roles_of(pairs)
        history = self.without_roles.get(model.scorer, Scorer())(pairs.history)
        return np.column_stack(
            [model.scorer(model.features(pairs, roles)), history, model.affinities[roles], self._untrained[roles]]
        )


class PipelineWithAblations(Pipeline):
    """A pipeline that also trains the `history` ablation for each scorer that may be in use from `judged_from` on."""

    def __init__(self, settings: Settings, ablations: Ablations | None, judged_from: int) -> None:
        super().__init__(settings, Stopwatch())
        self.ablations, self._judged_from = ablations, judged_from
        self.starts_cold = False
        self._rival = Scorer()

    def challenge(self, model: Model, seed: int, rows: np.ndarray) -> Callable[[int], Scorer]:
        winner, examples, ablations = super().challenge(model, seed, rows), self.predictor.examples, self.ablations
        if (
            not ablations
            or self.next_scorer + EVENTS_DURING_TRAINING * (self.position >= YOUNG_UNTIL // 2) < self._judged_from
        ):
            return winner
        history = examples.pairs(rows).history[:, : len(WITHOUT_VECTORS)].copy()
        rival = challenge(self._rival, history, examples.draws(rows), seed, WITHOUT_VECTORS)

        def both(threads: int) -> Scorer:
            scorer = copy(winner(threads))  # a distinct dict key, even if the previous scorer won
            ablations.without_roles[scorer] = self._rival = rival(threads)
            return scorer

        return both

    def trained(self, vectors: RoleVectors, phi: Phi, changed: np.ndarray, rng: np.random.Generator) -> RoleVectors:
        if not self.starts_cold:
            return super().trained(vectors, phi, changed, rng)
        vectors = RoleVectors(self.settings.max_roles, self.settings.dimensions, self.settings.seed)
        for _ in range(SCRATCH_PASSES):
            vectors = super().trained(vectors, phi, np.zeros(0, np.int32), rng)
        return vectors

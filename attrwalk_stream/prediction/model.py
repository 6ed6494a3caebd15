"""Everything that is learned: φ, the role vectors and the scorer. None of it names a node."""

from functools import cached_property

import numpy as np

from attrwalk_stream.arrays import NEVER, Stateful
from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.prediction.features import Described
from attrwalk_stream.prediction.role_features import role_feature_table
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.roles.columns import chosen_columns
from attrwalk_stream.roles.kinds import unfitted_phi
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.settings import Settings


class Model(Stateful):
    SAVED = ("phi", "roles", "scorer", "as_of")

    def __init__(self, phi: Phi, roles: RoleVectors, scorer: Scorer, as_of: int = NEVER) -> None:
        self.phi, self.roles, self.scorer = phi, roles, scorer
        self.as_of = as_of
        """The newest timestamp that it has learned from. It may score only later ones."""

    @staticmethod
    def untrained(settings: Settings) -> Model:
        phi = unfitted_phi(settings.phi, len(chosen_columns(settings)), settings.max_roles, settings.delta)
        return Model(phi, RoleVectors(settings.max_roles, settings.dimensions, settings.seed), Scorer())

    def for_another_stream(self) -> Model:
        return Model(self.phi, self.roles, self.scorer)

    def score(self, pairs: Described) -> np.ndarray:
        return self.scorer(self.features(pairs))

    def features(self, pairs: Described, roles: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """The scorer's input."""
        return np.hstack([pairs.history, self._role_features[roles or self.roles_of(pairs)]])

    def roles_of(self, pairs: Described) -> tuple[np.ndarray, np.ndarray]:
        """The two ends are typed when they are asked about, so a node never seen has a role too."""
        return self.phi(pairs.src_bins), self.phi(pairs.dst_bins)

    @cached_property
    def affinities(self) -> np.ndarray:
        """[source's role, destination's role]: what the role vectors alone would score."""
        return self.roles.affinity()

    @cached_property
    def _role_features(self) -> np.ndarray:
        return role_feature_table(self.roles)

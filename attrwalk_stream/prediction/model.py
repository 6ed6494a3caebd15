"""Everything that is learned: φ, the role vectors and the scorer. None of it names a node."""

from functools import cached_property

import numpy as np

from attrwalk_stream.arrays import NEVER, Stateful
from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.prediction.features import Described
from attrwalk_stream.prediction.role_features import role_feature_table
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.roles.factor import FactorPhi


class Model(Stateful):
    SAVED = ("phi", "roles", "scorer", "as_of")

    def __init__(self, phi: FactorPhi, roles: RoleVectors, scorer: Scorer, as_of: int = NEVER) -> None:
        self.phi, self.roles, self.scorer = phi, roles, scorer
        self.as_of = as_of
        """The newest timestamp that it has learned from. It may score only later ones."""

    def features(self, pairs: Described) -> np.ndarray:
        """The scorer's input. The endpoints are typed here, so a node never seen has a role too."""
        return np.hstack([pairs.history, self._role_features[self.phi(pairs.src_bins), self.phi(pairs.dst_bins)]])

    @cached_property
    def _role_features(self) -> np.ndarray:
        return role_feature_table(self.roles)

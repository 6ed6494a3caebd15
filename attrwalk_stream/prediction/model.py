"""Everything that is learned: φ, the role vectors and the scorer. None of it refers to individual nodes."""

from functools import cached_property

import numpy as np

from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.prediction.examples import SLOTS, Examples
from attrwalk_stream.prediction.features import PairFeatures
from attrwalk_stream.prediction.role_features import role_feature_table
from attrwalk_stream.prediction.scorer import FEATURES, Scorer
from attrwalk_stream.roles.columns import ALL_NAMES, chosen_columns
from attrwalk_stream.roles.factory import unfitted_phi
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.settings import Settings

EXAMPLES_AT_ONCE = 1_024


class Model(Stateful):
    SAVED = ("attributes", "phi", "roles", "scorer", "as_of")

    def __init__(self, attributes: str, phi: Phi, roles: RoleVectors, scorer: Scorer, as_of: int = NEVER) -> None:
        self.attributes = attributes
        """The names of the columns that φ reads, separated by commas."""
        self.phi, self.roles, self.scorer = phi, roles, scorer
        self.as_of = as_of
        """The newest timestamp that it has learned from. It may score only later ones."""

    @staticmethod
    def untrained(settings: Settings, columns: np.ndarray | None = None) -> Model:
        """Return an untrained model. By default, φ reads the columns that the settings choose."""
        columns = chosen_columns(settings) if columns is None else columns
        phi = unfitted_phi(settings.phi, len(columns), settings.max_roles, settings.delta)
        vectors = RoleVectors(settings.max_roles, settings.dimensions, settings.seed)
        return Model(",".join(ALL_NAMES[column] for column in columns), phi, vectors, Scorer())

    @property
    def columns(self) -> np.ndarray:
        return np.array([ALL_NAMES.index(name) for name in self.attributes.split(",")])

    def for_another_stream(self) -> Model:
        return Model(self.attributes, self.phi, self.roles, self.scorer)

    def score(self, pairs: PairFeatures) -> np.ndarray:
        return self.scorer(self.features(pairs))

    def features(self, pairs: PairFeatures, roles: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """Return the scorer's input: each pair's history features, followed by its role features."""
        return np.hstack([pairs.history, self._role_features[roles or self.roles_of(pairs)]])

    def features_of(self, examples: Examples, rows: np.ndarray) -> np.ndarray:
        """Return the scorer's input for the pairs of these examples. It is made in parts, to spare memory."""
        features = np.empty((SLOTS * len(rows), len(FEATURES)), np.float32)
        for first in range(0, len(rows), EXAMPLES_AT_ONCE):
            part = self.features(examples.pairs(rows[first : first + EXAMPLES_AT_ONCE]))
            features[SLOTS * first : SLOTS * first + len(part)] = part
        return features

    def roles_of(self, pairs: PairFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Return the roles of the sources and destinations. They are computed here, so unseen nodes have one too."""
        return self.phi(pairs.src_bins), self.phi(pairs.dst_bins)

    @cached_property
    def affinities(self) -> np.ndarray:
        """Scores from the role vectors alone, shaped [source's role, destination's role]."""
        return self.roles.affinity()

    @cached_property
    def _role_features(self) -> np.ndarray:
        return role_feature_table(self.roles)

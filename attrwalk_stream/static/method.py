"""The method itself: attributes → φ → walks written as roles → Skip-Gram."""

import logging
import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from attrwalk_stream.embedding.per_node import PerNode
from attrwalk_stream.embedding.per_role import PerRole
from attrwalk_stream.embedding.walks import Bias, Walker
from attrwalk_stream.errors import InputError
from attrwalk_stream.roles.factory import unfitted_phi
from attrwalk_stream.roles.labels import UNLABELLED, LabelPhi
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.settings import METHOD, StaticSettings, settings_for_store
from attrwalk_stream.static.matrix import Labels, Matrix
from attrwalk_stream.static.network import Network

log = logging.getLogger(__name__)

FITTED_TO_AT_MOST = 50_000
"""The `factor` φ is fitted to a sample of at most this many nodes."""
USUAL_ROLES, MOST_BINS_ROLES = 128, 10_000


@dataclass(frozen=True)
class Method:
    """The method's parameters, which are documented on `Role2Vec`."""

    phi: Any = "factor"
    attributes: Any = None
    label: str | None = None
    delta: float = 0.5
    max_roles: int | None = None
    walk: str = "node2vec"
    p: float = 1.0
    q: float = 1.0
    weighted: bool = False
    directed: bool = False
    dimensions: int = 32
    walks_per_role: int | None = None
    walk_length: int | None = None
    context: int | None = None
    seed: int = 0

    def fit(self, network: Network) -> Fitted:
        self._check(network)
        rng, matrix = np.random.default_rng(self.seed), self._matrix(network)
        x = matrix(network)
        phi = self._fitted_phi(matrix, x, rng)
        roles = phi(x)
        vectors = self._vectors(network, roles, len(phi), rng)
        if isinstance(matrix, Labels) and UNLABELLED not in roles:
            vectors[UNLABELLED] = vectors[roles].mean(axis=0)
        return Fitted(self, matrix, phi, vectors, roles)

    def _fitted_phi(self, matrix: Matrix | Labels, x: np.ndarray, rng: np.random.Generator) -> Phi:
        if isinstance(matrix, Labels):
            return LabelPhi(1 + len(matrix.known))
        usual = MOST_BINS_ROLES if self.phi == "bins" else min(round(2 * math.sqrt(len(x))), USUAL_ROLES)
        if self.phi == "factor" and len(x) > FITTED_TO_AT_MOST:
            x = x[rng.choice(len(x), FITTED_TO_AT_MOST, replace=False)]
        roles, emphasis = self.max_roles or usual, matrix.emphasis(x.shape[1])
        return unfitted_phi(self.phi, x.shape[1], roles, self.delta).fitted(x, roles, self.seed, emphasis)

    def _vectors(self, network: Network, roles: np.ndarray, role_count: int, rng: np.random.Generator) -> np.ndarray:
        walker = Walker(network.structure, Bias(self.p, self.q, self.weighted, self.directed))
        if not walker.all_strengths.any():
            raise InputError(f"every edge of {network.name} has weight 0, so there is nothing to walk on")
        training = PerNode if self.phi == "identity" else PerRole
        given = {"walks_per_role": self.walks_per_role, "length": self.walk_length, "context": self.context}
        effort = replace(training.USUAL, **{name: value for name, value in given.items() if value})
        train = training(walker, roles, role_count, effort, rng).vectors
        if self.walk != "line":
            return train(self.walk, self.dimensions)
        halves = train("line1", self.dimensions // 2), train("line2", (self.dimensions + 1) // 2)
        # Balance the halves. LINE normalises each node's; a role vector's length is informative, so use the mean.
        lengths = [np.linalg.norm(half, axis=1, keepdims=True) for half in halves]
        scales = lengths if training is PerNode else [length.mean() for length in lengths]
        return np.hstack([half / np.maximum(scale, 1e-9) for half, scale in zip(halves, scales, strict=True)])

    def _check(self, network: Network) -> None:
        shared = {name: getattr(self, name) for name in METHOD if name != "phi" or isinstance(self.phi, str)}
        settings_for_store(shared, {}, StaticSettings)
        for name, least in (("walks_per_role", 1), ("walk_length", 2), ("context", 1)):
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, Integral) and value in range(least, 10_001)
            ):
                raise InputError(f"{name} must be a whole number from {least} to 10,000, not {value!r}")
        if not network.structure.pairs.total("edges"):
            raise InputError(f"{network.name} has no edges between two nodes, so there is nothing to walk on")
        if self.weighted and (network.events.weight[network.events.is_add] < 0).any():
            raise InputError(f"{network.name} has negative weights, which weighted walks cannot follow")

    def _matrix(self, network: Network) -> Matrix | Labels:
        if self.phi in ("label", "identity"):
            return Labels.fitted(network, self.label)
        default = (
            ("motifs" if self.phi == "bins" else "orbits") + ",degrees" * self.directed + ",weights" * self.weighted
        )
        return Matrix.fitted(network, self.attributes, default, self.directed, self.seed)


@dataclass(frozen=True)
class Fitted:
    method: Method
    matrix: Matrix | Labels
    phi: Phi
    vectors: np.ndarray  # by role
    roles: np.ndarray  # of the nodes that it was fitted to; not saved

    @property
    def by_node(self) -> np.ndarray:
        return self.vectors[self.roles]

    def roles_of(self, network: Network) -> np.ndarray:
        return self.roles_by(self.matrix(network))

    def roles_by(self, x: np.ndarray) -> np.ndarray:
        roles = self.phi(x)
        if self.method.phi == "identity" and (unseen := (roles == UNLABELLED).sum()):
            log.warning(
                "With phi = identity, the %s nodes that it was not fitted to get the mean vector", f"{unseen:,}"
            )
        return roles

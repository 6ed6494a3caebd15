"""The framework as a scikit-learn estimator."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from attrwalk_stream.errors import AttrwalkError, InputError
from attrwalk_stream.static import saving
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.method import Fitted, Method
from attrwalk_stream.static.tuning import tuned


class UnfittedError(AttrwalkError, NotFittedError):  # type: ignore[misc]
    pass


class Role2Vec(BaseEstimator):  # type: ignore[misc]
    """Role embeddings (Ahmed, Rossi et al., "Learning Role-based Graph Embeddings") that transfer to other graphs.

    A graph is a table with src and dst, a NetworkX graph, a SciPy sparse matrix, a file, a store or an `Engine`.
    Ids come back as text.

    >>> model = Role2Vec(dimensions=8).fit({"src": ["hub"] * 3, "dst": ["a", "b", "c"]})
    >>> vectors = model.transform({"src": ["centre"] * 3, "dst": ["x", "y", "z"]})
    >>> vectors.shape, vectors.loc["x"].equals(vectors.loc["z"])
    ((4, 8), True)

    Parameters
    ----------
    phi
        How attributes map to roles: factor, bins, label, identity, or an object with `fit(X)` and `predict(X)`.
    attributes
        What φ reads: orbits, motifs, degrees, weights, neighbours, own, or single columns.
    label
        The attribute that is the role, for phi="label".
    delta
        The share of the remaining nodes in each bin, for phi="bins".
    max_roles
        By default twice the square root of the number of nodes and at most 128, and for bins every tuple that occurs.
    walk
        node2vec, deepwalk, line1, line2, or line for both orders side by side.
    p, q
        node2vec's return and in-out parameters.
    weighted, directed
        Whether walks follow the edges' weights and directions, and φ reads the degrees that go with them.
    walks_per_role, walk_length, context
        By default 40, 10 and 1, and for phi="identity" the papers' 10, 80 and 10.
    tune
        Choose φ and the walk by how well they predict hidden edges of the graph.
    """

    def __init__(
        self,
        *,
        phi: Any = "factor",
        attributes: Any = None,
        label: str | None = None,
        delta: float = 0.5,
        max_roles: int | None = None,
        walk: str = "node2vec",
        p: float = 1.0,
        q: float = 1.0,
        weighted: bool = False,
        directed: bool = False,
        dimensions: int = 32,
        walks_per_role: int | None = None,
        walk_length: int | None = None,
        context: int | None = None,
        tune: bool = False,
        seed: int = 0,
    ) -> None:
        self.phi, self.attributes, self.label, self.delta, self.max_roles = phi, attributes, label, delta, max_roles
        self.walk, self.p, self.q, self.weighted, self.directed = walk, p, q, weighted, directed
        self.walks_per_role, self.walk_length, self.context = walks_per_role, walk_length, context
        self.dimensions, self.tune, self.seed = dimensions, tune, seed

    def fit(self, graph: Any, y: Any = None, *, node_attributes: Any = None) -> Self:
        """Fit φ and the role vectors to a graph, and return the estimator.

        `node_attributes` is a table or file by node, or a matrix with a row for each node in the graph's order.
        """
        if np.ndim(y) > 1 or isinstance(y, str | PathLike):
            raise InputError("y is ignored, as by any transformer; give attributes as node_attributes=")
        network = network_of(graph, node_attributes)
        method = Method(**{field.name: getattr(self, field.name) for field in fields(Method)})
        if self.tune:
            method, trials = tuned(method, network)
            self.tuning_ = pd.DataFrame(trials)
        self.fitted_ = method.fit(network)
        return self

    def predict(self, graph: Any, *, node_attributes: Any = None) -> pd.Series:
        """Return each node's role."""
        fitted, network = self._fitted, network_of(graph, node_attributes)
        return pd.Series(fitted.roles_of(network), network.index, name="role")

    def transform(self, graph: Any, *, node_attributes: Any = None) -> pd.DataFrame:
        """Return each node's vector, which is the vector of its role. Nothing is trained."""
        roles = self.predict(graph, node_attributes=node_attributes)
        return self._vectors_of(roles.to_numpy(), roles.index)

    def fit_transform(self, graph: Any, y: Any = None, *, node_attributes: Any = None) -> pd.DataFrame:
        network = network_of(graph, node_attributes)
        return self._vectors_of(self.fit(network, y).fitted_.roles, network.index)

    def _vectors_of(self, roles: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self._fitted.vectors[roles], index, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"dim_{dimension}" for dimension in range(self._fitted.vectors.shape[1])], object)

    @property
    def role_vectors_(self) -> pd.DataFrame:
        """The whole embedding table."""
        return pd.DataFrame(self._fitted.vectors, columns=self.get_feature_names_out()).rename_axis("role")

    @property
    def best_params_(self) -> dict[str, Any]:
        """The parameters as fitted, which tuning may have changed."""
        return dict(vars(self._fitted.method))

    def save(self, path: str | PathLike[str]) -> None:
        saving.save(self._fitted, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        fitted = saving.load(Path(path))
        model = cls(**vars(fitted.method))
        model.fitted_ = fitted
        return model

    @property
    def _fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise UnfittedError("this Role2Vec is not fitted yet; call fit, or Role2Vec.load")
        return self.fitted_

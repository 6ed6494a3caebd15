"""X: the attributes that φ reads, for each node of any graph."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.graph.derived import MOTIFS, neighbour_means
from attrwalk_stream.graph.orbits import ORBITS
from attrwalk_stream.roles.choice import OWN, Choice
from attrwalk_stream.static.network import Network
from attrwalk_stream.static.own_columns import OwnColumns, as_text

log = logging.getLogger(__name__)

GROUPS = {
    "orbits": [f"orbit_{orbit}" for orbit in range(ORBITS)],
    "motifs": [f"motif_{name}" for name in MOTIFS],
    "degrees": ["degree", "in_degree", "out_degree"],
    "weights": ["weighted_degree", "weighted_in_degree", "weighted_out_degree"],
    "neighbours": ["neighbour_mean_degree", "neighbour_max_degree", "neighbour_means"],
}
MEANS = "neighbour_means"
"""A pseudo-column that expands to the mean over the neighbours of each chosen user-supplied attribute."""
DEGREE, DEGREE_WEIGHT = ("degree", "orbit_0", "motif_edge"), 5.0
"""The degree predicts links best, so it gets extra weight. If X includes user-supplied attributes, all the derived
columns together weigh as much as one column instead."""


def log_scale(counts: np.ndarray) -> np.ndarray:
    """Return counts on a signed log scale in half-octaves, the scale of the bins on a stream."""
    return (2 * np.sign(counts) * np.log2(1 + np.abs(counts.astype(float)))).astype(np.float32)


@dataclass(frozen=True)
class Matrix:
    columns: list[str]
    own: OwnColumns

    @staticmethod
    def fitted(network: Network, given: str | Iterable[str] | None, default: str, directed: bool, seed: int) -> Matrix:
        """Choose the columns of X and fit their encoding. Unless `directed`, groups omit their in- and out- columns."""
        groups = {
            name: [c for c in group if directed or not ("in_" in c or "out_" in c)] for name, group in GROUPS.items()
        }
        groups["directions"] = ["in_degree", "out_degree", "weighted_in_degree", "weighted_out_degree"]
        has_own = len(network.own.columns) or network.wide is not None
        default += f",{OWN},{MEANS}" if network.uses_own and has_own else ""
        choice = Choice.parse(given or default, groups, list(network.own.columns))
        for name in choice.own or ():
            _require_attribute(network, name)
        own = _own_of(network)[[name for name in network.own if choice.takes(name)]]
        matrix = Matrix(choice.columns, OwnColumns.fitted(own, network.wide if choice.own is None else None, seed))
        if choice.columns in ([], [MEANS]) and not (matrix.own.names or matrix.own.factors.size):
            raise InputError(f"the attributes {given!r} leave φ nothing to read in {network.name}")
        return matrix

    def emphasis(self, width: int) -> np.ndarray:
        """Return the weight of each column of X."""
        derived = [name for name in self.columns if name != MEANS]
        if width > len(derived):
            return np.where(np.arange(width) < len(derived), max(len(derived), 1) ** -0.5, 1.0)
        return np.array([DEGREE_WEIGHT if name in DEGREE else 1.0 for name in derived])

    def __call__(self, network: Network) -> np.ndarray:
        if missing := [name for name in self.own.names if name not in network.own]:
            log.warning("%s lacks %d of the model's attributes, such as %r", network.name, len(missing), missing[0])
        parts = [log_scale(network.attributes[name]) for name in self.columns if name != MEANS]
        own = self.own(_own_of(network), network.wide)
        means = [neighbour_means(network.structure.lists, own)] if MEANS in self.columns and own.size else []
        return np.column_stack([*parts, own, *means])


@dataclass(frozen=True)
class Labels:
    """X for the `label` and `identity` φ: one column that numbers the known labels from 1."""

    attribute: str | None
    """The attribute that holds the label, or None to use the node's id."""
    known: list[str]

    @staticmethod
    def fitted(network: Network, attribute: str | None) -> Labels:
        return Labels(attribute, Labels(attribute, []).values(network).dropna().unique().tolist())

    def values(self, network: Network) -> pd.Series:
        if self.attribute is None:
            return pd.Series(network.index.to_flat_index().map(str), dtype=object)
        if self.attribute == "kind" and network.index.nlevels > 1:
            return pd.Series(network.index.get_level_values("kind"), dtype=object)
        _require_attribute(network, self.attribute)
        return as_text(network.own[self.attribute])

    def __call__(self, network: Network) -> np.ndarray:
        return 1 + pd.Index(self.known, dtype=object).get_indexer(self.values(network))[:, None]


def _own_of(network: Network) -> pd.DataFrame:
    return network.own.reindex(range(len(network)))


def _require_attribute(network: Network, name: str) -> None:
    if name not in network.own:
        raise InputError(f"the nodes of {network.name} have no attribute {name!r}{suggestion(name, network.own)}")

"""The attributes and role of every node of a graph or store, which most tasks take as input."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError, UnknownError, suggestion
from attrwalk_stream.graph.orbits import ORBITS
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.ingest.node_index import require_kind
from attrwalk_stream.roles.bins import exact_bins
from attrwalk_stream.runtime import tables
from attrwalk_stream.runtime.handles import coordinator_of, is_engine_or_store
from attrwalk_stream.runtime.view import View
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.matrix import Labels, log_scale
from attrwalk_stream.static.method import Fitted
from attrwalk_stream.static.network import Network, node_index
from attrwalk_stream.static.role2vec import Role2Vec

EARLIER_SHARE = 0.8
"""For a graph with times, role transitions are counted from the roles after this share of its events."""


@dataclass(frozen=True)
class NodeProfiles:
    index: pd.Index
    facts: pd.DataFrame  # the derived attributes
    own: pd.DataFrame  # the user's; it may have no rows
    x: np.ndarray  # what φ reads
    roles: np.ndarray
    vectors: np.ndarray  # by role
    links: tuple[np.ndarray, np.ndarray]  # the live arcs' ends; each edge both ways where there is no direction
    transitions: np.ndarray | None  # [from role, to role], if the graph has a history
    directed: bool
    offsets: np.ndarray | None = None  # by node, in a store that has learned some

    @cached_property
    def standard(self) -> np.ndarray:
        """X standardised by column. A column whose standard deviation is below 1 is only centred."""
        return ((self.x - self.x.mean(axis=0)) / np.maximum(self.x.std(axis=0), 1.0)).astype(np.float32)

    @cached_property
    def directions(self) -> np.ndarray:
        """Each node's own vector and then its role's, each scaled to length 1."""
        of_roles = self.vectors[self.roles]
        both = of_roles + (0 if self.offsets is None else self.offsets), of_roles
        return np.hstack([some / np.maximum(np.linalg.norm(some, axis=1, keepdims=True), 1e-12) for some in both])

    def names(self, places: Any) -> pd.DataFrame:
        """Return the `node` column, and `kind` if there are kinds, for the nodes at these positions."""
        return self.index[places].to_frame(index=False)[self.index.names[::-1]]

    def places_of(self, node: str, kind: str | None) -> np.ndarray:
        places = np.flatnonzero(self.index.get_level_values("node") == node)
        if kind and self.index.nlevels == 1:
            require_kind(kind, [])
        return places[self.index[places].get_level_values("kind") == kind] if kind else places

    def place_of(self, node: str, kind: str | None = None) -> int:
        places, ids = self.places_of(node, kind), self.index.get_level_values("node")
        if len(places) > 1:
            raise InputError(f"{node!r} is a node of several kinds; give its kind")
        if not len(places):
            raise UnknownError(
                f"there is no node {node!r}{f' of kind {kind!r}' if kind else suggestion(node, ids[:20_000])}"
            )
        return int(places[0])


def profiles_of(
    source: Any, model: Role2Vec | None = None, node_attributes: Any = None, *, transitions: bool = False
) -> NodeProfiles:
    if isinstance(source, NodeProfiles):
        return source
    if is_engine_or_store(source) and model is None and node_attributes is None:
        with coordinator_of(source).reading() as view:
            return profiles_of_view(view)
    network = network_of(source, node_attributes)
    return of_network(network, fitted_to(network, model), transitions=transitions)


def fitted_to(network: Network, model: Role2Vec | None) -> Fitted:
    """Return the fit of a saved or fitted model, or else fit a clone to `network`. `model` is never modified."""
    from sklearn.base import clone

    if isinstance(model, str | PathLike):
        return Role2Vec.load(model).fitted_
    return model.fitted_ if model and hasattr(model, "fitted_") else clone(model or Role2Vec()).fit(network).fitted_


def of_network(network: Network, fitted: Fitted, *, transitions: bool = False) -> NodeProfiles:
    facts, x = pd.DataFrame(network.attributes), fitted.matrix(network)
    roles, x = fitted.roles_by(x), _orbits(facts) if isinstance(fitted.matrix, Labels) else x
    directed = fitted.method.directed and not network.undirected
    own = network.own if network.uses_own or fitted.method.attributes or fitted.method.label else pd.DataFrame()
    counted = (
        _transitions(network, fitted, roles)
        if transitions and network.clock and fitted.method.phi != "identity"
        else None
    )
    links = _links(network.structure, directed)
    return NodeProfiles(network.index, facts, own, x, roles, fitted.vectors, links, counted, directed)


def _transitions(network: Network, fitted: Fitted, roles: np.ndarray) -> np.ndarray:
    earlier = network.with_events(network.events.between(0, int(EARLIER_SHARE * network.events.size)))
    were_there, transitions = earlier.attributes["degree"] > 0, np.zeros((len(fitted.vectors),) * 2, np.int32)
    np.add.at(transitions, (fitted.roles_of(earlier)[were_there], roles[were_there]), 1)
    np.fill_diagonal(transitions, 0)
    return transitions


def _orbits(facts: pd.DataFrame) -> np.ndarray:
    """Return log-scaled orbit counts, which stand in for X when φ reads only a label."""
    return log_scale(facts.iloc[:, :ORBITS].to_numpy())


def _links(structure: Structure, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    if directed:
        return structure.arcs()[:2]
    low, high, _ = structure.edges
    return np.append(low, high), np.append(high, low)


def profiles_of_view(view: View) -> NodeProfiles:
    """Return the profiles of a store's nodes, under the store's own roles."""
    pipeline, graph, settings = view.pipeline, view.graph, view.pipeline.settings
    shown = tables.shown_nodes(pipeline)
    if not len(shown):
        raise InputError("the store has no nodes yet")
    index = node_index(tables.named(pipeline, view.nodes, shown))
    facts, bins = tables.derived_attributes(pipeline, shown).to_pandas(), exact_bins(graph, shown)
    own, directed = view.own.table(graph.numbers.array[shown]).to_pandas(), not settings.undirected
    src, dst = (np.searchsorted(shown, end) for end in _links(graph.structure, directed))
    model, transitions = pipeline.model, pipeline.assignment.history.transitions.copy()
    x = _orbits(facts) if settings.label else bins.astype(np.float32)
    offsets = pipeline.predictor.offsets.of(pipeline.graph, shown) if len(pipeline.predictor.offsets.seats) else None
    roles = model.phi(bins), model.roles.vectors
    return NodeProfiles(index, facts, own, x, *roles, (src, dst), transitions, directed, offsets)

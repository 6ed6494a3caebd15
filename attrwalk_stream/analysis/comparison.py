"""How alike whole graphs are, or the time windows of one stream."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.node_profiles import fitted_to, of_network
from attrwalk_stream.errors import InputError
from attrwalk_stream.graph.events import SET
from attrwalk_stream.runtime.handles import Handle
from attrwalk_stream.static.inputs import network_of, network_of_events
from attrwalk_stream.static.network import Network, side_by_side
from attrwalk_stream.static.role2vec import Role2Vec

MOST_WINDOWS = 1_000
BLUR = 0.05
"""The width of the kernel that spreads a role's count over similar roles, as a share of the mean squared distance
between two nodes. Without it, a slight change in a graph would look large."""

type Graphs = Sequence[Any] | Mapping[Any, Any]


def graph_vectors(graphs: Graphs, *, model: Role2Vec | None = None) -> pd.DataFrame:
    """Return a row per graph: the square root of its node count in each role, with one φ fitted to all the graphs."""
    given = graphs if isinstance(graphs, Mapping) else dict(enumerate(graphs))
    networks = [network_of(graph) for graph in given.values()]
    if len(networks) < 2:
        raise InputError(f"comparing needs two graphs or windows, and there {'is one' if networks else 'are none'}")
    whole = side_by_side(networks)
    fitted = fitted_to(whole, model)
    if fitted.method.phi == "identity":
        raise InputError("with phi = identity no two graphs share a role, so they cannot be compared")
    profiles = of_network(whole, fitted)
    counts = pd.crosstab(np.repeat(np.arange(len(networks)), list(map(len, networks))), profiles.roles)
    if not fitted.method.label:
        from scipy.spatial.distance import cdist

        centres = pd.DataFrame(profiles.standard).groupby(profiles.roles).mean().to_numpy()
        nearness = np.exp(
            -cdist(centres, centres, "sqeuclidean") / (2 * BLUR * profiles.standard.var(axis=0).sum() + 1e-9)
        )
        counts = counts.astype(float).dot(
            pd.DataFrame(nearness / nearness.sum(axis=1, keepdims=True), counts.columns, counts.columns)
        )
    return (
        np.sqrt(counts)
        .set_axis(pd.Index(list(given), name="graph"))
        .rename(columns="role_{}".format)
        .rename_axis(columns=None)
    )


def compare(graphs: Graphs, *, model: Role2Vec | None = None) -> pd.DataFrame:
    """Return the similarity of each pair of graphs: 1 for the same mix of roles, and 0 for no role in common."""
    vectors = graph_vectors(graphs, model=model)
    directions = vectors.to_numpy() / np.linalg.norm(vectors, axis=1, keepdims=True)
    return pd.DataFrame(np.minimum(directions @ directions.T, 1), vectors.index, vectors.index.rename("other"))


def windows(source: Any, every: str | float) -> dict[str, Network]:
    """Return the graph of each period's events, keyed by its start, for `compare`. Edgeless periods are left out."""
    if isinstance(source, Handle):
        raise InputError("windows come from a store's log, so give its folder in place of the engine")
    network = source if isinstance(source, Network) else network_of_events(source, {})
    if not network.clock:
        raise InputError(f"{network.name} has no times, so it has no windows")
    length, events = network.clock.window_ticks(str(every)), network.events
    events = events.take(events.op != SET)
    periods, firsts = np.unique((events.ts - events.ts[0]) // length, return_index=True)
    if len(periods) > MOST_WINDOWS:
        raise InputError(
            f"windows of {every} make {len(periods):,}, and {MOST_WINDOWS:,} can be compared; make them longer"
        )
    found = {}
    for period, first, stop in zip(periods.tolist(), firsts, [*firsts[1:], events.size], strict=True):
        part = replace(
            network, events=events.between(first, stop), window=0, own=pd.DataFrame()
        )  # the user's attributes are dropped, since they may have been set after this period
        part = part.only(np.union1d(part.events.src, part.events.dst))
        if len(linked := np.flatnonzero(part.structure.lists.degree)):
            found[network.clock.text(int(events.ts[0]) + period * length)] = part.only(linked)
    return found

"""Describes a graph's roles, and finds similar nodes."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from attrwalk_stream.analysis.node_profiles import profiles_of
from attrwalk_stream.analysis.role_descriptions import descriptions
from attrwalk_stream.errors import require_some
from attrwalk_stream.static.role2vec import Role2Vec

EXAMPLES, RELATED_ROLES = 3, 3


def roles(graph: Any, *, model: Role2Vec | None = None, node_attributes: Any = None) -> pd.DataFrame:
    """Return each role, largest first: its `size`, `description`, typical `examples`, `links_to` and `turns_into`.

    The last two are the roles that most of its links lead to, and that most of its members have left it for.
    """
    profiles = profiles_of(graph, model, node_attributes, transitions=True)
    by_role, count = pd.DataFrame(profiles.standard).groupby(profiles.roles), len(profiles.vectors)
    distances = np.linalg.norm(profiles.standard - by_role.transform("mean").to_numpy(), axis=1)
    typical = np.argsort(distances.round(4), kind="stable")
    shown = profiles.names(typical).set_axis(profiles.roles[typical]).groupby(level=0).head(EXAMPLES)
    examples = shown.groupby(level=0).agg(list).rename(columns={"node": "examples", "kind": "example_kinds"})
    ends = tuple(profiles.roles[end] for end in profiles.links)
    links = scipy.sparse.csr_array((np.ones(len(ends[0])), ends), (count, count))
    transitions = scipy.sparse.csr_array((count, count) if profiles.transitions is None else profiles.transitions)

    table = pd.DataFrame({"size": by_role.size(), "description": descriptions(profiles)}).join(examples)
    for name, counts in (("links_to", links), ("turns_into", transitions)):
        table[name] = [_commonest(counts[[role]].tocoo(), table.index) for role in table.index]
    return table.rename_axis("role").sort_values("size", ascending=False, kind="stable").reset_index()


def _commonest(row: Any, with_members: pd.Index) -> list[int]:
    ordered = row.col[np.argsort(-row.data, kind="stable")]
    return ordered[np.isin(ordered, with_members)][:RELATED_ROLES].tolist()


def similar(
    graph: Any,
    node: str | int,
    k: int = 10,
    *,
    kind: str | None = None,
    model: Role2Vec | None = None,
    node_attributes: Any = None,
) -> pd.DataFrame:
    """Return the `k` nodes of the same kind nearest to `node`, and then by `attribute_distance`.

    In a store, nearest is by `vector_distance`: the cosine distance of the nodes' own vectors plus that of their
    roles', since own vectors alone would also bring up a node's partners. Without offsets, it is by `role_distance`.
    """
    require_some(k)
    profiles = profiles_of(graph, model, node_attributes)
    place = profiles.place_of(str(node), kind)
    by_role = np.linalg.norm(profiles.vectors - profiles.vectors[profiles.roles[place]], axis=1)[profiles.roles].astype(
        float
    )
    cosines = np.einsum("nd,d->n", profiles.directions, profiles.directions[place])
    by_vector = (2 - cosines).astype(float).round(5).clip(0)
    distances = by_role if profiles.offsets is None else by_vector
    others = np.flatnonzero(np.arange(len(by_role)) != place)
    if profiles.index.nlevels > 1:
        others = others[profiles.index.codes[0][others] == profiles.index.codes[0][place]]
    if len(others) > k:
        others = others[distances[others] <= np.partition(distances[others], k)[k]]
    by_attributes = np.linalg.norm(profiles.standard[others] - profiles.standard[place], axis=1).astype(float)
    best = np.lexsort([by_attributes, distances[others]])[:k]
    found = {"role": profiles.roles[others[best]], "role_distance": by_role[others[best]]}
    return profiles.names(others[best]).assign(
        **found, attribute_distance=by_attributes[best], vector_distance=by_vector[others[best]]
    )

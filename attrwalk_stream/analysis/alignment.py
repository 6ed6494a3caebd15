"""Aligns the nodes of two graphs: first by their attributes, and then by how many of their neighbours agree."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from attrwalk_stream.graph.adjacency import Lists, neighbours_of
from attrwalk_stream.graph.derived import neighbour_means
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.matrix import Matrix
from attrwalk_stream.static.network import Network

CANDIDATES, ROUNDS, FACTORS = 8, 12, 10
BUSIEST_WITNESS = 1_000
"""A matched neighbour with a higher degree than this says too little about a node's identity, and is ignored."""
WEIGHT_OF_ATTRIBUTES = 0.1


class Side(NamedTuple):
    lists: Lists
    x: np.ndarray
    kinds: np.ndarray


class Offers(NamedTuple):
    """Candidate matches and their scores, by [node of the first graph, CANDIDATES]."""

    nodes: np.ndarray
    scores: np.ndarray


def match(first: Any, second: Any, *, node_attributes: Any = None, target_attributes: Any = None) -> pd.DataFrame:
    """Return each `node` of the first graph with its `match` in the second, one to one. Ids are not used.

    `agreement` is the share of the pair's neighbours that are matched to each other. Unmatched nodes have no row.
    """
    networks = network_of(first, node_attributes), network_of(second, target_attributes)
    ours, theirs = _sides(*networks)
    nearest = _nearest(ours.x, theirs.x)
    matched = np.full(len(ours.x), ABSENT)
    for _ in range(ROUNDS):
        before, matched = matched, _taken(_offers(ours, theirs, matched, nearest), len(theirs.x))
        if np.array_equal(before, matched):
            break
    _match_the_rest(ours, theirs, matched)

    nodes = np.flatnonzero(matched != ABSENT)
    adjacent = _edge_keys(networks[0], matched), _edge_keys(networks[1], np.arange(len(theirs.x)))
    shared = np.bincount(np.intersect1d(*adjacent) >> 32, minlength=len(theirs.x))[matched[nodes]]
    either = ours.lists.degree[nodes] + theirs.lists.degree[matched[nodes]] - shared
    left, right = networks[0].index[nodes], networks[1].index[matched[nodes]]
    table = left.to_frame(index=False)[left.names[::-1]].assign(match=right.get_level_values("node"))
    return table.assign(agreement=np.where(either > 0, shared / np.maximum(either, 1), 1.0))


def _sides(first: Network, second: Network) -> tuple[Side, Side]:
    from sklearn.decomposition import PCA

    matrix = Matrix.fitted(first, None, "orbits,neighbours", directed=False, seed=0)
    xs = [np.hstack([x := matrix(one), neighbour_means(one.structure.lists, x)]) for one in (first, second)]
    both = np.vstack(xs).astype(float)
    both = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1.0)
    factors = PCA(min(FACTORS, *both.shape), svd_solver="covariance_eigh").fit_transform(both) if both.any() else both
    kinds = np.zeros(len(both), np.int64)
    if first.index.nlevels > 1 and second.index.nlevels > 1:
        kinds = pd.factorize(first.index.append(second.index).get_level_values("kind"))[0]
    factors, cut = np.ascontiguousarray(factors), len(first)
    return Side(first.structure.lists, factors[:cut], kinds[:cut]), Side(
        second.structure.lists, factors[cut:], kinds[cut:]
    )


def _nearest(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the `CANDIDATES` of `theirs` that are nearest to each of `ours`.

    A tree cannot split equal points, and would scan them all for each query. So it gets only a few of each group.
    """
    from scipy.spatial import KDTree

    twins = pd.DataFrame(theirs.round(9))
    kept = np.flatnonzero(twins.groupby(list(twins.columns)).cumcount() < CANDIDATES)
    return kept[KDTree(theirs[kept]).query(ours, list(range(1, 1 + min(CANDIDATES, len(kept)))), workers=-1)[1]]


def _offers(ours: Side, theirs: Side, matched: np.ndarray, nearest: np.ndarray) -> Offers:
    offers = Offers(np.full((len(matched), CANDIDATES), ABSENT), np.zeros((len(matched), CANDIDATES)))
    votes, seen = np.zeros((2, len(theirs.x)), np.int64)
    _fill_offers(ours, theirs, matched, nearest, votes, seen, offers)
    return offers


@kernel
def _fill_offers(
    ours: Side,
    theirs: Side,
    matched: np.ndarray,
    nearest: np.ndarray,
    votes: np.ndarray,
    seen: np.ndarray,
    offers: Offers,
) -> None:
    for node in range(len(matched)):
        count = 0
        for other in nearest[node]:
            seen[count], votes[other], count = other, 1, count + 1
        for neighbour in neighbours_of(ours.lists, node):
            if matched[neighbour] != ABSENT and theirs.lists.degree[matched[neighbour]] <= BUSIEST_WITNESS:
                for beside in neighbours_of(theirs.lists, matched[neighbour]):
                    if not votes[beside]:
                        seen[count], votes[beside], count = beside, 1, count + 1
                    votes[beside] += 1
        for other in seen[:count]:
            shared, distance, votes[other] = votes[other] - 1, 0.0, 0
            for column in range(ours.x.shape[1]):
                distance += (ours.x[node, column] - theirs.x[other, column]) ** 2
            either = ours.lists.degree[node] + theirs.lists.degree[other] - shared
            score = shared / max(either, 1) + WEIGHT_OF_ATTRIBUTES / (1 + np.sqrt(distance))
            worst = 0
            for place in range(CANDIDATES):
                worst = place if offers.scores[node, place] < offers.scores[node, worst] else worst
            if score > offers.scores[node, worst] and ours.kinds[node] == theirs.kinds[other]:
                offers.nodes[node, worst], offers.scores[node, worst] = other, score


@kernel
def _take_in_order(order: np.ndarray, offered: np.ndarray, is_taken: np.ndarray, matched: np.ndarray) -> None:
    for offer in order:
        node, other = offer // CANDIDATES, offered[offer]
        if other != ABSENT and matched[node] == ABSENT and not is_taken[other]:
            matched[node], is_taken[other] = other, True


def _taken(offers: Offers, others: int) -> np.ndarray:
    """Match greedily, best score first, using each node at most once. Return each node's match, or ABSENT."""
    matched = np.full(len(offers.nodes), ABSENT)
    _take_in_order(
        np.argsort(-offers.scores.ravel(), kind="stable"), offers.nodes.ravel(), np.zeros(others, bool), matched
    )
    return matched


def _match_the_rest(ours: Side, theirs: Side, matched: np.ndarray) -> None:
    """Match the remaining nodes by kind, neighbour and attributes. Most are interchangeable, such as a hub's leaves."""

    def keys(side: Side, nodes: np.ndarray, names: np.ndarray) -> pd.DataFrame:
        nodes = nodes[np.argsort(side.x[nodes, 0], kind="stable")]
        has_one = side.lists.degree[nodes] > 0
        first = np.full(len(nodes), ABSENT)
        first[has_one] = names[side.lists.neighbours[side.lists.start[nodes[has_one]]]]
        return pd.DataFrame({"node": nodes, "kind": side.kinds[nodes], "neighbour": first})

    for by in (["kind", "neighbour"], ["kind"]):
        everyone = np.arange(len(theirs.x))
        free = (
            keys(ours, np.flatnonzero(matched == ABSENT), matched),
            keys(theirs, np.setdiff1d(everyone, matched), everyone),
        )
        left, right = (side.assign(turn=side.groupby(by).cumcount()) for side in free)
        pairs = left.merge(right, on=[*by, "turn"])
        matched[pairs["node_x"]] = pairs["node_y"]


def _edge_keys(network: Network, names: np.ndarray) -> np.ndarray:
    """Return a key for each direction of each edge, with its ends mapped through `names`."""
    low, high = (names[end].astype(np.int64) for end in network.structure.edges[:2])
    return np.append(low << 32 | high, high << 32 | low)[np.tile((low != ABSENT) & (high != ABSENT), 2)]

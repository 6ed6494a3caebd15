"""Biased walks, against their definitions."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

from attrwalk_stream.embedding.walks import Bias, Walker, sentences
from attrwalk_stream.static.inputs import network_of


@pytest.mark.parametrize(
    "bias",
    [Bias(0.25, 4), Bias(4, 0.25), Bias(weighted=True), Bias(directed=True), Bias(0.5, 3, True, True)],
    ids=str,
)
def test_transitions_are_as_frequent_as_node2vec_defines(bias):
    rng, given = np.random.default_rng(0), nx.gnm_random_graph(9, 26, seed=1, directed=True)
    given.add_edge(0, 9)  # a sink
    nx.set_edge_attributes(given, {arc: rng.integers(1, 5) for arc in given.edges}, "weight")
    weights = nx.to_numpy_array(given)
    weights = weights if bias.directed else weights + weights.T
    weights = weights if bias.weighted else np.sign(weights)

    walks = sentences(Walker(network_of(given).structure, bias).walks_from(np.arange(10).repeat(3_000), 6, seed=0))
    assert all(len(walk) == 6 or not weights[walk[-1]].any() for walk in walks)
    triples = Counter(triple for walk in walks for triple in zip(walk, walk[1:], walk[2:], strict=False))
    arrivals, expected = Counter(), []
    for (before, node, _), count in triples.items():
        arrivals[before, node] += count
    for before, node, after in triples:
        odds = weights[node] * np.where(np.arange(10) == before, 1 / bias.p, np.where(weights[before], 1, 1 / bias.q))
        expected.append(arrivals[before, node] * odds[after] / odds.sum())
    assert chisquare(list(triples.values()), expected, ddof=len(arrivals) - 1).pvalue > 0.001


def test_line_draws_edges_by_weight():
    network = network_of({"src": ["a", "b", "c"], "dst": ["b", "c", "d"], "weight": [1, 0, 3]})
    edges = Walker(network.structure, Bias(weighted=True)).walks_by_strength(8_000, 2, np.random.default_rng(0))
    counts = Counter(map(tuple, edges.tolist()))
    assert sorted(counts) == [(0, 1), (1, 0), (2, 3), (3, 2)]
    assert chisquare([counts[edge] for edge in sorted(counts)], [1_000, 1_000, 3_000, 3_000]).pvalue > 0.001

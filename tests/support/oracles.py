"""Independent answers: the event rules in plain Python, and orbits by enumeration and by ORCA."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
from orbit_count._orca import motif_counts

ORBIT_COLUMNS = [f"orbit_{orbit}" for orbit in range(15)]

# A connected graph of up to four nodes is known by its degrees, and a node's orbit in it by its own.
ORBIT_BY_DEGREES = {
    (1, 1): {1: 0},
    (1, 1, 2): {1: 1, 2: 2},
    (2, 2, 2): {2: 3},
    (1, 1, 2, 2): {1: 4, 2: 5},
    (1, 1, 1, 3): {1: 6, 3: 7},
    (2, 2, 2, 2): {2: 8},
    (1, 2, 2, 3): {1: 9, 2: 10, 3: 11},
    (2, 2, 3, 3): {2: 12, 3: 13},
    (3, 3, 3, 3): {3: 14},
}


def live_arcs(events, window=None, undirected=False):
    """The directed pairs that are live after events (src, dst, ts, op), from the rules alone."""
    deciding = {}
    for arrival, (src, dst, ts, op) in enumerate(events):
        arc = tuple(sorted((src, dst))) if undirected else (src, dst)
        deciding[arc] = max(deciding.get(arc, ()), (ts, arrival, op))
    cutoff = max(ts for _, _, ts, _ in events) - window if window else -np.inf
    arcs = {(a, b) for (a, b), (ts, _, op) in deciding.items() if op == "add" and ts > cutoff and a != b}
    return arcs | {(b, a) for a, b in arcs} if undirected else arcs


def enumerated_orbits(nodes, arcs):
    edges = {frozenset(arc) for arc in arcs}
    counts = {node: [0] * 15 for node in nodes}
    for size in (2, 3, 4):
        for subset in combinations(nodes, size):
            degrees = Counter(end for pair in combinations(subset, 2) if frozenset(pair) in edges for end in pair)
            if orbit_of := ORBIT_BY_DEGREES.get(tuple(sorted(degrees[node] for node in subset))):
                for node in subset:
                    counts[node][orbit_of[degrees[node]]] += 1
    return counts


def simple_edges(src, dst):
    """Nodes, and the distinct undirected edges between their positions."""
    codes, nodes = pd.factorize(np.concatenate([np.asarray(src), np.asarray(dst)]))
    edges = np.unique(np.sort(codes.reshape(2, -1).T, axis=1), axis=0)
    return nodes, edges[edges[:, 0] != edges[:, 1]]


def orca(nodes, edges):
    return motif_counts("node", 4, len(nodes), edges)


def orca_orbits(src, dst):
    nodes, edges = simple_edges(src, dst)
    return pd.DataFrame(orca(nodes, edges), index=nodes.astype(str), columns=ORBIT_COLUMNS)


def assert_orbits_equal_orca(attributes, src, dst):
    expected = orca_orbits(src, dst)
    np.testing.assert_array_equal(attributes.loc[expected.index, ORBIT_COLUMNS], expected)

"""Seeded synthetic graphs."""

import numpy as np
import pandas as pd

START = 1_600_000_000


def power_law_edges(edges: int, nodes: int, exponent: float = 2.5, seed: int = 0) -> np.ndarray:
    """Distinct edges [edge, 2] in random order, whose expected degrees follow a power law (Chung-Lu)."""
    rng = np.random.default_rng(seed)
    weights = (np.arange(nodes) + 10.0) ** (-1 / (exponent - 1))
    drawn = np.sort(rng.choice(nodes, (edges * 5 // 4, 2), p=weights / weights.sum()), axis=1)
    distinct = pd.unique((drawn[:, 0] * nodes + drawn[:, 1])[drawn[:, 0] != drawn[:, 1]])[:edges]
    if len(distinct) < edges:
        raise ValueError(f"{nodes} nodes are too few for {edges} edges")
    return pd.factorize(np.stack(np.divmod(distinct, nodes), axis=1).ravel())[0].reshape(-1, 2)


def bipartite_edges(edges: int, seed: int = 0) -> np.ndarray:
    """Users alike, and items whose popularity follows a power law. Pairs may repeat."""
    rng, users, popularity = np.random.default_rng(seed), edges // 12, (np.arange(edges // 50) + 10.0) ** -0.67
    items = rng.choice(len(popularity), edges, p=popularity / popularity.sum())
    return np.column_stack([rng.integers(users, size=edges), users + items])


def dense_edges(edges: int, seed: int = 0) -> np.ndarray:
    """Random pairs among so few nodes that each has about 200 partners."""
    return np.random.default_rng(seed).integers(edges // 100, size=(edges, 2))


SHAPES = {
    "power-law": lambda size: power_law_edges(size, size // 10),
    "bipartite": bipartite_edges,
    "dense": dense_edges,
}


def as_events(edges: np.ndarray, first: int = 0) -> pd.DataFrame:
    """One a second."""
    return pd.DataFrame(edges, columns=["src", "dst"]).astype(str).assign(ts=START + first + np.arange(len(edges)))

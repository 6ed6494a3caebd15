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


def as_events(edges: np.ndarray) -> pd.DataFrame:
    """One a second."""
    return pd.DataFrame({"src": edges[:, 0], "dst": edges[:, 1]}).astype(str).assign(ts=START + np.arange(len(edges)))

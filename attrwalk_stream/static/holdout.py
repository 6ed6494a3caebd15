"""Static link prediction as in the role2vec papers: hide some edges, and tell them from non-edges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.prediction.metrics import auc, average_precision
from attrwalk_stream.prediction.negative_sampling import draw_non_links
from attrwalk_stream.static.logistic import trained_classifier
from attrwalk_stream.static.network import Network

OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda a, b: (a + b) / 2,
    "hadamard": np.multiply,
    "l1": lambda a, b: np.abs(a - b),
    "l2": lambda a, b: (a - b) ** 2,
}
FEWEST_EDGES, FEWEST_TO_LEARN_FROM = 20, 3


@dataclass(frozen=True)
class Holdout:
    remaining: Network
    src: np.ndarray
    dst: np.ndarray
    is_edge: np.ndarray
    is_training: np.ndarray

    @staticmethod
    def of(network: Network, seed: int, hidden_share: float = 0.5, training_share: float = 0.1) -> Holdout:
        rng, edges = np.random.default_rng(seed), network.structure.edges
        if len(edges.pairs) < FEWEST_EDGES:
            raise InputError(f"{network.name} has {len(edges.pairs)} edges, and hiding some needs {FEWEST_EDGES}")
        hidden, kept = np.split(rng.permutation(len(edges.pairs)), [int(hidden_share * len(edges.pairs))])
        low, high = non_edges(network, len(hidden), rng)
        if len(low) <= FEWEST_TO_LEARN_FROM:
            raise InputError(f"{network.name} is so dense that it has only {len(low)} non-edges to tell edges from")
        shares = [np.arange(n) < max(round(training_share * n), FEWEST_TO_LEARN_FROM) for n in (len(hidden), len(low))]
        return Holdout(
            network.with_events(network.structure.arcs(edges.pairs[np.sort(kept)])),
            np.append(edges.low[hidden], low),
            np.append(edges.high[hidden], high),
            np.arange(len(hidden) + len(low)) < len(hidden),
            np.concatenate(shares),
        )

    def combined(self, vectors: np.ndarray, operator: str) -> np.ndarray:
        """Combine node vectors into pair features, with mean 0 and total variance 1 on the training pairs."""
        pairs = OPERATORS[operator](vectors[self.src], vectors[self.dst])
        pairs -= pairs[self.is_training].mean(axis=0)
        return pairs / max(np.sqrt(pairs[self.is_training].var(axis=0).sum()), 1e-12)

    def judged(self, features: np.ndarray) -> dict[str, float]:
        """Train a classifier on the training pairs, and return its AUC and AP on the other pairs."""
        model = trained_classifier(features[self.is_training], self.is_edge[self.is_training], rounds=200)
        scores = model.decision_function(features[~self.is_training])
        true, false = scores[self.is_edge[~self.is_training]], scores[~self.is_edge[~self.is_training]]
        return {"auc": auc(true, false), "ap": average_precision(true, false)}


def non_edges(network: Network, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` distinct unlinked node pairs, drawn only from combinations of kinds that have edges."""
    edges, nodes = network.structure.edges, len(network)
    kinds = network.index.codes[0].astype(np.int64) if network.index.nlevels > 1 else np.zeros(nodes, np.int64)
    links = np.append(kinds[edges.low] << 32 | kinds[edges.high], kinds[edges.high] << 32 | kinds[edges.low])

    def usable(drawn: np.ndarray) -> np.ndarray:
        low, high = np.divmod(drawn, nodes)
        is_absent = (low < high) & ~np.isin(drawn, edges.low.astype(np.int64) * nodes + edges.high)
        return drawn[is_absent & np.isin(kinds[low] << 32 | kinds[high], np.unique(links))]

    return np.divmod(draw_non_links(nodes**2, usable, count, 4 * (count + len(edges.low)), rng)[:count], nodes)

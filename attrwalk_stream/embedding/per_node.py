"""DeepWalk, node2vec and LINE as published: the special case in which each node is its own role."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from attrwalk_stream.embedding.walks import Walker, as_roles, sentences
from attrwalk_stream.embedding.word2vec import Effort, new_seed, skip_gram, untrained
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.system.progress import progress

WALKS_AT_ONCE, SENTENCES_PER_REPORT = 4_096, 1_000
RATES: dict[str, Any] = {"alpha": 0.025, "min_alpha": 0.0001}
SUBSAMPLING = 1e-3


@dataclass(frozen=True)
class PerNode:
    """Trains one vector per node. A node that no walk visits gets a zero vector."""

    USUAL = Effort(walks_per_role=10, length=80, context=10)

    walker: Walker
    roles: np.ndarray  # by node, each its own
    role_count: int
    effort: Effort
    rng: np.random.Generator

    def vectors(self, walk: str, dimensions: int) -> np.ndarray:
        if walk in ("line1", "line2"):
            return self._on_edges(dimensions, is_first_order=walk == "line1")
        rounds = np.tile(np.arange(len(self.roles)), (self.effort.walks_per_role, 1))
        starts, seed = self.rng.permuted(rounds, axis=1).ravel(), new_seed(self.rng)

        def batches() -> Iterator[np.ndarray]:
            for at in range(0, len(starts), WALKS_AT_ONCE):
                walks = self.walker.walks_from(starts[at : at + WALKS_AT_ONCE], self.effort.length, seed << 32 | at)
                yield as_roles(walks, self.roles)

        # The walks are made twice, to count and then to train, so that they are never all in memory.
        counts = sum(map(self._counted, batches()), np.zeros(self.role_count, np.int64))
        inputs = untrained(counts, dimensions, self.rng)
        options: dict[str, Any] = {"hs": 1, "negative": 0} if walk == "deepwalk" else {"sample": SUBSAMPLING}
        corpus = (walk for walks in batches() for walk in sentences(walks))
        options |= RATES | {"window": self.effort.context, "seed": seed}
        with progress("Training", size := int(counts.sum()), "tokens") as advance:
            skip_gram(inputs, np.zeros_like(inputs), counts, _reported(corpus, advance), size, **options)
        return inputs

    def _on_edges(self, dimensions: int, is_first_order: bool) -> np.ndarray:
        """Train LINE on edges sampled by weight. In first-order LINE, a node's vector is also its context vector."""
        roles, count = self.role_count, len(self.roles) * self.effort.walks_per_role * self.effort.length
        edges, frozen = as_roles(self.walker.walks_by_strength(count, 2, self.rng), self.roles), None
        if is_first_order:
            counts = self._counted(edges)
            inputs = contexts = untrained(counts, dimensions, self.rng)
        else:
            # gensim trains in both directions. A second token per node, frozen at zero, cancels the reverse one.
            inputs = untrained(np.append(self._counted(edges[:, 0]), np.zeros(roles)), dimensions, self.rng)
            counts, frozen = np.append(np.zeros(roles), self._counted(edges[:, 1])), np.arange(2 * roles) >= roles
            contexts, edges = np.zeros_like(inputs), edges + np.array([0, roles], np.int32)
        corpus = (edge for part in np.array_split(edges, 1 + count // 2**16) for edge in part.tolist())
        options = RATES | {"window": 1, "seed": new_seed(self.rng)}
        with progress("Training", edges.size, "tokens") as advance:
            skip_gram(inputs, contexts, counts, _reported(corpus, advance), edges.size, frozen, **options)
        return inputs[:roles]

    def _counted(self, walks: np.ndarray) -> np.ndarray:
        return np.bincount(walks[walks != ABSENT], minlength=self.role_count)


def _reported(corpus: Iterable[list[int]], advance: Callable[[int], None]) -> Iterator[list[int]]:
    for some in batched(corpus, SENTENCES_PER_REPORT, strict=False):
        yield from some
        advance(sum(map(len, some)))

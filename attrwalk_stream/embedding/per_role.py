"""Vectors for the few roles of a graph that stands still, at a cost that follows the roles and not the graph.

Negatives are drawn by how common a role is among nodes. A role's vector as a context then says how much likelier
than any node its members are to come next on a walk, and from where. That is the vector that is kept.
"""

from dataclasses import dataclass

import numpy as np

from attrwalk_stream.embedding.walks import Walker, as_roles, sentences
from attrwalk_stream.embedding.word2vec import Effort, new_seed, skip_gram, untrained

FEWEST_TOKENS = 50_000
OPTIONS = {"alpha": 0.01, "min_alpha": 0.0001, "negative": 2, "ns_exponent": 1.0}
PRIOR_EDGES, MOST_JUMPING = 5_000, 0.8
"""On a small graph, which roles meet is largely chance. So some walks jump between random nodes, as if there were
this many more edges that knew only the degrees."""


@dataclass(frozen=True)
class PerRole:
    USUAL = Effort(walks_per_role=40, length=10, context=1)

    walker: Walker
    roles: np.ndarray  # by node
    role_count: int
    effort: Effort
    rng: np.random.Generator

    def vectors(self, walk: str, dimensions: int) -> np.ndarray:
        tokens = max(self.role_count * self.effort.walks_per_role * self.effort.length, FEWEST_TOKENS)
        length = 2 if walk in ("line1", "line2") else self.effort.length
        walks = as_roles(self._walks(tokens // length, length), self.roles)
        sizes = np.bincount(self.roles, minlength=self.role_count).astype(float)
        inputs = untrained(sizes, dimensions, self.rng)
        if walk == "line1":
            contexts = inputs
        else:
            inputs += dimensions**-0.5  # a shared direction, along which contexts learn how sought-after they are
            contexts = np.zeros_like(inputs)
        options = OPTIONS | {"window": self.effort.context, "seed": new_seed(self.rng)}
        skip_gram(inputs, contexts, sizes, sentences(walks), walks.size, None, **options)
        # Centred and of unit variance over the nodes, as the models that they are given to expect.
        contexts -= np.average(contexts, axis=0, weights=sizes)
        return contexts / np.float32(np.sqrt(np.average(contexts**2, axis=0, weights=sizes).mean()) or 1)

    def _walks(self, count: int, length: int) -> np.ndarray:
        walks, strengths = self.walker.walks_by_strength(count, length, self.rng), self.walker.all_strengths
        edges = self.walker.edge_count
        jumping = self.rng.random(len(walks)) < min(PRIOR_EDGES / (PRIOR_EDGES + edges), MOST_JUMPING)
        odds = strengths + strengths.sum() / (2 * edges)  # one edge more, so that a node with none is seen too
        walks[jumping] = self.rng.choice(len(odds), (jumping.sum(), length), p=odds / odds.sum())
        return walks

"""Role vectors for a static graph, at a cost that depends on the number of roles and not on the graph's size.

Negative samples are drawn by how common a role is among nodes. A role's context vector then encodes how much likelier
its members are than a random node to follow each role on a walk. The context vectors are the result.
"""

from dataclasses import dataclass

import numpy as np

from attrwalk_stream.embedding.walks import Walker, as_roles, sentences
from attrwalk_stream.embedding.word2vec import Effort, new_seed, skip_gram, untrained

FEWEST_TOKENS = 50_000
OPTIONS = {"alpha": 0.01, "min_alpha": 0.0001, "negative": 2, "ns_exponent": 1.0}
PRIOR_EDGES, MOST_JUMPING = 5_000, 0.8
"""On a small graph, role co-occurrence is largely chance. As a prior, some walks jump between random nodes, as if the
graph had `PRIOR_EDGES` more edges drawn by degree alone. `MOST_JUMPING` caps the share of such walks."""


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
            inputs += dimensions**-0.5  # a shared direction, along which contexts learn each role's popularity
            contexts = np.zeros_like(inputs)
        options = OPTIONS | {"window": self.effort.context, "seed": new_seed(self.rng)}
        skip_gram(inputs, contexts, sizes, sentences(walks), walks.size, None, **options)
        # Downstream models expect zero mean and unit variance over the nodes.
        contexts -= np.average(contexts, axis=0, weights=sizes)
        return contexts / np.float32(np.sqrt(np.average(contexts**2, axis=0, weights=sizes).mean()) or 1)

    def _walks(self, count: int, length: int) -> np.ndarray:
        walks, strengths = self.walker.walks_by_strength(count, length, self.rng), self.walker.all_strengths
        edges = self.walker.edge_count
        jumping = self.rng.random(len(walks)) < min(PRIOR_EDGES / (PRIOR_EDGES + edges), MOST_JUMPING)
        odds = strengths + strengths.sum() / (2 * edges)  # one extra edge, so that isolated nodes are sampled too
        walks[jumping] = self.rng.choice(len(odds), (jumping.sum(), length), p=odds / odds.sum())
        return walks

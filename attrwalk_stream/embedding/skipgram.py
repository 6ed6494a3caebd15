"""One vector per role, trained by gensim's Skip-Gram and always warm-started from the previous vectors.

Each role has two tokens. One is used in walks and for the source of an event, and the other only for the destination.
A role's vector therefore learns both which roles are adjacent to it in the graph and which it is about to link to.
"""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.embedding.walks import sentences
from attrwalk_stream.embedding.word2vec import skip_gram
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.state import Learned

WINDOW = 1
LEARNING_RATE = 0.0125
FORGETTING = 0.04
"""Each step moves the weights this fraction back towards untrained ones, so that noise from rare roles decays."""
COUNT_MEMORY = 0.5
"""How much of a role's earlier count is left after a training step."""
IN_WALKS, RECEIVING = 0, 1


class Corpus(NamedTuple):
    """The training data of one step. Every array holds role ids, not node ids."""

    walks: np.ndarray  # [walk, step]; ABSENT after a dead end
    events: np.ndarray  # [event, 2]: source and destination, as of just before the event
    bystanders: np.ndarray  # negative samples for those destinations


class RoleVectors(Learned):
    """Skip-Gram's weights, by [token kind, role id]. Immutable: training returns a new instance."""

    SAVED = ("inputs", "contexts", "counts", "own_bonus", "tokens")

    def __init__(self, roles: int, dimensions: int, seed: int) -> None:
        drawn = np.random.default_rng(seed).uniform(-1, 1, (2, 2, roles, dimensions)) / dimensions
        self.inputs, self.contexts = drawn.astype(np.float32)
        self.counts = np.zeros((2, roles))  # decayed token counts, for negative sampling
        self.own_bonus = 0.0
        """Added to each role's affinity for itself, because low-dimensional vectors fit the diagonal worst."""
        self.tokens = 0

    @property
    def vectors(self) -> np.ndarray:
        return self.inputs[IN_WALKS]

    def adjacency(self) -> np.ndarray:
        """[a, b]: the log-odds that a walk shows role b beside role a, against chance."""
        return np.einsum("ad,bd->ab", self.vectors, self.contexts[IN_WALKS])

    def affinity(self) -> np.ndarray:
        """[a, b]: the log of how much likelier than any other a node of role b is to receive a's next event."""
        raw = np.einsum("ad,bd->ab", self.vectors, self.contexts[RECEIVING]).astype(np.float64)
        raw += self.own_bonus * np.eye(len(raw))
        shares = self.counts[RECEIVING] + 1e-3
        return raw - np.log((np.exp(raw) * shares).sum(axis=1, keepdims=True) / shares.sum())

    def inherited(self, roles: np.ndarray, parents: np.ndarray) -> RoleVectors:
        """Return the vectors after a refit of φ: each of `roles` takes the weights of its old role in `parents`."""
        after = deepcopy(self)
        after.inputs[:, roles], after.contexts[:, roles] = self.inputs[:, parents], self.contexts[:, parents]
        after.counts[:] = 0
        return after

    def trained(self, corpus: Corpus, seed: int) -> RoleVectors:
        """Return new vectors, trained by one pass over the corpus."""
        visits = corpus.walks[corpus.walks != ABSENT]
        size = visits.size + corpus.events.size
        if not size:
            return self
        after = deepcopy(self)
        _, roles, dimensions = self.inputs.shape
        after.counts *= COUNT_MEMORY
        after.counts[IN_WALKS] += np.bincount(visits, minlength=roles)
        after.counts[IN_WALKS] += np.bincount(corpus.events[:, 0], minlength=roles)
        # Negatives follow how common a role is among nodes, so affinity compares nodes and not roles.
        bystanders = np.bincount(corpus.bystanders, minlength=roles) + 0.1
        after.counts[RECEIVING] += bystanders * len(corpus.events) / bystanders.sum()

        ordered = sentences(corpus.walks) + (corpus.events + np.array([0, roles])).tolist()
        shuffled = [ordered[at] for at in np.random.default_rng([seed, size]).permutation(len(ordered)).tolist()]
        weights = after.inputs.reshape(-1, dimensions), after.contexts.reshape(-1, dimensions)
        options: dict[str, Any] = {"window": WINDOW, "alpha": LEARNING_RATE, "min_alpha": LEARNING_RATE, "seed": seed}
        after.tokens += skip_gram(*weights, after.counts.ravel(), shuffled, size, ns_exponent=1.0, **options)
        untrained = RoleVectors(roles, dimensions, seed)
        after.inputs += FORGETTING * (untrained.inputs - after.inputs)
        after.contexts += FORGETTING * (untrained.contexts - after.contexts)
        after.own_bonus += after._own_role_surprise(corpus.events)
        return after

    def _own_role_surprise(self, events: np.ndarray) -> float:
        """Return the log ratio of observed to expected events within a role, smoothed."""
        shares = self.counts[RECEIVING] / max(self.counts[RECEIVING].sum(), 1.0)
        expected = (np.exp(self.affinity().diagonal()) * shares)[events[:, 0]].sum()
        return math.log(((events[:, 0] == events[:, 1]).sum() + 10) / (expected + 10))

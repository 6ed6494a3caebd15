"""One vector per role, trained by gensim's Skip-Gram and always continued from the vectors before."""

from copy import deepcopy

import numpy as np

from attrwalk_stream.arrays import Stateful

WINDOW = 1
NEGATIVES = 5
LEARNING_RATE = 0.02
COUNT_MEMORY = 0.5
"""How much of a role's earlier count is left after a training step."""


class RoleVectors(Stateful):
    """Skip-Gram's weights, by role id. They never change: training returns new ones."""

    SAVED = ("vectors", "contexts", "counts", "tokens")

    def __init__(self, roles: int, dimensions: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.vectors = (rng.uniform(-1, 1, (roles, dimensions)) / dimensions).astype(np.float32)
        self.contexts = np.zeros_like(self.vectors)
        self.counts = np.zeros(roles)  # recent visits, which negatives are drawn by
        self.tokens = 0

    def affinity(self) -> np.ndarray:
        """[a, b]: the log-odds that a walk shows role b beside role a, against chance."""
        return np.einsum("ad,bd->ab", self.vectors, self.contexts)

    def inherited(self, roles: np.ndarray, parents: np.ndarray) -> "RoleVectors":
        """After a refit of φ: each role goes on from the old role that its members came from."""
        heirs = deepcopy(self)
        heirs.vectors[roles], heirs.contexts[roles] = self.vectors[parents], self.contexts[parents]
        heirs.counts[:] = 0
        return heirs

    def trained(self, walks: np.ndarray, seed: int) -> "RoleVectors":
        """The vectors after one pass over `walks`, which are roles by [walk, step]."""
        from gensim.models import Word2Vec  # a second of start-up that reading commands never need

        if not walks.size:
            return self
        after = deepcopy(self)
        roles, dimensions = self.vectors.shape
        after.counts = COUNT_MEMORY * self.counts + np.bincount(walks.ravel(), minlength=roles)

        # One worker, since two are not reproducible; no subsampling, which would drop most tokens.
        model = Word2Vec(
            vector_size=dimensions,
            sg=1,
            window=WINDOW,
            negative=NEGATIVES,
            alpha=LEARNING_RATE,
            min_alpha=LEARNING_RATE,
            sample=0,
            workers=1,
            seed=seed,
        )
        model.wv.index_to_key = list(range(roles))
        model.wv.key_to_index = {role: role for role in range(roles)}
        model.wv.expandos["count"] = after.counts
        model.make_cum_table()
        model.wv.vectors, model.syn1neg = after.vectors, after.contexts
        trained, _ = model.train(walks.tolist(), total_words=walks.size, epochs=1)
        if trained != walks.size:
            raise RuntimeError(f"gensim trained on {trained} of {walks.size} tokens")
        after.tokens += trained
        return after

"""The recommender baselines that are fitted to a matrix of links, and the parameters that each is tuned over."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from attrwalk_stream.numeric.kernels import thread_count

MOST_INVERTED = 4_000
"""EASE inverts a dense table, in cubic time. Its side is the number of sources or of items, whichever is less."""
MOST_ITEMS = 20_000
"""Item-kNN compares every two items that share a source, so one busy source makes its time quadratic."""
SIMILARITIES_AT_ONCE = 2**23
ALS_ITERATIONS = 10

type Score = Callable[[sparse.csr_matrix], np.ndarray]
"""Maps weighted histories [request, item] to scores [request, item]."""


def item_knn(links: sparse.csr_matrix, seed: int, *, neighbours: int) -> Score:
    """Each item in a history votes for its nearest `neighbours`, by cosine. A tie goes to the earlier column."""
    unit = normalize(links, axis=0).tocsr()
    by_item, count = unit.T.tocsr(), links.shape[1]
    step, blocks = max(SIMILARITIES_AT_ONCE // count, 1), []
    for start in range(0, count, step):
        block = by_item[start : start + step] @ unit
        for item, (first, stop) in enumerate(pairwise(block.indptr.tolist()), start):
            cosines, others = block.data[first:stop], block.indices[first:stop]
            cosines[others == item] = 0
            _keep_largest(cosines, others, neighbours)
        block.eliminate_zeros()
        blocks.append(block.copy())  # frees the room of the zeros
    similarity = sparse.vstack(blocks, "csr")
    return lambda histories: (histories @ similarity).toarray()


def _keep_largest(values: np.ndarray, columns: np.ndarray, count: int) -> None:
    """Set all but the `count` largest values to 0, in place."""
    if len(values) > count:
        least = np.partition(values, -count)[-count]
        tied, room = np.flatnonzero(values == least), count - np.count_nonzero(values > least)
        values[values < least] = 0
        values[tied[np.argpartition(columns[tied], room - 1)[room:]]] = 0


def ease(links: sparse.csr_matrix, seed: int, *, l2: float) -> Score:
    """EASE (Steck 2019): a ridge regression of each item's column on all the others, in closed form."""
    if links.shape[0] < links.shape[1]:
        return _ease_of_few_sources(links, l2)
    weights = _ridge_inverse(links.T @ links, l2)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return lambda histories: histories @ weights


def _ease_of_few_sources(links: sparse.csr_matrix, l2: float) -> Score:
    """The same scores without an item × item table, by the Woodbury identity.

    With H = Xᵀ(XXᵀ + l2·I)⁻¹X, the weight of item i for another item j is H[i, j] / (1 − H[j, j]).
    """
    by_item = links.T.tocsr()
    solved = by_item @ _ridge_inverse(links @ by_item, l2)  # [item, source]
    items, sources = by_item.nonzero()
    diagonal = np.bincount(items, solved[items, sources], len(solved))
    return lambda histories: ((by_item @ (histories @ solved).T).T - histories.toarray() * diagonal) / (1 - diagonal)


def _ridge_inverse(gram: sparse.csr_matrix, l2: float) -> np.ndarray:
    dense = gram.toarray()
    dense[np.diag_indices_from(dense)] += l2
    return np.ascontiguousarray(linalg.inv(dense, overwrite_a=True, check_finite=False, assume_a="pos"))


def als(links: sparse.csr_matrix, seed: int, *, factors: int, l2: float, alpha: float) -> Score:
    """Implicit-feedback ALS. A source's vector is solved anew from its history at each request."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # The library has threads of its own, and is far slower if BLAS has them too.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors, l2, alpha, iterations=ALS_ITERATIONS, num_threads=thread_count(), random_state=seed
        )
        model.fit(links, show_progress=False)

    def score(histories: sparse.csr_matrix) -> np.ndarray:
        with threadpool_limits(1, "blas"):
            sources = model.recalculate_user(np.arange(histories.shape[0]), histories)
        return sources @ model.item_factors.T

    return score


class Family(NamedTuple):
    """Baselines that share their fits, and differ in how they weigh a history."""

    fit: Callable[..., Score]
    grid: dict[str, tuple[float, ...]]
    decays: dict[str, tuple[float, ...]]  # by baseline
    most_items: Callable[[int], int]  # given the number of sources; a fit keeps the most popular

    @property
    def parameters(self) -> list[dict[str, Any]]:
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]


DECAYS = (0.5, 0.8, 0.95)
ITEM_KNN = Family(
    item_knn, {"neighbours": (20, 100, 500, 2_000)}, {"item_knn": (1, *DECAYS)}, lambda sources: MOST_ITEMS
)
EASE = Family(
    ease,
    {"l2": (10, 30, 100, 300, 1_000, 3_000)},
    {"ease": (1,), "ease_recency": DECAYS},
    lambda sources: MOST_ITEMS if sources <= MOST_INVERTED else MOST_INVERTED,
)
ALS = Family(als, {"factors": (16, 64), "l2": (1, 30), "alpha": (1, 10)}, {"als": (1,)}, lambda sources: sys.maxsize)


def families() -> list[Family]:
    """Return the baselines that can run. ALS needs the library `implicit`."""
    return [ITEM_KNN, EASE, ALS] if find_spec("implicit") else [ITEM_KNN, EASE]

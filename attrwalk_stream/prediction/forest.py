"""Evaluates LightGBM's trees, with bit-identical results and several times as fast as LightGBM.

Each split is tested for a block of rows at once, which needs no branches. A row starts with all of a tree's leaves
open, every split that sends it right closes the leaves on its left, and it ends in the leftmost open leaf (Lucchese et
al., "QuickScorer").
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.kernels import borrowed, kernel, ones

BLOCK, MOST_LEAVES = 256, 32
SPLIT = np.dtype(
    [("feature", np.int32), ("threshold", np.float32), ("closed", np.uint32), ("nan_goes_right", np.bool_)], align=True
)
ZERO = float(np.float32(1e-35))
"""LightGBM treats values of at most this magnitude as zero."""
DEFAULT_LEFT, NAN_IS_MISSING = 2, 8
"""Bits of LightGBM's `decision_type`. If a feature had no NaN in training, NaN is treated as zero."""


class Forest(NamedTuple):
    splits: np.ndarray  # of SPLIT, tree after tree
    ends: np.ndarray  # by tree: where its splits end
    leaves: np.ndarray  # [tree, leaf from the left]

    @staticmethod
    def parse(model: str) -> Forest:
        """Parse a model in LightGBM's text format."""
        trees = model.partition("end of trees")[0].split("\nTree=")[1:]
        splits: list[tuple[int, float, int, bool]] = []
        ends, leaves = [], np.zeros((len(trees), MOST_LEAVES))
        for number, text in enumerate(trees):
            fields = {name: values.split() for name, _, values in (line.partition("=") for line in text.splitlines())}
            values: list[float] = []
            _flatten(fields, 0 if len(fields["leaf_value"]) > 1 else -1, splits, values)
            leaves[number, : len(values)] = values
            ends.append(len(splits))
        return Forest(np.array(splits, SPLIT), np.array(ends), leaves)

    def reading(self, columns: np.ndarray) -> Forest:
        """Return the same trees for an input in which their feature i is column `columns[i]`."""
        splits = self.splits.copy()
        splits["feature"] = columns[splits["feature"]]
        return self._replace(splits=splits)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Return the raw score of each row of float32 features."""
        scores, columns = np.zeros(len(features)), np.zeros((features.shape[1], BLOCK), np.float32)
        _add_trees(self, features, columns, np.empty(BLOCK, np.uint32), scores)
        return scores


def _flatten(
    tree: dict[str, list[str]], node: int, splits: list[tuple[int, float, int, bool]], leaves: list[float]
) -> None:
    if node < 0:
        leaves.append(float(tree["leaf_value"][~node]))
        return
    first, threshold, decision = len(leaves), float(tree["threshold"][node]), int(tree["decision_type"][node])
    _flatten(tree, int(tree["left_child"][node]), splits, leaves)
    nan_goes_right = not decision & DEFAULT_LEFT if decision & NAN_IS_MISSING else threshold < 0
    splits.append((int(tree["split_feature"][node]), _at_most(threshold), 2 ** len(leaves) - 2**first, nan_goes_right))
    _flatten(tree, int(tree["right_child"][node]), splits, leaves)


def _at_most(threshold: float) -> float:
    """Round `threshold` down to a float32, so that it splits float32 values exactly as the float64 does."""
    # LightGBM parts NaN from all other values at +∞, and −∞ from them at the lowest float64.
    with np.errstate(over="ignore"):
        nearest = np.float32(threshold)
    return float(np.nextafter(nearest, np.float32(-np.inf)) if float(nearest) > threshold else nearest)


@kernel
def _add_trees(
    forest: Forest, features: np.ndarray, columns: np.ndarray, closed: np.ndarray, scores: np.ndarray
) -> None:
    forest, columns, scores = borrowed((forest, columns, scores))
    for first in range(0, len(features), BLOCK):
        size, start = min(BLOCK, len(features) - first), 0
        for row in range(size):
            for column in range(features.shape[1]):
                value = features[first + row, column]
                columns[column, row] = 0 if abs(value) <= ZERO else value
        for tree in range(len(forest.ends)):
            for row in range(size):
                closed[row] = 0
            for at in range(start, forest.ends[tree]):
                split = forest.splits[at]
                values, threshold, leaves = columns[split.feature], split.threshold, split.closed
                if split.nan_goes_right:
                    for row in range(size):
                        closed[row] |= np.uint32(0) if values[row] <= threshold else leaves
                else:
                    for row in range(size):
                        closed[row] |= leaves if values[row] > threshold else np.uint32(0)
            start, own = forest.ends[tree], scores[first : first + size]
            for row in range(size):
                bits = np.uint64(closed[row])
                own[row] += forest.leaves[tree, np.uint32(ones(bits & ~(bits + np.uint64(1))))]

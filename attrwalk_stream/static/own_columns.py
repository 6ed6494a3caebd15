"""Encodes user-supplied attributes as numbers: standardised, one-hot, or if wide and sparse, reduced by SVD."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from attrwalk_stream.errors import InputError
from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.roles.sketch import category
from attrwalk_stream.system.threads import one_thread

log = logging.getLogger(__name__)

FEW_NUMBERS, FEW_LEVELS, FACTORS = 32, 16, 32
HEAVY_TAIL = 2.0
"""A column that is more skewed than this is read on a log scale."""
FURTHEST = 6.0
"""Values are clipped to this many standard deviations, so that one outlier cannot dominate a factor."""


class OwnColumns(Stateful):
    """A fitted encoder of user-supplied attributes.

    A missing number is replaced by the mean and flagged in an indicator column. An unseen level is encoded as zeros.
    """

    SAVED = ("factors",)

    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        """JSON values. `numbers`: name, is_log, mean, spread, has_gaps. `levels`: name, levels. `wide`: as `levels`."""
        self.factors = np.zeros((0, 0), np.float32)

    @staticmethod
    def fitted(own: pd.DataFrame, matrix: Any, seed: int) -> OwnColumns:
        plan: dict[str, Any] = {
            "numbers": [],
            "levels": [],
            "wide": [],
            "matrix": 0 if matrix is None else matrix.shape[1],
        }
        numbers = {name: _numbers(column) for name, column in own.items() if is_numeric(column)}
        for name, column in own.items():
            if name not in numbers:
                counts = _levels(column).value_counts()
                levels = sorted(counts.index if len(counts) <= FEW_LEVELS else counts.index[counts > 1])
                if len(counts) and not levels:
                    log.warning("No two nodes share a value of %r, which is no number, so φ cannot use it", name)
                plan["levels" if len(counts) <= FEW_LEVELS else "wide"].append([name, levels])
            elif len(numbers) > FEW_NUMBERS and (np.nan_to_num(numbers[name]) == 0).mean() > 0.5:
                plan["wide"].append([name, None])
            elif not np.isnan(numbers[name]).all():
                plan["numbers"].append([name, *_scale_of(numbers[name])])
        columns = OwnColumns(plan)
        if (wide := columns._wide(own, matrix)).nnz:
            columns.factors = _main_factors(wide, seed)
        return columns

    @property
    def names(self) -> list[str]:
        """The names of the attributes that it reads."""
        return [entry[0] for part in ("numbers", "levels", "wide") for entry in self.plan[part]]

    def __call__(self, own: pd.DataFrame, matrix: Any) -> np.ndarray:
        own, parts = own.reindex(columns=self.names), [np.zeros((len(own), 0))]
        for name, is_log, mean, spread, has_gaps in self.plan["numbers"]:
            values = _logged(_numbers(own[name])) if is_log else _numbers(own[name])
            parts.append(np.nan_to_num((values - mean) / spread).clip(-FURTHEST, FURTHEST))
            parts += [2.0 * np.isnan(values)] * has_gaps
        parts += [2 * _one_hot(own[name], levels).toarray() for name, levels in self.plan["levels"]]
        if self.factors.size:
            parts.append(self._wide(own, matrix) @ self.factors)
        return np.column_stack(parts).astype(np.float32)

    def _wide(self, own: pd.DataFrame, matrix: Any) -> Any:
        """Return the wide attributes as sparse rows of unit length, so that nodes with many entries do not dominate."""
        from sklearn.preprocessing import normalize

        width = self.plan["matrix"]
        if width and (matrix is None or matrix.shape[1] != width):
            raise InputError(f"the model needs node_attributes like those of its fit: a matrix of {width:,} columns")
        parts = [scipy.sparse.csr_array(matrix if width else (len(own), 0))]
        for name, levels in self.plan["wide"]:
            parts.append(
                scipy.sparse.csc_array(_numbers(own[name])[:, None]) if levels is None else _one_hot(own[name], levels)
            )
        wide = scipy.sparse.hstack(parts, format="csr", dtype=float)
        wide.data = _logged(np.nan_to_num(wide.data, posinf=0, neginf=0))
        return normalize(wide) if wide.shape[1] else wide


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"the attribute {column.name!r} must hold numbers, as when the model was fitted: {error}"
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


def _logged(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def _scale_of(values: np.ndarray) -> tuple[bool, float, float, bool]:
    known = values[~np.isnan(values)]
    is_log = bool(abs(pd.Series(known).skew()) > HEAVY_TAIL or np.abs(known).max() > 1e100)
    known = _logged(known) if is_log else known
    return is_log, float(known.mean()), float(known.std()) or 1.0, len(known) < len(values)


def as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(category, "ignore")


def _levels(column: pd.Series) -> pd.Series:
    """Return the values as text, indexed by row number. A list gives one entry per item."""
    return as_text(column.reset_index(drop=True).astype(object).explode().dropna())


def _one_hot(column: pd.Series, levels: list[str]) -> Any:
    values = _levels(column)
    places = pd.Index(levels, dtype=object).get_indexer(values)
    entries = values.index[places >= 0], places[places >= 0]
    return scipy.sparse.csr_array((np.ones(len(entries[1])), entries), shape=(len(column), len(levels)))


def _main_factors(wide: Any, seed: int) -> np.ndarray:
    """Return SVD loadings by [column, factor], with rare columns weighted up and the largest factor spread set to 1."""
    from sklearn.utils.extmath import randomized_svd

    rarity = np.log(1 + wide.shape[0] / (1 + np.bincount(wide.indices, minlength=wide.shape[1])))
    with one_thread():
        factors = (
            rarity[:, None]
            * randomized_svd(wide.multiply(rarity).tocsr(), min(FACTORS, *wide.shape), random_state=seed)[2].T
        )
    return (factors / max((wide @ factors).std(axis=0).max(), 1e-9)).astype(np.float32)

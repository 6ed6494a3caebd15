"""From a pair's features to a score in (0, 1): boosted trees, or a rule until there is data for them."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.prediction.features import HISTORY_FEATURES
from attrwalk_stream.prediction.role_features import ROLE_FEATURES

FEATURES = [*HISTORY_FEATURES, *ROLE_FEATURES]

TREES = 100
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 50,
    "lambda_l2": 30.0,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}

RULE = {
    "forward_decayed_100": 1.0,
    "forward_count": 1.0,
    "backward_decayed_100": 0.5,
    "backward_count": 0.5,
    "paths_two_fresh": 0.7,
    "paths_three_fresh": 0.3,
    "dst_received_decayed_1000": 0.3,
    "dst_degree": 0.1,
}
"""Log-odds per log count: recent partners first, then partners' partners, then the popular."""
RULE_BASE = -2.0


def _lightgbm() -> Any:
    # By default its threads spin while they wait, which on a busy machine makes training a hundred times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    import lightgbm

    return lightgbm


class Scorer(Stateful):
    """It never changes: training returns another."""

    SAVED = ("trees",)

    def __init__(self, trees: str = "") -> None:
        self.trees = trees  # LightGBM's text format

    @staticmethod
    def trained(
        features: np.ndarray, happened: np.ndarray, weights: np.ndarray, seed: int, names: Sequence[str] = FEATURES
    ) -> "Scorer":
        data = _lightgbm().Dataset(features, happened, weight=weights, feature_name=list(names))
        return Scorer(_lightgbm().train(PARAMETERS | {"seed": seed}, data, TREES).model_to_string())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if self.trees:
            return self.booster.predict(features)
        return 1 / (1 + np.exp(-RULE_BASE - sum(_rule_terms(features).values())))

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """What each feature adds to each pair's log-odds."""
        if self.trees:
            return self.booster.predict(features, pred_contrib=True)[:, :-1]
        terms = _rule_terms(features)
        return np.column_stack([terms.get(name, np.zeros(len(features))) for name in FEATURES])

    @cached_property
    def booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.trees)


def _rule_terms(features: np.ndarray) -> dict[str, np.ndarray]:
    return {name: weight * np.log1p(features[:, FEATURES.index(name)], dtype=float) for name, weight in RULE.items()}

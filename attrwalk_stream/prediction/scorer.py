"""From a pair's features to a score in (0, 1): boosted trees, or a rule until there is data for them."""

from functools import cached_property
from typing import Any

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.prediction.examples import Examples
from attrwalk_stream.prediction.features import HISTORY_FEATURES
from attrwalk_stream.prediction.role_features import ROLE_FEATURES

FEATURES = [*HISTORY_FEATURES, *ROLE_FEATURES]
MIN_EXAMPLES = 500
"""Events that must have become examples before trees are trained."""

TREES = 100
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 50,
    "lambda_l2": 10.0,
    "feature_fraction": 0.4,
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
    "common_partners_weighted": 0.7,
    "three_step_paths_weighted": 0.3,
    "dst_received_decayed_1000": 0.3,
    "dst_degree": 0.1,
}
"""Log-odds per log count: recent partners first, then partners' partners, then the popular."""
RULE_BASE = -2.0


class Scorer(Stateful):
    """It never changes: training returns another."""

    SAVED = ("trees",)

    def __init__(self, trees: str = "") -> None:
        self.trees = trees  # LightGBM's text format

    @staticmethod
    def can_learn_from(examples: Examples) -> bool:
        return bool(examples.happened.array.sum() >= MIN_EXAMPLES)

    @staticmethod
    def trained(examples: Examples, seed: int) -> "Scorer":
        import lightgbm

        data = lightgbm.Dataset(
            examples.features.array, examples.happened.array, weight=examples.weights.array, feature_name=FEATURES
        )
        return Scorer(lightgbm.train(PARAMETERS | {"seed": seed}, data, TREES).model_to_string())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if self.trees:
            return self._booster.predict(features)
        log_odds = np.full(len(features), RULE_BASE)
        for name, weight in RULE.items():
            log_odds += weight * np.log1p(features[:, FEATURES.index(name)].astype(np.float64))
        return 1 / (1 + np.exp(-log_odds))

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

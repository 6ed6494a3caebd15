"""Maps a pair's features to a score in (0, 1), with boosted trees, or with a fixed rule until they can be trained.

There are two sets of trees. *Choice* predicts which destination the source would pick. *Timing* then accounts for
whether the source is about to act at all. It is monotonic in choice, so it never reorders one source's destinations.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.numeric.state import Learned, OutdatedError, SavedState
from attrwalk_stream.prediction.features import HISTORY_FEATURES
from attrwalk_stream.prediction.forest import Forest
from attrwalk_stream.prediction.role_features import ROLE_FEATURES
from attrwalk_stream.system.environment import environment_defaults

FEATURES = [*HISTORY_FEATURES, *ROLE_FEATURES]

SOURCE_COLUMNS = sum(name.startswith("src_") for name in FEATURES)  # they come first

TREES, FEWEST_TREES, ROWS_PER_TREE, TIMING_TREES = 66, 21, 500, 20
ROWS_WORTH_THREADS = 60_000
"""With fewer training rows, threads cost more in waiting for each other than they save."""
PARAMETERS = {
    "learning_rate": 0.21,
    "num_leaves": 31,
    "min_data_in_leaf": 50,
    "lambda_l2": 30.0,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "is_enable_sparse": False,
    "enable_bundle": False,
    "verbosity": -1,
}
TIMING_PARAMETERS = PARAMETERS | {
    "objective": "binary",
    "learning_rate": 0.3,
    "num_leaves": 15,
    "lambda_l2": 10.0,
    "feature_fraction": 1.0,
    "max_bin": 127,
    "monotone_constraints": [1] + [0] * SOURCE_COLUMNS,
}
CHOICE_SLOPE = 0.5
"""The timing trees are step functions. Adding this multiple of the choice score keeps them from creating ties."""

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
"""Log-odds per log count: recent partners first, then partners' partners, then popular nodes."""
RULE_BASE = -2.0

type Objective = Callable[[np.ndarray, object], tuple[np.ndarray, np.ndarray]]


@cache
def load_lightgbm() -> Any:
    # By default its threads spin while they wait, which on a busy machine makes training a hundred times slower.
    try:
        with environment_defaults({"GOMP_SPINCOUNT": "2000"}):  # OpenMP reads it once, when it is loaded
            import lightgbm
    except OSError as error:
        raise AttrwalkError(f"LightGBM needs OpenMP ({error}): install libgomp1, or libomp from Homebrew") from None
    return lightgbm


class Scorer(Learned):
    """Immutable: training returns a new one. Its trees find their features by name."""

    SAVED = ("choice", "timing")

    def __init__(self, choice: str = "", timing: str = "") -> None:
        self.choice, self.timing = choice, timing  # LightGBM's text format

    @property
    def is_trained(self) -> bool:
        return bool(self.choice)

    @staticmethod
    def trained(
        features: np.ndarray,
        names: Sequence[str],
        objective: Objective,
        happened: np.ndarray,
        weights: np.ndarray,
        seed: int,
        threads: int,
    ) -> Scorer:
        """Train a scorer. The choice trees minimise `objective`, the timing trees a weighted logistic loss."""
        lightgbm, choices = load_lightgbm(), np.zeros(len(features))

        def watched(scores: np.ndarray, data: object) -> tuple[np.ndarray, np.ndarray]:
            choices[:] = scores  # lacks only the last tree, and saves predicting every row again
            return objective(scores, data)

        data = lightgbm.Dataset(features, happened, feature_name=list(names))
        common = {"seed": seed, "num_threads": threads if len(features) >= ROWS_WORTH_THREADS else 1}
        trees = min(max(len(features) // ROWS_PER_TREE, FEWEST_TREES), TREES)
        choice = lightgbm.train(PARAMETERS | common | {"objective": watched}, data, trees).model_to_string()
        del data
        rows = np.flatnonzero(weights)
        inputs = _timing_inputs(choices[rows], features[rows, :SOURCE_COLUMNS])
        data = lightgbm.Dataset(inputs, happened[rows], weight=weights[rows], init_score=CHOICE_SLOPE * choices[rows])
        return Scorer(choice, lightgbm.train(TIMING_PARAMETERS | common, data, TIMING_TREES).model_to_string())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if self.is_trained:
            choices = self.choices(features)
            log_odds = CHOICE_SLOPE * choices + self._forests[1](_timing_inputs(choices, features))
        else:
            log_odds = RULE_BASE + sum(_rule_terms(features).values())
        return 1 / (1 + np.exp(-log_odds))

    def choices(self, features: np.ndarray) -> np.ndarray:
        """Return the log-odds from the choice trees, which must have been trained."""
        return self._forests[0](features)

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """Return what each feature adds to the log-odds of each pair's choice score."""
        if self.is_trained:
            columns, shares = self._columns, np.zeros(features.shape)
            shares[:, columns] = self.booster.predict(features[:, columns], pred_contrib=True)[:, :-1]
            return shares
        terms = _rule_terms(features)
        return np.column_stack([terms.get(name, np.zeros(len(features))) for name in FEATURES])

    def _restore_fields(self, saved: SavedState) -> None:
        super()._restore_fields(saved)
        if gone := [name for name in self._feature_names if name not in FEATURES]:
            raise OutdatedError(f"the scorer reads the feature {gone[0]}, which no longer exists")

    @property
    def _feature_names(self) -> list[str]:
        listed = re.search(r"^feature_names=(.*)", self.choice, re.MULTILINE)
        return listed[1].split() if listed else []

    @property
    def _columns(self) -> np.ndarray:
        """For each feature that the trees were trained on, its index in this release's `FEATURES`."""
        return np.array([FEATURES.index(name) for name in self._feature_names])

    @cached_property
    def _forests(self) -> tuple[Forest, Forest]:
        columns = self._columns
        timing_columns = np.append(0, 1 + columns[columns < SOURCE_COLUMNS])  # as in `_timing_inputs`
        return Forest.parse(self.choice).reading(columns), Forest.parse(self.timing).reading(timing_columns)

    @cached_property
    def booster(self) -> Any:
        """The choice trees as a LightGBM `Booster`."""
        return load_lightgbm().Booster(model_str=self.choice)


def _timing_inputs(choices: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.column_stack([choices.astype(np.float32), features[:, :SOURCE_COLUMNS]])


def _rule_terms(features: np.ndarray) -> dict[str, np.ndarray]:
    return {name: weight * np.log1p(features[:, FEATURES.index(name)], dtype=float) for name, weight in RULE.items()}

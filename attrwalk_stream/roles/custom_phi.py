"""A user's own object as φ: anything with `fit(X)` and `predict(X)`, such as scikit-learn's clusterers."""

from typing import Any

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.roles.phi import NearestCentre, Phi, Sample


class CustomPhi(Phi):
    """Wraps a user's estimator, whose predictions may be any numbers or strings.

    A row with a prediction that never occurred during fitting gets the role with the nearest mean.
    """

    def __init__(self, columns: int, estimator: Any) -> None:
        if not all(callable(getattr(estimator, name, None)) for name in ("fit", "predict")):
            raise InputError(f"phi must be a name, or have fit(X) and predict(X), which {estimator!r} has not")
        super().__init__(columns)
        self.estimator, self._answers, self._nearest = estimator, np.zeros(0), NearestCentre.only(columns)

    def _fit(self, sample: Sample, roles: int, seed: int) -> None:
        from sklearn.base import clone

        self.estimator = clone(self.estimator, safe=False)
        self.estimator.fit(sample.rows.repeat(sample.weights, axis=0))
        self._answers, places = np.unique(self._predicted(sample.rows), return_inverse=True)
        self.prototypes = sample.means_by(places)
        self._nearest = NearestCentre.among(self.prototypes)

    def _place_of(self, rows: np.ndarray) -> np.ndarray:
        if not len(self._answers) or not len(rows):
            return np.zeros(len(rows), np.int32)
        answers = self._predicted(rows)
        places = np.minimum(np.searchsorted(self._answers, answers), len(self._answers) - 1)
        return np.where(self._answers[places] == answers, places, self._nearest(rows))

    def _predicted(self, rows: np.ndarray) -> np.ndarray:
        answers = np.asarray(self.estimator.predict(rows))
        if answers.shape != (len(rows),):
            raise InputError(f"phi's predict must give one role for each of {len(rows)} rows, not {answers.shape}")
        return answers

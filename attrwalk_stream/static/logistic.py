"""The classifier that the published protocols put on top of an embedding."""

import warnings
from typing import Any

import numpy as np

from attrwalk_stream.system.threads import one_thread

STRENGTHS = np.logspace(-2, 3, 6)


def trained_classifier(
    features: np.ndarray, labels: np.ndarray, strengths: np.ndarray = STRENGTHS, rounds: int = 300
) -> Any:
    """L2 logistic regression, its strength chosen by cross-validation where each class has enough examples."""
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

    folds = min(5, int(np.unique(labels, return_counts=True)[1].min()))
    with one_thread(), warnings.catch_warnings(action="ignore"):  # the weakest penalty need not converge
        if folds < 2:
            return LogisticRegression(max_iter=rounds).fit(features, labels)
        return LogisticRegressionCV(
            Cs=strengths, cv=folds, scoring="neg_log_loss", max_iter=rounds, use_legacy_attributes=False
        ).fit(features, labels)

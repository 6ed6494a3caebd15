"""Ranks nodes by their likeness to confirmed cases, when no node is known to be honest."""

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.errors import InputError
from attrwalk_stream.static.matrix import log_scale

ROUNDS, TREES, FEWEST_OTHERS, OTHERS_PER_CASE = 10, 20, 50, 5


def likeness_to_cases(taught: NodeProfiles, cases: np.ndarray, target: NodeProfiles | None) -> np.ndarray:
    """Return a score from 0 to 1 for each node of `target`, or else of `taught`. It ranks, and is no probability.

    Each round sets the cases against a sample of the unlabelled nodes, most of which are honest.
    """
    from sklearn.ensemble import ExtraTreesClassifier

    is_case = np.isin(np.arange(len(taught.index)), cases)
    if is_case.all():
        raise InputError("every node is a case, so there is none to rank")
    known = _columns(taught, None if target else is_case)
    asked = _columns(target, None) if target else known
    rng, others, scores = np.random.default_rng(0), np.flatnonzero(~is_case), np.zeros(len(asked))
    rounds = np.full(len(taught.index), ROUNDS)
    for seed in range(ROUNDS):
        # Trees give their own sample a score of 0, so a node's score is the mean of the other rounds.
        size = min(FEWEST_OTHERS + OTHERS_PER_CASE * len(cases), 1 + len(others) // 4)
        rows = np.append(cases, sample := rng.choice(others, size, replace=False))
        trees = ExtraTreesClassifier(TREES, class_weight="balanced", random_state=seed).fit(known[rows], is_case[rows])
        scores += trees.predict_proba(asked)[:, 1]
        rounds[sample] -= 1
    return scores / (ROUNDS if target else rounds.clip(1))


def _columns(profiles: NodeProfiles, is_case: np.ndarray | None) -> np.ndarray:
    """Return standardised columns: what φ reads, all derived attributes, and in the cases' graph the links to them."""
    columns = [profiles.x, log_scale(profiles.facts.fillna(0).abs().to_numpy(float))]
    if is_case is not None:
        for own, other in (profiles.links, profiles.links[::-1]):
            to_cases = np.bincount(own, is_case[other], len(is_case))
            columns += [np.log1p(to_cases), to_cases / (1 + np.bincount(own, minlength=len(is_case)))]
    table = pd.DataFrame(np.column_stack(columns).astype(float))
    return ((table - table.mean()) / table.std(ddof=0).clip(lower=1e-6)).to_numpy()

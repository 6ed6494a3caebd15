"""Chooses φ and the walk by how well they predict hidden edges of the graph itself."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.static.holdout import Holdout
from attrwalk_stream.static.method import Method
from attrwalk_stream.static.network import Network
from attrwalk_stream.system import cluster
from attrwalk_stream.system.progress import progress

log = logging.getLogger(__name__)

PHIS: list[dict[str, Any]] = [
    {"phi": "factor", "max_roles": 16},
    {"phi": "factor", "max_roles": 128},
    {"phi": "factor", "attributes": "orbits,neighbours"},
    {"phi": "bins", "delta": 0.5},
    {"phi": "bins", "delta": 0.1, "attributes": "degree"},
    {"phi": "identity"},
]
WALKS: list[dict[str, Any]] = [
    {"walk": "node2vec", "p": 0.25, "q": 4.0},
    {"walk": "node2vec", "p": 4.0, "q": 0.25},
    {"walk": "deepwalk", "p": 1.0, "q": 1.0},
    {"walk": "line", "p": 1.0, "q": 1.0},
]
HIDDEN_SHARE, TRAINING_SHARE = 0.3, 0.2
HIDDEN_EDGES_WANTED, MOST_SPLITS = 2_000, 3
NOISE = 0.5
"""A candidate must beat the given settings by NOISE / √(hidden edges); a smaller lead may be chance."""


class Tuned(NamedTuple):
    method: Method
    trials: list[dict[str, Any]]
    """The parameters that each trial changed, with its `auc`."""


def tuned(given: Method, network: Network, operators: Sequence[str] = ("mean", "hadamard")) -> Tuned:
    """Try each φ with the given walk, then each walk with the best φ. Keep `given` unless it is clearly beaten."""
    splits = int(
        np.clip(HIDDEN_EDGES_WANTED / (HIDDEN_SHARE * network.structure.pairs.total("edges") + 1), 1, MOST_SPLITS)
    )
    holdouts = [Holdout.of(network, given.seed + 1_000 + at, HIDDEN_SHARE, TRAINING_SHARE) for at in range(splits)]
    phis = [change | {"label": None} for change in PHIS if not (given.attributes and "attributes" in change)]
    noise = NOISE / np.sqrt(sum(holdout.is_edge.sum() for holdout in holdouts))
    trials: list[tuple[float, dict[str, Any]]] = []

    def best_after(changes: list[dict[str, Any]]) -> dict[str, Any]:
        methods = [replace(given, **change) for change in changes]
        for change, auc in zip(changes, cluster.spread(_auc_of, (holdouts, operators), methods), strict=True):
            trials.append((auc, change))
            advance(1)
        return max(trials, key=lambda trial: trial[0] + noise * (not trial[1]))[1]

    with progress("Tuning", 1 + len(phis) + len(WALKS), "choices") as advance:
        best_phi = best_after([{}, *phis])
        best = best_after([best_phi | walk for walk in WALKS])
    chosen = ", ".join(f"{name} = {value}" for name, value in best.items() if value is not None)
    log.info(
        "Tuning chose %s, with a validation AUC of %.3f",
        chosen or "the given settings",
        next(auc for auc, change in trials if change == best),
    )
    return Tuned(replace(given, **best), [change | {"auc": auc} for auc, change in trials])


def _auc_of(holdouts: list[Holdout], operators: Sequence[str], method: Method) -> float:
    aucs = []
    for holdout in holdouts:
        vectors = method.fit(holdout.remaining).by_node
        aucs.append([holdout.judged(holdout.combined(vectors, name))["auc"] for name in operators])
    return float(np.mean(aucs, axis=0).max())

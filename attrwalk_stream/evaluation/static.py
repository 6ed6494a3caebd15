"""The static protocol of the role2vec papers: hide half of the edges, and tell them from as many non-edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.measures import Row
from attrwalk_stream.runtime.event_stream import fingerprint
from attrwalk_stream.runtime.pipeline import RunTask, run_directly
from attrwalk_stream.static.holdout import OPERATORS, Holdout
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.method import Method
from attrwalk_stream.static.network import Network
from attrwalk_stream.static.pair_features import pair_features
from attrwalk_stream.static.tuning import tuned
from attrwalk_stream.system import cluster
from attrwalk_stream.system.progress import progress

NAMES = {
    "full": "Roles and pair features",
    "roles": "Role vectors",
    "pairs": "Pair features",
    "degree": "Degree alone",
    "deepwalk": "DeepWalk",
    "node2vec": "node2vec",
    "line": "LINE",
}
PER_NODE = ("deepwalk", "node2vec", "line")
PER_NODE_DIMENSIONS = 128
OWN_OPTIONS = {
    "operator",
    "per_node",
    "node_attributes",
    "tune",
    "directed",
    "walks_per_role",
    "walk_length",
    "context",
}
A_TIE = 0.005


@dataclass(frozen=True)
class StaticTrial:
    network: Network
    method: Method
    operator: str = "mean"
    tune: bool = False
    per_node: Sequence[str] = ()

    def rows(self, number: int, operators: Sequence[str] = ()) -> list[Row]:
        """Return one seed's AUC and AP by model. Vector models are also evaluated with each of `operators`."""
        seed = (self.method.seed + number) % 2**31
        holdout, method = Holdout.of(self.network, seed), replace(self.method, seed=seed)
        remaining = holdout.remaining
        if self.tune:
            method = tuned(method, remaining, [self.operator]).method
        vectors = {"roles": method.fit(remaining).by_node, "degree": np.log1p(remaining.attributes["degree"])[:, None]}
        for walk in self.per_node:
            own = Method("identity", walk=walk, dimensions=PER_NODE_DIMENSIONS, seed=seed)
            vectors[walk] = replace(own, weighted=method.weighted, directed=method.directed).fit(remaining).by_node
        pairs = pair_features(remaining, holdout.src, holdout.dst)
        pairs = (pairs - pairs[holdout.is_training].mean(axis=0)) / np.maximum(
            pairs[holdout.is_training].std(axis=0), 0.1
        )
        rows = [
            {"model": model, "operator": name} | holdout.judged(holdout.combined(values, name))
            for name in dict.fromkeys([self.operator, *operators])
            for model, values in vectors.items()
        ]
        for model, parts in (("full", [pairs, holdout.combined(vectors["roles"], self.operator)]), ("pairs", [pairs])):
            rows.append({"model": model, "operator": self.operator} | holdout.judged(np.hstack(parts)))
        return [row | {"seed": number, "chosen": described(method)} for row in rows]


def trial_of(source: Any, given: Mapping[str, Any]) -> StaticTrial:
    own = {name: value for name, value in given.items() if name in OWN_OPTIONS}
    method = Method(**{name: value for name, value in given.items() if name in vars(Method())})
    reading = {name: value for name, value in given.items() if name not in {*OWN_OPTIONS, "phi"}}
    network = network_of(source, own.get("node_attributes"), reading | {"label": None})
    return StaticTrial(
        network, method, own.get("operator", "mean"), own.get("tune", False), PER_NODE * own.get("per_node", 0)
    )


def described(method: Method) -> str:
    changed = {name: value for name, value in vars(method).items() if value != getattr(Method, name) and name != "seed"}
    return ", ".join(
        f"{name} = {value}" for name, value in ({"phi": method.phi, "walk": method.walk} | changed).items()
    )


def by_metric(data: Mapping[str, Any]) -> dict[str, dict[str, Row]]:
    return {
        metric: {row["model"]: row for row in data["results"] if row["metric"] == metric} for metric in ("auc", "ap")
    }


def findings(trial: StaticTrial, seeds: int, run_task: RunTask = run_directly) -> dict[str, Any]:
    if trial.operator not in OPERATORS:
        raise InputError(f"operator must be {', '.join(OPERATORS)}, not {trial.operator!r}")
    rows = []
    with progress("Evaluating", seeds, "seeds") as advance:
        outcomes = cluster.spread(_one_seed, (trial,), range(seeds))
        for _ in range(seeds):
            rows += run_task("evaluate-seed", partial(next, outcomes))
            advance(1)
    table = pd.DataFrame(rows)
    by_model = table[table["operator"] == trial.operator].groupby("model")
    results: list[Row] = [
        {"model": model, "negatives": "random", "nodes": "all", "metric": metric}
        | {"value": float(values.mean()), "std": float(values.std()) if seeds > 1 else None, "seeds": values.tolist()}
        for metric in ("auc", "ap")
        for model in NAMES
        if model in by_model.groups
        for values in [by_model.get_group(model)[metric]]
    ]
    network, first = trial.network, table[(table["seed"] == 0) & ~table["model"].isin(["full", "pairs"])]
    return {
        "results": results,
        "splits": [],
        "operators": first[["model", "operator", "auc"]].to_dict("records"),
        "verdict": _verdict({row["model"]: row["value"] for row in results if row["metric"] == "auc"}),
        "methods": table.drop_duplicates("seed")["chosen"].value_counts().to_dict(),
        "data": {
            "name": network.name,
            "nodes": len(network),
            "edges": network.structure.pairs.total("edges"),
            "fingerprint": fingerprint(network.index.get_level_values("node"), network.events),
        },
        "protocol": "static",
        "operator": trial.operator,
        "tuned": trial.tune,
        "seeds": seeds,
    }


def _one_seed(trial: StaticTrial, number: int) -> list[Row]:
    return trial.rows(number, () if number else list(OPERATORS))


def _verdict(aucs: Mapping[str, float]) -> dict[str, Any]:
    def against(ours: str, theirs: str) -> str:
        lead = aucs[ours] - aucs[theirs]
        standing = "level with" if abs(lead) < A_TIE else f"{abs(lead):.3f} {'ahead of' if lead > 0 else 'behind'}"
        return f"{standing} {NAMES[theirs] if theirs in PER_NODE else NAMES[theirs].lower()} ({aucs[theirs]:.3f})"

    return {
        "summary": f"Role vectors reach an AUC of {aucs['roles']:.3f}, {against('roles', 'degree')}.",
        "roles": f"With pair features they reach {aucs['full']:.3f}, {against('full', 'pairs')} alone.",
        "losses": [
            f"Role vectors are {against('roles', m)}." for m in PER_NODE if aucs.get(m, 0) > aucs["roles"] + A_TIE
        ],
    }

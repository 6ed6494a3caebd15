"""The labels protocol: train on the confirmed cases of the past, and rank the later events."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.labelled_events import LabelledEvents, labelled_events
from attrwalk_stream.evaluation.measures import by_model
from attrwalk_stream.evaluation.split import CUTS
from attrwalk_stream.numeric.kernels import thread_count
from attrwalk_stream.prediction.event_features import HISTORY, PREFIX
from attrwalk_stream.prediction.metrics import auc, average_precision
from attrwalk_stream.prediction.scorer import load_lightgbm

OWN_OPTIONS = ("label_delay", "normal", "inputs", "k")
NAMES = {
    "full": "Trees on all features",
    "history": "Trees on history alone",
    "anomaly": "Anomaly score, no labels",
    "earlier_cases": "Earlier cases of either end",
    "new_account": "Youngest end",
    "pair_count": "Earlier events of the pair",
}
BASELINES = ("earlier_cases", "new_account", "pair_count")
USUAL_K, TREES, FEATURES_SHOWN = 100, 300, 10
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.03,
    "num_leaves": 15,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def trained_trees(features: np.ndarray, labels: np.ndarray, seed: int) -> Any:
    lightgbm = load_lightgbm()
    return lightgbm.train(
        PARAMETERS | {"seed": seed, "num_threads": thread_count()}, lightgbm.Dataset(features, labels), TREES
    )


def findings(
    source: Any, given: Mapping[str, Any], model: str | PathLike[str] | None, *, on_validation: bool, seeds: int
) -> dict[str, Any]:
    """Return the report's data. `given` holds settings, the `label` column, and any of `OWN_OPTIONS`."""
    settings = dict(given)
    label, (delay, normal, inputs, k) = settings.pop("label", None), (settings.pop(name, None) for name in OWN_OPTIONS)
    inputs = list(dict.fromkeys(inputs.split(",") if isinstance(inputs, str) else inputs or ()))
    k = USUAL_K if k is None else k
    if not label or k < 1:
        raise InputError("the labels protocol needs --label, the column that marks confirmed cases, and k of 1 or more")
    read = labelled_events(source, label, None if normal is None else str(normal), inputs, settings, model)
    ticks = 0 if delay in (None, 0, "0") else read.clock.window_ticks(str(delay))
    training, judged = _split(read, ticks, on_validation)
    events = read.events.iloc[read.sampled]
    labels, k = events["label"].to_numpy(), min(k, int(judged.sum()))

    scores, gains = {name: [found[judged]] for name, found in _untrained(read, ticks).items()}, pd.Series()
    for name, columns in (
        ("history", [*(PREFIX + name for name in HISTORY), *inputs]),
        ("full", read.features.columns),
    ):
        table, first_seed = read.features[columns].to_numpy(), settings.get("seed", 0)
        forests = [trained_trees(table[training], labels[training], (first_seed + at) % 2**31) for at in range(seeds)]
        scores[name] = [trees.predict(table[judged], num_threads=thread_count()) for trees in forests]
        gains = pd.Series(sum(trees.feature_importance("gain") for trees in forests), columns)
    results = [row for name in NAMES for row in _figures(name, scores[name], labels[judged] == 1, k)]
    about = _about(source, read, events[training], events[judged])
    return {
        "results": results,
        "splits": [],
        "verdict": _verdict(by_model(results), about, k),
        "importance": (gains[gains > 0] / gains.sum()).nlargest(FEATURES_SHOWN).to_dict(),
        "data": about,
        **{"label": label, "label_delay": delay and str(delay), "inputs": inputs, "k": k},
    }


def _split(read: LabelledEvents, delay: int, on_validation: bool) -> tuple[np.ndarray, np.ndarray]:
    """Flag the sampled events whose labels are known when the judged part starts, and those of that part."""
    first, second = np.quantile(read.events["ts"], CUTS, method="lower").tolist()
    ts, labels = (read.events[name].to_numpy()[read.sampled] for name in ("ts", "label"))
    until, judged = (first, (first < ts) & (ts <= second)) if on_validation else (second, ts > second)
    parts = (ts <= max(until - delay, np.iinfo(np.int64).min)) & ~np.isnan(labels), judged & ~np.isnan(labels)
    for name, part in zip(("whose labels are known in time", "to judge"), parts, strict=True):
        if not 0 < (cases := int(labels[part].sum())) < part.sum():
            raise InputError(
                f"of the {part.sum():,} events {name}, {cases:,} are cases; both cases and others are needed"
            )
    return parts


def _untrained(read: LabelledEvents, delay: int) -> dict[str, np.ndarray]:
    features = read.features
    return {
        "anomaly": read.events["anomaly"].to_numpy()[read.sampled],
        "earlier_cases": _earlier_cases(read.events, delay)[read.sampled],
        "new_account": -features[["f_src_age", "f_dst_age"]].fillna(-1).min(axis=1).to_numpy(),
        "pair_count": features["f_forward_count"].to_numpy(),
    }


def _earlier_cases(events: pd.DataFrame, delay: int) -> np.ndarray:
    """Return how many cases of each event's source as a source, and of its destination as one, were known by then."""
    ts, is_case, counts = events["ts"].to_numpy(), (events["label"] == 1).to_numpy(), np.zeros(len(events))
    times = np.unique(ts)
    known_before = np.searchsorted(times, np.maximum(ts, np.iinfo(np.int64).min + delay) - delay)
    for end in ("src", "dst"):
        first = events[end].to_numpy(np.int64) * len(times)
        cases = np.sort((first + np.searchsorted(times, ts))[is_case])
        counts += np.searchsorted(cases, first + known_before) - np.searchsorted(cases, first)
    return counts


def precision_at(k: int, scores: np.ndarray, is_case: np.ndarray) -> float:
    """Return the share of cases among the `k` highest scores. Ties at the cut count by their share."""
    last = np.partition(scores, -k)[-k]
    above = scores > last
    return float((is_case[above].sum() + (k - above.sum()) * is_case[scores == last].mean()) / k)


def _figures(model: str, by_seed: Sequence[np.ndarray], is_case: np.ndarray, k: int) -> list[dict[str, Any]]:
    measured = {
        "ap": [average_precision(scores[is_case], scores[~is_case]) for scores in by_seed],
        "auc": [auc(scores[is_case], scores[~is_case]) for scores in by_seed],
        f"precision@{k}": [precision_at(k, scores, is_case) for scores in by_seed],
    }
    return [
        {"model": model, "metric": metric, "value": float(np.mean(values))}
        | {"std": float(np.std(values, ddof=1)) if len(values) > 1 else None, "seeds": values}
        for metric, values in measured.items()
    ]


def headings(k: int) -> dict[str, str]:
    return {"ap": "AP", "auc": "AUC", f"precision@{k}": f"Precision at {k:,}"}


def _verdict(figures: dict[str, dict[str, dict[str, Any]]], about: dict[str, Any], k: int) -> dict[str, Any]:
    ap = {model: rows["ap"]["value"] for model, rows in figures.items()}
    rival, hits = max(BASELINES, key=ap.__getitem__), figures["full"][f"precision@{k}"]["value"]
    return {
        "summary": f"Trees on all features reach an AP of {ap['full']:.3f}, where chance is "
        f"{about['judged_cases'] / about['judged_events']:.3f} and the best baseline, {NAMES[rival].lower()}, has "
        f"{ap[rival]:.3f}. Of their top {k:,} events, {hits:.0%} are cases.",
        "losses": [
            f"{NAMES[model]}: AP {ap[model]:.3f}, which is higher." for model in NAMES if ap[model] > ap["full"]
        ],
    }


def _about(source: Any, read: LabelledEvents, training: pd.DataFrame, judged: pd.DataFrame) -> dict[str, Any]:
    events, text = read.events, read.clock.text
    return {
        "name": Path(source).name if isinstance(source, str | PathLike) else "a table of events",
        "fingerprint": xxhash.xxh3_128(events[["src", "dst", "ts", "label"]].to_numpy().tobytes()).hexdigest(),
        "events": len(events),
        "sampled_events": len(read.sampled),
        "training_until": text(int(training["ts"].max())),
        "training_events": len(training),
        "training_cases": int(training["label"].sum()),
        "judged_from": text(int(judged["ts"].min())),
        "judged_until": text(int(judged["ts"].max())),
        "judged_events": len(judged),
        "judged_cases": int(judged["label"].sum()),
    }

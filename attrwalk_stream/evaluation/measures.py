"""Computes metrics by model, type of negative sample and subset of events, with their spread over seeds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.evaluation.negatives import batches
from attrwalk_stream.evaluation.trial import COLUMNS, Scores
from attrwalk_stream.prediction.metrics import auc, average_precision

NEGATIVES = ("random", "historical", "inductive")
METRICS = {"ap": average_precision, "auc": auc}
RANK_METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mrr": np.reciprocal,
    "hits@10": lambda ranks: ranks <= 10,
}
PERIODS, CURVE_POINTS = 12, 100

type Row = dict[str, Any]


class Cell(NamedTuple):
    negatives: str
    nodes: str
    pairs: str
    metric: str


def by_batch(
    metric: Callable[[np.ndarray, np.ndarray], float], true: np.ndarray, false: np.ndarray, as_published: bool = False
) -> np.ndarray:
    """Return each column's mean metric over batches, weighted by batch size, or equally if `as_published`."""
    columns, parts = list(zip(true.T, false.T, strict=True)), list(batches(len(true)))
    sizes = [1 if as_published else len(true[batch]) for batch in parts]
    return np.average([[metric(a[batch], b[batch]) for a, b in columns] for batch in parts], axis=0, weights=sizes)


def _cells(scores: Scores, new_pairs: np.ndarray) -> Iterator[tuple[Cell, np.ndarray, int]]:
    """Yield each cell with its value for every column and its number of events."""
    subsets = {
        ("all", "all"): np.ones(len(new_pairs), bool),
        ("new", "all"): scores.new_nodes,
        ("known", "all"): ~scores.new_nodes,
        ("all", "new"): new_pairs,
        ("all", "repeated"): ~new_pairs,
    }
    for (nodes, pairs), rows in subsets.items():
        for negatives in NEGATIVES if rows.any() else ():
            table = "random among new" if (negatives, nodes) == ("random", "new") else negatives
            for name, metric in METRICS.items():
                as_published = pairs == "all" and nodes != "known"
                values = by_batch(metric, scores.tables["events"][rows], scores.tables[table][rows], as_published)
                yield Cell(negatives, nodes, pairs, name), values, int(rows.sum())
        ranks = scores.ranks[rows[scores.ranked]]
        for name, worth in RANK_METRICS.items() if len(ranks) else ():
            yield Cell("all", nodes, pairs, name), worth(ranks).mean(axis=0), len(ranks)


def by_model(results: list[Row]) -> dict[str, dict[str, Row]]:
    rows: dict[str, dict[str, Row]] = {}
    for row in results:
        rows.setdefault(row["model"], {})[row["metric"]] = row
    return rows


def best_edgebank(values: np.ndarray) -> int:
    """Return the column of the best EdgeBank memory. The published figures also choose it separately per cell."""
    return max((at for at, name in enumerate(COLUMNS) if name.startswith("edgebank")), key=lambda at: values[at])


def shown_columns(means: np.ndarray, left_out: Sequence[str]) -> dict[str, int]:
    best = best_edgebank(means)
    return {
        name.split()[0]: at
        for at, name in enumerate(COLUMNS)
        if name not in left_out and (at == best or not name.startswith("edgebank"))
    }


def figures(trials: Sequence[Scores], new_pairs: np.ndarray, left_out: Sequence[str]) -> list[Row]:
    values, events = defaultdict(list), defaultdict(list)
    for scores in trials:
        for cell, by_column, count in _cells(scores, new_pairs):
            values[cell].append(by_column)
            events[cell].append(count)
    rows = []
    for cell, by_seed in values.items():
        table = np.array(by_seed)
        for model, at in shown_columns(table.mean(axis=0), left_out).items():
            spread = float(table[:, at].std(ddof=1)) if len(table) > 1 else None
            row = {"model": model, **cell._asdict(), "value": float(table[:, at].mean()), "std": spread}
            row |= {"by_seed": table[:, at].tolist(), "events": round(np.mean(events[cell]))}
            rows.append(row | ({"memory": COLUMNS[at][len("edgebank (") : -1]} if model == "edgebank" else {}))
    return rows


def over_time(trials: Sequence[Scores], left_out: Sequence[str]) -> tuple[np.ndarray, dict[str, list[float]]]:
    """Return each period's middle test event, and each model's MRR in it (or, unranked, AP on random negatives)."""
    count, ranked = len(trials[0].new_nodes), np.concatenate([scores.ranked for scores in trials])
    if len(ranked):
        order = np.argsort(ranked)
        worth = 1 / np.concatenate([scores.ranks for scores in trials])
        periods = np.array_split(order, min(PERIODS, max(len(order) // 100, 1)))
        middles, values = [ranked[rows[len(rows) // 2]] for rows in periods], [worth[rows].mean(0) for rows in periods]
    else:
        periods = np.array_split(np.arange(count), min(PERIODS, max(count // 100, 1)))
        middles = [rows[len(rows) // 2] for rows in periods]
        values = [
            np.mean(
                [by_batch(average_precision, s.tables["events"][rows], s.tables["random"][rows]) for s in trials], 0
            )
            for rows in periods
        ]
    table = np.array(values)
    return np.array(middles), {
        model: table[:, at].tolist() for model, at in shown_columns(table.mean(0), left_out).items()
    }


def curves(scores: Scores, left_out: Sequence[str]) -> dict[str, dict[str, list[float]]]:
    """Precision over all test events at evenly spaced recalls, by negatives and model."""
    from sklearn.metrics import precision_recall_curve

    true, found = scores.tables["events"], {}
    recalls, happened = np.linspace(0, 1, CURVE_POINTS + 1)[1:], np.repeat([True, False], len(true))
    for negatives in NEGATIVES:
        precisions = []
        for column in np.vstack([true, scores.tables[negatives]]).T:
            precision, recall, _ = (part[::-1] for part in precision_recall_curve(happened, column))
            precisions.append(precision[np.searchsorted(recall, recalls)])
        shown = shown_columns(np.mean(precisions, axis=1), left_out)
        found[negatives] = {model: precisions[at].round(4).tolist() for model, at in shown.items()}
    return found


def learning(scores: Scores) -> list[Row]:
    rows = []
    for regime, run in scores.learning.items():
        full, roles = by_batch(average_precision, run.events, run.negatives).tolist()
        rows.append({"regime": regime, "full_ap": full, "roles_ap": roles, "steps": run.steps, "seconds": run.seconds})
    return rows

"""The figures in plain words: how good, against which baseline, and where the model loses."""

from collections import defaultdict
from typing import Any

from attrwalk_stream.evaluation.ablations import MODELS
from attrwalk_stream.evaluation.measures import Cell, Row

NAMES = {
    "full": "Full model",
    "history": "History only",
    "roles": "Roles only",
    "roles_untrained": "Untrained roles",
    "edgebank": "EdgeBank",
    "recency": "Recency",
    "popularity": "Popularity",
    "adamic_adar": "Adamic-Adar",
}
SUBSETS = {
    ("all", "all"): "all events",
    ("new", "all"): "new nodes",
    ("known", "all"): "known nodes",
    ("all", "new"): "new pairs",
    ("all", "repeated"): "repeated pairs",
}
NOISE = 0.25
"""A gap below NOISE / √events counts as a tie, however small the spread over seeds."""
HARDLY_BETTER_THAN_CHANCE = 0.55


def by_cell(rows: list[Row]) -> dict[Cell, dict[str, Row]]:
    cells: dict[Cell, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        cells[Cell(*(row[name] for name in Cell._fields))][row["model"]] = row
    return cells


def headline_cell(protocol: str) -> Cell:
    return Cell("all", "all", "all", "mrr") if protocol == "ranking" else Cell("random", "all", "all", "ap")


def figure(value: float, metric: str) -> str:
    return f"{value:.3f}" if metric == "mrr" else f"{100 * value:.1f}"


def best_baseline(models: dict[str, Row]) -> Row:
    return max((row for name, row in models.items() if name not in MODELS), key=lambda row: row["value"])


def _lead(ours: Row, theirs: Row) -> int:
    """Return 1 if `ours` is ahead, -1 if it is behind, and 0 if the gap is within noise or the seeds disagree."""
    gap = ours["value"] - theirs["value"]
    gaps = [a - b for a, b in zip(ours["by_seed"], theirs["by_seed"], strict=True)]
    return 0 if abs(gap) < NOISE / ours["events"] ** 0.5 or min(gaps) < 0 < max(gaps) else 1 if gap > 0 else -1


def _place(cell: Cell) -> str:
    subset = SUBSETS[cell.nodes, cell.pairs]
    return f"{subset}, in MRR" if cell.metric == "mrr" else f"{subset} against {cell.negatives} negatives"


def verdict(rows: list[Row], protocol: str) -> dict[str, Any]:
    cells, headline = by_cell(rows), headline_cell(protocol)
    models, metric = cells[headline], headline.metric
    full, rival = models["full"], best_baseline(models)
    standing = {1: "beats", 0: "is level with", -1: "loses to"}[_lead(full, rival)]
    summary = (
        f"The model {standing} the best baseline, {NAMES[rival['model']]}: {metric.upper()} "
        f"{figure(full['value'], metric)} against {figure(rival['value'], metric)}."
    )
    if cells[Cell("random", "all", "all", "auc")]["full"]["value"] < HARDLY_BETTER_THAN_CHANCE:
        summary = f"Against random negatives, the model is close to chance on this stream. {summary}"

    roles = f"Role vectors alone reach {figure(models['roles']['value'], metric)}, "
    roles += f"and untrained ones {figure(models['roles_untrained']['value'], metric)}."
    if history := models.get("history"):
        effect = {1: "so roles add to it", 0: "so roles add nothing measurable to it", -1: "so roles take away from it"}
        roles += f" History alone reaches {figure(history['value'], metric)}, {effect[_lead(full, history)]}."

    compared = {cell: found for cell, found in cells.items() if cell.metric in ("ap", "mrr")}
    losses = [
        f"On {_place(cell)}, {NAMES[best['model']]} has {figure(best['value'], cell.metric)} "
        f"and the model {figure(found['full']['value'], cell.metric)}."
        for cell, found in compared.items()
        if _lead(found["full"], best := best_baseline(found)) < 0
    ]
    weakest = min((cell for cell in compared if cell.metric == metric), key=lambda c: compared[c]["full"]["value"])
    return {
        "summary": summary,
        "roles": roles,
        "weakest": f"It is weakest on {_place(weakest)}: {figure(compared[weakest]['full']['value'], metric)}.",
        "comparisons": len(compared),
        "losses": losses,
    }

"""An evaluation in brief, for a terminal or a Prefect artifact."""

from typing import Any

from attrwalk_stream.evaluation.measures import NEGATIVES, Cell
from attrwalk_stream.evaluation.verdict import by_cell, figure

COLUMNS = {
    "MRR": Cell("all", "all", "all", "mrr"),
    "hits@10": Cell("all", "all", "all", "hits@10"),
    **{f"AP {negatives}": Cell(negatives, "all", "all", "ap") for negatives in NEGATIVES},
    "AP new nodes": Cell("random", "new", "all", "ap"),
}


def sentences(data: dict[str, Any]) -> list[str]:
    verdict = data["verdict"]
    return [verdict["summary"], verdict["roles"], verdict["weakest"], *verdict["losses"]]


def table(data: dict[str, Any]) -> list[dict[str, str]]:
    """A row for each model."""
    cells, rows = by_cell(data["results"]), dict[str, dict[str, str]]()
    for heading, cell in COLUMNS.items():
        for model, row in cells.get(cell, {}).items():
            spread = "" if row["std"] is None else f" ± {figure(row['std'], cell.metric)}"
            rows.setdefault(model, {"model": model})[heading] = figure(row["value"], cell.metric) + spread
    return list(rows.values())

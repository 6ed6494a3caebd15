"""An evaluation in brief, for a terminal or a Prefect artifact."""

from typing import Any

from attrwalk_stream.evaluation import labels, recommendation
from attrwalk_stream.evaluation.measures import NEGATIVES, Cell, by_model
from attrwalk_stream.evaluation.static import by_metric
from attrwalk_stream.evaluation.verdict import by_cell, figure

COLUMNS = {
    "MRR": Cell("all", "all", "all", "mrr"),
    "hits@10": Cell("all", "all", "all", "hits@10"),
    **{f"AP {negatives}": Cell(negatives, "all", "all", "ap") for negatives in NEGATIVES},
    "AP new nodes": Cell("random", "new", "all", "ap"),
}


def sentences(data: dict[str, Any]) -> list[str]:
    verdict = data["verdict"]
    parts = [verdict[part] for part in ("summary", "roles", "weakest") if part in verdict]
    return parts + verdict["losses"] + verdict.get("notes", [])


def _with_spread(row: dict[str, Any], like: str) -> str:
    return figure(row["value"], like) + ("" if row["std"] is None else f" ± {figure(row['std'], like)}")


def table(data: dict[str, Any]) -> list[dict[str, str]]:
    """A row for each model."""
    if data["protocol"] == "static":
        figures = by_metric(data)
        return [
            {"model": model} | {m.upper(): _with_spread(figures[m][model], "mrr") for m in figures}
            for model in figures["auc"]
        ]
    if data["protocol"] == "labels":
        return [
            {"model": model} | {name: _with_spread(found[m], "mrr") for m, name in labels.headings(data["k"]).items()}
            for model, found in by_model(data["results"]).items()
        ]
    if data["protocol"] == "recommendation":
        return [
            {"model": model} | {name: _with_spread(found[m], "mrr") for m, name in recommendation.METRICS.items()}
            for model, found in by_model(data["results"]).items()
        ]
    cells, rows = by_cell(data["results"]), dict[str, dict[str, str]]()
    for heading, cell in COLUMNS.items():
        for model, row in cells.get(cell, {}).items():
            rows.setdefault(model, {"model": model})[heading] = _with_spread(row, cell.metric)
    return list(rows.values())


def joint_table(by_name: dict[str, dict[str, Any]]) -> list[dict[str, str]]:
    """A row for each data set and model. A figure that a data set lacks is left empty."""
    rows = [{"data": name} | row for name, data in by_name.items() for row in table(data)]
    empty = {heading: "" for row in rows for heading in row}
    return [empty | row for row in rows]

"""Renders an evaluation as one self-contained HTML file."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from attrwalk_stream.evaluation import charts, labels, recommendation, static, verdict
from attrwalk_stream.evaluation.ablations import MODELS, SCRATCH_PASSES
from attrwalk_stream.evaluation.measures import NEGATIVES, Cell, by_model
from attrwalk_stream.evaluation.negatives import BATCH, MOST_CANDIDATES

SHOWN_ROLES = 12


def _template(name: str) -> Template:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"figure": verdict.figure, "thousands": "{:,.0f}".format}
    return environment.get_template(f"{name}.html.jinja")


def html(data: dict[str, Any]) -> str:
    if data["protocol"] == "static":
        figures = static.by_metric(data)
        chart = Markup(charts.by_seed({static.NAMES[model]: row["seeds"] for model, row in figures["auc"].items()}))
        return _template("static").render(**data, figures=figures, names=static.NAMES, chart=chart)
    if data["protocol"] == "labels":
        words = {"names": labels.NAMES, "baselines": labels.BASELINES, "metrics": labels.headings(data["k"])}
        return _template("labels").render(**data, **words, figures=by_model(data["results"]))
    if data["protocol"] == "recommendation":
        return _template("recommendation").render(
            **data,
            figures=by_model(data["results"]),
            names=recommendation.NAMES,
            metrics=recommendation.METRICS,
            refits=recommendation.REFITS,
        )
    cells, headline = verdict.by_cell(data["results"] + data["splits"]), verdict.headline_cell(data["protocol"])
    course = data["over_time"]
    drawn = {
        "over_time": charts.over_time(course["times"], course["values"], headline.metric, data["data"]["dated"]),
        "ablation": charts.ablation(cells[headline], headline.metric),
        "precision_recall": charts.precision_recall(data["precision_by_recall"]),
        "roles": charts.role_map(data["roles"]),
    }
    ranking = [Cell("all", "all", "all", metric) for metric in ("mrr", "hits@10")]
    overall = ranking + [Cell(negatives, "all", "all", metric) for metric in ("ap", "auc") for negatives in NEGATIVES]
    by_subset = [headline._replace(nodes=nodes, pairs=pairs) for nodes, pairs in verdict.SUBSETS]
    return _template("report").render(
        **data,
        cells=cells,
        headline=headline,
        rival=verdict.best_baseline(cells[headline]),
        overall=[cell for cell in overall if cell in cells],
        by_subset=[cell for cell in by_subset if cell in cells],
        charts={name: Markup(svg) for name, svg in drawn.items()},  # safe: they contain no user-supplied text
        names=verdict.NAMES,
        subsets=verdict.SUBSETS,
        ours=MODELS,
        limits={"batch": BATCH, "candidates": MOST_CANDIDATES, "roles": SHOWN_ROLES, "passes": SCRATCH_PASSES},
    )

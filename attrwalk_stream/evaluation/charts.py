"""The report's charts, as inline SVG that inherits the page's text colour."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from attrwalk_stream.evaluation.ablations import MODELS
from attrwalk_stream.evaluation.measures import Row
from attrwalk_stream.evaluation.verdict import NAMES, figure

# Okabe and Ito's colours, which stay apart for colour-blind readers; baselines are also dashed, for print.
COLOURS = {
    "full": "#0072b2",
    "history": "#56b4e9",
    "roles": "#009e73",
    "roles_untrained": "#8fcdb5",
    "edgebank": "#d55e00",
    "recency": "#e69f00",
    "popularity": "#cc79a7",
    "adamic_adar": "#8a8a8a",
}
DASHES = {"edgebank": (5, 2), "recency": (2, 1.5), "popularity": (5, 1.5, 1, 1.5), "adamic_adar": (1, 2)}
ACTIVITY = LinearSegmentedColormap.from_list("activity", ["#7f93b2", "#009e73", "#e69f00", "#d55e00"])
INK = "#010203"
"""A placeholder that is replaced by `currentColor` in the SVG."""
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "attrwalk",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titlesize": 9.5,
    "grid.alpha": 0.15,
    "ytick.major.size": 0,
    "legend.frameon": False,
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"), INK
    ),
}


@contextmanager
def _drawing(height: float, svg: StringIO) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE):
        canvas = Figure(figsize=(8.4, height), layout="constrained")
        yield canvas
        canvas.savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )


def _inline(svg: StringIO) -> str:
    text = svg.getvalue()
    return text[text.index("<svg") :].replace(INK, "currentColor")


def _line(model: str) -> dict[str, Any]:
    style = {"color": COLOURS[model], "label": NAMES[model], "linewidth": 3.2 if model == "full" else 1.4}
    return style | {"zorder": {"full": 3, "history": 4}.get(model, 2), "dashes": DASHES.get(model, (1, 0))}


def over_time(times: list[str], values: dict[str, list[float]], metric: str, dated: bool) -> str:
    with _drawing(3.2, svg := StringIO()) as canvas:
        axes = canvas.subplots()
        moments = pd.to_datetime(times, format="ISO8601") if dated else np.array(times, float)
        for model, series in values.items():
            axes.plot(
                moments, np.multiply(series, 1 if metric == "mrr" else 100), marker="o", markersize=3, **_line(model)
            )
        if dated:
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
        else:
            axes.xaxis.set_major_formatter("{x:,.12g}")
        axes.set(ylabel=metric.upper(), xlabel="Time (UTC)" if dated else "Time, in the stream's own unit")
        canvas.legend(loc="outside right upper")
    return _inline(svg)


def ablation(models: dict[str, Row], metric: str) -> str:
    with _drawing(0.3 * len(models) + 0.5, svg := StringIO()) as canvas:
        axes, scale = canvas.subplots(), 1 if metric == "mrr" else 100
        for place, (model, row) in enumerate(models.items()):
            axes.barh(place, scale * row["value"], 0.7, color=COLOURS[model], alpha=1 if model in MODELS else 0.7)
            spread = f" ± {figure(row['std'], metric)}" if row["std"] is not None else ""
            label = figure(row["value"], metric) + spread
            axes.annotate(label, (scale * row["value"], place), (5, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(models)), [NAMES[model] for model in models])
        axes.set(xlim=(0, 1.12 * scale), xticks=np.linspace(0, scale, 6), xlabel=metric.upper())
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.grid(axis="x")
    return _inline(svg)


def by_seed(aucs: dict[str, list[float]]) -> str:
    """Return a chart of each model's AUC by seed. The first two models must be `full` and `roles`."""
    with _drawing(0.36 * len(aucs) + 0.6, svg := StringIO()) as canvas:
        axes = canvas.subplots()
        for place, values in enumerate(aucs.values()):
            colour = COLOURS[("full", "roles")[place] if place < 2 else "adamic_adar"]
            axes.plot(values, [place] * len(values), "o", color=colour, alpha=0.45, markeredgewidth=0)
            axes.plot(np.mean(values), place, "|", color=colour, markersize=18, markeredgewidth=2.5)
        axes.set_yticks(range(len(aucs)), list(aucs))
        axes.set(xlabel="AUC", ylim=(len(aucs) - 0.5, -0.5))
        axes.grid(axis="x")
    return _inline(svg)


def precision_recall(curves: dict[str, dict[str, list[float]]]) -> str:
    with _drawing(3.3, svg := StringIO()) as canvas:
        panels = canvas.subplots(1, len(curves), sharey=True)
        for axes, (negatives, models) in zip(panels, curves.items(), strict=True):
            for model, precisions in models.items():
                axes.plot(np.linspace(0, 1, len(precisions) + 1)[1:], precisions, **_line(model))
            axes.set(title=f"{negatives.capitalize()} negatives", xlabel="Recall", xlim=(0, 1), ylim=(0, 1.02))
        panels[0].set_ylabel("Precision")
        canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return _inline(svg)


def role_map(roles: list[Row]) -> str:
    with _drawing(3.3, svg := StringIO()) as canvas:
        axes, table = canvas.subplots(), pd.DataFrame(roles)
        sizes = 12 + 500 * np.sqrt(table["nodes"] / table["nodes"].sum())
        dots = axes.scatter(
            table["degree"],
            table["lift"],
            sizes,
            np.log10(1 + table["sent_lately"] + table["received_lately"]),
            cmap=ACTIVITY,
            alpha=0.8,
            linewidths=0,
        )
        axes.axhline(1, color=INK, linewidth=0.6)
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(-0.3 if table["degree"].min() < 1 else 0.7, 1.5 * max(table["degree"].max(), 1))
        axes.set(yscale="log", xlabel="Median degree of the role's members", ylabel="Lift as a destination")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
        bar = canvas.colorbar(dots, label="Median recent events")
        low, high = dots.get_clim()
        marks = [count for count in (0, 1, 3, 10, 30, 100, 300, 1_000) if low <= np.log10(1 + count) <= high]
        bar.set_ticks(np.log10(1 + np.array(marks)).tolist(), labels=[f"{count:,}" for count in marks])
        bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    return _inline(svg)

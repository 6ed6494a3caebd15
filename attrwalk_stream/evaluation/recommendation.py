"""The recommendation protocol: is a source's next new link in its top 10, for the product and for tuned baselines?"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation import interactions, recommenders
from attrwalk_stream.evaluation.measures import Row, by_model
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.evaluation.top_lists import BaselineLists, Served, gains, served
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.runtime.event_stream import Stream
from attrwalk_stream.runtime.pipeline import Pipeline, RunTask
from attrwalk_stream.settings import SHAPING
from attrwalk_stream.system.progress import progress
from attrwalk_stream.system.stopwatch import Stopwatch

NAMES = {
    "full": "Full model",
    "recent_popularity": "Recent popularity",
    "item_knn": "Item-kNN",
    "ease": "EASE",
    "ease_recency": "EASE with recency",
    "als": "ALS",
}
METRICS = {"hits@10": "hits@10", "ndcg@10": "NDCG@10", "coverage@10": "coverage@10"}
USUAL_EVENTS = 2_000
REFITS, REFITS_IN_TUNING = 10, 3
STANDARD_ERRORS_OF_A_TIE = 2


class Baselines(NamedTuple):
    lists: dict[str, np.ndarray]  # by baseline: [event, K]
    parameters: dict[str, dict[str, Any]]
    notes: list[str]  # the bounds that applied, and the baselines that could not run


def new_links(stream: Stream, split: Split, most: int) -> np.ndarray:
    """Return a seeded sample of the split's adds whose pair has none with an earlier timestamp, without self-loops."""
    tests = split.tests
    tests = tests[split.are_new_pairs(stream) & (stream.events.src[tests] != stream.events.dst[tests])]
    if not len(tests):
        part = "test" if split.start > split.train_stop else "validation"
        raise InputError(f"the {part} part of {stream.name} has no new link to recommend; try the ranking protocol")
    return np.sort(np.random.default_rng(stream.settings.seed).permutation(tests)[:most])


def baselines(stream: Stream, tuning: np.ndarray, events: np.ndarray) -> Baselines:
    """Choose each baseline's parameters by NDCG on the events `tuning`, and return its lists for `events`."""
    links, seed, families = interactions.Interactions(stream), stream.settings.seed, recommenders.families()
    tried, judged = BaselineLists(links, tuning, REFITS_IN_TUNING, seed), BaselineLists(links, events, REFITS, seed)
    true = stream.events.dst[tuning]
    with progress("Fitting baselines", 1 + len(families), "methods") as advance:
        window = tried.best_window(true)
        popular_in_tuning, popular = tried.popular(window), judged.popular(window)
        found = Baselines({"recent_popularity": popular}, {"recent_popularity": {"window": window}}, [])
        advance(1)
        for family in families:
            best = tried.tuned(family, popular_in_tuning, true)
            for choice, lists in zip(best, judged.fitted(family, best, popular), strict=True):
                decay = {"decay": choice.decay} if len(family.decays[choice.name]) > 1 else {}
                found.lists[choice.name], found.parameters[choice.name] = lists, choice.parameters | decay
            if share := judged.shut_out(family, stream.events.dst[events]):
                found.notes.append(
                    f"{NAMES[best[0].name]} was fitted to the most popular destinations only, "
                    f"which left out the true one for {share:.1%} of the events."
                )
            advance(1)

    if links.request(int(events[-1])).before > interactions.MOST_LINKS:
        found.notes.append(f"Each baseline's fit read at most the latest {interactions.MOST_LINKS:,} links.")
    if "als" not in found.lists:
        found.notes.append("ALS was not run: it needs the library implicit, from attrwalk-stream[als].")
    return found


def findings(
    stream: Stream, given: Model | None, *, on_validation: bool, seeds: int, most: int, run_task: RunTask
) -> tuple[dict[str, Any], Model]:
    """Return everything that the report shows, and the first seed's model. A `given` model is not trained."""
    split = Split.of(stream, on_validation)
    events, tuning = new_links(stream, split, most), new_links(stream, Split.of(stream, on_validation=True), most)
    rivals: Baselines = run_task("evaluate-baselines", partial(baselines, stream, tuning, events))
    with progress("Evaluating", seeds * int(events[-1]), "events") as advance:
        one_seed = partial(_one_seed, stream, given, events, advance)
        ours, models = zip(*(run_task("evaluate-seed", partial(one_seed, n)) for n in range(seeds)), strict=True)

    lists = {"full": [run.lists for run in ours]} | {name: [found] for name, found in rivals.lists.items()}
    true, text = stream.events.dst[events], stream.clock.text
    destinations = stream.ends_of(stream.adds[stream.adds < split.stop], "dst")
    by_seed = {
        name: [gains(run, true) | {"coverage@10": np.isin(destinations, run).mean()} for run in runs]
        for name, runs in lists.items()
    }
    results = [
        _row(name, metric, [run[metric] for run in by_seed[name]], len(events)) for name in lists for metric in METRICS
    ]
    hits = {name: np.mean([run["hits@10"] for run in runs], axis=0) for name, runs in by_seed.items()}
    recall = float(np.mean([run.candidate_recall for run in ours]))
    notes = [f"The true destination was among the model's candidates for {recall:.1%} of the events.", *rivals.notes]
    return {
        "candidate_recall": recall,
        "results": results,
        "splits": [],
        "verdict": verdict(results, hits, stream.events.src[events]) | {"notes": notes},
        "parameters": rivals.parameters,
        "ranked_events": len(events),
        "tuning_events": len(tuning),
        "data": {
            "name": stream.name,
            "fingerprint": stream.fingerprint,
            "events": stream.events.size,
            "nodes": len(stream.nodes),
            "bad_rows": stream.bad_rows,
            "destinations": len(destinations),
            "judged_sources": len(np.unique(stream.events.src[events])),
            "judged_from": text(int(stream.events.ts[split.start])),
            "judged_until": text(int(stream.events.ts[split.stop - 1])),
        },
        "settings": stream.settings.model_dump(include=set(SHAPING)),
    }, models[0]


def verdict(results: list[Row], hits: dict[str, np.ndarray], sources: np.ndarray) -> dict[str, Any]:
    """Return the figures in plain words. `hits` has each model's hit for each event, and `sources` their sources."""
    rows = by_model(results)
    ours = rows.pop("full")
    rival = max(rows, key=lambda name: hits[name].mean())
    standing = {1: "beats", 0: "is level with", -1: "loses to"}[_lead(hits["full"] - hits[rival], sources)]
    return {
        "summary": f"The model {standing} the best baseline, {NAMES[rival]}: "
        f"hits@10 {hits['full'].mean():.3f} against {hits[rival].mean():.3f}.",
        "losses": [
            f"In {heading}, {NAMES[best]} has {rows[best][metric]['value']:.3f} "
            f"and the model {ours[metric]['value']:.3f}."
            for metric, heading in METRICS.items()
            for best in [max(rows, key=lambda name: rows[name][metric]["value"])]
            if metric != "hits@10" and rows[best][metric]["value"] > ours[metric]["value"]
        ],
    }


def standard_error(values: np.ndarray, sources: np.ndarray) -> float:
    """Return the standard error of the mean, clustered by source, since one source's events are not independent."""
    return float(np.linalg.norm(np.bincount(pd.factorize(sources)[0], values - values.mean()))) / len(values)


def _lead(gaps: np.ndarray, sources: np.ndarray) -> int:
    """Return the sign of the mean gap, or 0 if it is within noise."""
    is_clear = abs(gaps.mean()) > STANDARD_ERRORS_OF_A_TIE * standard_error(gaps, sources)
    return int(np.sign(gaps.mean())) if is_clear else 0


def _row(model: str, metric: str, runs: list[Any], events: int) -> Row:
    values = [float(np.mean(run)) for run in runs]
    spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
    row = {"model": model, "negatives": "all", "nodes": "all", "pairs": "new", "metric": metric}
    return row | {"value": float(np.mean(values)), "std": spread, "by_seed": values, "events": events}


def _one_seed(
    stream: Stream, given: Model | None, events: np.ndarray, advance: Callable[[int], None], number: int
) -> tuple[Served, Model]:
    settings = stream.settings.model_copy(update={"seed": (stream.settings.seed + number) % 2**31})
    pipeline = Pipeline(settings, Stopwatch(), given)
    return served(stream, pipeline, events, advance), pipeline.model

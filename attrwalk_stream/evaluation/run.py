"""A whole evaluation: several seeds, and everything that its report shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation import labels, measures, recommendation, static
from attrwalk_stream.evaluation.baselines import Heuristics
from attrwalk_stream.evaluation.fixed_negatives import FixedRivals
from attrwalk_stream.evaluation.role_summary import role_summary
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.evaluation.trial import Scores, Trial
from attrwalk_stream.evaluation.verdict import verdict
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.runtime.event_stream import Stream, load
from attrwalk_stream.runtime.pipeline import RunTask, run_directly
from attrwalk_stream.runtime.saved_model import SavedModel, origin_of
from attrwalk_stream.settings import SHAPING
from attrwalk_stream.system import cluster
from attrwalk_stream.system.atomic_write import atomic_write
from attrwalk_stream.system.progress import progress

Protocol = Literal["temporal", "ranking", "recommendation", "static", "labels"]
Part = Literal["test", "validation"]
MOST_RANKED = 25_000
USUAL_SEEDS = {"static": 10, "recommendation": 1, "labels": 3}


@dataclass(frozen=True)
class Evaluation:
    data: dict[str, Any]
    """Everything in the report, as JSON values."""
    model: SavedModel | None
    """The first seed's model, or None for the static and labels protocols."""

    @property
    def results(self) -> pd.DataFrame:
        """Every figure: `data`'s results and splits as one table."""
        return pd.DataFrame(self.data["results"] + self.data["splits"])

    def write_report(self, path: str | PathLike[str]) -> None:
        from attrwalk_stream.evaluation.report import html

        page = html(self.data)
        with atomic_write(Path(path)) as file:
            file.write(page.encode())

    def save_model(self, path: str | PathLike[str]) -> None:
        if self.model is None:
            if self.data["protocol"] == "labels":
                raise InputError("the labels protocol keeps no model; train yours on the rows of `features`")
            raise InputError("the static protocol keeps no model; fit Role2Vec to the whole graph, and save that")
        self.model.write(Path(path))


def evaluate(
    source: Any,
    *,
    protocol: Protocol = "temporal",
    online: bool = False,
    seeds: int | None = None,
    split: Part = "test",
    most_ranked: int | None = None,
    negatives: str | PathLike[str] | None = None,
    model: str | PathLike[str] | None = None,
    run_task: RunTask = run_directly,
    **settings: Any,
) -> Evaluation:
    """Train on the first 70% of a file, a store's log or a table of events, and test on the last 15%.

    An `online` model keeps learning, as the live product does. A saved `model` is not trained at all.
    The recommendation protocol is always online, and compares top-10 lists of new links with tuned baselines.
    The ranking protocol takes a file of the Temporal Graph Benchmark's fixed `negatives`.
    The static protocol takes any graph, `operator`, `per_node`, `node_attributes` and `Role2Vec`'s parameters.
    The labels protocol ranks the events that the column `label` marks.
    It takes `label_delay`, `normal`, `inputs` and `k`.
    """
    started, seeds = monotonic(), USUAL_SEEDS.get(protocol, 5) if seeds is None else seeds
    if most_ranked is None:
        most_ranked = recommendation.USUAL_EVENTS if protocol == "recommendation" else MOST_RANKED
    _check(protocol, split, seeds, most_ranked, online, model)
    if negatives and protocol != "ranking":
        raise InputError("fixed negatives belong to the ranking protocol")
    for name in settings.keys() & labels.OWN_OPTIONS if protocol != "labels" else ():
        raise InputError(f"{name} belongs to the labels protocol")
    if protocol == "static":
        return Evaluation(static.findings(static.trial_of(source, settings), seeds, run_task) | _stamp(started), None)
    for name in settings.keys() & static.OWN_OPTIONS:
        raise InputError(f"{name} belongs to the static protocol")
    if protocol == "labels":
        data = labels.findings(source, settings, model, on_validation=split == "validation", seeds=seeds)
        return Evaluation(data | {"protocol": protocol, "split": split, "seeds": seeds} | _stamp(started), None)
    given = SavedModel.read(Path(model)) if model else None
    stream = load(source, given.settings_with(settings), types=given.types) if given else load(source, settings)
    given = given or (None if online else stream.kept_model)
    how: dict[str, Any] = {
        "protocol": protocol,
        "mode": "transfer" if given else "online" if online or protocol == "recommendation" else "frozen",
        "split": split,
        "seeds": seeds,
        "model": Path(model).name if model else "the store" if given else None,
    }
    given_model, on_validation = given.model if given else None, split == "validation"
    if protocol == "recommendation":
        data, first_model = recommendation.findings(
            stream, given_model, on_validation=on_validation, seeds=seeds, most=most_ranked, run_task=run_task
        )
        return _evaluation(data | how, stream, given, first_model, started)
    parts = Split.of(stream, on_validation)
    heuristics, first_seed = Heuristics(stream), stream.settings.seed
    # Ranking is the costly part, so each seed ranks its own share of the events.
    ranked = np.random.default_rng(first_seed).permutation(len(parts.tests))[: most_ranked * (protocol == "ranking")]
    fixed = FixedRivals(Path(negatives), stream, parts.tests[ranked]) if negatives else None

    one_seed = partial(_one_seed, stream, parts, heuristics, given_model, online, ranked, fixed, seeds)
    with progress("Evaluating", seeds * len(parts.tests), "test events") as advance:
        if cluster.cores():
            outcomes = []
            for outcome in cluster.spread(one_seed.func, (*one_seed.args, _ignore), range(seeds)):
                outcomes.append(outcome)
                advance(len(parts.tests))
        else:
            outcomes = [run_task("evaluate-seed", partial(one_seed, advance, number)) for number in range(seeds)]
    trials, (first_model, roles) = [scores for scores, _ in outcomes], outcomes[0][1]
    how |= {"ranked_events": len(ranked)} | ({"fixed_negatives": Path(negatives).name} if negatives else {})
    data = _findings(stream, parts, trials, protocol, left_out=["history"] if given else []) | how | {"roles": roles}
    return _evaluation(data, stream, given, first_model, started)


def _evaluation(
    data: dict[str, Any], stream: Stream, given: SavedModel | None, first_model: Model, started: float
) -> Evaluation:
    if given and given.origin == origin_of(stream.nodes.ids):
        data["verdict"]["summary"] += (
            " It seems to come from this very network, and may have learned from these events."
        )
    return Evaluation(
        data | _stamp(started), SavedModel.of(first_model, stream.settings, stream.nodes.ids, stream.types)
    )


def _one_seed(
    stream: Stream,
    parts: Split,
    heuristics: Heuristics,
    given: Model | None,
    online: bool,
    ranked: np.ndarray,
    fixed: FixedRivals | None,
    seeds: int,
    advance: Callable[[int], None],
    number: int,
) -> tuple[Scores, Any]:
    """Return one seed's scores and, for the first seed only, its model and role summary.

    The first seed also compares frozen, warm-started and from-scratch training.
    """
    trial = Trial(stream, parts, heuristics, (stream.settings.seed + number) % 2**31, advance)
    frozen = given or (None if online and number else trial.trained())
    pipeline = trial.frozen(frozen) if frozen and not online else trial.online(with_ablation=True)
    scores = trial.judged(pipeline, np.sort(ranked[number::seeds]), fixed)
    if number:
        return scores, None
    if frozen and not given:
        scores = trial.with_learning_compared(scores, frozen)
    return scores, (pipeline.model, role_summary(pipeline, stream))


def _ignore(_: int) -> None:
    pass


def _stamp(started: float) -> dict[str, Any]:
    return {"seconds": monotonic() - started, "version": version("attrwalk-stream")}


def _check(protocol: str, split: str, seeds: int, most_ranked: int, online: bool, model: object) -> None:
    for name, value, allowed in (("protocol", protocol, Protocol), ("split", split, Part)):
        if value not in get_args(allowed):
            raise InputError(f"{name} must be {' or '.join(get_args(allowed))}, not {value!r}")
    if seeds < 1 or most_ranked < seeds:
        raise InputError("there must be at least one seed, and at least as many events to rank as seeds")
    if protocol == "static" and (online or model or split != "test"):
        raise InputError("online, split and a saved model belong to the temporal, ranking and recommendation protocols")
    if online and protocol == "labels":
        raise InputError("the labels protocol trains its trees once, so it cannot be online")
    if online and model:
        raise InputError("a saved model is never trained, so it cannot be evaluated online")


def _findings(stream: Stream, split: Split, trials: list[Scores], protocol: str, left_out: list[str]) -> dict[str, Any]:
    rows = measures.figures(trials, split.are_new_pairs(stream), left_out)
    # Programs look a result up by model, negatives, nodes and metric, so the finer splits are listed separately.
    is_result = [row["pairs"] == "all" and row["nodes"] != "known" for row in rows]
    middles, series = measures.over_time(trials, left_out)
    times, text = stream.events.ts, stream.clock.text
    return {
        "results": [row for row, wanted in zip(rows, is_result, strict=True) if wanted],
        "splits": [row for row, wanted in zip(rows, is_result, strict=True) if not wanted],
        "verdict": verdict(rows, protocol),
        "over_time": {"times": [text(ts) for ts in times[split.tests[middles]].tolist()], "values": series},
        "precision_by_recall": measures.curves(trials[0], left_out),
        "learning": measures.learning(trials[0]),
        "data": {
            "name": stream.name,
            "fingerprint": stream.fingerprint,
            "events": stream.events.size,
            "nodes": len(stream.nodes),
            "bad_rows": stream.bad_rows,
            "dated": stream.clock.dated,
            "first": text(int(times[stream.adds[0]])),
            "training_until": text(int(times[split.train_stop - 1])),
            "judged_from": text(int(times[split.start])),
            "judged_until": text(int(times[split.stop - 1])),
            "training_events": split.train_stop,
            "judged_events": len(split.tests),
        },
        "settings": stream.settings.model_dump(include=set(SHAPING)),
    }

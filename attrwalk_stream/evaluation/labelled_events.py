"""Reads the features, labels and label-free scores of a file of labelled events."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.analysis.burst_episodes import bursts_in
from attrwalk_stream.analysis.evidence import with_pairs
from attrwalk_stream.analysis.features import feature_parts
from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.formats.column_names import field_read_from
from attrwalk_stream.formats.numbers import is_numeric
from attrwalk_stream.formats.raw import TEXT
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.patterns.bursts import anomaly_scores
from attrwalk_stream.prediction.event_features import FEATURES
from attrwalk_stream.settings import settings_for_store

MOST_ROWS = 1_000_000
"""Of a longer file, a seeded sample of about this many events is trained on and judged."""
CASES, HONEST = {"1", "true", "yes", "y"}, {"0", "-1", "false", "no", "n"}


class LabelledEvents(NamedTuple):
    events: pd.DataFrame  # all, in order: src, dst, ts in ticks, label (1, 0 or NaN), anomaly
    sampled: np.ndarray  # the events that have a row in `features`
    features: pd.DataFrame  # `FEATURES`, and the user's inputs
    clock: Clock


def labelled_events(
    source: Any,
    label: str,
    normal: str | None,
    inputs: Sequence[str],
    settings: Mapping[str, Any],
    model: str | PathLike[str] | None,
) -> LabelledEvents:
    rng, kept, sampled, everything, clock = np.random.default_rng(0), [], [], [], None
    fields = settings_for_store(settings, {}).fields
    for rows, records, clock in feature_parts(source, settings, model):  # noqa: B007
        _require_columns(rows, label, inputs, fields)
        sampled.append(is_kept := rng.random(len(rows)) * records < MOST_ROWS)
        kept.append(rows.select([*FEATURES, *inputs]).filter(is_kept))
        naming = [name for name in ("src", "dst", "src_kind", "dst_kind", "ts") if name in rows.column_names]
        facts = rows.select([*naming, "f_link_score", "f_forward_count", "f_backward_count"])
        everything.append(facts.append_column("label", rows[label].cast(TEXT)))
    assert clock
    table = pa.concat_tables(everything).to_pandas()
    ends = [
        table[end] + "\0" + table[f"{end}_kind"].fillna("") if f"{end}_kind" in table else table[end]
        for end in ("src", "dst")
    ]
    src, dst = pd.factorize(pd.concat(ends))[0].reshape(2, -1)
    ts = table["ts"].astype(np.int64) if clock.dated else np.rint(table["ts"] * clock.ticks_per_second).astype(np.int64)
    earlier = table["f_forward_count"] + table["f_backward_count"]
    events = with_pairs(pd.DataFrame({"src": src, "dst": dst, "ts": ts, "earlier": earlier}))
    bursts = bursts_in(events, clock.ticks_per_second)
    events["anomaly"] = anomaly_scores(-np.log2(table["f_link_score"].to_numpy(float)), bursts["src"], bursts["dst"])
    events["label"] = _as_cases(table["label"], label, normal)
    features = pa.concat_tables(kept).to_pandas().astype(np.float32)
    return LabelledEvents(events, np.flatnonzero(np.concatenate(sampled)), features, clock)


def _require_columns(rows: pa.Table, label: str, inputs: Sequence[str], fields: Mapping[str, str]) -> None:
    own = [name for name in rows.column_names if name not in (*FEATURES, "src", "dst", "ts")]
    for name in (label, *inputs):
        if name not in own:
            raise InputError(
                f"there is no column {name!r}{suggestion(name, own)}; the others are {', '.join(own) or 'none'}"
            )
    if (field := field_read_from(label, own, fields)) in ("weight", "type"):
        raise InputError(
            f"the label {label!r} is read as each event's {field}, so later features would know it at once; "
            f"give --fields {field}=none"
        )
    for name in inputs:
        if name == label or not (is_numeric(rows[name].type) or pa.types.is_boolean(rows[name].type)):
            raise InputError(f"the input {name!r} must be a column of numbers, and not the label")


def _as_cases(values: pd.Series, label: str, normal: str | None) -> np.ndarray:
    """Return 1 for a case, 0 for an honest event, and NaN for an empty cell where others are marked as honest."""
    text = values.fillna("").str.strip()
    if normal is None:
        words = text.str.lower().str.removesuffix(".0")
        if len(odd := text[~words.isin({"", *CASES, *HONEST})]):
            raise InputError(
                f"the label {label!r} holds {odd.iloc[0]!r}, which is neither 0 nor 1; name the value of honest events "
                "with --normal, and all others are cases"
            )
        if {"0", "-1"} <= set(words.unique()):
            raise InputError(
                f"the label {label!r} holds both 0 and -1; leave unknown labels empty, or name the value of honest "
                "events with --normal"
            )
        is_honest = words.isin(HONEST)
    elif not (is_honest := text == normal).any():
        raise InputError(f"no event has the label {normal!r}; there are {', '.join(map(repr, text.unique()[:5]))}")
    return np.where(is_honest, 0, np.where(text != "", 1, np.nan if is_honest.any() else 0))

"""The labels protocol."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, evaluate
from attrwalk_stream.evaluation.labelled_events import _as_cases
from attrwalk_stream.evaluation.labels import _earlier_cases, precision_at


@pytest.fixture
def events():
    """A source's event is a case if its last amount was large. Its own amount says nothing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"src": rng.integers(20, size=600), "dst": rng.integers(20, size=600), "ts": range(600)})
    table["weight"] = rng.integers(1, 100, 600)
    return table.assign(label=(table.groupby("src")["weight"].shift() > 70).astype(int))


def by_model(results, metric):
    return {row["model"]: row["value"] for row in results if row["metric"] == metric}


def test_trees_learn_from_the_past_beside_baselines(attrwalk, events):
    events.replace({"label": {0: "-", 1: "stolen"}}).to_csv("events.csv", index=False)
    command = "evaluate", "events.csv", "--protocol", "labels", "--label", "label", "--seeds", 1
    data = attrwalk.json(*command, "--normal", "-", "--label-delay", 100, "-k", 10, "--report", "report.html")
    assert list(auc := by_model(data["results"], "auc"))[:3] == ["full", "history", "anomaly"]
    assert auc["full"] > 0.95 > 0.75 > auc["history"]
    assert by_model(data["results"], "precision@10")["full"] == 1
    assert [data["data"][name] for name in ("training_until", "judged_from", "judged_events")] == ["409", "510", 90]
    assert next(iter(data["importance"])) == "f_src_sent_weight_last"
    assert "Earlier cases of either end" in Path("report.html").read_text()


def test_an_events_own_columns_are_read_only_on_request(events):
    events = events[:200].assign(label=events["weight"] > 50)
    without, given = (
        evaluate(events, protocol="labels", label="label", seeds=1, inputs=own) for own in ((), "weight,weight")
    )
    assert (
        by_model(without.data["results"], "auc")["full"] < 0.8 < 0.99 < by_model(given.data["results"], "auc")["full"]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs --label"),
        ({"label": "lable"}, "no column 'lable'"),
        ({"label": "weight"}, "--fields weight=none"),
        ({"label": "label", "fields": {"type": "label"}}, "--fields type=none"),
        ({"label": "weight", "fields": {"weight": "none"}}, "--normal"),
        ({"label": "label", "inputs": "label"}, "not the label"),
        ({"label": "label", "label_delay": 500}, "of the 0 events whose labels are known"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(events, options, cause):
    with pytest.raises(AttrwalkError, match=cause):
        evaluate(events[:8], protocol="labels", **options)


def test_labels_are_read_as_people_write_them_and_an_unknown_is_not_taken_for_honest():
    assert _as_cases(pd.Series(["Y", "N", "-1", "TRUE"]), "label", None).tolist() == [1, 0, 0, 1]
    for values, cause in ((["Legit", "Fraud"], "holds 'Legit'"), (["1", "0", "-1"], "both 0 and -1")):
        with pytest.raises(AttrwalkError, match=cause):
            _as_cases(pd.Series(values), "label", None)


def test_a_case_counts_only_once_it_is_known_and_ties_share_the_list():
    events = pd.DataFrame({"src": [0, 0, 0, 0], "dst": [1, 2, 2, 1], "ts": [1, 1, 3, 6], "label": [1, 0, 1, 0]})
    assert [_earlier_cases(events, delay).tolist() for delay in (0, 3)] == [[0, 0, 1, 3], [0, 0, 0, 2]]
    assert precision_at(2, np.array([9, 5, 5, 5, 5]), np.array([True, True, False, False, False])) == 1.25 / 2

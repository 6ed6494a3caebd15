from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine, evaluate
from attrwalk_stream.connectors.synthetic import marketplace
from tests.support.streams import assert_same_results, engine_after


def elsewhere(events):
    """Another network of the same sort, with no id in common."""
    frame = marketplace(events, seed=1)
    return frame.assign(src="far-" + frame["src"], dst="far-" + frame["dst"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    engine_after(marketplace(6_000), max_roles=40).save_model(path)
    return path


def test_a_model_from_another_network_comes_close_to_the_home_one(model):
    home, away = (evaluate(elsewhere(6_000), seeds=1, **options) for options in ({}, {"model": model}))
    assert (home.data["results"][0]["model"], away.data["mode"]) == ("full", "transfer")
    assert away.data["results"][0]["value"] > home.data["results"][0]["value"] - 0.03
    assert "history" not in set(away.results["model"])


def test_a_store_keeps_a_given_model_and_never_trains(attrwalk, model):
    events = elsewhere(3_000)
    events[:2_000].to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--model", model)
    events.to_csv("events.csv", index=False)
    status = attrwalk.run("events.csv")
    assert (status["scorer"], status["scorers_trained"], status["settings"]["max_roles"]) == ("given", 0, 40)
    assert attrwalk.run("events.csv", "--model", model)["new_events"] == 0
    attrwalk("export", "model", "-o", "again.npz")
    with np.load(model, allow_pickle=False) as first, np.load("again.npz", allow_pickle=False) as second:
        for name in set(first) - {"about"}:
            np.testing.assert_array_equal(first[name], second[name])
    assert_same_results(Engine.open("attrwalk-store", read_only=True), engine_after(events, model=model))


def test_a_model_that_cannot_be_used_is_refused(attrwalk, model):
    pd.DataFrame({"src": ["a"], "dst": ["b"]}).to_csv("events.csv", index=False)
    attrwalk.run("events.csv")
    assert "already has a model of its own" in attrwalk.refusal("run", "events.csv", "--no-prefect", "--model", model)
    assert "too few events" in attrwalk.refusal("export", "model", "-o", "model.npz")
    Path("cut.npz").write_bytes(model.read_bytes()[:5_000])
    for options, cause in (({"model": "cut.npz"}, "damaged"), ({"model": model, "max_roles": 9}, "max_roles = 40")):
        with pytest.raises(AttrwalkError, match=cause):
            Engine.open("new", **options)
    assert not Path("new").exists()

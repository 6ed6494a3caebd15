"""A checkpoint is read by name and type, so the code can change under it."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.graph import pairs
from attrwalk_stream.numeric.state import AS_NEW, text_array
from attrwalk_stream.prediction.features import HISTORY_FEATURES
from attrwalk_stream.prediction.scorer import FEATURES, Scorer
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.runtime import recovery
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.runtime.pipeline import Pipeline
from tests.support.streams import assert_same_results, engine_after

EVENTS = marketplace(1_200)
PAIRS = EVENTS[:200][["src", "dst"]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A store's folder, and the engine that wrote it."""
    with Engine.open(folder := tmp_path_factory.mktemp("store"), window="6h") as engine:
        engine.ingest(EVENTS[:900])
    assert engine.status()["scorer"] == "trained"
    return folder, engine


@pytest.fixture
def opened(saved, monkeypatch):
    """Opens the store as if its checkpoint had been written with an `edit`."""

    def open_with(edit=lambda arrays: None):
        read = recovery.read_checkpoint
        with monkeypatch.context() as patch:
            patch.setattr(recovery, "read_checkpoint", lambda store: (edit(arrays := read(store)), arrays)[1])
            return Engine.open(saved[0], read_only=True)

    return open_with


def test_with_a_field_added_and_two_swapped_the_old_checkpoint_reads_right(saved, tmp_path, monkeypatch):
    whole = engine_after(EVENTS, window="6h")
    with Engine.open(tmp_path, window="6h") as engine:
        engine.ingest(EVENTS[:900])

    names = list(pairs.TOTALS.names)
    names[0], names[1] = names[1], names[0]  # both are int64, so by position they would be misread in silence
    monkeypatch.setattr(pairs, "TOTALS", np.dtype([(name, np.int64) for name in ("added", *names)]))
    with pytest.raises(AttrwalkError, match=r"graph\.pairs\.totals\.added is missing, and no start is stated"):
        Engine.open(tmp_path)

    monkeypatch.setattr(pairs.Pairs, "STARTS", {"totals.added": 7})
    with Engine.open(tmp_path) as engine:
        assert coordinator_of(engine).pipeline.graph.pairs.total("added") == 7
        assert_same_results(engine, saved[1])
        engine.ingest(EVENTS[900:])
    assert_same_results(Engine.open(tmp_path, read_only=True), whole)


def test_nested_fields_are_read_in_any_order_and_width(saved, opened):
    def reversed_and_wider(dtype):
        if dtype.names:
            return np.dtype([(name, reversed_and_wider(dtype[name])) for name in reversed(dtype.names)])
        return np.dtype(np.int64) if dtype == np.int32 else dtype

    def copy_by_name(source, target):
        for name in source.dtype.names or ():
            copy_by_name(source[name], target[name])
        if not source.dtype.names:
            target[...] = source

    def edit(arrays):
        for name, array in deepcopy(arrays).items():
            arrays[name] = np.zeros(array.shape, reversed_and_wider(array.dtype))
            copy_by_name(array, arrays[name])

    assert_same_results(opened(edit), saved[1])


def test_an_added_attribute_takes_its_stated_start(opened, monkeypatch):
    monkeypatch.setattr(Pipeline, "STARTS", {"scorers_trained": 41, "shortlist": AS_NEW})
    engine = opened(lambda arrays: [arrays.pop(name) for name in ("scorers_trained", "shortlist.nodes")])
    pipeline = coordinator_of(engine).pipeline
    assert (pipeline.scorers_trained, len(pipeline.shortlist.nodes)) == (41, 0)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"graph.extra": np.zeros(1)}, "graph.extra is not known"),
        ({"graph.history.now": np.zeros(1, [("extra", int)])}, "graph.history.now.extra is not known"),
        ({"graph.kinds": np.array([0.5])}, "graph.kinds holds float64"),
        ({"graph.history.places": np.zeros((1, 3), np.int32)}, "places has another shape"),
        ({"predictor.model.phi.extra": np.zeros(1)}, "phi.extra is not known"),
        ({"predictor.model.scorer.version": np.asarray(99)}, "from a later release"),
    ],
)
def test_what_cannot_be_read_by_name_is_an_error(opened, changed, cause):
    with pytest.raises(AttrwalkError, match=cause):
        opened(lambda arrays: arrays.update(changed))


def test_an_older_section_that_can_be_read_by_name_keeps_serving(saved, opened, monkeypatch):
    monkeypatch.setattr(Scorer, "VERSION", 2)
    monkeypatch.setattr(Phi, "VERSION", 2)
    assert_same_results(opened(), saved[1])


def test_trees_and_examples_find_their_features_by_name(saved, opened):
    """The checkpoint is rewritten as by a release that had two features the other way round, and lacked a third."""
    first, second = FEATURES.index("src_degree"), FEATURES.index("src_age")
    order = list(range(len(HISTORY_FEATURES) - 1))
    order[first], order[second] = second, first

    def swapped(model, key, a, b):
        lines = [line.partition("=") for line in model.tobytes().decode().split("\n")]
        other = {str(a): str(b), str(b): str(a)}
        texts = (
            " ".join(other.get(word, word) for word in rest.split(" ")) if name == key else rest
            for name, _, rest in lines
        )
        return text_array("\n".join(name + mark + text for (name, mark, _), text in zip(lines, texts, strict=True)))

    def edit(arrays):
        choice, timing = (f"predictor.model.scorer.{part}" for part in ("choice", "timing"))
        arrays[choice] = swapped(
            swapped(arrays[choice], "split_feature", first, second), "feature_names", "src_degree", "src_age"
        )
        arrays[timing] = swapped(arrays[timing], "split_feature", 1 + first, 1 + second)
        arrays["predictor.examples.features"] = text_array(",".join(HISTORY_FEATURES[at] for at in order))
        arrays["predictor.examples.history"] = arrays["predictor.examples.history"][..., order]

    engine = opened(edit)
    ours, theirs = (coordinator_of(one).pipeline.predictor for one in (engine, saved[1]))
    assert ours.model.scorer.choice != theirs.model.scorer.choice
    np.testing.assert_array_equal(engine.score(PAIRS), saved[1].score(PAIRS))
    pd.testing.assert_frame_equal(*(one.recommend("clerk-3", explain=True) for one in (engine, saved[1])))
    np.testing.assert_array_equal(ours.examples.history.array[..., :-1], theirs.examples.history.array[..., :-1])
    assert np.isnan(ours.examples.history.array[..., -1]).all()


def renaming(path, old):
    def edit(arrays):
        arrays[path] = text_array(arrays[path].tobytes().decode().replace(old, "retired"))

    return edit


@pytest.mark.parametrize(
    ("edit", "has_scorer"),
    [
        (renaming("predictor.model.scorer.choice", "src_degree"), True),
        (
            lambda arrays: arrays.update(
                {"predictor.model.phi.version": np.asarray(0), "predictor.model.phi.old": np.zeros(1)}
            ),
            True,
        ),
        (renaming("predictor.model.attributes", "orbit_3"), False),
    ],
    ids=["a feature is gone", "an older φ has other fields", "an attribute is gone"],
)
def test_a_section_that_cannot_be_read_is_trained_again(saved, opened, edit, has_scorer):
    engine = opened(edit)
    pd.testing.assert_frame_equal(engine.attributes(), saved[1].attributes())
    assert coordinator_of(engine).pipeline.model.scorer.is_trained == has_scorer
    assert engine.roles()["role"].nunique() > 1
    known, swapped = EVENTS[800:900][["src", "dst"]], EVENTS[800:900].assign(dst=EVENTS["dst"][:100].to_numpy())
    assert np.median(engine.score(known)) > np.median(engine.score(swapped[["src", "dst"]]))

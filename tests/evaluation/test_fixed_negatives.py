"""Files of fixed negatives: they decide the ranks, and reading one never runs code."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, evaluate
from attrwalk_stream.evaluation.fixed_negatives import FixedRivals
from attrwalk_stream.evaluation.numeric_pickle import read_numeric_pickle
from attrwalk_stream.runtime.event_stream import load

EVENTS = pd.DataFrame({"src": [1, 2, 1], "dst": [2, 3, 3], "ts": [10, 11.25, 12]})


def pickled(folder, content, protocol=pickle.HIGHEST_PROTOCOL):
    (path := folder / "negatives.pkl").write_bytes(pickle.dumps(content, protocol))
    return path


class Call:
    def __init__(self, function, *arguments):
        self._call = function, arguments

    def __reduce__(self):
        return self._call


def test_ranks_are_among_the_fixed_negatives(attrwalk):
    rng = np.random.default_rng(0)
    src, dst, ts = rng.integers(30, size=700), 30 + (rng.random(700) ** 2 * 40).astype(int), np.arange(700)
    pd.DataFrame({"src": src, "dst": dst, "ts": ts}).to_csv("events.csv", index=False)
    tests = np.flatnonzero(ts > np.quantile(ts, 0.85))
    negatives = {(src[e], dst[e], ts[e]): rng.choice(np.setdiff1d(dst, dst[e]), 3 + e % 4, False) for e in tests}
    options = ["--protocol", "ranking", "--seeds", 1, "--negatives", pickled(Path(), negatives)]
    data = attrwalk.json("evaluate", "events.csv", *options, "--report", "report.html")

    ranks = []
    for (_, true, time), rivals in negatives.items():
        counts = np.bincount(dst[:time], minlength=70)
        ranks.append(1 + (counts[rivals] > counts[true]).sum() + (counts[rivals] == counts[true]).sum() / 2)
    found = {(row["model"], row["metric"]): row["value"] for row in data["results"] if row["nodes"] == "all"}
    assert found["popularity", "mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert found["full", "hits@10"] == 1
    assert "fixed negatives in negatives.pkl" in Path("report.html").read_text()
    assert "must be for this split" in attrwalk.refusal("evaluate", "events.csv", *options, "--split", "validation")


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("bipartite", [False, True])
def test_ids_and_times_are_matched_whatever_their_numeric_type(tmp_path, protocol, bipartite):
    stream = load(EVENTS, {"bipartite": bipartite})
    content = {(np.int64(2), np.float64(3), np.float32(11.25)): np.array([2, 3], ">i4"), (1, 3, 12): np.array([2.0])}
    tests = np.array([1, 2])
    pairs = FixedRivals(pickled(tmp_path, content, protocol), stream, tests).of(tests, np.random.default_rng(0))
    assert pairs.dst.tolist() == stream.events.dst[[0, 1, 0]].tolist()
    assert pairs.events.tolist() == [1, 1, 2]


def test_an_array_that_numpy_1_pickled_is_read(tmp_path):
    path = pickled(tmp_path, np.arange(3), protocol=3)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    assert np.asarray(read_numeric_pickle(path)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({(1, 3, 12): [99]}, "names 99, which is not in"),
        ({(1, 3, 12): []}, "no negatives for the event 1 → 3"),
        ({(1, 3, 13): [2]}, "no negatives for the event 1 → 3"),
        ({(1, 3, 12): [2.5]}, "must hold a dict"),
        ({(1, 3, 12): [np.nan]}, "must hold a dict"),
        ({(1.5, 3, 12): [2]}, "must hold a dict"),
        ({(1, 3): [2]}, "must hold a dict"),
        ([1, 2], "must hold a dict"),
        ({(1, 3, 12): np.array([2], object)}, "not a pickle of numbers"),
    ],
    ids=str,
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, content, complaint):
    with pytest.raises(AttrwalkError, match=complaint):
        FixedRivals(pickled(tmp_path, content), load(EVENTS, {}), np.array([2]))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_no_code_in_a_pickle_runs(tmp_path, protocol):
    trace = str(tmp_path / "trace.npy")
    for call in (Call(os.mkdir, trace), Call(exec, f"open({trace!r}, 'w')"), Call(np.save, trace, 1)):
        with pytest.raises(AttrwalkError, match="it asks to run"):
            read_numeric_pickle(pickled(tmp_path, {(1, 3, 12): call}, protocol))
    assert not Path(trace).exists()


def test_a_cut_or_missing_file_and_another_protocol_are_refused(tmp_path):
    path = pickled(tmp_path, {(1, 3, 12): np.arange(3)})
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(AttrwalkError, match="not a pickle of numbers"):
            read_numeric_pickle(path)
    with pytest.raises(AttrwalkError, match="cannot read"):
        read_numeric_pickle(tmp_path / "missing.pkl")
    with pytest.raises(AttrwalkError, match="belong to the ranking protocol"):
        evaluate(EVENTS, negatives=path)

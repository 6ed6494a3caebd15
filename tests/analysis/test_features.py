"""The rows of `features`: nothing leaks into them, and they are the same offline and live."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine, tasks
from attrwalk_stream.connectors.synthetic import START
from attrwalk_stream.prediction.event_features import FEATURES
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.serving.follower import Follower
from attrwalk_stream.store import outbox
from tests.conftest import ROOT
from tests.support.servers import client_of


@pytest.fixture(scope="module")
def events():
    """With ties in time, and a hub that a newcomer pays last."""
    rng = np.random.default_rng(0)
    src, dst = "n" + rng.integers(25, size=(2, 420)).astype(str)
    dst[rng.random(420) < 0.4], src[-1], dst[-1] = "hub", "newcomer", "hub"
    columns = {"ts": START + 600 * np.cumsum(rng.integers(3, size=420)), "weight": rng.integers(1, 99, 420)}
    return pd.DataFrame({"src": src, "dst": dst} | columns).assign(label=rng.integers(2, size=420))


@pytest.fixture(scope="module")
def offline(events):
    return tasks.features(events)


def assert_same(found, expected):
    np.testing.assert_array_equal(pd.DataFrame(found)[FEATURES].to_numpy(np.float32), expected[FEATURES])


def test_the_future_the_labels_and_an_events_own_weight_change_no_feature(attrwalk, events, offline):
    last = events.index[(events["ts"] == events["ts"].shift()) & (events.index < 400)][-1]
    changed = events[: last + 1].assign(label=1 - events["label"])
    changed.loc[last - 1 : last, "weight"] = 12_345
    changed.to_csv("short.csv", index=False)
    attrwalk("features", "short.csv", "-o", "rows.parquet")
    found = pd.read_parquet("rows.parquet")
    assert_same(found, offline[: last + 1])
    assert list(found) == ["src", "dst", "ts", "weight", "label", *FEATURES]
    pd.testing.assert_frame_equal(found[["weight", "label"]], changed[["weight", "label"]])
    assert (offline[FEATURES].nunique() > 1).mean() > 0.9


def test_live_rows_equal_offline_rows(events, offline, tmp_path):
    with Engine.open(tmp_path, feature_topic="rows") as engine:
        parts = [engine.features(events[start:stop], ingest=True) for start, stop in ((0, 1), (1, 150), (150, 300))]
        pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), offline[:300])
    with Engine.open(tmp_path, feature_topic="rows") as engine:
        engine.ingest(events[300:410])
        for row in range(410, len(events) - 1):
            assert_same(engine.features(events[row : row + 1]), offline[row : row + 1])
            engine.ingest(events[row : row + 1])
        queued = outbox.waiting(coordinator_of(engine).store, {"features": None})["value"].to_pylist()
        assert_same(list(map(json.loads, queued)), offline[:-1])
    with client_of(Follower(tmp_path), tmp_path) as client:
        body = {"pairs": events[["src", "dst", "ts"]][-1:].to_dict("records")}
        assert_same(client.post("v1/features", json=body).raise_for_status().json()["results"], offline[-1:])
    assert_same(tasks.features(tmp_path), offline[:-1])


def test_without_ties_the_anomaly_feature_is_the_score_of_every_event(events):
    with Engine.open(undirected=True) as engine:
        rows = engine.features(events[:120].assign(ts=START + 7 * np.arange(120)), ingest=True)
        np.testing.assert_allclose(rows["f_anomaly"], tasks.anomalies(engine, every_event=True)["score"], rtol=1e-5)
        pair = engine.features({"src": ["hub", "n3"], "dst": ["n3", "hub"]})
        assert pair["f_src_degree"].tolist() == engine.attributes()["orbit_0"][["hub", "n3"]].tolist()
        assert pair["f_link_score"].nunique() == 1


def test_other_columns_stay_with_their_rows(attrwalk):
    Path("days").mkdir()
    Path("days/1.csv").write_text("src,dst,ts,op,code,f_x\na,b,5,add,007,1\nc,d,oops,add,1,2\na,b,6,delete,2,3\n")
    Path("days/2.csv").write_text("src,dst,ts,op,code,f_x\nb,c,9,add,3,\nc,a,1,add,4,5.5\n")
    attrwalk("features", "days", "--skip-bad", "-o", "rows.parquet")
    found = pd.read_parquet("rows.parquet")[["src", "ts", "code", "own_f_x"]].fillna(0)
    assert found.to_numpy().tolist() == [["c", 1, "4", 5.5], ["a", 5, "007", 1], ["b", 9, "3", 0]]

    Path("events.jsonl").write_text(
        '{"src":"a","dst":"b","ts":2,"x":{"y":1.5}}\n{"src":"b","dst":"a","ts":1,"z":true}\n'
    )
    lines = attrwalk("features", "events.jsonl").out.splitlines()
    assert [line.split(",")[:5] for line in lines] == [
        ['"src"', '"dst"', '"ts"', '"x.y"', '"z"'],
        ['"b"', '"a"', "1", "", "true"],
        ['"a"', '"b"', "2", "1.5", ""],
    ]
    Path("deletes.csv").write_text("src,dst,ts,op\na,b,1,delete\n")
    assert "holds no adds" in attrwalk.refusal("features", "deletes.csv", "-o", "none.parquet")


def test_weights_are_numbers_however_they_are_spelled(attrwalk):
    Path("e.csv").write_text("src;dst;ts;sum;label;note\na;b;2;1.234,5;1;\nb;c;1;;0;\nc;a;3;n/a;0;\na;c;4;7,25;0;\n")
    done = attrwalk("features", "e.csv", "--fields", "weight=sum", "--skip-bad", "-o", "rows.parquet")
    assert pd.read_parquet("rows.parquet")["sum"].fillna(0).tolist() == [0, 1234.5, 7.25]
    assert "keeping 'label', 'note'" in done.err


def test_a_file_without_one_good_row_gets_no_advice_to_skip_them(attrwalk):
    Path("e.csv").write_text("src,dst,ts\n,b,1\n,c,2\n")
    refusal = attrwalk.refusal("features", "e.csv", "-o", "rows.parquet")
    assert "a column may be empty" in refusal
    assert "--skip-bad" not in refusal


def test_a_forgotten_node_leaves_the_patterns_and_the_unsent_rows():
    with Engine.open(feature_topic="rows") as engine:
        engine.ingest({"src": ["a", "b", "a"], "dst": ["b", "c", "c"], "ts": [1, 2, 3]})
        closing, columns = {"src": ["c"], "dst": ["a"]}, ["f_cycles_2_1h", "f_cycles_3_1h"]
        assert engine.features(closing)[columns].to_numpy().tolist() == [[1, 1]]
        engine.forget("b")
        assert engine.features(closing)[columns].to_numpy().tolist() == [[1, 0]]
        assert len(outbox.waiting(coordinator_of(engine).store, {"features": None})) == 1


def test_the_manual_defines_each_column_and_no_other():
    words = {"END": "src,dst", "SIDE": "sent,received", "WINDOW": "1h,1d,30d", "LIFE": "1m,1h,1d"}
    words |= {"EVENTS": "10,100,1000,10000,100000", "LENGTH": "2,3,4,5,6", "PAIR": "forward,backward"}
    words |= {"ORBIT": "1,2,3,5,6,7,8,9,10,11,12,13,14"}
    cells = re.findall(r"^\| (`f_.*?) \|", (ROOT / "docs/features.md").read_text(), re.MULTILINE)
    templates = [name.split("_") for cell in cells for name in re.findall(r"`(f_\w+)`", cell)]
    defined = {"_".join(name) for parts in templates for name in product(*(words.get(p, p).split(",") for p in parts))}
    assert defined == set(FEATURES)

"""What events mean, on streams that can be checked on paper."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from attrwalk_stream import AttrwalkError, Engine
from tests.support.streams import edge_set, engine_after, script

DAY = 86_400
NEW_YEAR = 1_767_225_600


def test_ids_are_text_and_come_back_as_sent():
    big = 18446744073709551615
    engine = engine_after([{"src": "alice", "dst": "007"}, {"src": "007", "dst": 7}, {"src": "7", "dst": big}])
    assert engine.attributes()["degree"].to_dict() == {"alice": 1, "007": 2, "7": 2, str(big): 1}


def test_repeats_and_self_loops_do_not_inflate_a_triangle():
    engine = engine_after("+a-b +b-a +b-c +c-b +a-c +c-a +a-a", undirected=True)
    assert (engine.status()["events"], engine.status()["edges"]) == (7, 3)
    assert engine.attributes()[["degree", "orbit_3"]].to_numpy().tolist() == [[2, 1]] * 3


def test_a_delete_reaches_the_third_node_and_not_a_kept_copy():
    engine = engine_after("+a-b +b-c +a-c", undirected=True)
    kept = engine.embeddings()
    as_it_was = kept.to_numpy().copy()
    engine.ingest(script("-b-a", start=4))
    attributes = engine.attributes()
    assert attributes["degree"].tolist() == [1, 1, 2]
    assert attributes.loc["c", ["orbit_2", "orbit_3"]].tolist() == [1, 0]
    np.testing.assert_array_equal(kept, as_it_was)
    assert not np.array_equal(engine.embeddings(), as_it_was)


@pytest.mark.parametrize(
    ("events", "live"),
    [
        ("+a-b +b-a -a-b", {"a-b"}),
        ("+a-b -b-a", {"a-b"}),
        ("-a-b@5 +a-b@4", set()),
        ("+a-b@5 -a-b@4", {"a-b"}),
        ("+a-b@5 -a-b@5", set()),
        ("-a-b@5 +a-b@5", {"a-b"}),
    ],
)
def test_per_direction_the_later_event_decides_and_arrival_breaks_ties(events, live):
    assert edge_set(engine_after(events)) == live


def test_deleting_an_absent_edge_is_counted_and_shows_no_node():
    engine = engine_after("+a-b -x-y")
    assert (engine.status()["absent_deletes"], engine.status()["nodes"]) == (1, 2)
    assert list(engine.roles().index) == ["a", "b"]
    assert list(engine.recommend("a")["node"]) == ["b"]


def test_a_weight_is_the_sum_of_adds_since_the_edge_became_live():
    engine = engine_after(script("+a-b -a-b +a-b +a-b +c-d").assign(weight=[100, 1, 2, -0.5, None]))
    assert engine.edges()["weight"].tolist() == [1.5, 1.0]


def test_a_window_excludes_its_far_end_and_a_repeat_renews_an_edge():
    engine = engine_after("+a-b@1 +c-d@2 +e-f@2 +a-b@5 +g-h@3 +x-y@12", window=10)
    assert edge_set(engine) == {"a-b", "g-h", "x-y"}
    assert not engine.attributes().loc["c"].filter(regex="orbit|degree").any()
    assert engine.status()["expired"] == 2


def test_a_duplicate_has_an_id_and_equals_an_earlier_event(tmp_path):
    event = {"src": "a", "dst": "b", "ts": 1, "op": "add", "id": "e1"}
    different = [event | change for change in ({"id": "e2"}, {"ts": 2}, {"dst": "c"}, {"op": "delete"})]
    without_id = [event | {"id": None}] * 2
    with Engine.open(tmp_path) as engine:
        engine.ingest([event, event | {"weight": 9}, *different, *without_id])
    with Engine.open(tmp_path) as engine:
        engine.ingest([event, *different])
    assert (engine.status()["events"], engine.status()["duplicates"]) == (7, 6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda seconds: seconds,
        lambda seconds: seconds * 1e3,
        lambda seconds: seconds * 10**6,
        lambda seconds: seconds * 10**9,
        lambda seconds: pd.to_datetime(seconds, unit="s"),
        lambda seconds: pd.to_datetime(seconds, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"),
        lambda seconds: pd.to_datetime(seconds, unit="s").dt.strftime("%Y-%m-%d %H:%M:%S"),
        lambda seconds: pd.to_datetime(seconds + 7_200, unit="s").dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
    ],
)
def test_every_spelling_of_time_gives_the_same_window(convert):
    events = script(f"+a-b@{NEW_YEAR - 30 * DAY} +c-d@{NEW_YEAR - 30 * DAY + 1} +e-f@{NEW_YEAR}")
    engine = engine_after(events.assign(ts=convert(events["ts"])), window="30d")
    assert edge_set(engine) == {"c-d", "e-f"}
    assert engine.status()["newest"] == "2026-01-01T00:00:00+00:00"


def test_one_nanosecond_decides():
    assert edge_set(engine_after(f"+a-b@{NEW_YEAR * 10**9 + 1} -a-b@{NEW_YEAR * 10**9}")) == {"a-b"}


def test_a_window_in_days_asks_for_the_unit_of_small_numbers():
    engine = Engine.open(window="1d")
    with pytest.raises(AttrwalkError, match="--time-unit"):
        engine.ingest(script("+a-b"))
    assert engine.status()["events"] == 0
    assert edge_set(engine_after(f"+a-b@0 +c-d@{DAY}", window="1d", time_unit="s")) == {"c-d"}


def test_without_times_rows_count_on_from_the_newest():
    engine = engine_after({"src": list("abc"), "dst": list("xyz")}, window=2)
    engine.ingest({"src": ["d"], "dst": ["w"]})
    assert edge_set(engine) == {"c-z", "d-w"}
    assert engine.status()["newest"] == "4"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"src": None}, "src is missing"),
        ({"dst": ""}, "dst is missing"),
        ({"src": ["a"]}, "src is neither text"),
        ({"op": "remove"}, "op 'remove'"),
        ({"weight": "heavy"}, "weight 'heavy'"),
        ({"weight": float("inf")}, "weight 'inf'"),
        ({"ts": "now"}, "ts 'now'"),
        ({"ts": "2026-13-45"}, "ts '2026-13-45'"),
        ({"ts": "9999-12-31"}, "out of range"),
        ({"ts": None}, "ts is missing"),
        ({"ts": int(time.time()) + 2 * DAY}, "more than a day in the future"),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(bad, cause):
    good = {"src": "a", "dst": "b", "ts": NEW_YEAR}
    engine = Engine.open()
    with pytest.raises(AttrwalkError, match=f"row 2: .*{cause}"):
        engine.ingest([good, good | bad, good])
    engine.ingest(script("+x-y"))  # not even the time unit has stuck
    assert (engine.status()["events"], engine.status()["newest"]) == (1, "1")

    skipping = engine_after([good, good | bad, good], skip_bad=True)
    assert (skipping.status()["events"], skipping.status()["dead_letters"]) == (2, 1)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).astype({"src": float, "dst": "category"}),
        lambda columns: pl.DataFrame(columns).cast({"dst": pl.Categorical}),
    ],
)
def test_any_table_is_read_alike_and_sorted_by_time(table):
    engine = Engine.open()
    engine.ingest(table({"src": [12_345_678_901, 2], "dst": ["a", "b"], "ts": [9, 3], "note": [[1], [2]]}))
    assert list(engine.attributes().index) == ["2", "b", "12345678901", "a"]
    assert engine.status()["late"] == 0


def test_bipartite_keeps_user_1_and_item_1_apart():
    engine = engine_after("+1-1 +1-2 +2-2 +3-9", bipartite=True)
    degrees = engine.attributes()["degree"]
    assert (degrees["src", "1"], degrees["dst", "1"], engine.status()["edges"]) == (2, 1, 4)
    for kind, others in (("src", {"1", "2", "9"}), ("dst", {"1", "2", "3"})):
        best = engine.recommend("1", kind=kind)
        assert set(best["node"]) == others
        assert kind not in set(best["kind"])
    assert len(engine.recommend("3")) == 3
    with pytest.raises(AttrwalkError, match="give its kind"):
        engine.recommend("1")


def test_kind_fields_restrict_candidates_and_settle_ambiguous_ids():
    events = script("+1-1 +1-2 +1-7").assign(src_kind=["user", "user", "shop"], dst_kind=["shop", "shop", "bank"])
    engine = engine_after(events)
    assert engine.recommend("1", kind="user")[["kind", "node"]].sort_values("node").to_numpy().tolist() == [
        ["shop", "1"],
        ["shop", "2"],
    ]
    known, unknown = engine.score({"src": ["1", "1"], "dst": ["7", "7"], "src_kind": ["shop", "user"]})
    assert known > unknown
    with pytest.raises(AttrwalkError, match="give its kind"):
        engine.score({"src": ["1"], "dst": ["7"]})
    with pytest.raises(AttrwalkError, match="give its kind"):
        engine.recommend("1")
    with pytest.raises(AttrwalkError, match="did you mean 'user'"):
        engine.recommend("1", kind="users")


def test_an_empty_engine_answers():
    engine = engine_after(pd.DataFrame({"src": [], "dst": []}))
    assert engine.attributes().empty
    assert engine.embeddings().empty
    assert engine.edges().empty
    assert engine.recommend("a").empty
    assert np.isfinite(engine.score({"src": ["a"], "dst": ["b"]})).all()

"""Streams as real clocks make them: skewed, delayed, with jumps, and now and then plainly wrong."""

import json
from collections import Counter
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.formats.frames import read_frame
from attrwalk_stream.ingest import wrong_times
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.records import checked
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.oracles import ORBIT_COLUMNS, assert_orbits_equal_orca
from tests.support.streams import assert_same_results, edge_set, send_json

START, HOUR, DAY, YEAR = 1_600_000_000, 3_600, 86_400, 365 * 86_400


def steady(count, step=1.0, start=START):
    pairs = marketplace(count)[["src", "dst"]].to_dict("records")
    return [pair | {"ts": start + at * step} for at, pair in enumerate(pairs)]


def logged(engine, columns="*"):
    return coordinator_of(engine).store.read(f"SELECT {columns} FROM internal.log ORDER BY position").to_pandas()


def examples_of(engine):
    return coordinator_of(engine).pipeline.predictor.examples.added


def streamed(records, **options):
    send_json(engine := Engine.open(**options), records)
    return engine


def test_skewed_producers_are_all_scored_and_learned_from():
    ordered = steady(3_001, step=0.02)
    skewed = streamed([event | {"ts": event["ts"] + 0.05 * (at % 3)} for at, event in enumerate(ordered)])
    status = skewed.status()
    assert (status["events"], status["late"], logged(skewed)["surprise"].count()) == (3_001, 0, 3_001)
    assert examples_of(skewed) >= 0.999 * examples_of(streamed(ordered))
    assert status["accuracy"]["ap"] == pytest.approx(streamed(ordered).status()["accuracy"]["ap"], abs=0.03)
    assert 0.05 < status["behind_seconds"] <= 0.1
    assert skewed.score([ordered[-1]]) > 0  # as the slowest producer would ask


@pytest.mark.parametrize("window", [None, "1d"])
@pytest.mark.parametrize("outliers", [1, 6])
@pytest.mark.parametrize("way", ["stream", "tables"])
def test_a_few_events_hours_ahead_move_nothing(window, outliers, way):
    events = steady(2_000, step=50)
    wrong = [{"src": "x", "dst": f"y{at}", "ts": events[1_900]["ts"] + 8 * HOUR} for at in range(outliers)]
    engine, records = Engine.open(window=window), [*events[:1_900], *wrong, *events[1_900:]]
    for start in range(0, len(records), 150):
        (engine.ingest if way == "tables" else lambda part: send_json(engine, part))(records[start : start + 150])
    without = streamed(events, window=window)
    assert (engine.status()["late"], logged(engine)["surprise"].count()) == (0, len(records))
    assert engine.status()["watermark"] == without.status()["watermark"]
    assert edge_set(engine) - edge_set(without) == {f"x-y{at}" for at in range(outliers)}
    assert edge_set(without) <= edge_set(engine)
    assert engine.score([events[-1] | {"ts": events[-1]["ts"] + 1}]) > 0


@pytest.mark.parametrize("window", [None, "1d"])
@pytest.mark.parametrize("place", [0, 5, 500])
def test_a_jump_that_the_stream_does_not_keep_to_is_taken_back(place, window):
    events = steady(1_000)
    wrong = steady(1 if place < 10 else 9, start=START + 8 * HOUR)
    status = streamed([*events[:place], *wrong, *events[place:]], window=window).status()
    assert status["watermark_seconds"] == events[-1]["ts"]
    assert status["late"] < 10


@pytest.mark.parametrize("window", [None, "1h", "30d"])
def test_a_weekend_is_followed(window):
    friday, monday = steady(300), steady(20, start=START + 3 * DAY)
    status = (engine := streamed(friday + monday, window=window)).status()
    assert (status["events"], status["late"], status["watermark_seconds"]) == (320, 0, monday[-1]["ts"])
    assert edge_set(engine) == edge_set(streamed(monday if window == "1h" else friday + monday))


@pytest.mark.parametrize("years", [2, -2])
@pytest.mark.parametrize("place", [3, 500, 990])
def test_a_wrong_year_on_a_stream_is_a_dead_letter(years, place):
    events = steady(1_000)
    wrong = [{"src": "x", "dst": f"y{at}", "ts": START + years * YEAR + at} for at in range(2)]
    engine = streamed([*events[:place], *wrong, *events[place:]], window="30d")
    assert engine.status()["dead_letters"] == 2
    assert_same_results(engine, streamed(events, window="30d"), ignored=["dead_letters", "dead_letters_ever"])


def test_a_long_run_of_wrong_years_expires_nothing():
    events = steady(1_000)
    status = streamed([*events[:600], *steady(200, start=START + YEAR), *events[600:]], window="30d").status()
    assert (status["events"], status["dead_letters"], status["expired"]) == (1_000, 200, 0)


def test_a_wrong_time_is_replayed_once_the_stream_gets_there_or_without_its_time():
    events = steady(20)
    early, never = ({"src": "x", "dst": "y", "ts": START + days * DAY} for days in (10, 900))
    engine = streamed([*events[:10], early, never, *events[10:]], window="1d")
    assert (engine.replay(), engine.status()["expired"]) == (0, 0)
    send_json(engine, steady(20, start=START + 10 * DAY))
    assert engine.replay() == 1
    assert "x-y" in edge_set(engine)
    assert engine.replay(fields={"ts": "none"}) == 1
    assert engine.status()["watermark_seconds"] == pytest.approx(START + 10 * DAY + 19, abs=1)


@pytest.mark.parametrize(("usual", "other", "unit"), [(1_000, 1, "s"), (1, 1_000, "ms")])
def test_a_change_of_unit_makes_dead_letters_that_can_be_replayed(usual, other, unit):
    events = [{"src": at, "dst": at + 1, "ts": (START + 60 * at) * (usual if at < 3 else other)} for at in range(5)]
    engine = streamed(events, window="30d")
    for reason in coordinator_of(engine).store.read("FROM dead_letters")["reason"].to_pylist():
        assert all(unit in reason for unit in (" seconds (s)", "milliseconds (ms)"))
    assert (engine.status()["dead_letters"], engine.replay(), engine.replay(time_unit=unit)) == (2, 0, 2)
    assert (engine.status()["edges"], engine.status()["watermark_seconds"]) == (5, START + 240)


WRONG_YEAR = ["a,b,2024-03-01", "b,c,2024-03-02", "x,y,2026-03-03", "c,d,2024-03-04", "d,a,2024-03-05"]


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (WRONG_YEAR, 4),
        (WRONG_YEAR[::-1], 4),
        (sorted(WRONG_YEAR, key=lambda row: row[4:]), 6),
        ([row.replace("2026", "2014") for row in WRONG_YEAR], 4),
        ([row.replace("2026-03", "2024-09") for row in WRONG_YEAR], 4),
        (["a,b,1767225600000", "b,c,1767225660000", "c,d,1767225720000", "d,e,1767225780", "e,f,1767225840000"], 5),
    ],
    ids=["ahead", "newest first", "sorted", "behind", "a wrong month", "another unit"],
)
def test_a_wrong_time_stops_a_file_at_its_line(attrwalk, rows, line):
    Path("events.csv").write_text("\n".join(["src,dst,ts", *rows, ""]))
    assert f"events.csv, line {line}: ts" in attrwalk.refusal("run", "events.csv", "--window", "30d", "--no-prefect")
    with pytest.raises(AttrwalkError, match=f"row {line - 1}: ts"):
        Engine.open(window="30d").ingest(pd.read_csv("events.csv"))
    status = attrwalk.run("events.csv", "--window", "30d", "--skip-bad")
    assert (status["edges"], status["expired"], status["dead_letters"]) == (4, 0, 1)
    assert attrwalk.rows("SELECT position FROM dead_letters") == [(line,)]


def test_a_files_last_row_after_a_weekend_is_an_event_that_expires_nothing_alone(attrwalk):
    friday, monday = steady(100), steady(8, start=START + 3 * DAY)
    pd.DataFrame([*friday, monday[0]]).to_csv("friday.csv", index=False)
    pd.DataFrame(monday[1:]).to_csv("monday.csv", index=False)
    status = attrwalk.run("friday.csv", "--window", "1d")
    assert (status["events"], status["expired"]) == (101, 0)
    assert attrwalk.run("monday.csv")["edges"] == len(edge_set(streamed(monday)))


@pytest.mark.parametrize("way", ["stream", "tables", "rebuild"])
@pytest.mark.parametrize("ahead", [2 * DAY, YEAR])
def test_a_few_wrong_times_at_the_end_of_the_input_expire_nothing(attrwalk, way, ahead):
    events, wrong = steady(400), steady(5, start=START + ahead)
    with Engine.open("store", window=None if way == "rebuild" else "1d") as engine:
        for part in (events[:300], wrong[:2], wrong[2:], events[300:]):
            send_json(engine, part) if way == "stream" else engine.ingest(part)
    status = engine.status()
    if way == "rebuild":
        status = attrwalk.json("rebuild", "--store", "store", "--into", "new", "--window", "1d")
    assert (status["expired"], status["late"], status["watermark_seconds"]) == (0, 0, events[-1]["ts"])


def test_a_straggler_after_a_weekend_puts_nothing_in_doubt(attrwalk):
    friday, monday = steady(300), steady(100, start=START + 3 * DAY)
    records = [*friday[:-2], *monday[:50], friday[-2], *monday[50:], friday[-1]]
    pd.DataFrame(records).to_csv("events.csv", index=False)
    for status in (streamed(records, window="1d").status(), attrwalk.run("events.csv", "--window", "1d")):
        assert (status["events"], status["watermark_seconds"]) == (400, monday[-1]["ts"])


def test_wrong_years_all_over_a_long_file_are_found(attrwalk, monkeypatch):
    monkeypatch.setattr(wrong_times, "EXTREME_ROWS", 100)
    events = pd.DataFrame(steady(900, step=60))
    events.loc[50:450:50, "ts"] += YEAR
    events.to_csv("events.csv", index=False)
    assert "line 52: ts" in (refusal := attrwalk.refusal("run", "events.csv", "--window", "30d", "--no-prefect"))
    assert "9 bad rows" in refusal


def test_one_straggler_does_not_open_the_past_to_scores():
    events = steady(3_000)
    engine = streamed([*events, events[1_000]])
    with pytest.raises(AttrwalkError, match="the past cannot be scored"):
        engine.score([events[2_000]])


def test_a_store_that_remembers_its_window_takes_a_retention(attrwalk):
    pd.DataFrame(steady(30)).to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--window", "1d")
    pd.DataFrame(steady(40)).to_csv("events.csv", index=False)
    Path("attrwalk.toml").write_text('retention = "5d"')
    assert attrwalk.run("events.csv")["settings"]["retention"] == "5d"


def test_a_held_event_waits_for_edge_events():
    engine = streamed([*steady(5), *steady(1, start=START + 3 * DAY)], window="1h")
    send_json(engine, [{"node": "ann", "attrs": {"age": 31}}])
    engine.set_attributes({"bob": {"age": 32}})
    assert [engine.status()[name] for name in ("events", "held", "dead_letters")] == [7, 1, 0]
    send_json(engine, [{"src": "ann", "dst": "bob", "ts": START + 3 * DAY + 5}])
    assert [engine.status()[name] for name in ("events", "held", "edges")] == [9, 0, 2]


def test_node_events_that_share_an_id_are_repeats_only_if_they_say_the_same():
    events = [{"node": node, "id": "load-1", "attrs": {"age": age, "land": "NL"}} for node, age in ("a1", "b1", "a2")]
    engine = streamed([*events, events[0] | {"attrs": {"land": "NL", "age": "1"}}])
    assert (engine.status()["duplicates"], engine.attributes()["age"].to_dict()) == (1, {"a": "2", "b": "1"})


def test_the_past_cannot_be_scored_after_a_jump():
    events = steady(50)
    (engine := Engine.open()).ingest([*events, {"src": "x", "dst": "y", "ts": START + DAY}])
    pair = {"src": "x", "dst": "y", "ts": START + 60}
    assert engine.score([pair]) == engine.score([pair | {"dst": "a stranger"}])
    engine.ingest([{"src": "x", "dst": "y", "ts": START + DAY + 1}])
    with pytest.raises(AttrwalkError, match="the past cannot be scored"):
        engine.score([pair])


def rough_stream(rng, count, skew, outliers):
    """Each record has its own weight, which tells it apart in the log. A resend has its original's."""
    true_time = START + np.cumsum(rng.choice([0, 1, 5, 4 * HOUR], count, p=[0.3, 0.49, 0.2, 0.01]))
    ts = true_time + rng.integers(4, size=count) * skew - (rng.random(count) < 0.03) * rng.integers(900, size=count)
    ts += (rng.random(count) < outliers) * rng.choice([8 * HOUR, 2 * YEAR, -2 * YEAR], count)
    src, dst = (rng.random((2, count)) ** 2 * 12).astype(int)
    ops = np.where(rng.random(count) < 0.15, "delete", "add")
    events = pd.DataFrame({"src": src, "dst": dst, "ts": ts, "op": ops, "weight": range(count), "id": range(count)})
    resent = np.maximum(np.arange(count) - (rng.random(count) < 0.05) * rng.integers(40, size=count), 0)
    records = events.iloc[resent].to_dict("records")
    return [{"weight": record["weight"]} if rng.random() < 0.02 else record for record in records]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    skew=st.sampled_from([0, 2, 200]),
    outliers=st.sampled_from([0, 0.02, 0.2]),
    window=st.sampled_from([None, 30, 600, 30 * DAY]),
    size=st.sampled_from([7, 60, 500]),
)
def test_every_record_is_an_event_a_repeat_or_a_dead_letter(tmp_path_factory, seed, skew, outliers, window, size):
    rng, store = np.random.default_rng(seed), tmp_path_factory.mktemp("store")
    records = [{"src": 0, "dst": 1, "ts": START, "op": "add", "weight": -1}, *rough_stream(rng, 120, skew, outliers)]
    engine = Engine.open(store, window=window)
    for start in range(0, len(records), size):
        send_json(engine, records[start : start + size], is_last=False)
        if rng.random() < 0.15:
            engine.close()
            engine = Engine.open(store)
    send_json(engine, [])
    status, log, held = engine.status(), logged(engine), coordinator_of(engine).ingestor.held
    engine.close()
    with duckdb.connect(store / "store.duckdb", read_only=True) as connection:
        dead = [json.loads(raw)["weight"] for (raw,) in connection.sql("SELECT raw FROM dead_letters").fetchall()]

    sent = Counter(record["weight"] for record in records)
    placed = Counter([*log["weight"], *dead, *held["weight"].to_pylist()])
    assert log["weight"].is_unique
    assert Counter(set(sent)) <= placed <= sent
    assert sent.total() - placed.total() == status["duplicates"]
    assert window or len(dead) == sum("src" not in record for record in records)
    assert log["surprise"].count() == (log["op"] == 0).sum()

    # The plain model: per direction the latest time decides, and an add lives for a window before the watermark.
    by_weight = {record["weight"]: record for record in records if "src" in record}
    accepted = [by_weight[weight] for weight in log["weight"]]
    deciding, watermarks = {}, log["watermark"].to_numpy() // 10**9
    for arrival, event in enumerate(accepted):
        arc = str(event["src"]), str(event["dst"])
        deciding[arc] = max(deciding.get(arc, ()), (event["ts"], arrival, event["op"]))
    cutoff = watermarks.max() - window if window else -np.inf
    live = {arc for arc, (ts, _, op) in deciding.items() if op == "add" and ts > cutoff and arc[0] != arc[1]}
    assert set(map(tuple, engine.edges()[["src", "dst"]].to_numpy())) == live
    if live:
        assert_orbits_equal_orca(engine.attributes(), *zip(*live, strict=True))
    assert engine.attributes()[ORBIT_COLUMNS[0]].sum() == 2 * len(set(map(frozenset, live)))

    # Neither restarts nor batches nor later arrivals change a score, and nor does the rest of its own event.
    cut = int(rng.choice(np.flatnonzero(log["op"] == 0)))
    shorter, prefix = Engine.open(window=window), [*accepted[:cut], accepted[cut] | {"weight": 10**6}]
    records, clock = checked(read_frame(prefix, shorter.settings, "a test"), shorter.settings, None, is_stream=False)
    coordinator_of(shorter).consume(Batch(records, clock, "a test"))
    np.testing.assert_array_equal(logged(shorter)["surprise"], log["surprise"][: cut + 1])


def test_a_disordered_event_is_scored_as_a_user_would_have_just_before_it():
    rng = np.random.default_rng(0)
    events = [event | {"ts": event["ts"] + int(rng.integers(5))} for event in steady(1_500)]
    engine, asked = streamed(events[:1_450]), []
    for event in events[1_450:]:
        asked.append(engine.score([event])[0])
        send_json(engine, [event])
    np.testing.assert_allclose(2.0 ** -logged(engine)["surprise"][1_450:], asked, rtol=1e-5)

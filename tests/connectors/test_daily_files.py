"""Files as people deliver them day after day. Each event counts once."""

from pathlib import Path

import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.connectors.files import spool
from attrwalk_stream.formats import files, text
from attrwalk_stream.ingest import ingestor
from tests.support.streams import assert_same_results, messy_stream

HEADER = "src,dst,ts\n"
MONDAY = ["ann,bob,1767225600", "bob,cy,1767225660", "cy,ann,1767225720"]
TUESDAY = [*MONDAY[1:], "ann,dee,1767225780"]


def written(rows, name="events.csv"):
    Path(name).write_text(rows if isinstance(rows, str) else HEADER + "".join(f"{row}\n" for row in rows))
    return name


def assert_same_stores(first, second):
    ignored = ["duplicates", "dead_letters_ever"]
    assert_same_results(*(Engine.open(store, read_only=True) for store in (first, second)), ignored)


@pytest.mark.parametrize("name", ["events.csv", "another.csv"])
@pytest.mark.parametrize(
    ("first", "second"), [(MONDAY, TUESDAY), (TUESDAY, MONDAY), (MONDAY, TUESDAY[::-1]), (MONDAY[::-1], TUESDAY)]
)
def test_overlapping_exports_count_each_event_once(attrwalk, first, second, name):
    attrwalk.run(written(first))
    summary = attrwalk("run", written(second, name), "--no-prefect").out
    assert "2 were known already. The store has 4 events" in summary
    assert attrwalk.rows("SELECT max(weight), count(*) FROM edges") == [(1, 4)]
    assert attrwalk.run(written([first[1], first[2], first[0]], "sorted otherwise.csv"))["events"] == 4


@pytest.mark.parametrize("batch_size", [1, 100])
def test_true_repeats_stay(attrwalk, batch_size):
    counts = [(2, "a.csv"), (3, "b.csv"), (1, "c.csv"), (3, "d.csv")]
    runs = [
        attrwalk.run(written([f"{name},x,1", *["a,b,5"] * n], name), "--batch-size", batch_size) for n, name in counts
    ]
    assert [run["known"] for run in runs] == [0, 2, 1, 3]
    assert attrwalk.run(written(["d.csv,x,1", *["a,b,5"] * 4], "d.csv"))["new_events"] == 1  # the log has grown
    assert attrwalk.rows("SELECT weight FROM edges WHERE src = 'a'") == [(4,)]


def test_a_row_that_differs_in_any_field_is_new(attrwalk):
    header = "src,dst,ts,weight,op,dst_kind\n"
    attrwalk.run(written(header + "a,b,5,1,add,shop\n", "first.csv"))
    others = ["b,a,5,1,add,shop", "a,b,4,1,add,shop", "a,b,5,2,add,shop", "a,b,5,1,delete,shop", "a,b,5,1,add,bank"]
    assert attrwalk.run(written(header + "\n".join([*others, "a,b,5,1.0,ADD,shop\n"])))["known"] == 1


def test_rolling_exports_give_the_store_of_one_file(attrwalk):
    events = messy_stream(900, nodes=12).drop(columns=["id", "weight"]).sort_values("ts", kind="stable")
    events.to_csv("whole.csv", index=False)
    attrwalk.run("whole.csv", "--store", "whole")
    for day in range(100, 400, 70):
        events[events["ts"].between(day - 150 if day > 100 else -(10**6), day)][::-1].to_csv("daily.csv", index=False)
        attrwalk.run("daily.csv", "--store", "daily", "--batch-size", 50)
    assert_same_stores("whole", "daily")


def test_a_row_past_the_retention_is_no_second_event(attrwalk, monkeypatch):
    monkeypatch.setattr(ingestor, "HORIZON_MOVES_EVERY", 10)
    rows = [f"a,b{ts},{ts}" for ts in range(1, 101)]
    attrwalk.run(written(rows[10:]), "--window", 10)
    status = attrwalk.run(written(rows[5:], "again.csv"))
    assert (status["new_events"], status["known"], status["dead_letters"]) == (0, 90, 5)
    assert '"dst":"b6"' in attrwalk.rows("SELECT raw FROM dead_letters")[0][0]


def test_a_replayed_row_counts_once(attrwalk):
    in_ms, in_seconds = [f"{row}000" for row in MONDAY], ["x,y,1767225900", "y,z,1767225960"]
    attrwalk.run(written([*in_ms, *in_seconds], "monday.csv"), "--skip-bad")
    attrwalk.run(written([*in_ms[1:], in_seconds[0], f"{in_seconds[1]}000"], "tuesday.csv"), "--skip-bad")
    assert attrwalk.json("replay", "--time-unit", "s", "--columns", "src,dst,ts") == {"replayed": 3, "dead_letters": 0}
    assert attrwalk.rows("SELECT count(*), max(weight) FROM edges") == [(5, 1)]


def test_a_half_written_line_is_completed_under_the_logs_rotated_name(attrwalk):
    attrwalk.run(written("ts,src,dst\n1,a,b\n2,c,da"))
    attrwalk.run(written("ts,src,dst\n3,e,f\n"))
    attrwalk.run(written("ts,src,dst\n1,a,b\n2,c,dave\n", "events.1.csv"))
    assert attrwalk.rows("SELECT dst FROM edges ORDER BY 1") == [("b",), ("dave",), ("f",)]


def test_a_corrected_row_in_a_long_file_is_added(attrwalk):
    rows = [f"a,b,{ts}" for ts in range(10_000, 10_300)]
    attrwalk.run(written(rows))
    assert attrwalk.run(written([*rows[:150], "a,c,10150", *rows[151:]]))["new_events"] == 1


def test_a_rotated_log_is_read(attrwalk):
    attrwalk.run(written(MONDAY))
    assert attrwalk.run(written([]))["new_events"] == 0
    assert attrwalk.run(written(["x,y,1767226000", "y,z,1767226001", "z,x,1767226002"]))["events"] == 6


def test_a_changed_file_without_times_stops_with_a_way_on(attrwalk):
    attrwalk.run(written("a,b\nb,c\n"))
    assert "copy it to a new name" in attrwalk.refusal("run", written("b,c\nc,d\n"), "--no-prefect")
    assert attrwalk.run(written("b,c\nc,d\n", "renamed.csv"))["events"] == 4


def test_the_same_bytes_read_differently_are_not_added_unasked(attrwalk):
    attrwalk.run(written(MONDAY))
    assert "read differently" in attrwalk.refusal("run", "events.csv", "--fields", "src=dst,dst=src", "--no-prefect")


@pytest.mark.parametrize("options", [[], ["--skip-bad"]], ids=["plain", "skip bad"])
@pytest.mark.parametrize(
    ("start", "last_line", "cuts", "unreadable"),
    [
        (HEADER + "ann,bob,1767225600\n", "bob,cyd,1767225660\n", [11, 17, 18], [2]),
        ("ts,src,dst,weight\n1,ann,bob,5\n", "2,bob,cyd,125\n", [11], [8]),
        ("ts,src,dst\n1,ann,bob\n", "2,bob,cyd\n", [8], []),
        ("src,dst\nann,bob\n", "bob,cyd\n", [6], []),
        (HEADER + "ann,bob,2026-01-01T10:00:00\n", "bob,cyd,2026-01-01T11:30:00\n", [18], [14]),
    ],
    ids=["the time", "the weight", "an id", "without times", "a date"],
)
def test_a_half_written_line_counts_once_and_whole(attrwalk, start, last_line, cuts, unreadable, options):
    attrwalk.run(written(start + last_line, "whole.csv"), "--store", "whole")
    for cut in cuts + unreadable:
        half = "run", written(start + last_line[:cut]), "--store", cut, "--no-prefect", *options
        if cut in unreadable and not options:
            assert "still being written" in attrwalk.refusal(*half)
        else:
            attrwalk(*half)
        attrwalk.run(written(start + last_line), "--store", cut, *options)
        assert_same_stores("whole", str(cut))


def test_a_log_that_is_always_read_in_the_middle_of_a_line(attrwalk):
    text = "ts,src,dst\n" + "".join(f"{ts},user{ts % 7},item{ts % 5}{ts % 3}\n" for ts in range(1, 30))
    attrwalk.run(written(text, "whole.csv"), "--store", "whole")
    for size in (text.index("\n", 40) - 1, *range(70, len(text), 37), len(text)):
        attrwalk.run(written(text[:size]), "--store", "growing")
    assert_same_stores("whole", "growing")


def test_a_half_that_cannot_be_taken_back_leaves_the_whole_as_a_dead_letter(attrwalk):
    attrwalk.run(written("ts,src,dst\n1,x,y\n2,bob,c"))
    attrwalk("forget", "x")
    status = attrwalk.run(written("ts,src,dst\n1,x,y\n2,bob,cyd\n3,cyd,dee\n"))
    assert (status["new_events"], status["dead_letters"]) == (1, 1)


def test_a_file_of_one_row_that_is_replaced_was_not_half_written(attrwalk):
    attrwalk.run(written(HEADER + "a,b,1"))
    assert attrwalk.run(written(HEADER + "c,d,22"))["edges"] == 2


def test_newest_first_keeps_the_order_of_equal_times(attrwalk):
    rows = pd.DataFrame({"src": "a", "dst": list("cbb"), "ts": [1, 2, 2], "op": ["add", "add", "delete"]})[::-1]
    rows.to_csv("events.csv", index=False)
    (engine := Engine.open()).ingest(rows)
    assert attrwalk.run("events.csv")["edges"] == engine.status()["edges"] == 1


def test_a_folder_of_overlapping_exports_counts_each_event_once(attrwalk):
    Path("exports").mkdir()
    written([MONDAY[0], *MONDAY], "exports/monday.csv")
    written(TUESDAY, "exports/tuesday.csv")
    status = attrwalk.run("exports/*.csv")
    assert (status["events"], status["known"]) == (5, 2)
    written([*TUESDAY[1:], "dee,eve,1767225900"], "exports/a late one.csv")
    assert attrwalk.run("exports")["new_events"] == 1


@pytest.mark.parametrize("name", ["part-{}.csv", "events-{}.csv"])
def test_a_table_in_parts_gives_the_store_of_one_file(attrwalk, name):
    events = messy_stream(600, nodes=8).drop(columns=["id", "weight"]).sort_values("ts", kind="stable")
    events.to_csv("whole.csv", index=False)
    Path("parts").mkdir()
    for part in range(12):
        events[50 * part : 50 * (part + 1)].to_csv(Path("parts", name.format(part)), index=False)
    assert attrwalk.run("parts", "--store", "parts store")["events"] == attrwalk.run("whole.csv")["events"]
    assert_same_stores("parts store", "attrwalk-store")


def test_a_bad_row_in_a_folder_is_named_by_its_file_and_line(attrwalk):
    Path("exports").mkdir()
    written(MONDAY, "exports/1.csv")
    written(["x,y,1767226000", "y,z,soon", "z,x,1767226002"], "exports/2.csv")
    assert "exports/2.csv, line 3: ts 'soon'" in attrwalk.refusal("run", "exports", "--no-prefect")
    attrwalk.run("exports", "--skip-bad")
    assert attrwalk.rows("SELECT position FROM dead_letters WHERE reason LIKE '%(in exports/2.csv)'") == [(3,)]


def test_a_file_in_many_batches_is_sorted_as_a_table_is(attrwalk, monkeypatch):
    monkeypatch.setattr(spool, "BYTES_IN_MEMORY", 1_000)
    for module in (files, text):
        monkeypatch.setattr(module, "BYTES_AT_ONCE", 3_000)
    events = messy_stream(900).drop(columns=["id", "weight"]).sample(frac=1, random_state=0)
    events.to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--batch-size", 70)
    (engine := Engine.open()).ingest(events)
    assert_same_results(Engine.open("attrwalk-store", read_only=True), engine)

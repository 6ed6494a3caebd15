"""The rules that only streams have, through standard input, and the merge of partitions."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrwalk_stream.connectors.kafka.merge import Merger
from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.ingest.records import stream_events
from attrwalk_stream.settings import Settings
from tests.support.streams import script


@pytest.fixture
def pipe(monkeypatch, attrwalk):
    """Makes text, or a script's events as JSON Lines, the next command's standard input."""
    opened = []

    def feed(text):
        Path("stdin").write_text(script(text).to_json(orient="records", lines=True) if text[0] == "+" else text)
        opened.append(Path("stdin").open())  # noqa: SIM115
        monkeypatch.setattr(sys, "stdin", opened[-1])
        return "-"

    yield feed
    for file in opened:
        file.close()


def test_a_stream_keeps_its_order_and_goes_on_past_bad_records(attrwalk, pipe):
    status = attrwalk.run(pipe("a b 5\nbroken\nb c 3\nc d soon\nc a 6"))
    assert (status["events"], status["late"], status["dead_letters"]) == (3, 0, 2)
    assert attrwalk.rows("SELECT position, raw FROM dead_letters") == [(2, "broken"), (4, "c d soon")]


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(
    ("events", "edges", "dead"),
    [
        ("+a-b@1 +b-c@2 +x-y@900 +c-d@3", 3, 1),
        ("+x-y@900 +a-b@1 +b-c@2", 2, 1),
        ("+a-b@1 +b-c@2 +x-y@900 +y-z@899", 2, 0),
        ("+a-b@1 +b-c@2 +x-y@9000 +p-q@500 +q-r@501", 2, 1),
        ("+a-b@1", 1, 0),
        ("+a-b@1 +b-c@2 +x-y@900 +x-z@9000 +c-d@3", 3, 2),
        ("+a-b@1 +b-c@2 +x-y@900 +x-y@900 +x-y@900 +x-y@900 +c-d@3", 3, 4),
        ("+a-b@900 +p-q@1 +b-c@901", 2, 0),
        ("+a-b@1 +b-c@100 +c-d@200 +d-e@300 +e-f@400 +f-g@401", 2, 0),
    ],
)
def test_the_clock_jumps_only_when_the_next_event_confirms_it(attrwalk, pipe, events, edges, dead, batch_size):
    status = attrwalk.run(pipe(events), "--window", 10, "--batch-size", batch_size)
    assert (status["edges"], status["dead_letters"], status["held"]) == (edges, dead, 0)
    assert status["events"] + dead == len(events.split())
    assert all(json.loads(raw)["src"] == "x" for (raw,) in attrwalk.rows("SELECT raw FROM dead_letters"))


def test_a_stream_with_every_gap_longer_than_the_window_moves_on(attrwalk, pipe):
    status = attrwalk.run(pipe(" ".join(f"+a-b@{100 * step}" for step in range(1, 9))), "--window", 10)
    assert (status["events"], status["held"], status["dead_letters"]) == (7, 1, 0)


def test_an_unconfirmed_event_waits_in_the_store(attrwalk, pipe):
    status = attrwalk.run(pipe("+a-b@1 +b-c@2 +x-y@900"), "--window", 10)
    assert (status["events"], status["held"], status["expired"]) == (2, 1, 0)
    status = attrwalk.run(pipe("+y-z@901"))
    assert (status["events"], status["held"], status["expired"]) == (4, 0, 2)


def test_a_resent_copy_does_not_confirm_a_wrong_time(attrwalk, pipe):
    status = attrwalk.run(pipe("src,dst,ts,id\na,b,1,\nb,c,2,\nx,y,900,e\nx,y,900,e\nc,d,3,\n"), "--window", 10)
    assert (status["edges"], status["duplicates"], status["dead_letters"]) == (3, 1, 1)


@pytest.mark.parametrize("records", [3, 500])
def test_a_stream_of_nothing_but_bad_records_stops_with_the_likely_cause(attrwalk, pipe, records):
    wrong_names = '{"payer": "a", "payee": "b"}\n' * records
    assert "src is missing from a record with 'payer', 'payee'" in attrwalk.refusal(
        "run", pipe(wrong_names), "--no-prefect"
    )
    assert attrwalk.run(pipe(wrong_names), "--fields", "src=payer,dst=payee")["events"] == records


@pytest.mark.parametrize("ahead", [23 * 3_600, 3 * 365 * 86_400], ids=["23 hours", "years, in a replay"])
def test_one_wrong_timestamp_expires_nothing(attrwalk, pipe, ahead):
    now = int(time.time()) if ahead < 86_400 else 1_500_000_000
    times = [now - 60, now - 50, now + ahead, now - 40]
    status = attrwalk.run(pipe("".join(f"{at} x {ts}\n" for at, ts in enumerate(times))), "--window", "1h")
    assert (status["edges"], status["expired"], status["dead_letters"]) == (3, 0, 1)


def partition_of(number, times):
    values = [json.dumps({"src": "a", "dst": "b", "ts": ts}).encode() for ts in times]
    raw = JsonReader({}).read(values, partition=[number] * len(times), position=list(range(len(times))))
    return stream_events(raw, Settings(), None)[0]


def merged(partitions, fetch, limit):
    merger, order = Merger(), []
    unfetched = {number: partition_of(number, times) for number, times in enumerate(partitions)}
    for turn in range(10_000):
        number = turn % len(partitions)
        merger.add(number, unfetched[number][: fetch * (number + 1)])
        unfetched[number] = unfetched[number][fetch * (number + 1) :]
        taken = merger.take(limit, [number for number, rest in unfetched.items() if len(rest)])
        order += zip(taken["partition"].to_pylist(), taken["position"].to_pylist(), strict=True)
        if len(order) == sum(map(len, partitions)):
            break
    return order


@given(
    partitions=st.lists(st.lists(st.integers(0, 9), max_size=12).map(sorted), min_size=1, max_size=4),
    fetch=st.integers(1, 5),
    limit=st.integers(1, 20),
)
def test_partitions_merge_by_time_however_they_are_fetched(partitions, fetch, limit):
    everything = [(ts, number, at) for number, times in enumerate(partitions) for at, ts in enumerate(times)]
    assert merged(partitions, fetch, limit) == [(number, at) for _, number, at in sorted(everything)]


def test_one_wrong_time_does_not_hold_back_its_partition():
    partitions = [[1, 3, 999, 5, 7], [2, 4, 6, 8]]
    times = np.array([partitions[number][at] for number, at in merged(partitions, fetch=1, limit=3)])
    assert times[times < 999].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]

"""Dead letters outlive the retention until users can have seen them."""

import time
from pathlib import Path

import pytest

from attrwalk_stream import Engine
from tests.store.test_released_formats import STORE, unpack
from tests.support.streams import script

DAY = 86_400


@pytest.fixture(autouse=True)
def pruning_often(monkeypatch):
    monkeypatch.setattr("attrwalk_stream.ingest.ingestor.HORIZON_MOVES_EVERY", 10)


def letters_after(days, store, events):
    now = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + days * DAY)
        with Engine.open(store) as engine:
            engine.ingest(events)
    return engine.status()["dead_letters"]


def test_a_dead_letter_goes_once_it_is_past_the_retention_and_a_week_old(attrwalk):
    rows = "".join(f"a,b,{ts}\n" for ts in range(1, 100))
    Path("long.csv").write_text(f"src,dst,ts\nx,y,soon\n{rows}")
    attrwalk.run("long.csv", "--skip-bad", "--window", 5, "--batch-size", 10, "--store", STORE)
    assert attrwalk.rows("SELECT position, raw FROM dead_letters", "--store", STORE) == [(2, "x,y,soon")]
    assert letters_after(6.9, STORE, script("+a-b", start=100)) == 1
    with Engine.open(STORE, skip_bad=True) as engine:
        engine.ingest({"src": ["within the retention"], "dst": [None]})
    attrwalk("rebuild", "--store", STORE, "--into", "rebuilt")
    for store in (STORE, "rebuilt"):
        assert letters_after(7.1, store, script("+a-b", start=101)) == 1


def test_the_week_of_a_released_stores_dead_letters_starts_at_the_upgrade(attrwalk):
    _, later = unpack("kafka")
    query = "SELECT count(*) FROM dead_letters WHERE raw = '{broken'"
    events = [{"src": "a", "dst": "b", "ts": later[-1]["ts"] + 3_600 * hour} for hour in range(30)]
    for days, some, left in ((0, events[:-1], 1), (7.1, events[-1:], 0)):
        letters_after(days, STORE, some)
        assert attrwalk.rows(query, "--store", STORE) == [(left,)]

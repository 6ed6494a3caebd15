import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.store.database import Store
from tests.support.streams import assert_same_results, engine_after, messy_stream, script

STORE = "attrwalk-store"


@pytest.fixture
def triangle(attrwalk):
    with Engine.open(STORE, window="100") as engine:
        engine.ingest(script("+a-b +b-c +c-a"))


def test_a_killed_writer_loses_no_commit_and_sql_sees_past_the_checkpoint(attrwalk, triangle):
    program = (
        "import os; from attrwalk_stream import Engine;"
        f"Engine.open({STORE!r}).ingest(dict(src=['c'], dst=['d'])); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9
    assert attrwalk.json("status")["events"] == 4
    assert attrwalk.rows("SELECT node FROM node_attributes WHERE orbit_9 = 1") == [("d",)]
    with Engine.open(STORE) as engine:
        assert engine.status()["edges"] == 4


def test_a_commit_that_fails_saves_neither_events_nor_positions(attrwalk, monkeypatch):
    messy_stream(900).drop(columns="id").to_csv("events.csv", index=False)
    append = Store.execute_with

    def failing_after_the_log(store, statement, rows):
        append(store, statement, rows)
        if "internal.log" in statement and store.head.events:
            raise duckdb.IOException("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "execute_with", failing_after_the_log)
        assert "No space left" in attrwalk.refusal("run", "events.csv", "--no-prefect", "--batch-size", 500)
    assert attrwalk.json("status")["events"] == 500
    assert attrwalk.run("events.csv")["new_events"] == 400
    whole = engine_after(pd.read_csv("events.csv", dtype=str).sort_values("ts", key=pd.to_numeric, kind="stable"))
    assert_same_results(Engine.open(STORE, read_only=True), whole)


def test_an_interrupted_batch_is_never_checkpointed(attrwalk, triangle, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    with Engine.open(STORE) as engine:
        monkeypatch.setattr(coordinator_of(engine).pipeline, "step", interrupt)
        with pytest.raises(KeyboardInterrupt):
            engine.ingest(script("+x-y +y-z", start=4))
        with pytest.raises(AttrwalkError, match="interrupted"):
            engine.attributes()
    assert list(Engine.open(STORE, read_only=True).attributes().index) == ["a", "b", "c"]


@pytest.mark.parametrize("change", [{"window": "50"}, {"undirected": True}, {"seed": 1}, {"time_unit": "ms"}])
def test_a_setting_that_shaped_the_store_cannot_change(triangle, change):
    with pytest.raises(AttrwalkError, match=next(iter(change))):
        Engine.open(STORE, **change)
    with Engine.open(STORE, window=100.0) as engine:
        assert engine.status()["events"] == 3


def test_a_second_writer_is_refused_and_a_reader_lets_go(triangle):
    reader = Engine.open(STORE, read_only=True)
    with Engine.open(STORE), pytest.raises(AttrwalkError, match="being written by process"):
        Engine.open(STORE)
    with pytest.raises(AttrwalkError, match="read-only"):
        reader.ingest(script("+a-b"))


def test_a_newer_or_damaged_store_is_refused_and_left_alone(attrwalk, triangle):
    file = Path(STORE, "store.duckdb")
    with duckdb.connect(file) as connection:
        connection.execute("UPDATE internal.head SET format = 99")
    for content, cause in ((file.read_bytes(), "store format 99"), (b"not a database" * 999, "cannot be opened")):
        file.write_bytes(content)
        assert cause in attrwalk.refusal("status")
        with pytest.raises(AttrwalkError, match=cause):
            Engine.open(STORE)
        assert file.read_bytes() == content


def test_the_file_answers_plain_duckdb(triangle):
    with duckdb.connect(Path(STORE, "store.duckdb"), read_only=True) as connection:
        assert connection.sql("SELECT sum(orbit_3) FROM node_attributes").fetchall() == [(3,)]


def test_checkpoints_replace_each_other(attrwalk):
    events, sizes = messy_stream(3_000), []
    with Engine.open(STORE) as engine:
        engine.ingest(events[:2_990])
        for row in range(2_990, 3_000):
            engine.ingest(events[row : row + 1])
            engine.checkpoint()
            sizes.append(engine.status()["store_bytes"])
    assert max(sizes[5:]) <= 1.2 * max(sizes[:5])


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM edges",
        "SELECT 1; DROP TABLE edges",
        "COPY edges TO 'copy.csv'",
        "ATTACH 'other.duckdb'",
        "FROM read_text('secret.txt')",
        "SELEC 1",
        "FROM nodes",
        "",
    ],
)
def test_sql_only_reads_the_store(attrwalk, triangle, query):
    Path("secret.txt").write_text("secret")
    attrwalk.refusal("sql", query)
    assert attrwalk.rows("SELECT count(*) FROM edges") == [(3,)]
    assert {path.name for path in Path().iterdir()} == {STORE, "secret.txt"}

"""Stores and models that a released commit wrote open whole. The fixtures are never regenerated."""

import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine, Role2Vec
from attrwalk_stream.store.migrations import format_2, format_of
from attrwalk_stream.store.schema import FORMAT
from tests.support.broker import event, send
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.streams import engine_after

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
SETTINGS = {
    "plain": {},
    "pruned": {"window": "1h"},
    "kinds": {"bipartite": True},
    "kafka": {"window": "2h"},
    "killed": {},
    "given_model": {"model": "model.npz"},
}
STORE = Path("store")
LEARNED = {"roles", "accuracy", "drift", "tokens", "scorers_turned_down"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(attrwalk):
    pass


def unpack(name):
    """Returns the events that the store has, and later ones."""
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall()
    Path("name").write_text(name)
    return [
        [json.loads(line) for line in Path(f"{part}.jsonl").read_text().splitlines()] for part in ("ingested", "later")
    ]


def contents():
    return {path.name: path.read_bytes() for path in STORE.glob("store.*")}


def assert_answers_as_released(engine):
    # What a killed writer learned after its checkpoint is learned again, with today's libraries and processor.
    has_learned_the_same = Path("name").read_text() != "killed"
    expected, status = json.loads(Path("answers.json").read_text()), engine.status()
    del expected["status"]["store_bytes"]
    if not has_learned_the_same:
        expected["status"] = {name: value for name, value in expected["status"].items() if name not in LEARNED}
    assert {name: status[name] for name in expected["status"]} == expected["status"]
    if not has_learned_the_same:
        assert np.corrcoef(engine.score(expected["pairs"]), expected["scores"])[0, 1] > 0.9
        return
    assert engine.roles()["role"].tolist() == expected["roles"]
    np.testing.assert_allclose(engine.score(expected["pairs"]), expected["scores"], rtol=1e-6)
    best = engine.recommend("n1", kind="src" if engine.settings.bipartite else None)
    assert best["node"].tolist() == expected["recommendations"]["node"]


def assert_same_graph(engine, fresh):
    pd.testing.assert_frame_equal(engine.attributes(), fresh.attributes())
    pd.testing.assert_frame_equal(engine.edges(), fresh.edges())


@pytest.mark.parametrize("name", SETTINGS)
def test_a_store_answers_as_it_did_and_goes_on_like_one_that_was_never_upgraded(attrwalk, name):
    ingested, later = unpack(name)
    released = contents()
    assert_answers_as_released(Engine.open(STORE, read_only=True))
    assert attrwalk.rows("SELECT count(*) FROM node_roles", "--store", STORE) == [(80 if name == "kinds" else 40,)]
    assert contents() == released  # readers change nothing

    with Engine.open(STORE) as engine:
        assert_answers_as_released(engine)
        engine.ingest([*(row for row in ingested[-5:] if "id" in row), *later], sort=False)
    assert format_of(STORE) == FORMAT
    engine = Engine.open(STORE, read_only=True)
    assert engine.status()["events"] == len(ingested + later)  # it still knew the ids that were sent again
    assert_same_graph(engine, engine_after(ingested + later, **SETTINGS[name]))
    if name != "kinds":
        assert_orbits_equal_orca(engine.attributes(), engine.edges()["src"], engine.edges()["dst"])


def test_a_migrated_store_has_the_tables_of_a_new_one():
    unpack("kinds")
    query = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE schema_name = 'internal'"
    tables = []
    for folder in (STORE, Path("new")):
        Engine.open(folder).close()
        with duckdb.connect(folder / "store.duckdb", read_only=True) as connection:
            tables.append(connection.sql(f"{query} ORDER BY table_name, column_index").fetchall())
    assert tables[0] == tables[1]
    assert ("log", "attrs", "VARCHAR") in tables[0]


def test_a_file_that_was_read_is_still_known(attrwalk):
    unpack("plain")
    assert attrwalk.run("events.parquet", "--store", STORE)["new_events"] == 0
    unpack("kinds")
    assert attrwalk.run("events.jsonl", "--store", STORE)["new_events"] == 0


@pytest.mark.parametrize("has_moved", [False, True])
def test_of_a_text_file_that_was_read_only_appended_rows_are_new(attrwalk, has_moved):
    with tarfile.open(FIXTURES / "text_files.tar.xz") as archive:
        archive.extractall()
    with duckdb.connect(STORE / "store.duckdb") as connection:  # the test's folder stands in for the original one
        head = json.loads(connection.sql("SELECT head FROM internal.head").fetchall()[0][0])
        for mark in () if has_moved else head["positions"].values():
            mark["path"] = str(Path("files", Path(mark["path"]).name).resolve())
        connection.execute("UPDATE internal.head SET head = ?", [json.dumps(head)])
    for file in sorted(Path("files").iterdir()):
        assert attrwalk.run(file, "--store", STORE)["new_events"] == 0, file
        # The first of the two rows repeats an earlier one, and is a duplicate only where it has an id.
        file.write_bytes(file.read_bytes() + Path("more", file.name).read_bytes())
        status = attrwalk.run(file, "--store", STORE)
        assert (status["new_events"], status["known"]) == ((1, 5) if file.suffix == ".jsonl" else (2, 4)), file
    assert status["events"] == 23 + 11


def test_a_topic_goes_on_from_the_stored_offsets(attrwalk, topic):
    ingested, later = unpack("kafka")
    send(topic, [*(event(**row) for row in ingested), b"{broken", b"held", *(event(**row) for row in later)])
    key, topic_id = topic.identify()
    with duckdb.connect(STORE / "store.duckdb") as connection:  # the test's broker stands in for the original one
        head = json.loads(connection.sql("SELECT head FROM internal.head").fetchall()[0][0])
        [position] = head["positions"].values()
        head["positions"] = {key: position | {"topic_id": topic_id}}
        connection.execute("UPDATE internal.head SET head = ?", [json.dumps(head)])
    status = attrwalk.run(topic, "--store", STORE)
    assert (status["new_events"], status["duplicates"], status["dead_letters"]) == (len(later), 0, 2)
    assert_same_graph(Engine.open(STORE, read_only=True), engine_after(ingested + later, window="2h"))


@pytest.mark.parametrize("name", ["kinds", "killed"])
def test_the_log_of_a_released_store_rebuilds_it(attrwalk, name):
    unpack(name)
    attrwalk("rebuild", "--store", STORE, "--into", "rebuilt")
    assert_same_graph(*(Engine.open(store, read_only=True) for store in ("rebuilt", STORE)))


def test_a_released_store_knows_that_its_log_was_pruned(attrwalk):
    unpack("pruned")
    assert "Retention has pruned the log" in attrwalk("export", "events", "--store", STORE).err


def test_saved_models_give_what_they_gave():
    ingested, _ = unpack("plain")
    vectors = Role2Vec.load("role2vec.npz").transform(pd.DataFrame(ingested))
    pd.testing.assert_frame_equal(vectors, pd.read_parquet("role2vec-vectors.parquet"))
    ingested, _ = unpack("given_model")
    expected = json.loads(Path("answers.json").read_text())
    engine = engine_after(ingested, model="model.npz")
    np.testing.assert_allclose(engine.score(expected["pairs"]), expected["scores"], rtol=1e-6)


def open_and_die(moment):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    migrate, rename = format_2.migrate_facts, Path.replace
    if moment == "before the step":
        format_2.migrate_facts = die
    elif moment == "after the step":
        format_2.migrate_facts = lambda connection: die(migrate(connection))
    elif moment == "before the rename":
        os.fsync = die
    else:
        Path.replace = lambda path, target: (
            die(rename(path, target)) if path.suffix == ".duckdb" else rename(path, target)
        )
    Engine.open(STORE)


@pytest.mark.parametrize("moment", ["before the step", "after the step", "before the rename", "after the rename"])
def test_a_migration_survives_a_kill(moment):
    unpack("killed")
    (writer := multiprocessing.get_context("spawn").Process(target=open_and_die, args=[moment])).start()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL
    assert format_of(STORE) == (FORMAT if moment == "after the rename" else 1)
    with Engine.open(STORE) as engine:
        assert_answers_as_released(engine)
    assert {path.name for path in STORE.iterdir()} == {"store.duckdb", "lock"}


@pytest.mark.parametrize("share", [0.5, 1.0], ids=["while copying", "while migrating"])
def test_a_migration_survives_a_full_disk(share):
    unpack("plain")
    released = contents()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(released["store.duckdb"])),) * 2)

    command = [sys.executable, "-m", "attrwalk_stream", "run", "later.jsonl", "--no-prefect", "--store", STORE]
    full = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True, check=False)
    assert full.returncode == 1
    assert "Traceback" not in full.stderr
    assert format_of(STORE) == 1
    assert "cannot be upgraded, and is left as it was" in full.stderr.splitlines()[-1]
    assert {path.name for path in STORE.iterdir()} == {"store.duckdb", "lock"}
    with Engine.open(STORE) as engine:
        assert_answers_as_released(engine)


def test_models_from_a_later_release_are_refused():
    unpack("plain")
    for file, load, old, new in (
        ("model.npz", lambda path: Engine.open(model=path), '"format": 1', '"format": 99'),
        ("role2vec.npz", Role2Vec.load, "role2vec-1", "role2vec-9"),
    ):
        arrays = dict(np.load(file))
        if arrays["about"].dtype == np.uint8:
            arrays["about"] = np.frombuffer(arrays["about"].tobytes().replace(old.encode(), new.encode()), np.uint8)
        else:
            arrays["about"] = arrays["about"].item().replace(old, new)
        np.savez("later.npz", **arrays)
        with pytest.raises(AttrwalkError, match="saved by a later release; upgrade"):
            load("later.npz")


def test_a_writer_of_another_release_is_not_asked(attrwalk):
    with Engine.open(STORE):
        announced = json.loads((STORE / "writer").read_text())
        del announced["format"]
        (STORE / "writer").write_text(json.dumps(announced))
        assert "runs another release" in attrwalk.refusal("status", "--store", STORE)

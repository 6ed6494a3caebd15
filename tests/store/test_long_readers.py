"""Nobody waits for a long reader. The readers here end only when the test ends them."""

import fcntl
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from attrwalk_stream.store.lock import try_flock
from tests.store.test_released_formats import FIXTURES
from tests.support.servers import eventually
from tests.support.streams import script

ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000000)"
READER = """
from pathlib import Path
from attrwalk_stream.store.access import snapshot

with snapshot(Path("store")) as store:
    print(store.head.events, flush=True)
    input()
    print(len(store.read("FROM internal.log")))
"""


def is_being_read(path):
    with path.open() as file:
        return not try_flock(file.fileno(), fcntl.LOCK_EX)


def test_commands_go_on_beside_an_endless_query(attrwalk):
    script("+a-b").to_csv("first.csv", index=False)
    script("+a-c", start=2).to_csv("second.csv", index=False)
    attrwalk.run("first.csv")
    file = Path("attrwalk-store/store.duckdb")
    with subprocess.Popen([sys.executable, "-m", "attrwalk_stream", "sql", ENDLESS]) as query:
        try:
            eventually(lambda: is_being_read(file))
            assert attrwalk.json("status")["events"] == 1
            assert attrwalk.rows("SELECT count(*) FROM edges") == [(1,)]
            assert attrwalk.run("second.csv")["events"] == 2
            assert query.poll() is None
        finally:
            query.kill()
    inode = file.stat().st_ino
    attrwalk("refit")
    assert file.stat().st_ino == inode  # without a reader, nothing is copied


@pytest.mark.parametrize("is_migrated", [False, True], ids=["format 1", "with a killed writer's log"])
def test_a_reader_keeps_its_commit_while_the_store_is_rewritten(attrwalk, is_migrated):
    with tarfile.open(FIXTURES / "killed.tar.xz") as archive:
        archive.extractall()
    if is_migrated:
        killed = """import os, pathlib, attrwalk_stream.store.database as d
store = d.Store(pathlib.Path("store"), writing=True)
with store.transaction(d.msgspec.structs.replace(store.head, skipped=7)): pass
os._exit(1)"""
        subprocess.run([sys.executable, "-c", killed], check=False)
        assert Path("store/store.duckdb.wal").exists()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", READER], text=True, **pipes) as reader:
        events = int(reader.stdout.readline())
        status = attrwalk.run("later.jsonl", "--store", "store")
        assert (status["events"] > events, status["skipped"]) == (True, 7 * is_migrated)
        attrwalk("forget", "n1", "--store", "store")
        assert int(reader.communicate("\n")[0]) == events

"""What the layout promises, beyond the import rules."""

import ast
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.formats.frames import read_frame
from attrwalk_stream.settings import Settings
from tests.conftest import ROOT

PACKAGE = ROOT / "attrwalk_stream"
SQL = re.compile(r"\b(FROM|INTO|UPDATE|TABLE) (internal\.|[a-z]+_[a-z]+|incoming|edges)|\.(execute|execute_with|sql)\(")
LIBRARY_CALLS = """
import gc, logging, os, signal, sys
import lightgbm, matplotlib, numba, sklearn.cluster, threadpoolctl

def settings():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    interpreter = sys.getswitchinterval(), gc.get_threshold(), list(logging.root.handlers)
    return dict(os.environ), interpreter, handlers, pools, numba.config.CACHE_DIR, matplotlib.rcParams["font.size"]

before = settings()
from attrwalk_stream import AttrwalkError, Engine, Role2Vec, evaluate, on_ray, tasks
from attrwalk_stream.connectors.synthetic import marketplace

with Engine.open("store") as engine:
    engine.ingest(events := marketplace(900))
    tasks.anomalies(engine)
    assert settings() == before
Role2Vec().fit(events)
evaluate(events, seeds=1).write_report("report.html")
assert settings() == before
"""


def test_all_sql_is_in_the_store():
    def code_of(path):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):  # the commands' help has examples of users' queries
            if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
                node.body[0] = ast.Pass()
        return ast.unparse(tree)

    assert {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py") if SQL.search(code_of(path))} == {
        "store"
    }


def test_the_engine_shows_only_what_the_manual_names():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in dir(Engine.open()) if name[0] != "_" and not re.search(rf"[.`]{name}\b", manual)] == []


def test_library_calls_leave_the_process_as_they_found_it(tmp_path):
    subprocess.run([sys.executable, "-c", LIBRARY_CALLS], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "times",
    [
        np.array([1_700_000_000_123_456_789, 1_700_000_000_123_456_790]),
        np.array([1_700_000_000.25, 1_700_000_001.5]),
        pd.to_datetime(["2023-11-14T23:13:20.123456789+01:00", "2023-11-14T23:13:21.000000000+01:00"]),
        pd.to_datetime(["2023-11-14", "2023-11-15"]).as_unit("s"),
    ],
    ids=["integers", "fractions", "with a zone", "in seconds"],
)
def test_typed_columns_stay_typed_and_mean_what_their_text_does(times):
    table = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "ts": times, "weight": [1.234, 2.0]})
    raw = read_frame(table, Settings(), "a table")
    assert not any(pa.types.is_large_string(raw[name].type) for name in ("ts", "weight"))
    typed, as_text = Engine.open(decimal=","), Engine.open()  # a decimal comma is about text alone
    typed.ingest(table)
    as_text.ingest(table.astype(str))
    pd.testing.assert_frame_equal(typed.edges(), as_text.edges(), check_exact=True)

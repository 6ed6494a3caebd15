import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.connectors.synthetic import marketplace
from tests.support.streams import messy_stream

STORE = "attrwalk-store"


def test_exported_rows_carry_their_ids_across_a_restart(attrwalk):
    for rows, leaves in (("a,z\nb,z\nc,z\n", "abc"), ("a,z\nb,z\nc,z\nd,z\n", "abcd")):
        Path("star.csv").write_text(rows)
        attrwalk.run("star.csv", "--undirected", "--structural")
        attrwalk("export", "embeddings", "-o", "vectors.parquet")
        attrwalk("export", "roles", "-o", "roles.csv")
        vectors, roles = (
            pd.read_parquet("vectors.parquet").set_index("node"),
            pd.read_csv("roles.csv", index_col="node"),
        )
        pd.testing.assert_frame_equal(vectors, Engine.open(STORE, read_only=True).embeddings(), check_exact=True)
        assert set(vectors.index) == {*leaves, "z"}
        assert roles["role"][list(leaves)].nunique() == 1
        assert roles["role"]["z"] != roles["role"]["a"]


@pytest.mark.parametrize("settings", [{}, {"bipartite": True}])
def test_commands_answer_as_the_engine_does(attrwalk, settings):
    with Engine.open(STORE, **settings) as engine:
        engine.ingest(messy_stream(1_500))
    kind = ["--kind", "src"] if settings else []
    expected = engine.recommend("3", 4, kind="src" if settings else None)
    assert attrwalk.json("recommend", "3", "-k", 4, *kind) == expected.to_dict("records")

    pairs = pd.DataFrame({"src": ["3", "nobody", "1"], "dst": ["4", "3", "1"]})
    pairs.to_csv("pairs.csv", index=False)
    assert attrwalk.json("score", "pairs.csv") == pairs.assign(score=engine.score(pairs)).to_dict("records")

    for what in ("attributes", "roles", "embeddings", "edges"):
        attrwalk("export", what, "-o", "table.parquet")
        table = getattr(engine, what)()
        table = table if what == "edges" else table.reset_index()
        pd.testing.assert_frame_equal(pd.read_parquet("table.parquet"), table, check_like=True, check_exact=True)
    assert list(attrwalk.json("export", "attributes")[0])[-len(engine.attributes().columns) :][:15] == [
        f"orbit_{orbit}" for orbit in range(15)
    ]
    assert attrwalk("export", "dead-letters").out.splitlines() == ['"source","partition","position","reason","raw"']


def test_ids_stay_text_in_a_spreadsheet_and_exact_in_parquet(attrwalk):
    ids = ["=1+1", "-5", 'a,"b"\n\'; DROP TABLE edges; --', "名前"]
    with Engine.open(STORE) as engine:
        engine.ingest({"src": ids, "dst": np.roll(ids, 1)})
    assert "look like formulas" in attrwalk("export", "roles", "-o", "roles.csv").err
    attrwalk("export", "roles", "-o", "roles.parquet")
    assert set(pd.read_csv("roles.csv")["node"]) == {"'=1+1", *ids[1:]}
    assert set(pd.read_parquet("roles.parquet")["node"]) == set(ids)
    assert len(attrwalk.json("recommend", "-5")) == 3


def test_a_spreadsheet_gets_sums_as_text_and_numbers_as_they_are(attrwalk):
    sums = ["-2+3", "+1+1", "-2-3", "+1-1", "-2*3", "-A1&B1", "+1 / 2", "-5%", "@SUM(A1)", "+15550100199+cmd|x"]
    kept = ["-7", "+1.5", "-1e-5", "+31612345678", "+1-555-010-0199", "+1 (555) 010-0199", "-x", "@a-b", "2+3"]
    with Engine.open(STORE) as engine:
        engine.ingest({"src": sums + kept, "dst": "hub"})
    attrwalk("export", "edges", "-o", "edges.csv")
    assert set(pd.read_csv("edges.csv")["src"]) == {*(f"'{text}" for text in sums), *kept}
    assert "Wrote 1 row to" in attrwalk("sql", "SELECT 1", "-o", "one.csv").err


def test_pairs_to_score_need_not_be_laid_out_like_the_events(attrwalk):
    Path("attrwalk.toml").write_text('fields = { src = "payer.id", dst = "payee.id", ts = "when" }')
    Path("events.jsonl").write_text('{"payer": {"id": "a"}, "payee": {"id": "b"}, "when": 1}')
    attrwalk.run("events.jsonl")
    scores = set()
    for content in ("a,b", "src,dst\na,b", '{"payer": {"id": "a"}, "payee": {"id": "b"}}'):
        Path("pairs").write_text(content)
        scores.add(attrwalk.json("score", "pairs")[0]["score"])
    assert len(scores) == 1
    Path("pairs").write_text("A,b")
    assert "Ids without events, such as 'A'" in attrwalk("score", "pairs").err


def test_flags_outrank_variables_which_outrank_the_file(attrwalk, monkeypatch):
    Path("events.csv").write_text("1,a,b\n")
    Path("attrwalk.toml").write_text('store = "s"\nseed = 1\ndimensions = 4\nmax_roles = 4\nundirected = true\n')
    monkeypatch.setenv("ATTRWALK_DIMENSIONS", "5")
    monkeypatch.setenv("ATTRWALK_MAX_ROLES", "5")
    monkeypatch.setenv("ATTRWALK_COLUMNS", "ts,src,dst")
    attrwalk.run("events.csv", "--max-roles", 6)
    settings = attrwalk.json("status", "--store", "s")["settings"]
    assert [settings[name] for name in ("undirected", "seed", "dimensions", "max_roles")] == [True, 1, 5, 6]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("status --store elsewhere", "there is no store in elsewhere"),
        ("recommend a -k 0", "k must be at least 1"),
        ("score nowhere.csv", "there is no file nowhere.csv"),
        ("export roles -o roles.xlsx", "must end in .csv or .parquet"),
        ("export roles -o nowhere/roles.csv", "cannot be written"),
        ("export rolls", "rolls"),
        ("run events.csv --window soon", "'soon' is not a length of time"),
        ("run events.csv --time-unit days", "setting time_unit"),
        ("run events.csv --columns a,b", "'a' is not one of"),
        ("run events.csv --widow 3d", "--widow"),
        ("run events.csv --no-prefect --store events.csv", "cannot be opened"),
        ("demo --store attrwalk-store", "is not empty"),
    ],
)
def test_a_mistake_gets_one_line(attrwalk, arguments, cause):
    Path("events.csv").write_text("a,b\n")
    attrwalk.run("events.csv")
    assert cause in attrwalk.refusal(*arguments.split())


def test_a_typo_in_the_settings_file_gets_the_nearest_name(attrwalk):
    Path("attrwalk.toml").write_text('windw = "30d"\n')
    assert "no setting 'windw' (did you mean 'window'?)" in attrwalk.refusal("status")


def test_a_typo_in_a_variable_gets_the_nearest_name_and_a_strangers_variable_is_left_alone(attrwalk, monkeypatch):
    monkeypatch.setenv("ATTRWALK_SERVICE_HOST", "10.0.0.1")
    assert "there is no store" in attrwalk.refusal("status")
    monkeypatch.setenv("ATTRWALK_WINDWO", "30d")
    assert "ATTRWALK_WINDWO names no setting (did you mean 'WINDOW'?)" in attrwalk.refusal("status")


def test_in_a_pipe_progress_is_plain_lines_with_the_rate_and_the_time_left(attrwalk, monkeypatch):
    monkeypatch.setattr("attrwalk_stream.system.progress.LOG_EVERY_SECONDS", 0)
    Path("events.csv").write_text("a,b\n" * 30)
    logged = attrwalk("run", "events.csv", "--no-prefect", "--batch-size", 10).err
    assert re.search(r"^Ingesting: 20 of 30 records, [\d,.]+ a second, \d:\d\d:\d\d left$", logged, re.MULTILINE)
    assert "\x1b" not in logged


def test_a_closed_pipe_and_ctrl_c_are_quiet(attrwalk):
    marketplace(3_000).to_csv("events.csv", index=False)
    Engine.open(STORE).close()
    start = partial(subprocess.Popen, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job's children would ignore it
    with start([sys.executable, "-m", "attrwalk_stream", "sql", "FROM range(1000000)"]) as query:
        query.stdout.readline()
        query.stdout.close()
        assert (query.stderr.read(), query.wait()) == ("", 141)
    with start(
        [sys.executable, "-m", "attrwalk_stream", "evaluate", "events.csv", "--seeds", "30"], preexec_fn=heeding
    ) as evaluation:
        assert evaluation.stderr.readline().startswith("Reading")
        evaluation.send_signal(signal.SIGINT)
        assert ("Traceback" in evaluation.stderr.read(), evaluation.wait()) == (False, 130)


def test_help_loads_no_heavy_library():
    program = "import sys, attrwalk_stream.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "numpy", "pandas", "pyarrow", "duckdb", "prefect", "kafka"} & set(loaded.split())

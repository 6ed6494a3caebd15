"""Commands in their own processes, on Prefect's embedded server. Its database shows what they reported."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sklearn.metrics import homogeneity_score

from attrwalk_stream.connectors.synthetic import marketplace, planted_role
from tests.support.broker import free_port

ATTRWALK = [sys.executable, "-m", "attrwalk_stream"]


def reported(query):
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as database:
        return database.execute(query).fetchall()


def latest_run():
    return reported("SELECT id, state_type FROM flow_run ORDER BY created DESC LIMIT 1")[0]


@pytest.mark.slow
def test_the_demo_is_a_flow_that_recovers_its_planted_roles(attrwalk):
    demo = subprocess.run([*ATTRWALK, "demo", "--store", "demo"], capture_output=True, text=True, check=True)
    assert "synthetic" in demo.stdout
    assert "Likeliest next links of customer-7" in demo.stdout
    nodes, roles = zip(*attrwalk.rows("FROM node_roles", "--store", "demo"), strict=True)
    assert homogeneity_score(list(map(planted_role, nodes)), roles) > 0.95

    run, state = latest_run()
    assert state == "COMPLETED"
    tasks = reported(f"SELECT name FROM task_run WHERE flow_run_id = '{run}'")
    assert {name.rpartition("-")[0] for (name,) in tasks} >= {"consume", "refit-roles", "train-scorer"}
    [(artifact,)] = reported(f"SELECT data FROM artifact WHERE flow_run_id = '{run}'")
    measures = {row["measure"]: row["value"] for row in json.loads(json.loads(artifact))}
    assert (measures["events"], measures["nodes"]) == (30_000, len(nodes))
    assert all(measures[f"seconds in {stage}"] > 0 for stage in ("graphlets", "walks", "skip-gram", "checkpoint"))


def test_an_evaluation_is_a_flow_with_its_verdict_and_figures_as_artifacts(attrwalk):
    marketplace(2_000).to_csv("events.csv", index=False)
    command = [*ATTRWALK, "evaluate", "events.csv", "--prefect", "--seeds", "2", "--json"]
    printed = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    run, state = latest_run()
    artifacts = dict(reported(f"SELECT key, data FROM artifact WHERE flow_run_id = '{run}'"))
    assert state == "COMPLETED"
    assert printed["verdict"]["summary"] in artifacts["attrwalk-verdict"]
    assert json.loads(json.loads(artifacts["attrwalk-accuracy"]))[0]["model"] == "full"


def test_bad_input_fails_the_flow_with_one_line(attrwalk):
    Path("events.csv").write_text("a,b,1\nc,d,soon\n")
    run = subprocess.run([*ATTRWALK, "run", "events.csv"], capture_output=True, text=True, check=False)
    [line] = [line for line in run.stderr.splitlines() if not line.startswith(("Starting", "Reading"))]
    assert run.returncode == 1
    assert line.startswith("attrwalk: events.csv, line 2")
    assert latest_run()[1] == "FAILED"


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups")
def test_ctrl_c_stops_the_flow_cleanly(attrwalk):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*ATTRWALK, "run", "-"], **pipes, text=True, start_new_session=True) as run:
        run.stdin.write("a b\nb c\n")
        run.stdin.flush()
        assert any(line.startswith("Reading standard input") for line in run.stderr)
        os.killpg(run.pid, signal.SIGINT)  # as a terminal does: to the embedded server too
        assert "Traceback" not in run.stderr.read()
        assert run.wait(timeout=120) == 0
    assert attrwalk.json("status")["events"] == 2
    assert latest_run()[1] == "COMPLETED"


def test_a_configured_server_that_is_down_is_named(attrwalk):
    Path("events.csv").write_text("a,b\n")
    environment = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}
    run = subprocess.run([*ATTRWALK, "run", "events.csv"], env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert run.stderr.startswith("attrwalk: no Prefect server answers")

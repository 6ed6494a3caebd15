"""Deployments on a real Prefect server, reading from the real broker."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.store.lock import running_writer
from tests.conftest import ROOT
from tests.support.broker import event, free_port, send
from tests.support.servers import eventually

ATTRWALK, PREFECT = ([sys.executable, "-m", name] for name in ("attrwalk_stream", "prefect"))
ON_DEMAND = [word for flow in ("catch-up", "report", "upkeep") for word in (f"--{flow}-every", "never")]


@contextmanager
def in_background(command, environment, log):
    """Runs a command, and at the end gives it and all that it started a kill -9."""
    with log.open("a") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        yield process
    finally:
        for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        if sys.exc_info()[0]:
            print(log.read_text()[-4_000:])


def _unless_busy(answer):
    return [] if answer.status_code == httpx.codes.SERVICE_UNAVAILABLE else [answer]


class Server:
    def __init__(self, url, environment):
        self.environment, self._client = environment, httpx.Client(base_url=url, trust_env=False, timeout=30)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self._client.get("/health").is_success

    def request(self, method, path, **options):
        # The server answers 503 while its SQLite is busy. Prefect's own client tries again too.
        [answer] = eventually(lambda: _unless_busy(self._client.request(method, path, **options)))
        return answer.raise_for_status().json()

    def post(self, path, **body):
        return self.request("POST", path, json=body)

    def trigger(self, name):
        deployment = self.request("GET", f"/deployments/name/{name}")
        return self.post(f"/deployments/{deployment['id']}/create_flow_run")["id"]

    def state_of(self, run):
        return self.request("GET", f"/flow_runs/{run}")["state_type"]

    def ending_of(self, run):
        eventually(lambda: self.state_of(run) in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"), 180)
        return self.state_of(run)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, home = free_port(), tmp_path_factory.mktemp("server")
    url = f"http://127.0.0.1:{port}/api"
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_LOGGING_LEVEL"}
    environment |= {"PREFECT_HOME": str(home), "PREFECT_API_URL": url, "PREFECT_SERVER_UI_ENABLED": "false"}
    with in_background(
        [*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", str(port)], environment, home / "log"
    ):
        eventually((started := Server(url, environment)).is_up)
        yield started


def events_in(attrwalk, store):
    return Path(store, "store.duckdb").exists() and attrwalk.json("status", "--store", store)["events"]


def test_served_deployments_ingest_survive_a_kill_and_work_beside_the_writer(attrwalk, server, topic):
    events = [event(src, dst, ts=ts) for src, dst, ts in marketplace(700).itertuples(index=False)]
    deploy, log = [*ATTRWALK, "deploy", str(topic), "--store", "served", *ON_DEMAND], Path("deploy.log")
    send(topic, events[:300])
    Path("served").touch()  # in the way of the store's folder
    with in_background(deploy, server.environment, log):
        eventually(lambda: "trying again in 5 s" in log.read_text())
        Path("served").unlink()
        eventually(lambda: events_in(attrwalk, "served") == 300)
        os.kill(crashed := running_writer(Path("served")).pid, signal.SIGKILL)
        eventually(lambda: (writer := running_writer(Path("served"))) and writer.pid != crashed)
        assert len(server.post("/flow_runs/filter", flows={"name": {"any_": ["attrwalk-ingest"]}})) == 2
    send(topic, [*events[300:], b"broken"])
    assert "reading" not in attrwalk.json("status", "--store", "served")

    with in_background(deploy, server.environment, log) as deploying:
        restarted = time.monotonic()
        eventually(lambda: events_in(attrwalk, "served") == 700)
        print(f"Ingesting again after {time.monotonic() - restarted:.0f} s")
        writer, refits = Path("served/writer").read_text(), attrwalk.json("status", "--store", "served")["refits"]
        runs = [
            server.trigger(f"attrwalk-{flow}/served") for flow in ("catch-up", "refit", "report", "upkeep", "alerts")
        ]
        subprocess.run([sys.executable, ROOT / "flows" / "automation.py", "served"], env=server.environment, check=True)
        assert [server.ending_of(run) for run in runs] == ["COMPLETED"] * 5
        assert Path("served/writer").read_text() == writer
        assert attrwalk.json("status", "--store", "served")["refits"] == refits + 1
        assert len(list(Path("served/reports").glob("*.html"))) == 1
        [alerts] = Path("served-alerts").glob("*.csv")
        assert alerts.read_text().startswith('"type","node",')

        wanted = {"event": {"name": ["attrwalk.dead-letters.added"]}}
        [told] = eventually(lambda: server.post("/events/filter", filter=wanted)["events"])
        assert told["payload"] == {"new": 1}
        [automation] = server.post("/automations/filter")
        assert automation["trigger"]["match"]["prefect.resource.name"] == told["resource"]["prefect.resource.name"]

        running = {"state": {"type": {"any_": ["RUNNING"]}}}
        live = server.post("/flow_runs/filter", flow_runs=running, sort="START_TIME_DESC")[0]["id"]
        server.post(f"/flow_runs/{live}/set_state", state={"type": "CANCELLING"})
        assert server.ending_of(live) == "CANCELLED"
        eventually(lambda: not Path("served/writer").exists(), 25)  # only a clean stop removes it

        server.trigger("attrwalk-ingest/served")
        eventually(lambda: "reading" in attrwalk.json("status", "--store", "served"))
        deploying.kill()
        eventually(lambda: not Path("served/writer").exists(), 60)
    assert events_in(attrwalk, "served") == 700


@pytest.mark.slow
def test_a_work_pool_runs_the_deployments_of_two_stores(attrwalk, server, topic):
    send(topic, [event("a", "b")])
    server.post("/work_pools/", name="pool", type="process")

    def deploy(store):
        command = [*ATTRWALK, "deploy", str(topic), "--store", store, "--work-pool", "pool", "--no-continuous"]
        return subprocess.run(
            [*command, *ON_DEMAND], env=server.environment, capture_output=True, text=True, check=False
        )

    assert [deploy(store).returncode for store in ("first", "R&D #2")] == [0, 0]
    assert "choose another --name" in deploy("elsewhere/first").stderr
    runs = [server.trigger(f"attrwalk-catch-up/{name}") for name in ("first", "R-D -2")]
    with in_background([*PREFECT, "worker", "start", "--pool", "pool"], server.environment, Path("worker.log")):
        assert [server.ending_of(run) for run in runs] == ["COMPLETED"] * 2
    assert [events_in(attrwalk, store) for store in ("first", "R&D #2")] == [1, 1]

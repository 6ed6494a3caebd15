"""Health, metrics, `status` and the page tell a writer that died from one that ended."""

import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from attrwalk_stream import Engine
from attrwalk_stream.errors import SourceError
from attrwalk_stream.orchestration.loop import Job, ingest
from attrwalk_stream.serving.follower import Follower
from attrwalk_stream.store.access import status_of
from tests.support.broker import free_port
from tests.support.servers import client_of, command, eventually
from tests.support.streams import script

WRITER = "import sys, pathlib, attrwalk_stream.store.database as d; store = d.Store(pathlib.Path('s'), writing=True);"


def metrics(client):
    families = text_string_to_metric_families(client.get("metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_killed_writer_is_gone_until_ingest_starts_again(attrwalk, page):
    script("+a-b").to_csv("first.csv", index=False)
    attrwalk.run("first.csv")
    folder = Path("attrwalk-store").resolve()
    with client_of(Follower(folder), folder) as client:
        assert client.get("healthz").json() == {"commit": 1, "revision": 0, "state": "idle", "lag": 0}
        with command("run", "-", "--no-prefect", stdin=subprocess.PIPE) as (writer, _):
            was_alive = int(time.time()) + 1
            eventually(lambda: (folder / "writer").stat().st_mtime > was_alive)
            assert client.get("healthz").status_code == 200
            writer.kill()
            writer.wait()

        health = client.get("healthz")
        since = health.json()["writer_gone_since"]
        assert (health.status_code, health.json()["state"], health.json()["lag"]) == (503, "writer gone", None)
        assert was_alive <= datetime.fromisoformat(since).timestamp() <= time.time()
        scraped = metrics(client)
        assert scraped["attrwalk_writer_gone_since_seconds",] == datetime.fromisoformat(since).timestamp()
        assert scraped["attrwalk_source_state", "writer gone"] == 1
        assert ("attrwalk_lag_records",) not in scraped
        page.goto(str(client.base_url))
        expect(page.locator("#state")).to_have_text("Writer gone", timeout=60_000)
        expect(page.locator("#trouble")).to_contain_text(f"gone since {since[:19].replace('T', ' ')} UTC")
        expect(page.locator(".tiles")).to_contain_text("unknown")

        attrwalk("compact")  # neither readers nor upkeep hide it
        assert attrwalk.json("status")["writer_gone_since"] == since
        with client_of(Follower(folder), folder) as restarted:
            assert restarted.get("healthz").json()["writer_gone_since"] == since

        attrwalk.run("first.csv")
        assert client.get("healthz").json()["state"] == "idle"
        assert metrics(client)["attrwalk_writer_gone_since_seconds",] == 0
        expect(page.locator("#trouble")).to_be_hidden(timeout=60_000)


def test_a_stream_that_fails_is_gone_too(tmp_path, monkeypatch):
    def fail(*_):
        raise SourceError("the offsets are lost")

    monkeypatch.setattr("attrwalk_stream.orchestration.loop.open_source", fail)
    with pytest.raises(SourceError):
        ingest(Job(f"kafka://127.0.0.1:{free_port()}/edges", str(tmp_path), {}, until_caught_up=False))
    assert "writer_gone_since" in status_of(tmp_path)
    Engine.open(tmp_path).close()
    assert "writer_gone_since" not in status_of(tmp_path)


@pytest.mark.parametrize(("ending", "is_gone"), [("pass", False), ("1 / 0", True)])
def test_a_program_that_never_closes_its_store_is_gone_only_if_it_crashed(tmp_path, ending, is_gone):
    subprocess.run([sys.executable, "-c", WRITER + ending], cwd=tmp_path, capture_output=True, check=False)
    assert ("writer_gone_since" in status_of(tmp_path / "s")) == is_gone

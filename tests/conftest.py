import json
import os
import shutil
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from attrwalk_stream.cli import main
from attrwalk_stream.connectors.kafka.topic import Topic
from tests.support.broker import missing_tools, running_broker

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, a file's tests stay together, and one worker has all that need the broker."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group(
                "kafka" if "broker" in item.fixturenames else f"{item.path.parent.name}-{item.path.stem}"
            )
        )


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(name):
    return shutil.which(name) or skip_or_fail(f"this test needs {name} on PATH")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("GRAPH_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        skip_or_fail(f"the public graphs are not in {folder}; set GRAPH_DATA")
    return folder


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := missing_tools():
        skip_or_fail(reason)
    with running_broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_or_fail("the pages' tests need chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()


@pytest.fixture
def topic(broker):
    return Topic(broker.address, f"edges-{uuid.uuid4().hex[:8]}")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_", "ATTRWALK_"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
        patch.setenv("DO_NOT_TRACK", "1")
        yield


@dataclass
class Result:
    code: int
    out: str
    err: str


class Command:
    """Runs `attrwalk` in this process, in an empty folder, which saves each call the start-up."""

    def __init__(self, monkeypatch, capfd):
        self._monkeypatch, self._capfd = monkeypatch, capfd

    def attempt(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["attrwalk", *map(str, arguments)])
        self._capfd.readouterr()
        try:
            main()
            code = 0
        except SystemExit as stopped:
            code = stopped.code
        return Result(code, *self._capfd.readouterr())

    def __call__(self, *arguments):
        result = self.attempt(*arguments)
        assert result.code == 0, result.err
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").out)

    def run(self, source, *options):
        return self.json("run", source, "--no-prefect", "--until-caught-up", *options)

    def rows(self, query, *options):
        return [tuple(row.values()) for row in self.json("sql", query, *options)]

    def refusal(self, *arguments):
        """The one line that a command fails with."""
        result = self.attempt(*arguments)
        lines = [
            line for line in result.err.splitlines() if not line.startswith(("Reading ", "Compiling ", "Mirroring "))
        ]
        assert result.code != 0
        assert result.out == ""
        assert len(lines) == 1, result.err
        return lines[0]


@pytest.fixture
def attrwalk(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return Command(monkeypatch, capfd)

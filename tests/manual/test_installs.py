"""The built wheel works in a clean environment outside the checkout, and reaches nothing but this machine."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import httpx

from attrwalk_stream.sources.synthetic import marketplace
from tests.conftest import ROOT, skip_or_fail
from tests.support.servers import command

WATCH = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        place = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(place, tuple):
            with open({log!r}, "a") as log:
                print(place[0].decode() if isinstance(place[0], bytes) else place[0], file=log)

sys.addaudithook(watch)
"""


def test_the_wheel_runs_the_demo_a_file_the_report_and_the_dashboard(tmp_path, monkeypatch):
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        skip_or_fail("building the wheel needs uv on PATH")
    monkeypatch.chdir(tmp_path)
    subprocess.run([uv, "build", "-q", "--wheel", "-o", ".", ROOT], check=True)
    [wheel] = Path().glob("*.whl")
    assert "attrwalk_stream/py.typed" in zipfile.ZipFile(wheel).namelist()
    subprocess.run([uv, "venv", "-q", "clean"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", "clean", "-c", ROOT / "constraints.txt", wheel], check=True)
    [packages], contacted = Path("clean").glob("lib/*/site-packages"), tmp_path / "contacted"
    (packages / "sitecustomize.py").write_text(WATCH.format(log=str(contacted)))  # in Prefect's server too
    program = str(tmp_path / "clean/bin/attrwalk")
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "OMP_NUM_THREADS": "1"}

    def attrwalk(line):
        return subprocess.run([program, *line.split()], env=environment, capture_output=True, text=True, check=False)

    marketplace(1_500).to_csv("events.csv", index=False)
    assert "Likeliest next links" in attrwalk("demo").stdout
    assert "Ingested 1,500 events" in attrwalk("run events.csv --no-prefect").stdout
    assert attrwalk("evaluate events.csv --seeds 1 --report report.html").returncode == 0
    assert "<svg" in Path("report.html").read_text()
    assert "attrwalk-stream[ray]" in attrwalk("recommend --all --ray auto").stderr
    with (
        command("serve", program=[program], env=environment) as (_, url),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as client,
    ):
        assets = re.findall(r'"/?(assets/[^"]+)"', client.get("/").text)
        assert assets
        assert {client.get(path).status_code for path in (*assets, "assets/views/node.js", "v1/roles")} == {200}
    assert set(contacted.read_text().split()) == {"127.0.0.1"}

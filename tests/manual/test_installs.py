"""The README's ways to install work outside the checkout. The wheel reaches nothing but this machine."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from attrwalk_stream.connectors.synthetic import marketplace
from tests.conftest import ROOT, require_program, skip_or_fail
from tests.support.servers import command

UNOPTIMISED = {"CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0"}  # compiles sooner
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


@pytest.fixture
def uv(tmp_path, monkeypatch):
    """Runs uv in an empty folder."""
    program = os.environ.get("UV") or require_program("uv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)

    def run(*arguments, check=True, **variables):
        done = subprocess.run([program, *arguments], env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done

    return run


def test_a_git_url_installs_in_one_step_with_gensim(uv, tmp_path):
    """The demo runs in the wheel's test: each install would compile the kernels again."""
    git = require_program("git")
    shutil.copytree(ROOT, "origin", ignore=shutil.ignore_patterns(".*", "__pycache__", "uv.lock"))
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        subprocess.run([git, "-C", "origin", *words.split()], check=True, capture_output=True)
    uv("venv", "--python", "3.14")
    uv("pip", "install", f"git+{(tmp_path / 'origin').as_uri()}", **UNOPTIMISED)
    assert "demo" in subprocess.check_output([".venv/bin/attrwalk", "--help"], text=True)
    subprocess.run([".venv/bin/python", "-c", "import gensim.models.word2vec_inner"], check=True)


@pytest.mark.slow
def test_pip_builds_gensim_from_the_recipe(uv):
    shutil.copytree(ROOT / "infra/gensim", "recipe")
    uv("venv", "--seed", "--python", "3.14")
    subprocess.run([".venv/bin/pip", "install", "./recipe"], env=os.environ | UNOPTIMISED, check=True)
    subprocess.run([".venv/bin/python", "-c", "import gensim.models.word2vec_inner"], check=True)


def test_a_missing_compiler_is_named_with_what_to_install(uv):
    shutil.copytree(ROOT / "infra/gensim", "recipe")
    failed = uv("build", "--wheel", "recipe", check=False, CXX="no-such-compiler")
    assert failed.returncode != 0
    assert "no-such-compiler was not found" in failed.stderr
    assert "apt install g++" in failed.stderr


def test_a_missing_gensim_is_named_with_what_to_install(attrwalk, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    marketplace(100).to_csv("events.csv", index=False)
    assert "pip install ./infra/gensim" in attrwalk.refusal("run", "events.csv", "--no-prefect")


@pytest.mark.slow
def test_the_wheel_runs_the_demo_a_file_the_report_and_the_dashboard_on_the_newest_python(uv, tmp_path):
    if uv("venv", "--python", "3.15", "clean", check=False).returncode:
        skip_or_fail("uv finds no Python 3.15")
    uv("build", "--wheel", "-o", ".", ROOT)
    [wheel] = Path().glob("*.whl")
    assert "attrwalk_stream/py.typed" in zipfile.ZipFile(wheel).namelist()
    uv("pip", "install", "-p", "clean", ROOT / "infra/gensim", **UNOPTIMISED)
    uv("pip", "install", "-p", "clean", wheel)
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

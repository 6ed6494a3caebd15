"""Stores, homes and installs that cannot be written."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from attrwalk_stream.folders import cache_folders
from tests.conftest import require_program
from tests.store.test_released_formats import FIXTURES

FILES = {
    "constants.py": "import numpy as np\nTABLE = np.array([1])\n",
    "user.py": """
from constants import TABLE
from attrwalk_stream.numeric.kernels import kernel

@kernel
def first():
    return TABLE[0]

print(first(), "cached" if first.stats.cache_hits else "compiled")
""",
}


def unprivileged(*arguments, **environment):
    """Runs Python so that file modes bind it, even as root. Returns what it prints."""
    dropping = [require_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_"))}
    command = [*dropping, sys.executable, *arguments]
    run = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def set_writable(folder, is_writable):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755 if is_writable else 0o555)


@pytest.mark.parametrize("is_migrated", [False, True], ids=["format 1, killed", "without its lock file"])
def test_a_read_only_store_is_read(attrwalk, is_migrated):
    with tarfile.open(FIXTURES / f"{'plain' if is_migrated else 'killed'}.tar.xz") as archive:
        archive.extractall()
    question = ["status"]
    if is_migrated:
        attrwalk("compact", "--store", "store")
        Path("store/lock").unlink()
        question = ["sql", "SELECT count(*), current_setting('temp_directory') LIKE '%.duckdb%' AS inside FROM edges"]
    set_writable(Path("store"), False)
    answer = json.loads(unprivileged("-m", "attrwalk_stream", *question, "--store", "store", "--json"))
    set_writable(Path("store"), True)
    assert answer == attrwalk.json(*question, "--store", "store")
    assert not (is_migrated and answer[0]["inside"])  # where a large query would spill


def test_a_read_only_install_keeps_its_kernels_and_never_runs_stale_ones(tmp_path):
    install, home, temporary = (tmp_path / name for name in ("install", "home", "temporary"))
    for folder in (install, home, temporary):
        folder.mkdir()
    for name, text in FILES.items():
        (install / name).write_text(text)

    def run():
        return unprivileged("-B", install / "user.py", HOME=str(home), TMPDIR=str(temporary)).split()

    def upgrade(value):
        set_writable(install, True)
        (install / "constants.py").write_text(FILES["constants.py"].replace("[1]", f"[{value}]"))
        set_writable(install, False)

    assert run() == ["1", "compiled"]
    upgrade(1)
    assert run() == ["1", "cached"]  # the kernels that came with the install
    upgrade(2)
    assert run() == ["2", "compiled"]
    set_writable(home, False)
    upgrade(3)
    assert [run(), run()] == [["3", "compiled"], ["3", "cached"]]


def test_a_temporary_folder_that_others_can_write_is_no_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    _, private = cache_folders()
    private.chmod(0o777)
    assert private not in cache_folders()

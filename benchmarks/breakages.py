"""Breaks one behaviour at a time in a copy of the package, and requires its tests to fail.

python -m benchmarks.breakages
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.streams import print_header, print_row

ROOT = Path(__file__).parent.parent
TESTS_FAILED = 1


class Breakage(NamedTuple):
    file: str
    right: str
    wrong: str
    tests: str


BREAKAGES = {
    "An orbit's formula": Breakage("graph/orbits.py", "2 * o[13] - 6 * o[14]", "2 * o[13] - 3 * o[14]", "graph"),
    "The time filter": Breakage("graph/history.py", "ts == now.moment or", "False or", "prediction/test_scoring.py"),
    "The offset commit": Breakage(
        "ingest/ingestor.py",
        "before.positions | batch.positions,",
        "before.positions,",
        "connectors/test_kafka.py -k second_run",
    ),
    "The warm start": Breakage(
        "embedding/skipgram.py",
        "return self\n        after = deepcopy(self)",
        "return self\n        after = RoleVectors(*self.inputs.shape[1:], seed)",
        "embedding",
    ),
    "The window's far end": Breakage("graph/pairs.py", "heap[0].ts <= cutoff", "heap[0].ts < cutoff", "test_engine.py"),
    "Dropping duplicates": Breakage(
        "ingest/fingerprints.py", "seen.second_halves[number] == second", "False", "test_engine.py"
    ),
    "Replaying the log": Breakage(
        "runtime/recovery.py",
        "logged_events(store, pipeline.position, position, head.types)",
        "()",
        "store/test_commits.py",
    ),
    "Roles keep their ids": Breakage("roles/phi.py", "maximize=True", "maximize=False", "roles/test_assignment.py"),
    "Ties rank in the middle": Breakage(
        "prediction/metrics.py", "0.5 * (rivals ==", "0.0 * (rivals ==", "evaluation/test_protocols.py"
    ),
    "Day or month first": Breakage(
        "formats/dates.py", '.any() else "mdy"', '.any() else "dmy"', "formats/test_spellings.py"
    ),
    "Formulas are defused": Breakage("cli/export.py", '0, 0, "\'"', '0, 0, ""', "cli -k spreadsheet"),
    "The token is checked": Breakage(
        "serving/guard.py", "if self._token and", "if False and", "serving/test_api.py -k token"
    ),
}


def failing_test(copy, breakage):
    path = copy / "attrwalk_stream" / breakage.file
    source = path.read_text()
    assert source.count(breakage.right) == 1, f"{breakage.file} has changed"
    saved = shutil.copy2(path, copy / "saved")  # with its time, so that its compiled kernels count again
    path.write_text(source.replace(breakage.right, breakage.wrong))
    command = [sys.executable, "-m", "pytest", "-xq", *f"tests/{breakage.tests}".split()]
    run = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    shutil.copy2(saved, path)
    failed = re.search(r"^FAILED \S+::(\w+)", run.stdout, re.MULTILINE)
    return failed[1] if failed and run.returncode == TESTS_FAILED else None


def main():
    print_header("Broken", "The test that fails")
    with TemporaryDirectory() as scratch:
        for name in ("attrwalk_stream", "tests", "infra"):
            shutil.copytree(ROOT / name, Path(scratch, name))
        shutil.copy(ROOT / "pyproject.toml", scratch)
        missed = False
        for name, breakage in BREAKAGES.items():
            print_row(name, (test := failing_test(Path(scratch), breakage)) or "NONE")
            missed |= not test
    sys.exit(missed)


if __name__ == "__main__":
    main()

"""One file through `attrwalk run` with default settings: the time of each stage, and peak memory.

    python -m benchmarks.whole_pipeline sx-mathoverflow.txt.gz [further options of `attrwalk run`]

The limit is on the sum over the command and its children, which includes Prefect's embedded server.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

import psutil

MEMORY_LIMIT = 2**30
ATTRWALK = [sys.executable, "-m", "attrwalk_stream"]


def measured_run(arguments):
    """The command's report, its wall time, and the peak resident bytes of it alone and with its children."""
    started, alone, together = time.perf_counter(), 0, 0
    with psutil.Popen([*ATTRWALK, "run", *arguments, "--json"], stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                sizes = [process.memory_info().rss for process in (run, *run.children(recursive=True))]
                alone, together = max(alone, sizes[0]), max(together, sum(sizes))
            time.sleep(0.02)
        if run.returncode:
            sys.exit(run.returncode)
        return json.load(run.stdout), time.perf_counter() - started, alone, together


def main():
    with TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        # Compiles the kernels and makes Prefect's database, which happen once per install.
        subprocess.run([*ATTRWALK, "demo"], check=True, capture_output=True)
        report, seconds, alone, together = measured_run([*sys.argv[1:], "--store", f"{scratch}/store"])

    print(", ".join(f"{report[name]:,} {name}" for name in ("events", "nodes", "edges", "roles", "refits", "tokens")))
    stages = report["stage_seconds"]
    for name, spent in (
        *stages.items(),
        ("in all", seconds),
    ):
        print(f"{name:<24}{spent:6.1f} s")
    print(f"Peak memory: {alone / 2**20:,.0f} MiB, and {together / 2**20:,.0f} MiB with Prefect's server")
    sys.exit(together >= MEMORY_LIMIT)


if __name__ == "__main__":
    main()

"""A long synthetic stream of ever-new nodes under a window: do memory, file size and restart time level off?

python -m benchmarks.soak [EVENTS]
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from attrwalk_stream import Engine
from attrwalk_stream.store.access import back_up

BATCH, WINDOW, ACTIVE_NODES, EVENTS_PER_NEW_NODE, TOLERANCE = 20_000, 200_000, 20_000, 10, 1.2
RESTART = (
    "import sys, time; from attrwalk_stream import Engine; started = time.perf_counter();"
    "Engine.open(sys.argv[1]).close(); print(time.perf_counter() - started)"
)


def batch_at(start, rng):
    positions = np.arange(start, start + BATCH)
    src, dst = positions // EVENTS_PER_NEW_NODE - (ACTIVE_NODES * rng.random((2, BATCH)) ** 3).astype(int)
    return pd.DataFrame({"src": src, "dst": dst, "ts": positions, "id": positions})


def restart_seconds(engine, store, copy):
    engine.checkpoint()
    back_up(store, copy)
    return float(subprocess.run([sys.executable, "-c", RESTART, copy], capture_output=True, check=True).stdout)


def main(events):
    rng, readings, restarts = np.random.default_rng(0), [], []
    with TemporaryDirectory() as scratch, Engine.open(store := Path(scratch, "store"), window=WINDOW) as engine:
        for start in range(0, events, BATCH):
            engine.ingest(batch_at(start, rng))
            status, memory = engine.status(), psutil.Process().memory_info().rss
            readings.append({"memory": memory / 2**20, "file": status["store_bytes"] / 2**20, "nodes": status["nodes"]})
            if start + BATCH in (events // 2, events):
                restarts.append(restart_seconds(engine, store, Path(scratch, f"copy-{start}")))

    # Both rise and fall between checkpoints, so take the peaks of the tenth of the stream before each point.
    table, tenth = pd.DataFrame(readings), len(readings) // 10
    middle, end = (table[stop - tenth : stop].max() for stop in (len(table) // 2, len(table)))
    print(
        f"Synthetic: {events:,} events, {events // EVENTS_PER_NEW_NODE:,} nodes in all, a window of {WINDOW:,} events"
    )
    for name, point, seconds in zip(("Midpoint", "End"), (middle, end), restarts, strict=True):
        print(f"{name}: {point['memory']:,.0f} MiB of memory, {point['file']:,.0f} MiB on disk, ", end="")
        print(f"{point['nodes']:,.0f} nodes kept, restart in {seconds:.1f} s")
    sys.exit(0 if (end <= TOLERANCE * middle).all() else 1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000_000)

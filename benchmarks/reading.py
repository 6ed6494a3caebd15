"""Reads large synthetic CSV files through the file source, beside DuckDB's own reader.

python -m benchmarks.reading [MILLIONS_OF_ROWS ...]
"""

import multiprocessing
import resource
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from attrwalk_stream.connectors.files.source import FileSource
from attrwalk_stream.errors import StoreError
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.settings import Settings
from attrwalk_stream.store.access import status_of

ROWS = """
    SELECT 'u' || hash(range) % 1000000 AS src, 'u' || hash(range + 7, 1) % 1000000 AS dst, 1600000000 + {time} AS ts
    FROM range({count})
"""
TIMES = {"sorted": "range // 3", "unsorted": "hash(range, 2)::HUGEINT % 10000000"}


def write(path: Path, count: int, order: str) -> None:
    duckdb.sql(ROWS.format(count=count, time=TIMES[order])).write_csv(str(path))


def by_duckdb(path: Path) -> int:
    return sum(map(len, duckdb.read_csv(path).to_arrow_reader(2**16)))


def by_us(path: Path) -> int:
    with closing(FileSource(path, Settings(), Progress())) as source:
        return sum(len(source.next_batch().records) for _ in range(0, source.remaining, Settings().batch_size))


def measured(reader: str, path: Path) -> tuple[float, float]:
    """Return the seconds that a reader takes, and the MiB that it adds to the process's peak."""
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    globals()[reader](path)
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1_024


def seconds_to_first_commit(path: Path, store: Path) -> float:
    command = [sys.executable, "-m", "attrwalk_stream", "run", path, "--store", store, "--no-prefect"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(0.1)
            with suppress(StoreError):
                if (store / "writer").exists() and status_of(store)["events"]:
                    run.kill()
                    return time.perf_counter() - started
    raise RuntimeError("the run ended without an event")


def main(sizes: list[int]) -> None:
    processes = multiprocessing.get_context("spawn")
    for millions in sizes:
        for order in TIMES:
            with TemporaryDirectory() as folder, processes.Pool(1, maxtasksperchild=1) as pool:
                pool.apply(write, [path := Path(folder, "events.csv"), millions * 10**6, order])
                (theirs, _), (ours, added) = (pool.apply(measured, [name, path]) for name in ("by_duckdb", "by_us"))
                first = seconds_to_first_commit(path, Path(folder, "store"))
            print(
                f"{millions}M rows, {order}: {ours:.1f} s and {added:.0f} MiB; DuckDB {theirs:.1f} s; "
                f"ratio {ours / theirs:.1f}; first commit after {first:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10])

"""Each command in a process of its own, and each call of `Engine`, on a small and a larger synthetic input.

`serve` is timed by benchmarks.serving.
"""

import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from attrwalk_stream import Engine
from benchmarks.figures import Figure, repeated, timed
from benchmarks.graphs import as_events, power_law_edges

SIZES = (5_000, 200_000)
COMMANDS = {
    "run events.csv --no-prefect": None,
    "--help": 0.5,
    "status": 0.5,
    "recommend 1": 2.5,
    "score events.csv --columns src,dst,_ -o scores.csv": None,
    "export attributes -o attributes.parquet": None,
    "preview events.csv": None,
    "roles": None,
    "similar 1": None,
    "classify --labels labels.csv": None,
    "anomalies": None,
    "embed events.csv -o vectors.parquet": None,
    "match events.csv events.csv": None,
    "compare events.csv events.csv": None,
    "evaluate events.csv --protocol static --seeds 1": None,
    "evaluate events.csv --seeds 1": None,
    "sql 'SELECT count(*) FROM edges'": None,
    "backup copy": None,
    "refit": None,
    "replay": None,
    "compact": None,
    "forget 7": None,
}
"""With the most seconds that it may take on the small input."""


def commands():
    for size in SIZES:
        with TemporaryDirectory() as folder:
            as_events(power_law_edges(size, size // 10)).to_csv(Path(folder, "events.csv"), index=False)
            Path(folder, "labels.csv").write_text("".join(f"{node},{'ab'[node % 2]}\n" for node in range(40)))
            for line, most in COMMANDS.items():
                command = [sys.executable, "-m", "attrwalk_stream", *shlex.split(line)]
                seconds = timed(lambda c=command: subprocess.run(c, cwd=folder, check=True, capture_output=True))[0]
                yield Figure(f"Seconds for `{line}`, {size:,} events", seconds, most=most if size == SIZES[0] else None)


def calls():
    for size in SIZES:
        events, engine = as_events(power_law_edges(size, size // 10)), Engine.open()
        engine.ingest(events)
        asked = {
            "score of one pair": lambda e=engine: e.score({"src": ["1"], "dst": ["2"]}),
            "recommend": lambda e=engine: e.recommend("1"),
            "recommend, explained": lambda e=engine: e.recommend("1", explain=True),
            **{name: getattr(engine, name) for name in ("attributes", "roles", "embeddings", "edges", "status")},
        }
        for name, call in asked.items():
            yield Figure(f"Milliseconds for `Engine`'s {name}, {size:,} events", 1_000 * repeated(call))

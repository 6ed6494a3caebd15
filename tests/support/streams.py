"""Small ways to write streams and to compare engines."""

import json

import numpy as np
import pandas as pd

from attrwalk_stream import Engine
from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.records import stream_events
from attrwalk_stream.runtime.handles import coordinator_of


def script(text, start=1):
    """`+a-b` adds an edge and `-a-b` deletes it. Times count up, unless given as in `+a-b@5`."""
    rows = []
    for ts, word in enumerate(text.split(), start):
        pair, _, at = word[1:].partition("@")
        src, dst = pair.split("-")
        rows.append({"src": src, "dst": dst, "ts": int(at or ts), "op": "add" if word[0] == "+" else "delete"})
    return pd.DataFrame(rows)


def engine_after(events, **settings):
    engine = Engine.open(**settings)
    engine.ingest(script(events) if isinstance(events, str) else events, sort=False)
    return engine


def edge_set(engine):
    return {"-".join(sorted(pair)) for pair in engine.edges()[["src", "dst"]].to_numpy()}


def messy_stream(events=6_000, nodes=150, seed=0):
    """Skewed degrees, shared timestamps, deletes, self loops, late events, and ids that repeat."""
    rng = np.random.default_rng(seed)
    src, dst = (rng.random((2, events)) ** 2 * nodes).astype(int)
    ts = np.cumsum(rng.random(events) < 0.3) - (rng.random(events) < 0.03) * rng.integers(400, size=events)
    op = np.where(rng.random(events) < 0.15, "delete", "add")
    frame = pd.DataFrame({"src": src, "dst": dst, "ts": ts, "op": op, "weight": rng.random(events)})
    frame["id"] = frame.index
    resent = np.maximum(frame.index - (rng.random(events) < 0.02) * rng.integers(900, size=events), 0)
    return frame.iloc[resent].reset_index(drop=True)


def results(engine, ignored=()):
    """Everything that a user can see of the model."""
    nodes = engine.roles().reset_index()["node"]
    pairs = pd.DataFrame({"src": [*nodes, "stranger"], "dst": [nodes[0], *np.roll(nodes, 1)]})
    status = {
        name: value for name, value in engine.status().items() if name not in ("store_bytes", "positions", *ignored)
    }
    return {
        "attributes": engine.attributes(),
        "roles": engine.roles(),
        "embeddings": engine.embeddings(),
        "edges": engine.edges(),
        "scores": pd.DataFrame(engine.score(pairs)),
        "scores at the newest time": pd.DataFrame(engine.score(pairs.assign(ts=status["newest"]))),
        "recommendations": engine.recommend(nodes[0], kind="src" if engine.settings.bipartite else None),
        "status": pd.DataFrame([status]),
    }


def assert_same_results(first, second, ignored=()):
    for (name, ours), theirs in zip(results(first, ignored).items(), results(second, ignored).values(), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True, obj=name)


def send_json(engine, records, *, is_last=True):
    """Hands records to an engine as one batch of a stream. Text is sent as it is."""
    coordinator = coordinator_of(engine)
    values = [(record if isinstance(record, str) else json.dumps(record)).encode() for record in records]
    raw = JsonReader({}).read(values, position=list(range(len(values))))
    events, clock = stream_events(raw, engine.settings, coordinator.ingestor.clock)
    coordinator.consume(Batch(events, clock, "a test", is_stream=True, is_last=is_last, lag=int(not is_last)))

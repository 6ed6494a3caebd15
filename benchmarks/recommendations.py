"""What users of `recommend` get: hits@10 beside recency and popularity, and how much the candidates miss.

    python -m benchmarks.recommendations [--validation] [STREAM …]

The live engine reads each stream. Just before sampled events of its last 15%, it recommends for the event's
source; with `new_only`, before events whose link is new. Self loops are never recommended, and not sampled.
"""

import logging
import sys

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import Engine
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.runtime.event_stream import load
from benchmarks.streams import STREAMS, path_of, print_header, print_row, settings_of

K, SAMPLED, SCORED_WHOLE_EVERY, OVERLAP_FLOOR = 10, 1_000, 8, 0.95


def baselines(events, source, left_out):
    """The top k by recency (own partners, then whoever last received) and by popularity."""
    backwards = events.dst[::-1]
    by_recency = pd.unique(np.append(backwards[events.src[::-1] == source], backwards[:50_000]))
    by_popularity = np.argsort(-np.bincount(events.dst), kind="stable")
    return [nodes[~np.isin(nodes, left_out)][:K] for nodes in (by_recency, by_popularity)]


def scoring_everyone(engine, stream, ids, earlier, source, left_out):
    """The scores of the true top k, among all nodes of the destinations' kind."""
    nodes = np.unique([earlier.src, earlier.dst])
    nodes = np.setdiff1d(nodes[stream.frame.kinds[nodes] == stream.frame.kinds[earlier.dst[0]]], left_out)
    return np.sort(engine.score(pd.DataFrame({"src": ids[source], "dst": ids[nodes]})))[-K:]


def measure(name, on_validation):
    stream = load(path_of(name), settings_of(name))
    events, ids, rng = stream.events, np.array(stream.nodes.ids), np.random.default_rng(0)
    tests = Split.of(stream, on_validation).tests
    tests = tests[events.src[tests] != events.dst[tests]]
    firsts = np.intersect1d(tests, np.unique(stream.pair_keys(events.src, events.dst), return_index=True)[1])
    samples = [rng.choice(some, min(SAMPLED, len(some)), replace=False) for some in (tests, firsts)]
    asked = sorted((event, new_only) for new_only, some in zip((False, True), samples, strict=True) for event in some)

    engine, rows, done = Engine.open(**settings_of(name)), [], 0
    table = pa.table({"src": ids[events.src], "dst": ids[events.dst], "ts": stream.clock.column(events.ts)})
    for number, (event, new_only) in enumerate(asked):
        earlier, source = events.between(0, np.searchsorted(events.ts, events.ts[event])), events.src[event]
        engine.ingest(table[done : earlier.size])
        done = earlier.size
        best = engine.recommend(ids[source], K, kind="src" if stream.settings.bipartite else None, new_only=new_only)
        left_out = np.append(earlier.dst[(earlier.src == source) & new_only], source)
        recency, popularity = (events.dst[event] in nodes for nodes in baselines(earlier, source, left_out))
        row = {"new_only": new_only, "ours": ids[events.dst[event]] in set(best["node"])}
        if number % SCORED_WHOLE_EVERY == 0:
            top = scoring_everyone(engine, stream, ids, earlier, source, left_out)
            row["overlap"] = (best["score"] >= top[0]).sum() / len(top)
        rows.append(row | {"recency": recency, "popularity": popularity})
    return pd.DataFrame(rows).groupby("new_only")


def main():
    logging.getLogger("attrwalk_stream").setLevel(logging.ERROR)
    missed = []
    print_header("Data", "Links", "Events", "Ours", "Recency", "Popularity", "Share of the full top 10")
    for name in [name for name in sys.argv[1:] if name != "--validation"] or STREAMS:
        for new_only, rows in measure(name, "--validation" in sys.argv):
            mean, links = rows.mean(), "new only" if new_only else "any"
            shares = (f"{100 * mean[column]:.1f}%" for column in ("ours", "recency", "popularity", "overlap"))
            print_row(name, links, f"{len(rows):,}", *shares)
            if mean["ours"] <= max(mean["recency"], mean["popularity"]) or mean["overlap"] < OVERLAP_FLOOR:
                missed.append(f"{name}, {links}")
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()

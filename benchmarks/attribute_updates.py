"""Updating every attribute for 1,000 new edges in a graph of a million, beside ORCA's recount.

python -m benchmarks.attribute_updates
"""

import sys
from time import perf_counter

import numpy as np

from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import advance
from attrwalk_stream.graph.orbits import all_orbits
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.roles.columns import chosen_columns
from attrwalk_stream.settings import Settings
from benchmarks.graphs import power_law_edges
from tests.oracles import orca

EDGES, NODES, BATCH, BATCHES = 1_000_000, 100_000, 1_000, 20
REQUIRED_RATIO = 300


def timed(work, *arguments):
    started = perf_counter()
    result = work(*arguments)
    return perf_counter() - started, result


def main():
    edges = power_law_edges(EDGES + BATCH * BATCHES, NODES)
    src, dst = np.ascontiguousarray(edges.T, np.int32)
    events = Events.adding(src, dst, np.arange(len(src)))
    graph, kinds = Graph(False, chosen_columns(Settings())), np.zeros(NODES, np.int32)

    def update(start, stop):
        step = graph.apply(events.between(start, stop), kinds, NO_WINDOW)
        advance(graph.history.past, step, 0, step.events.size, 0)

    update(0, EDGES)
    all_orbits(graph.graphlets)  # loads its kernels
    updates = np.array([timed(update, start, start + BATCH)[0] for start in range(EDGES, len(edges), BATCH)])
    reading, ours = timed(all_orbits, graph.graphlets)
    recount, theirs = timed(orca, range(len(graph)), edges)
    agree = np.array_equal(ours.astype(np.int32), theirs.astype(np.int32))  # ORCA wraps at 32 bits

    print(f"Synthetic power-law graph: {len(graph):,} nodes, {len(edges):,} edges, top degree {ours[:, 0].max():,}")
    print(f"ORCA's recount, without its wrapper: {recount:.1f} s; counts {'agree' if agree else 'DIFFER'}")
    for name, seconds in (
        (f"Update for {BATCH:,} edges, mean of {BATCHES}", updates.mean()),
        ("  the fastest", updates.min()),
        ("  the slowest", updates.max()),
        ("Update, then derive all orbits of all nodes", updates.mean() + reading),
    ):
        print(f"{name:<45}{1_000 * seconds:7.1f} ms {recount / seconds:7,.0f}×")
    sys.exit(0 if agree and recount / updates.mean() >= REQUIRED_RATIO else 1)


if __name__ == "__main__":
    main()

"""Counting graphlets: beside ORCA, on a star, and on Ray."""

import numpy as np

from attrwalk_stream import Engine, on_ray
from attrwalk_stream.graph.bulk import count_all
from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import advance
from attrwalk_stream.graph.orbits import all_orbits
from attrwalk_stream.graph.pairs import NO_WINDOW
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.roles.columns import chosen_columns
from attrwalk_stream.settings import Settings
from attrwalk_stream.static.inputs import network_of
from benchmarks.figures import Figure, repeated, timed
from benchmarks.graphs import as_events, power_law_edges
from benchmarks.streams import DATA
from tests.support.oracles import orca
from tests.support.ray_cluster import ray_cluster

BATCH, BATCHES = 1_000, 20


def structure_of(edges):
    return Structure.after(Events.adding(*edges.T), edges.max() + 1, undirected=True)


def recount(edges, ours):
    """ORCA's seconds, without its wrapper."""
    seconds, theirs = timed(orca, range(len(ours)), edges)
    assert np.array_equal(ours.astype(np.int32), theirs.astype(np.int32))  # ORCA wraps at 32 bits
    return seconds


def orbits():
    yale = np.column_stack(network_of(DATA / "static/socfb-Yale4.mtx").structure.edges[:2])
    for name, edges in (("1M edges", power_law_edges(10**6, 10**5)), ("socfb-Yale4", yale)):
        ours = repeated(lambda edges: all_orbits(structure_of(edges).graphlets), edges)
        theirs = recount(edges, all_orbits(structure_of(edges).graphlets))
        yield Figure(f"All orbits of {name}, times ORCA", theirs / ours, f"{np.median(ours):.2f} s; {theirs:.1f} s", 5)


def updates():
    edges = power_law_edges(10**6 + BATCH * BATCHES, 10**5)
    events = Events.adding(*edges.T, np.arange(len(edges)))
    graph, kinds = Graph(False, chosen_columns(Settings())), np.zeros(10**5, np.int32)

    def update(start, stop):
        step = graph.apply(events.between(start, stop), kinds, NO_WINDOW)
        advance(graph.history.past, step, 0, step.events.size, 0)

    update(0, 10**6)
    ours = np.array([timed(update, start, start + BATCH)[0] for start in range(10**6, len(edges), BATCH)])
    theirs = recount(edges, all_orbits(graph.graphlets))
    note = f"{1_000 * np.median(ours):.0f} ms; {theirs:.1f} s"
    yield Figure("The kept counts after 1,000 new edges into 1M, times ORCA's recount", theirs / ours, note, 500)


def star():
    events, engine = as_events(np.column_stack([1 + np.arange(10**6), np.zeros(10**6, int)])), Engine.open()
    quarters = [timed(engine.ingest, events[start : start + 250_000])[0] for start in range(0, 10**6, 250_000)]
    assert engine.attributes().loc["0", "orbit_7"] == 10**6 * (10**6 - 1) * (10**6 - 2) // 6
    note = ", ".join(f"{seconds:.1f}" for seconds in quarters) + " s"
    yield Figure(
        "A star of 1M leaves: its last quarter's time over its second's", quarters[3] / quarters[1], note, most=1.5
    )


def celebrities():
    """Each fan follows the same two."""
    events = as_events(np.column_stack([2 + np.arange(400_000) // 2, np.arange(400_000) % 2]))
    yield Figure(
        "Events a second, 200,000 fans of two celebrities", len(events) / timed(Engine.open().ingest, events)[0]
    )


def ray():
    lists, seconds, counts = structure_of(power_law_edges(10**7, 10**6)).lists, [], []
    for workers in (1, 2):
        with ray_cluster(workers) as cluster, on_ray(cluster.address):
            counts.append(count_all(lists))
            seconds.append(np.array([timed(count_all, lists)[0] for _ in range(3)]))
    assert all(map(np.array_equal, *counts, strict=False))
    note = "{:.1f} s; {:.1f} s".format(*np.median(seconds, axis=1)[::-1])
    yield Figure("Counting 10M edges on two one-core Ray workers, times one", seconds[0] / seconds[1], note, 1.5)

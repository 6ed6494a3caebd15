"""Runs one peer on an edge list, in the peers' own environment (see peers.py), and prints the seconds that it took.

peer.py NAME GRAPH.npz VECTORS.npy [OPTION ...]
"""

import sys
from tempfile import NamedTemporaryFile
from time import perf_counter

import numpy as np


def pecanpy(edges, nodes, p=1, q=1):
    from pecanpy.pecanpy import FirstOrderUnweighted, SparseOTF

    graph = (FirstOrderUnweighted if p == q == 1 else SparseOTF)(p=p, q=q, workers=2, verbose=False)
    with NamedTemporaryFile() as file:
        np.savetxt(file.name, edges, "%d", "\t")
        graph.read_edg(file.name, weighted=False, directed=False)
    started, vectors = perf_counter(), np.zeros((nodes, 128), np.float32)
    vectors[list(map(int, graph.nodes))] = graph.embed(dim=128, num_walks=10, walk_length=80, window_size=10)
    return perf_counter() - started, vectors


def karateclub(edges, nodes):
    import networkx as nx
    from karateclub import Role2Vec

    graph = nx.empty_graph(nodes)
    graph.add_edges_from(edges.tolist())
    started, model = perf_counter(), Role2Vec(workers=2)
    model.fit(graph)
    return perf_counter() - started, model.get_embedding()


def dynnode2vec(edges, _, snapshots):
    import networkx as nx
    from dynnode2vec import DynNode2Vec

    stops = np.linspace(0, len(edges), int(snapshots) + 1)[1:].astype(int)
    graphs = [nx.Graph([(a, b) for a, b in edges[:stop].tolist() if a != b]) for stop in stops]
    started = perf_counter()
    embeddings = DynNode2Vec(parallel_processes=2).compute_embeddings(graphs)
    return perf_counter() - started, embeddings[-1].vectors


if __name__ == "__main__":
    name, given, output, *bias = sys.argv[1:]
    with np.load(given) as graph:
        seconds, vectors = globals()[name](graph["edges"], int(graph["nodes"]), *map(float, bias))
    np.save(output, vectors)
    print(seconds)

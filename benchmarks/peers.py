"""Role2Vec beside PecanPy and karateclub, on the same remaining half of a graph.

The peers need older libraries, and so an environment of their own:

    uv venv peers --python 3.11
    uv pip install --python peers 'numpy<2' 'pandas<2.3' 'scipy<1.14' networkx gensim scikit-learn tqdm \\
        python-louvain pygsp python-Levenshtein numba numba-progress nptyping click six decorator
    uv pip install --python peers --no-deps karateclub pecanpy dynnode2vec
    PEERS_PYTHON=peers/bin/python python -m benchmarks.peers [parity speed]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

from attrwalk_stream import Role2Vec
from attrwalk_stream.static.holdout import Holdout
from attrwalk_stream.static.inputs import network_of
from benchmarks.static_links import GRAPHS
from benchmarks.streams import DATA, print_header, print_row

PARITY = {"inf-USAir97": (1, 1), "ia-radoslaw-email": (0.5, 2), "web-EPA": (2, 0.5)}
SEEDS, MOST_GAP, LEAST_RATIO = 5, 0.01, 20


def peer(name, network, *options):
    return peer_on(name, np.column_stack(network.structure.edges[:2]), len(network), *options)


def peer_on(name, edges, nodes, *options):
    """Its seconds, without start-up, and its vectors by node."""
    with TemporaryDirectory() as folder:
        given, output = Path(folder, "graph.npz"), Path(folder, "vectors.npy")
        np.savez(given, edges=edges, nodes=nodes)
        command = [
            os.environ["PEERS_PYTHON"],
            Path(__file__).with_name("peer.py"),
            name,
            given,
            output,
            *map(str, options),
        ]
        return float(subprocess.check_output(command).split()[-1]), np.load(output)


def auc(holdout, vectors, operator="mean"):
    return holdout.judged(holdout.combined(np.asarray(vectors), operator))["auc"]


def parity():
    print_header("Graph", "p, q", "Mean: ours", "PecanPy", "Hadamard: ours", "PecanPy")
    gaps = []
    for name, (p, q) in PARITY.items():
        network, rows = network_of(DATA / GRAPHS[name][0]), []
        for seed in range(SEEDS):
            holdout = Holdout.of(network, seed)
            ours = Role2Vec(phi="identity", p=p, q=q, dimensions=128, seed=seed).fit_transform(holdout.remaining)
            both = ours, peer("pecanpy", holdout.remaining, p, q)[1]
            rows.append([auc(holdout, vectors, operator) for operator in ("mean", "hadamard") for vectors in both])
        means = np.mean(rows, axis=0)
        gaps += np.abs(means[::2] - means[1::2]).tolist()
        print_row(name, f"{p}, {q}", *(f"{value:.3f}" for value in means))
    return max(gaps) <= MOST_GAP


def speed():
    """Timed on the whole graph, ours from a table of ids; the AUC is from its remaining half."""
    path = DATA / GRAPHS["soc-anybeat"][0]
    table, network = pd.read_csv(path, names=["src", "dst"]), network_of(path)
    holdout, times = Holdout.of(network, 0), []
    for _ in range(6):
        started = perf_counter()
        Role2Vec().fit(table)
        times.append(perf_counter() - started)
    ours, our_auc = np.median(times[1:]), auc(holdout, Role2Vec().fit_transform(holdout.remaining))
    print_header("Fit on soc-anybeat", "Seconds", "Times ours", "AUC")
    print_row("Role2Vec", f"{ours:.2f} (the first, with imports: {times[0]:.2f})", 1, f"{our_auc:.3f}")
    is_ahead = True
    for name in ("pecanpy", "karateclub"):
        seconds, their_auc = peer(name, network)[0], auc(holdout, peer(name, holdout.remaining)[1])
        print_row(name, f"{seconds:.1f}", f"{seconds / ours:.0f}", f"{their_auc:.3f}")
        is_ahead &= seconds >= LEAST_RATIO * ours and our_auc >= their_auc
    return is_ahead


if __name__ == "__main__":
    passed = [job() for job in (parity, speed) if job.__name__ in sys.argv[1:] or not sys.argv[1:]]
    sys.exit(not all(passed))

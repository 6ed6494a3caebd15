"""Runs MIDAS-R or Snap ML on events, in the peer's own environment (see fraud.py), and prints its CPU seconds.

fraud_peer.py NAME EVENTS.npy RESULT.npy [WINDOW]

An event is a row of source, destination, time and weight.
"""

import sys
from time import process_time

import numpy as np

SNAP_BATCH = 128
LONGEST_PATH_SECONDS = 30 * 86_400
"""As ours. With 150 days, its searches did not finish on AMLSim in 100 seconds."""


def midas(events):
    """With its defaults, which are the paper's, and a tick for each distinct time."""
    from aberrant.model.graph import MIDAS

    model, scores = MIDAS(use_relational=True, seed=0), np.zeros(len(events))
    ticks = 1 + np.unique(events[:, 2], return_inverse=True)[1]
    for at, row in enumerate(np.column_stack([events[:, :2], ticks]).astype(int)):
        event = dict(zip(("src", "dst", "t"), row.tolist(), strict=True))
        scores[at] = model.score_one(event)
        model.learn_one(event)
    return scores


def snap(events, window):
    """Fans, degrees, scatter-gather, cycles in time and each end's statistics of weights, over one window.

    It takes small batches, as in its paper, and so also sees each event itself and the rest of its batch.
    """
    from snapml import GraphFeaturePreprocessor

    model, patterns = GraphFeaturePreprocessor(), ("vertex_stats", "fan", "degree", "scatter-gather", "temp-cycle")
    windows = dict.fromkeys(patterns, True) | {f"{name}_tw": int(window) for name in patterns}
    windows |= {f"{name}_tw": int(min(window, LONGEST_PATH_SECONDS)) for name in ("scatter-gather", "temp-cycle")}
    model.set_params(windows | {"num_threads": 1, "vertex_stats_cols": [3, 4], "vertex_stats_feats": list(range(11))})
    edges = np.column_stack([np.arange(len(events)), events])
    parts = (model.transform(edges[at : at + SNAP_BATCH]) for at in range(0, len(edges), SNAP_BATCH))
    return np.concatenate([part[:, edges.shape[1] :].astype(np.float32) for part in parts])


if __name__ == "__main__":
    name, given, output, *options = sys.argv[1:]
    events, started = np.load(given), process_time()
    result = globals()[name](events, *map(float, options))
    print(process_time() - started)
    np.save(output, result)

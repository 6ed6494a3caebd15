"""Anomalies, features and labels on labelled events, beside MIDAS-R and Snap ML. The peers need their own environments:

uv venv midas && uv pip install --python midas aberrant
uv venv snap --python 3.12 && uv pip install --python snap snapml
export MIDAS_PYTHON=midas/bin/python SNAP_PYTHON=snap/bin/python OMP_NUM_THREADS=1
python -m benchmarks.fraud [darpa bitcoin amlsim laundering cases speed]
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from attrwalk_stream import Engine, evaluate, tasks
from attrwalk_stream.evaluation.labels import trained_trees
from attrwalk_stream.evaluation.split import CUTS
from benchmarks.payments import DAY, START, payments
from benchmarks.streams import DATA

FOLDER = DATA / "labelled-events"
SEEDS, SNAP_WINDOWS = range(3), (30, 150)
SNAP_SECONDS = 40


def peer(name, events, *options, timeout=None):
    """Its CPU seconds, and its result by event. Times must be in seconds."""
    src, dst = pd.factorize(pd.concat([events["src"], events["dst"]]))[0].reshape(2, -1)
    columns = [src, dst, events["ts"] - events["ts"].min(), events.get("weight", np.ones(len(src)))]
    with TemporaryDirectory() as folder:
        given, output = Path(folder, "events.npy"), Path(folder, "result.npy")
        np.save(given, np.column_stack(columns).astype(float))
        script = Path(__file__).with_name("fraud_peer.py")
        command = [os.environ[f"{name.upper()}_PYTHON"], script, name, given, output, *map(str, options)]
        return float(subprocess.check_output(command, timeout=timeout).split()[-1]), np.load(output)


def ranked(labels, scores):
    return {"AUC": roc_auc_score(labels, scores), "AP": average_precision_score(labels, scores)}


def without_labels(events, labels, parts):
    with Engine.open(bipartite=False) as engine:
        for first in range(0, len(events), 100_000):
            engine.ingest(events[first : first + 100_000])
        scores = {"ours": tasks.anomalies(engine, every_event=True)["score"].to_numpy()}
    scores["MIDAS-R"] = peer("midas", events)[1]
    rows = {
        (part, name): ranked(labels[rows], own[rows]) for part, rows in parts.items() for name, own in scores.items()
    }
    return pd.DataFrame(rows).T


def darpa():
    """The ten events of 32 July are left out. See docs/fraud.md for how the score was chosen."""
    events = pd.read_csv(FOLDER / "darpa_original.csv.gz", names=["src", "dst", "ts", "attack"])
    events["ts"] = pd.to_datetime(events["ts"], format="%m/%d/%Y-%H:%M", errors="coerce")
    events = events.dropna().sort_values("ts", kind="stable")
    events["ts"], labels = events["ts"].dt.as_unit("s").astype(int), (events.pop("attack") != "-").to_numpy()
    return without_labels(events, labels, {"all": slice(None), "second half": slice(len(events) // 2, None)})


def bitcoin():
    """With ratings, each event's weight is its rating, which only later events' features read."""
    table = pd.read_csv(FOLDER / "ml_bitcoinotc.csv").rename(columns={"u": "src", "i": "dst"})
    events, is_test = (
        table[["src", "dst", "ts", "label"]],
        table["ts"] > np.quantile(table["ts"], CUTS[1], method="lower"),
    )
    found = without_labels(events.drop(columns="label"), table["label"].to_numpy(), {"no labels": is_test.to_numpy()})
    ratings = pd.read_csv(DATA / "temporal/soc-sign-bitcoinotc.csv", names=["src", "dst", "weight", "ts"])
    assert pd.factorize(ratings["dst"])[0].tolist() == pd.factorize(events["src"])[0].tolist()
    trials = {
        "labels": (events, {}),
        "labels 30 days late": (events, {"label_delay": 30 * DAY}),
        "labels, earlier ratings": (events.assign(weight=ratings["weight"]), {}),
    }
    for name, (source, options) in trials.items():
        results = evaluate(source, protocol="labels", label="label", **options).results
        for model, rows in results.groupby("model", sort=False):
            found.loc[(name, model), ["AP", "AUC", "precision at 100"]] = rows["value"].to_numpy()
    return found


def amlsim_events():
    """A step is a day. An event is a case if both its ends are marked as fraud."""
    events = pd.read_csv(FOLDER / "amlsim-transactions.csv", header=0, names=["src", "dst", "weight", "ts"])
    is_fraud = pd.read_csv(FOLDER / "amlsim-nodes.csv", index_col="nodeid")["isFraud"] == 1
    return events.assign(ts=START + DAY * events["ts"]), is_fraud


def amlsim():
    """The same trees on each set of features and the event's amount. Snap ML's window is best chosen on validation."""
    events, is_fraud = amlsim_events()
    labels, ts = is_fraud[events["src"]].to_numpy() & is_fraud[events["dst"]].to_numpy(), events["ts"].to_numpy()
    first, second = np.quantile(ts, CUTS, method="lower")
    parts = {"validation": (ts <= first, (first < ts) & (ts <= second)), "test": (ts <= second, ts > second)}
    tables = {"amount alone": np.zeros((len(ts), 0)), "ours": tasks.features(events).filter(regex="^f_").to_numpy()}
    tables |= {f"Snap ML, {days} days": peer("snap", events, days * DAY)[1] for days in SNAP_WINDOWS}
    rows = {}
    for name, table in tables.items():
        table = np.column_stack([table, events["weight"]]).astype(np.float32)
        for part, (known, judged) in parts.items():
            scores = (trained_trees(table[known], labels[known], seed).predict(table[judged]) for seed in SEEDS)
            rows[part, name] = pd.DataFrame(ranked(labels[judged], own) for own in scores).mean()
    return pd.DataFrame(rows).T.sort_index(level=0, sort_remaining=False)


def found_in(events, guilty):
    """The share of the planted accounts in one list of twice their number, and in such a list of their own type."""
    with Engine.open() as engine:
        engine.ingest(events)
        listed = tasks.anomalies(engine, budget=2 * len(guilty))
        found = {"planted": len(guilty), "listed": len(listed), "one list": guilty.index.isin(listed["node"]).mean()}
        for pattern, own in guilty.groupby(guilty):
            found[pattern] = own.index.isin(tasks.anomalies(engine, 2 * len(own), types=pattern)["node"]).mean()
    return found


def laundering():
    """Synthetic. The detectors were chosen on seeds 100 and 101. Honest purchases are about 25, and salaries 2,400."""
    rows = {
        (amount, seed): found_in(*payments(seed, typical_amount=amount)) for amount in (2_000, 50) for seed in SEEDS
    }
    with Engine.open() as engine:
        engine.ingest(payments(0, count=0)[0])
        listed = [len(tasks.anomalies(engine, budget=1_000, last=last)) for last in (None, "1d")]
    print("Without laundering, {} accounts are listed in 60 days, and {} on the last".format(*listed))
    return pd.DataFrame(rows).T


def cases(known=50):
    """AMLSim's other fraud accounts, ranked from a few confirmed ones."""
    events, is_fraud = amlsim_events()
    degree, rows = pd.concat([events["src"], events["dst"]]).value_counts(), {}
    for seed in SEEDS:
        confirmed = is_fraud[is_fraud & is_fraud.index.isin(degree.index)].sample(known, random_state=seed).index
        found = tasks.classify(events, confirmed.tolist())
        nodes = found["node"].astype(int)
        rows["classify", seed] = ranked(is_fraud[nodes], found["confidence"]) | {"chance": is_fraud[nodes].mean()}
        rows["number of events", seed] = ranked(is_fraud[nodes], degree[nodes])
    return pd.DataFrame(rows).T.groupby(level=0).mean()


def speed():
    """Events a CPU second, from a table to features in memory. Snap ML has one window, and we have three at once.

    Its figure is empty where it did not finish in `SNAP_SECONDS`.
    """
    college = pd.read_csv(DATA / "temporal/CollegeMsg.txt.gz", sep=" ", names=["src", "dst", "ts"])
    streams, rows = {"AMLSim": amlsim_events()[0], "synthetic payments": payments(0)[0], "CollegeMsg": college}, {}
    tasks.features(college[:5_000])  # loads the kernels
    for name, events in streams.items():
        with TemporaryDirectory() as folder:
            with Engine.open() as engine:
                engine.ingest(events[:10_000])
                engine.save_model(model := Path(folder, "model.npz"))
            seconds = {}
            for column, options in (("ours", {}), ("ours, saved model", {"model": model})):
                started = process_time()
                tasks.features(events, **options)
                seconds[column] = process_time() - started
        for days in (30, 1):
            with suppress(subprocess.TimeoutExpired):
                seconds[f"Snap ML, {days} d"] = peer("snap", events, days * DAY, timeout=SNAP_SECONDS)[0]
        rows[name] = len(events) / pd.Series(seconds)
        print(name, rows[name].round().to_dict(), file=sys.stderr, flush=True)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    for job in (darpa, bitcoin, amlsim, laundering, cases, speed):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{job.__name__}\n{job().round(3).to_string()}", flush=True)

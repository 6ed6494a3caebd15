"""What roles are good for: labels, alignment, whole graphs, anomalies and space. The tests hold the required figures.

python -m benchmarks.role_tasks [airports cora hospital matching mutag anomalies space]
"""

import sys
from itertools import permutations
from zipfile import ZipFile

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score, train_test_split
from sklearn.svm import SVC

from attrwalk_stream import Engine, Role2Vec, tasks
from attrwalk_stream.analysis.classification import scaled
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.logistic import trained_classifier
from benchmarks.graphs import power_law_edges
from benchmarks.streams import DATA

REGIONS = ("brazil", "europe", "usa")


def accuracy(found, labels):
    return float((found.set_index("node")["label"][labels.index] == labels).mean())


def degree_alone(graph, labels, target, wanted):
    """The same classifier on the degree, scaled as `classify` scales."""
    taught, asked = (
        pd.DataFrame(scaled(np.log1p(one.attributes["degree"])[:, None], target is not graph), one.index)
        for one in (graph, target)
    )
    return (trained_classifier(taught.loc[labels.index], labels).predict(asked.loc[wanted.index]) == wanted).mean()


def on_splits(graph, labels, runs):
    """Mean accuracy over 70/30 splits."""
    rows = []
    for seed in range(runs):
        known, wanted = train_test_split(labels, test_size=0.3, random_state=seed)
        model = Role2Vec(seed=seed).fit(graph)
        vectors = model.transform(graph)
        on_vectors = LogisticRegression(max_iter=1_000).fit(vectors.loc[known.index], known)
        rows.append(
            {
                "classify": accuracy(tasks.classify(graph, known, model=model), wanted),
                "vectors": on_vectors.score(vectors.loc[wanted.index], wanted),
                "degree": degree_alone(graph, known, graph, wanted),
            }
        )
    return pd.DataFrame(rows).mean()


def airports(data=DATA, runs=20):
    graphs = {name: network_of(data / f"labelled/{name}-airports.edgelist") for name in REGIONS}
    labels = {
        name: pd.read_csv(data / f"labelled/labels-{name}-airports.txt", sep=" ", dtype=str, index_col=0)["label"]
        for name in REGIONS
    }
    rows = {name: on_splits(graphs[name], labels[name], runs) for name in REGIONS}
    for a, b in permutations(REGIONS, 2):
        rows[f"{a} → {b}"] = {
            "classify": accuracy(tasks.classify(graphs[a], labels[a], graphs[b]), labels[b]),
            "degree": degree_alone(graphs[a], labels[a], graphs[b], labels[b]),
        }
    return pd.DataFrame(rows).T


def cora(data=DATA, runs=5):
    with ZipFile(data / "labelled/cora.zip") as archive:
        cites = pd.read_csv(archive.open("cora/cora.cites"), sep="\t", names=["dst", "src"])
        words = pd.read_csv(archive.open("cora/cora.content"), sep="\t", header=None, index_col=0).rename(str)
    labels = words.pop(words.columns[-1])
    graphs = {"structure": network_of(cites), "with words": network_of(cites, words)}
    return pd.DataFrame({name: on_splits(graph, labels, runs) for name, graph in graphs.items()}).T


def hospital(data=DATA):
    """Days are 24 hours, from the first contact on and back from the last."""
    path, names = data / "temporal/detailed_list_of_contacts_Hospital.dat.gz", ["ts", "src", "dst", "a", "b"]
    contacts = pd.read_csv(path, sep="\t", names=names, dtype={"src": str, "dst": str})
    status = pd.Series([*contacts["a"], *contacts["b"]], [*contacts["src"], *contacts["dst"]]).groupby(level=0).first()
    days = contacts["ts"] < contacts["ts"].min() + 86_400, contacts["ts"] > contacts["ts"].max() - 86_400
    first, last = (network_of(contacts[day]) for day in days)
    known, wanted = status[first.index], status[last.index]
    return pd.Series(
        {
            "classify": accuracy(tasks.classify(first, known, last), wanted),
            "degree": degree_alone(first, known, last, wanted),
            "the first day's commonest label": (wanted == known.mode()[0]).mean(),
            "people on the last day": len(wanted),
        }
    )


def matching(data=DATA, runs=5):
    """The share of nodes found again in a copy with new ids, in a new order, that lacks some edges."""
    edges = np.column_stack(network_of(data / "temporal/ia-radoslaw-email.edges").structure.edges[:2])
    nodes, shares = edges.max() + 1, {}
    for removed in (0.01, 0.1):
        found = []
        for rng in map(np.random.default_rng, range(runs)):
            names = rng.permutation(nodes)
            pairs = tasks.match(edges, names[rng.permutation(edges)[round(removed * len(edges)) :]])
            found.append((names[pairs["node"].astype(int)] == pairs["match"].astype(int)).sum() / nodes)
        shares[f"{removed:.0%} removed"] = np.mean(found)
    return pd.Series(shares)


def mutag(data=DATA, runs=10):
    """Ten-fold cross-validation of an SVM on the structure alone, with its penalty chosen within each fold."""
    edges, graph_of, classes = (
        np.loadtxt(data / f"labelled/MUTAG/MUTAG_{part}.txt", int, delimiter=",")
        for part in ("A", "graph_indicator", "graph_labels")
    )
    vectors = tasks.graph_vectors([edges[graph_of[edges[:, 0] - 1] == 1 + at] for at in range(len(classes))])
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=runs, random_state=0)
    svm = GridSearchCV(SVC(), {"C": [1, 10, 100]})
    return pd.Series({"accuracy": cross_val_score(svm, vectors.to_numpy(), classes, cv=folds).mean()})


def with_injections(events, seed):
    """300 synthetic links between random known nodes, and 10 nodes that write to 30 such within ten minutes."""
    rng, rows = np.random.default_rng(seed), []
    for name, count, size in (("random links", 300, 1), ("fan-out", 10, 30)):
        for at in rng.integers(len(events) // 2, len(events), count):
            src, *others = rng.choice(np.unique(events[["src", "dst"]][:at]), 1 + size, replace=False)
            rows += [(src, dst, events["ts"][at] + rng.integers(600), name) for dst in others]
    injected = pd.DataFrame(rows, columns=["src", "dst", "ts", "injected"])
    return pd.concat([events, injected]).sort_values("ts", kind="stable", ignore_index=True)


def anomalies(data=DATA, seed=0, stream="CollegeMsg.txt.gz"):
    """Against the real events of the same, later half."""
    events = with_injections(pd.read_csv(data / "temporal" / stream, sep=" ", names=["src", "dst", "ts"]), seed)
    with Engine.open() as engine:
        engine.ingest(events)
        events["score"] = tasks.anomalies(engine, every_event=True)["score"]
        listed = tasks.anomalies(engine, 20, types="event")["node"].astype(int)
    later = events[events["injected"].first_valid_index() :]
    figures = {}
    for name in ("random links", "fan-out"):
        some = later[later["injected"].isna() | (later["injected"] == name)]
        figures[f"AUC, {name}"] = roc_auc_score(some["injected"].notna(), some["score"])
    figures["of the 10 fan-outs, in a list of 20"] = listed.isin(later["src"][later["injected"] == "fan-out"]).sum()
    figures["of the 20 busiest, in that list"] = listed.isin(events["src"].value_counts().index[:20]).sum()
    return pd.Series(figures)


def space():
    graph = network_of(power_law_edges(6_000_000, 1_100_000))
    model = Role2Vec(dimensions=128).fit(graph)
    table, roles = model.role_vectors_.to_numpy(), model.predict(graph)
    per_node, node_to_role = len(roles) * table[0].nbytes, len(roles) * np.min_scalar_type(roles.max()).itemsize
    ratios = {"table": per_node / table.nbytes, "with a byte per node": per_node / (table.nbytes + node_to_role)}
    return pd.Series({"nodes": len(roles), "roles": len(table)} | ratios)


if __name__ == "__main__":
    for job in (airports, cora, hospital, matching, mutag, anomalies, space):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{job.__name__}\n{job().round(3).to_string()}", flush=True)

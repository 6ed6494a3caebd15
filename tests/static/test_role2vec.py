"""The framework on graphs that stand still."""

from collections import Counter
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from attrwalk_stream import AttrwalkError, Role2Vec, evaluate
from attrwalk_stream.graph.bulk import count_all
from attrwalk_stream.static.holdout import Holdout, non_edges
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.static.pair_features import pair_features
from tests.support.oracles import ORBIT_COLUMNS, orca
from tests.support.streams import engine_after, messy_stream

MOTIF_BY_DEGREES = {
    (1, 1): "edge",
    (1, 1, 2): "2_star",
    (2, 2, 2): "triangle",
    (1, 1, 2, 2): "4_path",
    (1, 1, 1, 3): "3_star",
    (2, 2, 2, 2): "4_cycle",
    (1, 2, 2, 3): "tailed_triangle",
    (2, 2, 3, 3): "diamond",
    (3, 3, 3, 3): "4_clique",
}


def attributes_of(graph):
    network = network_of(graph)
    return pd.DataFrame(network.attributes, network.index)


@settings(max_examples=15)
@given(nodes=st.integers(4, 150), density=st.floats(0.02, 0.95), seed=st.integers(0, 99))
def test_orbits_counted_at_once_equal_orcas(nodes, density, seed):
    graph = nx.gnp_random_graph(nodes, density, seed)
    graph.add_edge(0, 1)
    np.testing.assert_array_equal(attributes_of(graph)[ORBIT_COLUMNS], orca(graph, np.array(graph.edges)))


def test_counts_do_not_depend_on_how_the_work_is_shared(monkeypatch):
    lists = network_of(nx.powerlaw_cluster_graph(300, 5, 0.5, seed=0)).structure.lists
    in_one = count_all(lists)
    monkeypatch.setattr("attrwalk_stream.graph.bulk.EDGES_WORTH_THREADS", 1)
    monkeypatch.setattr("attrwalk_stream.graph.bulk.thread_count", lambda: 5)
    for ours, theirs in zip(in_one, count_all(lists), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_motifs_weights_and_neighbours_equal_an_enumeration():
    graph = nx.karate_club_graph().subgraph(range(14))
    expected = Counter()
    for part in (graph.subgraph(nodes) for size in (2, 3, 4) for nodes in combinations(graph, size)):
        if motif := MOTIF_BY_DEGREES.get(tuple(sorted(dict(part.degree).values()))):
            expected.update((str(node), f"motif_{motif}") for node in part)
    attributes = attributes_of(graph)
    assert Counter(attributes.filter(like="motif_").stack().to_dict()) == expected
    assert attributes["weighted_degree"].tolist() == [weight for _, weight in graph.degree(weight="weight")]
    np.testing.assert_allclose(attributes["neighbour_mean_degree"], list(nx.average_neighbor_degree(graph).values()))


def test_a_stream_and_its_graph_have_the_same_attributes():
    events = messy_stream(1_500).sort_values("ts", kind="stable")
    engine = engine_after(events)
    for ours in map(attributes_of, (events, engine)):
        pd.testing.assert_frame_equal(ours, engine.attributes()[ours.columns])


def test_every_form_of_a_graph_gives_the_same_vectors(attrwalk):
    graph = nx.convert_node_labels_to_integers(nx.les_miserables_graph(), 1)
    model = Role2Vec(weighted=True).fit(graph)
    expected = model.transform(graph)
    nx.write_graphml(graph, "g.graphml")
    nx.write_weighted_edgelist(graph, "g.txt")
    scipy.io.mmwrite("g.mtx", nx.to_scipy_sparse_array(graph), symmetry="symmetric")
    lines = [line for line in Path("g.mtx").read_text().splitlines() if line.split()[:2] != ["77", "77"]]
    Path("no-size.mtx").write_text("\r\n".join(lines))
    model.save("model.npz")
    for file in ("g.graphml", "g.txt", "g.mtx", "no-size.mtx"):
        attrwalk("embed", file, "--model", "model.npz", "-o", "out.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").set_index("node").loc[expected.index], expected)
    table = nx.to_pandas_edgelist(graph)
    pd.testing.assert_frame_equal(model.transform(table).loc[expected.index], expected)
    np.testing.assert_array_equal(model.transform(nx.to_scipy_sparse_array(graph)), expected)

    attrwalk("embed", "g.graphml", "--weighted", "-o", "out.vec")
    np.testing.assert_array_equal(KeyedVectors.load_word2vec_format("out.vec")[list(expected.index)], expected)
    Path("cut.mtx").write_text("\n".join(Path("g.mtx").read_text().splitlines()[:-3]))
    assert "promises 254 entries, and it has 251" in attrwalk.refusal("embed", "cut.mtx")


def test_the_public_graphs_have_their_known_sizes(data):
    sizes = {
        "bio-grid-human.edges": (9_436, 31_182),
        "bn-cat-mixed-species_brain_1.edges": (65, 730),
        "ca-CSphd.mtx": (1_882, 1_740),
        "eco-everglades.edges": (69, 880),
        "eco-foodweb-baydry.edges": (128, 2_106),
        "inf-USAir97.mtx": (332, 2_126),
        "soc-anybeat.edges": (12_645, 49_132),
        "soc-dolphins.mtx": (62, 159),
        "socfb-nips-ego.edges": (2_888, 2_981),
        "socfb-Yale4.mtx": (8_578, 405_450),
        "web-EPA.edges": (4_271, 8_909),
    }
    for region, nodes in {"brazil": 131, "europe": 399, "usa": 1_190}.items():
        assert len(network_of(data / f"labelled/{region}-airports.edgelist")) == nodes
    for file, size in sizes.items():
        network = network_of(data / "static" / file)
        assert (len(network), len(network.structure.edges.pairs)) == size


@pytest.mark.parametrize("phi", ["factor", "bins"])
def test_structural_twins_get_equal_vectors(data, phi):
    for name in ("barbell", "karate-mirrored"):
        graph = nx.read_edgelist(data / f"labelled/{name}.edgelist")
        vectors = Role2Vec(phi=phi).fit_transform(data / f"labelled/{name}.edgelist")
        nx.set_node_attributes(graph, dict(graph.degree), "degree")
        colours = pd.Series(nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="degree", iterations=12)).str[-1]
        assert colours.value_counts().min() >= 2
        assert (vectors.groupby(colours).nunique() == 1).all(axis=None)
        assert len(vectors.drop_duplicates()) >= 4


def test_it_follows_scikit_learns_conventions():
    model = clone(Role2Vec(dimensions=5).set_params(walk="line"))
    with pytest.raises(NotFittedError):
        model.transform(nx.path_graph(3))
    assert model.fit(nx.path_graph(9)) is model
    assert model.transform(nx.star_graph(3)).columns.tolist() == model.get_feature_names_out().tolist()
    assert model.role_vectors_.shape[1] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": "orbitz"}, "did you mean 'orbits'"),
        ({"attributes": "own.age"}, "no attribute 'age'"),
        ({"phi": "label"}, "go together"),
        ({"phi": 3}, "fit.X. and predict"),
        ({"walk": "line", "q": 2}, "belong to the walk node2vec"),
        ({"weighted": True}, "negative weights"),
    ],
    ids=str,
)
def test_a_wrong_choice_is_named(options, message):
    with pytest.raises(AttrwalkError, match=message):
        Role2Vec(**options).fit({"src": ["a", "b"], "dst": ["b", "c"], "weight": [1, -1]})


@pytest.mark.parametrize("walk", ["deepwalk", "node2vec", "line1", "line2", "line"])
def test_with_identity_each_walk_finds_the_communities(walk):
    graph = nx.planted_partition_graph(3, 20, 0.5, 0.03, seed=0)
    vectors = Role2Vec(phi="identity", walk=walk).fit_transform(graph)
    first, second = np.triu_indices(60, 1)
    assert roc_auc_score(first // 20 != second // 20, pdist(vectors, "cosine")) > 0.95


def test_own_attributes_with_gaps_categories_and_sparse_words_shape_the_roles(tmp_path):
    rng, ring = np.random.default_rng(0), nx.cycle_graph(300)
    group = rng.integers(3, size=300)
    table = pd.DataFrame({"age": 20 * group + rng.random(300), "land": np.array(["NA", "NL", "NO"])[group]})
    table = table.mask(rng.random((300, 2)) < 0.05)
    words = scipy.sparse.csr_array(rng.random((300, 900)) < 0.1 * (np.arange(900) // 300 == group[:, None]))
    table.to_csv(tmp_path / "nodes.csv", sep=";", decimal=",", index_label="ID")

    def accuracy(given, **options):
        Role2Vec(**options).fit(ring, node_attributes=given).save(tmp_path / "model.npz")
        vectors = Role2Vec.load(tmp_path / "model.npz").transform(ring, node_attributes=given)
        return cross_val_score(LogisticRegression(), vectors, group).mean()

    assert accuracy(table) == accuracy(tmp_path / "nodes.csv") > 0.9
    assert min(accuracy(table, attributes="age"), accuracy(words)) > 0.9
    assert accuracy(table, attributes="orbits") < 0.45


def test_tuning_takes_identity_where_only_communities_matter():
    model = Role2Vec(tune=True, walks_per_role=4, walk_length=30).fit(nx.planted_partition_graph(8, 30, 0.7, 0.005, 0))
    assert model.best_params_["phi"] == "identity"
    assert model.tuning_["auc"].max() > model.tuning_["auc"][0] + 0.2


def test_the_static_protocol_hides_its_pairs_from_everything_that_learns():
    graph = nx.powerlaw_cluster_graph(120, 4, 0.5, seed=0)
    holdout = Holdout.of(network_of(graph), seed=0)
    remaining = nx.empty_graph(120)
    remaining.add_edges_from(zip(*holdout.remaining.structure.edges[:2], strict=True))
    pairs = list(zip(holdout.src.tolist(), holdout.dst.tolist(), strict=True))
    assert [graph.has_edge(*pair) for pair in pairs] == holdout.is_edge.tolist()
    assert not any(remaining.has_edge(*pair) for pair in pairs)
    assert len(set(pairs)) == len(pairs) == 2 * (graph.size() // 2) == 2 * (graph.size() - remaining.size())
    assert holdout.is_training.mean() == pytest.approx(0.1, abs=0.01)
    allocation = [index for *_, index in nx.resource_allocation_index(remaining, pairs)]
    np.testing.assert_allclose(pair_features(holdout.remaining, holdout.src, holdout.dst)[:, 6] ** 2, allocation, 1e-5)


def test_non_edges_are_only_those_that_exist(caplog):
    almost = nx.complete_graph(4)
    almost.remove_edge(2, 3)
    assert np.array(non_edges(network_of(almost), 5, np.random.default_rng(0))).tolist() == [[2], [3]]
    assert "only 1" in caplog.text
    with pytest.raises(AttrwalkError, match="so dense"):
        evaluate(nx.complete_graph(9), protocol="static")


def test_static_link_prediction_on_a_public_graph(data):
    results = evaluate(data / "static/web-EPA.edges", protocol="static", seeds=2).results
    auc = results.query("metric == 'auc'").set_index("model")["value"]
    assert auc["full"] > auc["roles"] > auc["degree"] == pytest.approx(0.895, abs=0.01)

"""One conformance suite for every φ, and what is particular to each."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans

from attrwalk_stream import AttrwalkError, Role2Vec
from attrwalk_stream.roles.rank_bins import BinsPhi


class ByDegree:
    def fit(self, x):
        self.median = np.median(x[:, 0])

    def predict(self, x):
        return np.select([x[:, 0] == 0, x[:, 0] > self.median], ["alone", "large"], "small")


KINDS = {
    "factor": {},
    "bins": {"phi": "bins"},
    "label": {"phi": "label", "label": "club"},
    "identity": {"phi": "identity", "walks_per_role": 2},
    "scikit-learn's": {"phi": KMeans(4, random_state=0)},
    "a user's": {"phi": ByDegree()},
}


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return Role2Vec(**KINDS[request.param]).fit(nx.karate_club_graph())


def test_a_nodes_vector_is_its_roles_and_roles_differ(model):
    roles, vectors = model.predict(nx.karate_club_graph()), model.transform(nx.karate_club_graph())
    np.testing.assert_array_equal(vectors, model.role_vectors_.loc[roles])
    assert len(vectors.drop_duplicates()) == roles.nunique() > 1


def test_a_role_depends_on_neither_the_nodes_order_nor_other_components(model):
    club, shuffled = nx.karate_club_graph(), nx.relabel_nodes(nx.star_graph(40), "star-{}".format)
    shuffled.add_nodes_from(reversed(list(club.nodes(data=True))))
    shuffled.add_edges_from(reversed(list(club.edges)))
    roles = model.predict(club)
    pd.testing.assert_series_equal(model.predict(shuffled)[roles.index], roles)


def test_a_directed_graph_with_a_sink_and_new_ids_gets_vectors_without_training(model):
    before, other = model.role_vectors_.copy(), nx.DiGraph([("x", "sink"), ("y", "sink"), ("x", "y"), ("007", "x")])
    other.add_node("alone", club="unheard of")
    vectors = model.transform(other)
    assert vectors.index.tolist() == ["x", "sink", "y", "007", "alone"]
    assert np.isfinite(vectors.to_numpy()).all()
    pd.testing.assert_frame_equal(model.role_vectors_, before)


def test_one_seed_gives_one_model_and_another_differs(model):
    again, other = (clone(model).set_params(seed=seed).fit(nx.karate_club_graph()) for seed in (0, 1))
    assert again.role_vectors_.equals(model.role_vectors_)
    assert not other.role_vectors_.equals(model.role_vectors_)


def test_it_is_saved_without_pickle_or_not_at_all(model, tmp_path):
    if not isinstance(model.phi, str):
        with pytest.raises(AttrwalkError, match="without pickle"):
            model.save(tmp_path / "model.npz")
        return
    model.save(tmp_path / "model.npz")
    assert all(array.dtype != object for array in np.load(tmp_path / "model.npz", allow_pickle=False).values())
    other = nx.karate_club_graph()
    other.add_edges_from([(0, 40), (5, 33)])
    pd.testing.assert_frame_equal(Role2Vec.load(tmp_path / "model.npz").transform(other), model.transform(other))


def test_bins_are_logarithmic_by_rank_and_frozen_at_fit():
    rows = np.column_stack([np.arange(16), [0] * 12 + [5] * 4]).astype(np.float32)
    phi = BinsPhi(2, delta=0.5).fitted(rows, roles=100, seed=0)
    assert phi.binned(rows).T.tolist() == [[0] * 8 + [1] * 4 + [2] * 2 + [3, 4], [0] * 12 + [1] * 4]
    assert len(phi) == len(set(phi(rows))) == 5
    unseen = np.array([[1_000, 9], [15, 0]], np.float32)  # the second is the tuple (4, 0), nearest to (4, 1)
    assert phi(unseen).tolist() == [phi(rows)[-1]] * 2


def test_a_label_is_the_role():
    club = nx.karate_club_graph()
    roles = Role2Vec(phi="label", label="club").fit(club).predict(club)
    assert set(zip(roles, nx.get_node_attributes(club, "club").values(), strict=True)) == {
        (1, "Mr. Hi"),
        (2, "Officer"),
    }

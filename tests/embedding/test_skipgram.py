"""The learning is real: walks are right, and the vectors know what they should."""

from copy import deepcopy
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.stats import chisquare
from sklearn.metrics import roc_auc_score

from attrwalk_stream import Engine
from attrwalk_stream.embedding.skipgram import RoleVectors
from attrwalk_stream.embedding.walks import Bias, Walker
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import edge_set, engine_after, messy_stream


def steps_of(engine, walks):
    ids = np.array(coordinator_of(engine).ingestor.nodes.ids)
    return pd.DataFrame({"at": ids[walks[:, :-1].ravel()], "to": ids[walks[:, 1:].ravel()]})


def test_walks_take_each_live_edge_equally_often():
    engine = engine_after(messy_stream(900, nodes=25), window=120)
    walker = Walker(coordinator_of(engine).pipeline.graph.structure, Bias())
    steps = steps_of(engine, walker.walks_from(np.arange(25).repeat(400), length=12, seed=0)).value_counts()
    assert {"-".join(sorted(step)) for step in steps.index} == edge_set(engine)
    leaving = steps.groupby("at").transform("sum")
    degree = engine.attributes()["degree"][steps.index.get_level_values("at")].to_numpy()
    assert chisquare(steps, leaving / degree, ddof=24).pvalue > 0.001


def test_a_node_without_edges_is_in_no_walk_and_still_has_answers():
    engine = engine_after("+a-b +x-y -x-y", undirected=True)
    walker = Walker(coordinator_of(engine).pipeline.graph.structure, Bias())
    walks = walker.walks_around(np.arange(4), 50, 8, np.random.default_rng(0))
    assert set(steps_of(engine, walks).itertuples(index=False)) == {("a", "b"), ("b", "a")}
    assert np.isfinite(engine.embeddings().loc["x"]).all()
    assert np.isfinite(engine.recommend("x")["score"]).tolist() == [True] * 3


def test_most_walks_start_at_the_changed_nodes_and_some_anywhere():
    walker = Walker(coordinator_of(engine_after(messy_stream(900))).pipeline.graph.structure, Bias())
    starts = walker.walks_around(np.array([3, 4]), 2_000, 4, np.random.default_rng(0))[:, 0]
    assert 0.75 < np.isin(starts, [3, 4]).mean() < 0.87
    assert len(set(starts)) > 100


def test_a_warm_start_continues_from_the_stored_vectors(tmp_path, monkeypatch):
    from gensim.models import Word2Vec

    events = messy_stream(3_000).drop(columns="id")
    with Engine.open(tmp_path) as engine:
        engine.ingest(events[:1_500], sort=False)
    stored, begun_from, train = coordinator_of(engine).pipeline.model.roles, [], Word2Vec.train

    def watched(model, *arguments, **options):
        begun_from.append((model.wv.vectors.copy(), model.syn1neg.copy()))
        return train(model, *arguments, **options)

    monkeypatch.setattr(Word2Vec, "train", watched)
    with Engine.open(tmp_path) as engine:
        coordinator_of(engine).pipeline.next_refit = 10**9  # which would hand vectors on between roles
        engine.ingest(events[1_500:], sort=False)
    assert stored.tokens
    np.testing.assert_array_equal(begun_from[0][0], stored.inputs.reshape(-1, 32))
    np.testing.assert_array_equal(begun_from[0][1], stored.contexts.reshape(-1, 32))
    assert not np.array_equal(coordinator_of(engine).pipeline.model.roles.vectors, stored.vectors)


SIZES = {"a": 16, "b": 40, "c": 100, "d": 250, "e": 600, "f": 1_500}
BEFORE, AFTER = [("a", "f"), ("b", "e"), ("c", "d")], [("a", "d"), ("b", "f"), ("c", "e")]


def planted(links, events, rng):
    """Groups differ in size and so in activity, whichever other group they link with."""
    chosen = np.array(links)[rng.integers(len(links), size=events)]
    sizes = np.vectorize(SIZES.get)(chosen)
    src, dst = (chosen + rng.integers(sizes).astype(str)).T
    return pd.DataFrame({"src": src, "dst": dst})


def linking_auc(vectors, roles, links):
    """How well affinity tells node pairs of groups that link from node pairs of groups that do not."""
    affinity = vectors.adjacency() + vectors.adjacency().T
    sample = {group: roles[roles.index.str[0] == group].sample(16, random_state=0) for group in SIZES}
    groups = list(combinations_with_replacement(SIZES, 2))
    scores = [affinity[np.ix_(sample[a], sample[b])].ravel() for a, b in groups]
    return roc_auc_score(np.repeat([pair in links for pair in groups], 256), np.concatenate(scores))


def test_vectors_tell_which_planted_roles_link_and_follow_a_change():
    rng = np.random.default_rng(0)
    engine = Engine.open(window=9_000, undirected=True, max_roles=32)
    coordinator_of(engine).pipeline.next_scorer = 10**9
    engine.ingest(planted(BEFORE, 45_000, rng))
    frozen, roles = deepcopy(coordinator_of(engine).pipeline.model), engine.roles()["role"]
    untrained = RoleVectors(32, 32, seed=0)
    assert linking_auc(frozen.roles, roles, BEFORE) > 0.9
    assert linking_auc(untrained, roles, BEFORE) < 0.65

    engine.ingest(planted(AFTER, 45_000, rng))
    assert linking_auc(coordinator_of(engine).pipeline.model.roles, engine.roles()["role"], AFTER) > 0.9
    coordinator_of(engine).pipeline.predictor.model = frozen
    assert linking_auc(frozen.roles, engine.roles()["role"], AFTER) < 0.7

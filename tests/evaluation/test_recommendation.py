"""The recommendation protocol, against scikit-learn, brute force and the live engine."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score, top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

from attrwalk_stream import AttrwalkError, Engine, evaluate
from attrwalk_stream.evaluation import recommendation, recommenders
from attrwalk_stream.evaluation.interactions import Interactions
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.evaluation.top_lists import BaselineLists, Choice, gains, served
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.runtime.event_stream import load
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.system.stopwatch import Stopwatch
from tests.support.streams import messy_stream

MARKUP = "<img src=x onerror=alert(1)>"


def viewers(count=700, seed=0):
    """Each user watches a run of consecutive films out of 120, so the next one follows from the last."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"src": rng.integers(50, size=count), "ts": np.arange(count) // 2})
    films = (rng.integers(120, size=50)[table["src"]] + table.groupby("src").cumcount()) % 120
    return table.assign(src="user" + table["src"].astype(str), dst="film" + films.astype(str))


def questions(stream, on_validation=False, most=10_000):
    return recommendation.new_links(stream, Split.of(stream, on_validation), most)


def links_before(stream, event):
    events = stream.events.take(stream.adds[stream.events.ts[stream.adds] < stream.events.ts[event]])
    pairs = list(zip(events.src.tolist(), events.dst.tolist(), strict=True))
    return [link for pair in pairs for link in (pair, pair[::-1])] if stream.settings.undirected else pairs


def random_links(sources, items):
    return (np.random.default_rng(0).random((sources, items)) < 0.3).astype(np.float32)


def ridge_weights(links, l2):
    weights = np.zeros((links.shape[1],) * 2)
    for item in range(len(weights)):
        others = np.arange(len(weights)) != item
        weights[others, item] = Ridge(l2, fit_intercept=False).fit(links[:, others], links[:, item]).coef_
    return weights


def each_item_alone(count):
    return sparse.identity(count, np.float32, "csr")


def test_hits_and_ndcg_equal_scikit_learns():
    rng = np.random.default_rng(0)
    scores, true = rng.random((200, 30)), rng.integers(30, size=200)
    found = gains(np.argsort(-scores)[:, :10], true)
    assert found["hits@10"].mean() == pytest.approx(top_k_accuracy_score(true, scores, k=10, labels=range(30)))
    assert found["ndcg@10"].mean() == pytest.approx(ndcg_score(np.eye(30)[true], scores, k=10))


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)], ids=["few items", "few sources"])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape):
    links = random_links(*shape)
    score = recommenders.ease(sparse.csr_matrix(links), 0, l2=5)
    np.testing.assert_allclose(score(each_item_alone(shape[1])), ridge_weights(links, 5), atol=1e-5)


def test_item_knn_keeps_each_items_nearest_by_cosine(monkeypatch):
    monkeypatch.setattr(recommenders, "SIMILARITIES_AT_ONCE", 200)
    links = random_links(60, 30)
    found = recommenders.item_knn(sparse.csr_matrix(links), 0, neighbours=5)(each_item_alone(30))
    cosines = cosine_similarity(links.T) * (1 - np.eye(30))
    np.testing.assert_allclose(found[found > 0], cosines[found > 0], rtol=1e-5)
    np.testing.assert_allclose(np.sort(found)[:, -6:], np.sort(cosines)[:, -6:] * [0, 1, 1, 1, 1, 1], rtol=1e-5)


def test_item_knn_keeps_no_more_neighbours_where_all_tie():
    score = recommenders.item_knn(sparse.csr_matrix(np.ones((1, 50), np.float32)), 0, neighbours=3)
    assert np.flatnonzero(score(each_item_alone(50))[1]).tolist() == [0, 2, 3]


def test_als_recommends_within_a_planted_group():
    pytest.importorskip("implicit")
    links = random_links(80, 40) * np.kron(np.eye(2, dtype=np.float32), np.ones((40, 20), np.float32))
    score = recommenders.als(sparse.csr_matrix(links), 0, factors=2, l2=1, alpha=10)
    scores = score(sparse.csr_matrix(np.repeat(np.float32([[1, 0, 0, 0], [0, 0, 0, 1]]), 10, axis=1)))
    assert scores[0, :20].min() > scores[0, 20:].max()
    assert scores[1, 20:].min() > scores[1, :20].max()


@pytest.mark.parametrize("settings", [{}, {"undirected": True}, {"bipartite": True, "undirected": True}], ids=str)
def test_questions_and_popular_lists_equal_brute_force(settings):
    stream = load(messy_stream(900, nodes=60), settings)
    src, dst, kinds = stream.events.src, stream.events.dst, stream.frame.kinds
    tests, asked = Split.of(stream, on_validation=False).tests, questions(stream)
    assert asked.tolist() == [e for e in tests if src[e] != dst[e] and (src[e], dst[e]) not in links_before(stream, e)]
    for event, found in zip(asked, BaselineLists(Interactions(stream), asked, 1, 0).popular(100), strict=True):
        links = links_before(stream, event)
        known = {src[event]} | {item for source, item in links if source == src[event]}
        by_count = Counter(item for _, item in reversed(links[-100:])).most_common()
        wanted = [item for item, _ in by_count if item not in known and kinds[item] == kinds[dst[event]]]
        assert found[found != ABSENT].tolist() == wanted[:10]


def test_lists_of_ease_with_recency_equal_brute_force():
    stream = load(messy_stream(900, nodes=40), {})
    asked = questions(stream, most=4)
    [lists] = BaselineLists(Interactions(stream), asked, len(asked), 0).fitted(
        recommenders.EASE, [Choice("ease_recency", {"l2": 30}, 0.8)], np.full((len(asked), 10), ABSENT)
    )
    for event, found in zip(asked, lists, strict=True):
        links, source = links_before(stream, event), stream.events.src[event]
        matrix = np.zeros((len(stream.nodes),) * 2)
        matrix[*np.transpose(links)] = 1
        history = list(dict.fromkeys(item for other, item in reversed(links) if other == source))
        scores = 0.8 ** np.arange(len(history)) @ ridge_weights(matrix, 30)[history]
        scores[[source, *history]] = 0
        assert found[found != ABSENT].tolist() == [item for item in np.argsort(-scores)[:10] if scores[item] > 1e-9]


def test_no_later_or_simultaneous_event_reaches_a_baseline_or_its_parameters():
    def answers(table):
        stream = load(table, {})
        found = recommendation.baselines(stream, questions(stream, on_validation=True), np.arange(620, 660))
        ids = np.array([*stream.nodes.ids, "none"])
        return found.parameters, {name: ids[lists].tolist() for name, lists in found.lists.items()}

    table = viewers()
    changed = table.assign(dst=table["dst"].where(table.index < 640, viewers(seed=1)["dst"]))
    (parameters, lists), (parameters_after, lists_after) = answers(table), answers(changed)
    assert parameters == parameters_after
    for name in lists:
        assert lists[name][:22] == lists_after[name][:22], name  # events 640 and 641 share a timestamp
        assert lists[name][22:] != lists_after[name][22:], name


def test_a_bound_on_items_and_a_missing_library_are_named(monkeypatch):
    monkeypatch.setattr(recommenders, "MOST_INVERTED", 30)
    monkeypatch.setattr(recommenders, "find_spec", lambda name: None)
    stream = load(viewers(), {})
    found = recommendation.baselines(stream, questions(stream, True, 5), questions(stream, most=20))
    assert [note.split(" ")[0] for note in found.notes] == ["EASE", "ALS"]
    assert list(found.lists) == ["recent_popularity", "item_knn", "ease", "ease_recency"]


def test_the_lists_that_are_judged_are_the_live_engines():
    table = viewers()
    stream, engine, done = load(table, {"bipartite": True}), Engine.open(bipartite=True), 0
    asked, ids = questions(stream, most=12), np.array(stream.nodes.ids)
    lists = served(stream, Pipeline(stream.settings, Stopwatch()), asked, lambda _: None).lists
    for event, found in zip(asked, lists, strict=True):
        earlier = int((table["ts"] < table["ts"][event]).sum())
        engine.ingest(table[done:earlier])
        done = earlier
        assert engine.recommend(table["src"][event], kind="src", new_only=True)["node"].tolist() == ids[found].tolist()


def test_a_lead_that_one_source_makes_is_no_lead():
    def summary(sources):
        cell = {"value": 0.5}
        results = [cell | {"model": m, "metric": metric} for m in ("full", "ease") for metric in recommendation.METRICS]
        hits = {"full": (np.arange(200) < 20).astype(float), "ease": np.zeros(200)}
        return recommendation.verdict(results, hits, sources)["summary"]

    assert summary(np.arange(200)) == "The model beats the best baseline, EASE: hits@10 0.100 against 0.000."
    assert "is level with" in summary(np.arange(200) // 20)


def test_a_stream_without_new_links_is_refused():
    with pytest.raises(AttrwalkError, match=r"test part .* has no new link"):
        evaluate(pd.DataFrame({"src": "a", "dst": "b", "ts": range(500)}), protocol="recommendation")


def test_the_report_shows_each_models_figures_and_parameters(attrwalk, page):
    viewers().to_csv(file := f"{MARKUP}.csv", index=False)
    data = attrwalk.json("evaluate", file, "--protocol", "recommendation", "--seeds", 2, "--report", "report.html")
    figures = recommendation.by_model(data["results"])
    assert figures["ease_recency"]["ndcg@10"]["value"] > figures["ease"]["ndcg@10"]["value"]
    assert figures["ease"]["hits@10"]["value"] > figures["recent_popularity"]["hits@10"]["value"]
    page.goto(Path("report.html").resolve().as_uri())
    shown = [cell[:5] for cell in page.locator("#figures td:not(.text)").all_inner_texts()]
    assert shown == [f"{row['value']:.3f}" for row in data["results"]]
    assert f"decay = {data['parameters']['ease_recency']['decay']}" in page.inner_text("#figures")
    assert (MARKUP in page.inner_text("h1"), page.locator("img").count()) == (True, 0)
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_several_files_give_one_table_with_each_ones_own_figures(attrwalk, monkeypatch):
    monkeypatch.setattr(recommenders, "families", list)
    for seed, file in enumerate(files := ["a.csv", "b.csv"]):
        viewers(450, seed).to_csv(file, index=False)
    options = ["--protocol", "recommendation", "--most-ranked", 20]
    printed = attrwalk("evaluate", *files, *options, "-o", "figures.csv").out.splitlines()
    assert [line.split()[:2] for line in printed[-4:]] == [[f, m] for f in files for m in ("full", "recent_popularity")]
    alone = json.loads(attrwalk("evaluate", "b.csv", *options, "--json").out)["results"]
    written = pd.read_csv("figures.csv").query("data == 'b.csv'")
    assert written["value"].tolist() == pytest.approx([row["value"] for row in alone])
    assert "one file at a time" in attrwalk.refusal("evaluate", *files, "--report", "report.html")
    assert "no file c.csv" in attrwalk.refusal("evaluate", "a.csv", "c.csv", "--seeds", 0)

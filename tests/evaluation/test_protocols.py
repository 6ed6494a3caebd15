"""The evaluator is right: against scikit-learn, brute force, the published baselines and the live engine."""

import logging
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from attrwalk_stream import AttrwalkError, Engine, evaluate
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.evaluation import measures
from attrwalk_stream.evaluation.baselines import EdgeBank, Heuristics
from attrwalk_stream.evaluation.negatives import Rivals, batches, non_links
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.evaluation.trial import COLUMNS, Trial
from attrwalk_stream.prediction.metrics import auc, average_precision, ranks
from attrwalk_stream.runtime.event_stream import load
from attrwalk_stream.runtime.saved_model import SavedModel
from tests.support.streams import messy_stream, script

NOTHING_RANKED = np.zeros(0, int)
scores = st.lists(st.integers(0, 5), min_size=1, max_size=30).map(np.array)


def trial_on(source, seed=0, **settings):
    stream = load(source, settings)
    return Trial(stream, Split.of(stream, on_validation=False), Heuristics(stream), seed, lambda _: None)


def value(evaluation, model, metric="ap", negatives="random"):
    rows = evaluation.results.set_index(["model", "metric", "negatives", "nodes", "pairs"]).sort_index()
    return rows["value"][model, metric, negatives, "all", "all"]


@given(true=scores, false=scores)
def test_metrics_equal_scikit_learns(true, false):
    happened, both = np.repeat([1, 0], [len(true), len(false)]), np.append(true, false)
    assert average_precision(true, false) == pytest.approx(average_precision_score(happened, both))
    assert auc(true, false) == pytest.approx(roc_auc_score(happened, both))


def test_ties_take_the_middle_rank_and_a_score_must_be_finite():
    true, rivals, owners = np.array([0.3]), np.full(9, 0.3), np.zeros(9, int)
    assert ranks(true, rivals, owners).tolist() == [5.5]
    assert auc(true, rivals) == 0.5
    with pytest.raises(ValueError, match="not finite"):
        ranks(true, np.append(rivals[1:], np.nan), owners)


def test_absent_pairs_are_never_edges_and_a_shortfall_is_named(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("attrwalk_stream"), "propagate", True)  # a command turns it off

    def five_from(edges):
        stream = load(script(edges), {"undirected": True})
        nodes, present = np.arange(4), stream.pair_keys(stream.events.src, stream.events.dst)
        return non_links(stream, nodes, nodes, present, 5, np.random.default_rng(0))

    assert five_from("+a-b +a-c +a-d +b-c +b-d").tolist() == [2 << 32 | 3]
    assert "5 pairs without a link were wanted, and there are only 1" in caplog.text
    with pytest.raises(AttrwalkError, match="no negative to draw"):
        five_from("+a-b +a-c +a-d +b-c +b-d +c-d")


@pytest.mark.parametrize("settings", [{}, {"undirected": True}, {"bipartite": True, "undirected": True}], ids=str)
def test_negatives_follow_their_definitions(settings):
    trial = trial_on(messy_stream(5_000, nodes=60), **settings)
    stream, tests, events = trial.stream, trial.split.tests, trial.stream.events.take(trial.stream.adds)
    keys = stream.pair_keys(events.src, events.dst)
    before_the_tests = set(keys[events.ts < stream.events.ts[tests[0]]])
    for number, batch in enumerate(batches(len(tests))):
        times = stream.events.ts[tests[batch]]
        during, seen = set(keys[(events.ts >= times[0]) & (events.ts <= times[-1])]), set(keys[events.ts <= times[0]])
        historical, inductive = (
            set(stream.pair_keys(*trial.questions[name][:2])[batch]) for name in ("historical", "inductive")
        )
        assert len(historical) == len(times)
        assert historical <= seen - during
        assert not inductive & during
        assert seen - during - before_the_tests <= inductive or len(times) < 200 or not number
    for name in ("historical", "inductive") if settings.get("bipartite") else ():
        assert (stream.frame.kinds[trial.questions[name].src] != stream.frame.kinds[trial.questions[name].dst]).all()
    random, kinds = trial.questions["random"], stream.frame.kinds
    np.testing.assert_array_equal(random.src, stream.events.src[tests])
    np.testing.assert_array_equal(kinds[random.dst], kinds[stream.events.dst[tests]])


def test_rivals_are_all_destinations_less_the_true_ones_of_that_source_and_time():
    stream = load(script("+a-b@1 +c-d@1 +c-e@2 +a-d@3 +a-e@3 +c-b@3"), {})
    rivals = Rivals(stream).of(np.array([3]), np.random.default_rng(0))
    assert [stream.nodes.ids[node] for node in rivals.dst] == ["b"]


def test_withheld_nodes_are_never_trained_on_and_count_as_new():
    trial = trial_on(marketplace(4_000))
    events, split = trial.stream.events, trial.split
    seen = {*events.src[trial.training], *events.dst[trial.training]}
    early = {*events.src[: split.train_stop], *events.dst[: split.train_stop]}
    assert trial.training.max() < split.train_stop
    assert len(early - seen) > 0.07 * len(trial.stream.nodes)
    assert trial.new_nodes.tolist() == [not {events.src[at], events.dst[at]} <= seen for at in split.tests]


def test_heuristics_equal_a_count_over_strictly_earlier_events():
    trial = trial_on(messy_stream(700, nodes=25))
    events, pairs = trial.stream.events.take(trial.stream.adds), trial.questions["random"]
    found, latest = Heuristics(trial.stream).score(pairs), []
    for (src, dst, event), (_, popularity, adamic_adar) in zip(zip(*pairs, strict=True), found, strict=True):
        earlier = events.take(events.ts < trial.stream.events.ts[event])

        def partners(node, earlier=earlier):
            return {*earlier.dst[earlier.src == node], *earlier.src[earlier.dst == node]} - {node}

        degrees = [len(partners(node)) for node in partners(src) & partners(dst) if src != dst]
        assert popularity == (earlier.dst == dst).sum()
        assert adamic_adar == pytest.approx(sum(1 / math.log(degree) for degree in degrees if degree > 1))
        own = earlier.ts[(earlier.src == src) & (earlier.dst == dst)]
        latest.append(own.max() + 10**15 if len(own) else earlier.ts[earlier.dst == dst].max(initial=-(10**15)))
    pd.testing.assert_series_equal(pd.Series(found[:, 0]).rank(), pd.Series(latest).rank())


@pytest.mark.parametrize(
    ("name", "published"),
    [("ml_uci.csv", [76.20, 65.50]), ("ml_enron.csv", [83.53, 76.53]), ("ml_wikipedia.txt", [90.37, 73.35])],
)
def test_edgebank_lands_within_a_point_of_its_published_figures(data, name, published):
    first, found = trial_on(data / "temporal" / name), []
    for seed in range(5):
        trial = Trial(first.stream, first.split, None, seed, None)
        true, *false = (
            EdgeBank(trial.stream, trial.split, trial.training).score(trial.questions[part])
            for part in ("events", "random", "historical")
        )
        found.append([measures.by_batch(average_precision, true, some, as_published=True) for some in false])
    np.testing.assert_allclose(100 * np.mean(found, axis=0).max(axis=1), published, atol=1)


def test_on_uniformly_random_pairs_no_model_beats_chance():
    src, dst = np.random.default_rng(0).integers(300, size=(2, 12_000))
    evaluation = evaluate(pd.DataFrame({"src": src, "dst": dst}), seeds=1)
    found = evaluation.results.query("metric == 'auc' and negatives == 'random' and nodes == pairs == 'all'")
    assert len(found) == 8
    np.testing.assert_allclose(found["value"], 0.5, atol=0.03)  # three standard errors
    assert "close to chance" in evaluation.data["verdict"]["summary"]


@pytest.mark.parametrize("online", [False, True])
def test_changing_later_events_changes_no_earlier_score(online):
    events = marketplace(5_600).assign(ts=lambda frame: frame.index // 3)
    changed = events.assign(dst=np.append(events["dst"][:5_100], events["dst"][5_100:][::-1]))

    def scores_of_events(frame):
        trial = trial_on(frame)
        pipeline = trial.online(with_ablation=True) if online else trial.frozen(trial.trained())
        return trial.judged(pipeline, NOTHING_RANKED).tables["events"], 5_100 - trial.split.start

    (ours, earlier), (theirs, _) = scores_of_events(events), scores_of_events(changed)
    np.testing.assert_array_equal(ours[:earlier], theirs[:earlier])
    assert (ours[earlier:] != theirs[earlier:]).any()


@pytest.mark.parametrize(("online", "settings"), [(False, {}), (True, {}), (True, {"undirected": True, "window": 500})])
def test_scores_equal_the_live_engines_on_the_same_state(tmp_path, online, settings):
    events = messy_stream(5_400).drop(columns="id").sort_values("ts", kind="stable")
    trial = trial_on(events, **settings)
    if online:
        pipeline, engine = trial.online(with_ablation=True), Engine.open(**settings)
    else:
        SavedModel.of(model := trial.trained(), trial.settings, []).write(tmp_path / "model.npz")
        pipeline, engine = trial.frozen(model.for_another_stream()), Engine.open(model=tmp_path / "model.npz")
    tables, ids = trial.judged(pipeline, NOTHING_RANKED).tables, np.array(trial.stream.nodes.ids)
    done = 0
    for row in range(0, len(trial.split.tests), 40):
        event = trial.split.tests[row]
        engine.ingest(events[done:event])
        done = event
        for name, pairs in trial.questions.items():
            asked = {"src": ids[pairs.src[[row]]], "dst": ids[pairs.dst[[row]]], "ts": events["ts"].iloc[event]}
            assert engine.score(asked) == tables[name][row, COLUMNS.index("full")]


@pytest.fixture(scope="module")
def market():
    return evaluate(marketplace(8_000), protocol="ranking", seeds=2, most_ranked=300)


def test_on_planted_roles_the_model_and_its_roles_beat_what_they_should(market):
    for metric, negatives in (("ap", "random"), ("mrr", "all")):
        baselines = [value(market, name, metric, negatives) for name in ("edgebank", "popularity", "adamic_adar")]
        assert value(market, "full", metric, negatives) > max(baselines)
    assert value(market, "roles") > value(market, "roles_untrained") + 0.15
    assert [row["regime"] for row in market.data["learning"]] == ["frozen", "warm", "scratch"]


def test_each_result_has_one_row_and_a_spread(market):
    results = pd.DataFrame(market.data["results"])
    assert not results.duplicated(["model", "negatives", "nodes", "metric"]).any()
    assert set(results["nodes"]) == {"all", "new"}
    assert set(results["metric"]) == {"ap", "auc", "mrr", "hits@10"}
    assert results["value"].between(0, 1).all()
    np.testing.assert_allclose(results["std"], [np.std(values, ddof=1) for values in results["by_seed"]])
    assert {(row["nodes"], row["pairs"]) for row in market.data["splits"]} == {
        ("known", "all"),
        ("all", "new"),
        ("all", "repeated"),
    }


def test_a_stores_log_gives_the_same_as_its_file(attrwalk):
    marketplace(1_500).to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--undirected")
    of_file, of_store = (
        attrwalk.json("evaluate", *source, "--seeds", 1) for source in (["events.csv", "--undirected"], [])
    )
    assert of_file["results"] == of_store["results"]
    assert of_file["data"]["fingerprint"] == of_store["data"]["fingerprint"]
    assert attrwalk.json("evaluate", "--seeds", 1, "--online")["mode"] == "online"


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        (marketplace(100), "", "has 100 events, and an evaluation needs at least 400"),
        (marketplace(900).assign(ts=5), "", "have the same timestamp"),
        (marketplace(900).assign(ts=np.arange(900) // 450), "", "only 2 distinct timestamps"),
        (marketplace(900), "--seeds 0", "at least one seed"),
        (marketplace(900), "--report report.csv", "must end in .html"),
        (marketplace(900), "--report nowhere/report.html", "there is no such folder"),
        (marketplace(900), "--model events.csv", "is not a model"),
    ],
)
def test_what_cannot_be_evaluated_gets_one_line(attrwalk, events, options, cause):
    events.to_csv("events.csv", index=False)
    assert cause in attrwalk.refusal("evaluate", "events.csv", *options.split())
    assert [path.name for path in Path().iterdir()] == ["events.csv"]

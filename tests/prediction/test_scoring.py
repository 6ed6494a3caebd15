import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.connectors.synthetic import marketplace, planted_role
from attrwalk_stream.prediction.examples import EARLIER, EVENT, OTHER, PARTNER
from attrwalk_stream.prediction.features import HISTORY_FEATURES, Queries
from attrwalk_stream.prediction.scorer import Scorer
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import engine_after, messy_stream, script


def examples_of(engine, slot=EVENT):
    """The features that the events themselves, or one kind of their negatives, were given."""
    return pd.DataFrame(
        coordinator_of(engine).pipeline.predictor.examples.history.array[:, slot], columns=HISTORY_FEATURES
    )


def test_before_there_is_data_partners_come_first_then_their_partners():
    engine = engine_after("+a-b +a-b +b-c +x-y")
    assert engine.status()["scorer"] == "rule"
    assert list(engine.recommend("a", k=2)["node"]) == ["b", "c"]
    assert np.isfinite(engine.score({"src": ["a", "who"], "dst": ["who", "else"]})).all()


@pytest.fixture(scope="module")
def market():
    events = marketplace(13_000)
    return engine_after(events[:12_000]), events[12_000:]


def test_the_trained_scorer_ranks_the_next_events_above_random_pairs_and_beats_the_rule(market):
    engine, future = market
    shuffled = future.assign(dst=future["dst"].sample(frac=1, random_state=0).to_numpy())
    pairs, happened = pd.concat([future, shuffled])[["src", "dst"]], np.repeat([1, 0], len(future))
    trained = roc_auc_score(happened, engine.score(pairs))
    by_rule = Engine.open()
    coordinator_of(by_rule).pipeline.next_scorer = 10**9
    by_rule.ingest(marketplace(13_000)[:12_000])
    assert (engine.status()["scorer"], by_rule.status()["scorer"]) == ("trained", "rule")
    assert trained > 0.95
    assert trained > roc_auc_score(happened, by_rule.score(pairs))


def test_recommendations_are_the_best_scores_and_of_the_right_role(market):
    engine, _ = market
    others = engine.roles().index.drop("customer-7")
    scores = pd.Series(engine.score(pd.DataFrame({"src": "customer-7", "dst": others})), others)
    best = engine.recommend("customer-7", k=10)
    np.testing.assert_array_equal(best["score"], scores.nlargest(10))
    np.testing.assert_array_equal(best["score"], scores[best["node"]])
    assert set(best["node"].map(planted_role)) == {"shop"}


def test_an_unknown_node_is_no_likelier_than_a_known_partner(market):
    engine, _ = market
    partner = engine.recommend("clerk-3", k=1)["node"][0]
    known, unknown = engine.score({"src": ["clerk-3"] * 2, "dst": [partner, "nobody"]})
    assert known > 10 * unknown
    assert len(engine.recommend("nobody", k=3)) == 3


def test_the_scorer_uses_the_role_features(market):
    booster = coordinator_of(market[0]).pipeline.model.scorer.booster
    assert booster.feature_importance()[len(HISTORY_FEATURES) :].all()


def test_an_event_is_described_without_its_own_timestamp():
    at_3 = examples_of(engine_after("+a-b@1 +b-c@2 +c-d@3 +a-c@3"))[2:]
    columns = ["src_degree", "dst_degree", "forward_count", "paths_two_count"]
    assert at_3[columns].to_numpy().tolist() == [[1, 0, 0, 0], [1, 1, 0, 1]]


def test_history_features_equal_a_count_over_strictly_earlier_events():
    events = messy_stream(600, nodes=12).query("op == 'add'").drop(columns="id").sort_values("ts", kind="stable")
    features = examples_of(engine_after(events))
    for row, (src, dst, ts) in enumerate(events[["src", "dst", "ts"]].drop_duplicates().itertuples(index=False)):
        earlier = events[events["ts"] < ts]
        forward = earlier[(earlier["src"] == src) & (earlier["dst"] == dst)]
        pairs = earlier[["src", "dst"]].to_numpy()
        partners = [set(pairs[(pairs == node).any(axis=1)].ravel()) - {node} for node in (src, dst)]
        expected = {
            "forward_count": len(forward),
            "forward_time_since": ts - forward["ts"].max(),
            "backward_count": ((earlier["src"] == dst) & (earlier["dst"] == src)).sum(),
            "dst_received_time_since": ts - earlier["ts"][earlier["dst"] == dst].max(),
            "forward_received_since": (earlier["dst"] == dst).loc[forward.index[-1] :].sum() - 1
            if len(forward)
            else np.nan,
            "src_degree": len(partners[0]),
            "paths_two_count": len(partners[0] & partners[1]),
            "is_self_loop": src == dst and src in pairs,
        }
        np.testing.assert_array_equal(features.loc[row, list(expected)], list(expected.values()))


def test_events_at_a_time_cannot_change_a_score_at_that_time():
    """Not through the history, deletes or expiry, nor through the learning steps that fall among them."""
    events = messy_stream(5_000).assign(ts=np.append(np.arange(2_000) // 4, np.full(3_000, 600)))
    pairs = events[-200:][["src", "dst", "ts"]]
    engine = engine_after(events[:2_000], window=300)
    before, steps = engine.score(pairs), coordinator_of(engine).pipeline.steps
    engine.ingest(events[2_000:])
    assert coordinator_of(engine).pipeline.steps > steps
    np.testing.assert_array_equal(engine.score(pairs), before)
    assert (engine.score(pairs.drop(columns="ts")) != before).any()


def test_the_past_cannot_be_scored():
    with pytest.raises(AttrwalkError, match="row 1: ts 1 is before the newest event, 2"):
        engine_after("+a-b +b-c").score(script("+a-c@1"))


def test_a_late_event_joins_the_history_and_is_no_example():
    engine = engine_after("+a-b@5000 +c-d@3 +c-d@5001")
    assert examples_of(engine)["forward_count"].tolist() == [0, 1]
    assert engine.status()["late"] == 1


def test_undirected_scores_are_symmetric():
    events = messy_stream(2_000)
    engine, pairs = engine_after(events, undirected=True), events[["src", "dst"]][:100]
    np.testing.assert_array_equal(engine.score(pairs), engine.score(pairs.rename(columns={"src": "dst", "dst": "src"})))


def test_negatives_are_of_the_destinations_kind():
    engine = engine_after(messy_stream(800).query("op == 'add'"), bipartite=True)
    negatives = pd.concat([examples_of(engine, slot) for slot in (OTHER, PARTNER, EARLIER)])
    assert negatives["dst_received_decayed_1000"].any()
    assert not negatives["dst_sent_decayed_1000"].any()
    assert not negatives["src_received_decayed_1000"].any()


def test_one_rival_is_a_recent_partner_and_one_an_earlier_pair():
    engine = engine_after(messy_stream(800).query("op == 'add'").sort_values("ts"))
    partners, earlier = examples_of(engine, PARTNER), examples_of(engine, EARLIER)[50:]
    assert (partners["forward_partner_rank"].notna() == (partners["src_recent_partners"] > 0)).all()
    assert partners["forward_partner_rank"].nunique() > 10
    assert (earlier["forward_count"] > 0).mean() > 0.95  # the others came earlier within the same timestamp


def test_timing_never_reorders_one_sources_destinations(market):
    engine, _ = market
    nodes = np.arange(len(coordinator_of(engine).pipeline.graph), dtype=np.int32)
    queries = Queries.of(
        np.full_like(nodes, 7), nodes, np.full(len(nodes), coordinator_of(engine).pipeline.graph.history.present)
    )
    model = coordinator_of(engine).pipeline.model
    features = model.features(
        coordinator_of(engine).pipeline.predictor.describe(coordinator_of(engine).pipeline.graph, queries, 10**9)
    )
    by_choice = np.argsort(model.scorer.booster.predict(features))
    assert (np.diff(model.scorer(features)[by_choice]) >= 0).all()


def test_a_retrained_scorer_takes_over_only_if_it_is_no_worse(monkeypatch):
    events = marketplace(9_000)
    engine = engine_after(events[:3_000])
    current, before, train = coordinator_of(engine).pipeline.model.scorer, engine.status(), Scorer.trained

    def on_noise(features, *others):
        return train(np.random.default_rng(0).permutation(features), *others)

    monkeypatch.setattr(Scorer, "trained", on_noise)
    engine.ingest(events[3_000:])
    trained, turned_down = (engine.status()[name] - before[name] for name in ("scorers_trained", "scorers_turned_down"))
    assert trained == turned_down > 0
    assert coordinator_of(engine).pipeline.model.scorer is current


def test_live_accuracy_is_in_the_status_and_the_store_and_falls_when_the_stream_turns_random(attrwalk):
    events = marketplace(30_000)
    with Engine.open("attrwalk-store") as engine:
        engine.ingest(events[:6_000])
        learned = engine.status()["accuracy"]
        engine.ingest(events[6_000:].assign(dst=events["dst"][6_000:].sample(frac=1, random_state=0).to_numpy()))
    assert learned["ap"] > learned["baseline_ap"] > 0.7
    assert learned["mrr"] > 0.6
    assert attrwalk.json("status")["accuracy"]["mrr"] < learned["mrr"] - 0.2
    assert "recency has" in attrwalk("status").out
    readings = attrwalk.rows("SELECT mrr FROM live_accuracy WHERE events > 6000 ORDER BY events")
    assert readings[0] > readings[-1]

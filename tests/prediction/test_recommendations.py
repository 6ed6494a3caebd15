import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.prediction.shortlist import standings
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import engine_after, messy_stream, script


@pytest.fixture(scope="module")
def digg(data):
    events = pd.read_csv(data / "temporal" / "out.munmun_digg_reply", sep=" ", skiprows=1, header=None, dtype=str)
    events = events[[0, 1, 3]].set_axis(["src", "dst", "ts"], axis=1).sort_values("ts", kind="stable")[:30_000]
    return engine_after(events), events


@pytest.mark.parametrize("new_only", [False, True])
def test_a_few_candidates_hold_nearly_all_of_the_best_of_everyone(digg, new_only, monkeypatch):
    engine, events = digg
    everyone, shares, scored, score = engine.roles().index, [], [], coordinator_of(engine).pipeline.predictor.score
    for node in events["src"][-3_000::100]:
        others = everyone.difference([node, *events["dst"][(events["src"] == node) & new_only]])
        tenth = np.sort(engine.score(pd.DataFrame({"src": node, "dst": others})))[-10]
        with monkeypatch.context() as patch:
            patch.setattr(
                coordinator_of(engine).pipeline.predictor,
                "score",
                lambda *given: scored.append(given[1]) or score(*given),
            )
            shares.append((engine.recommend(node, new_only=new_only)["score"] >= tenth).mean())
    assert np.mean(shares) >= 0.95
    assert max(len(queries.dst) for queries in scored) < len(everyone) / 10


def test_the_shortlist_equals_the_leaders_of_a_full_scan(digg):
    graph, shortlist = coordinator_of(digg[0]).pipeline.graph, coordinator_of(digg[0]).pipeline.shortlist
    everyone = np.arange(len(graph), dtype=np.int32)
    listed = shortlist.with_newcomers(graph, graph.affected.nodes)
    assert set(everyone[standings(graph, everyone) < 50]) <= set(listed)
    assert len(listed) < len(everyone) / 3


def test_a_long_list_is_still_filled(digg):
    assert digg[0].recommend("1", k=5_000)["node"].nunique() == 5_000


def test_reasons_state_true_facts():
    engine = engine_after("+a-b +a-b +b-c +d-a")
    reasons = engine.recommend("a", explain=True).set_index("node")["reasons"]
    assert reasons["b"][0] == "a has sent to b (2 times, last 3 events ago)"
    assert reasons["c"][0] == "they share 1 recent partner"
    assert reasons["d"][0] == "d has sent to a (1 time, last just now)"


def test_a_trained_scorer_explains_a_favourite_by_its_history():
    events = marketplace(8_000)
    best = engine_after(events).recommend("clerk-3", k=1, explain=True).iloc[0]
    count = ((events["src"] == "clerk-3") & (events["dst"] == best["node"])).sum()
    assert any(reason.startswith(f"clerk-3 has sent to {best['node']} ({count} time") for reason in best["reasons"])


@pytest.mark.parametrize("bipartite", [False, True])
def test_all_writes_each_nodes_own_list(attrwalk, bipartite):
    with Engine.open("attrwalk-store", bipartite=bipartite) as engine:
        engine.ingest(messy_stream(900, nodes=60))
    attrwalk("recommend", "--all", "-k", 3, "--new-only", "--explain", "-o", "best.parquet")
    best = pd.read_parquet("best.parquet")
    assert len(best) == 3 * engine.status()["nodes"]
    for (node, *kind), rows in best.groupby(["node", "kind"][: 1 + bipartite]):
        own = engine.recommend(node, 3, kind="".join(kind), new_only=True, explain=True)
        assert rows["rank"].tolist() == [1, 2, 3]
        assert rows[["partner", "score"]].to_numpy().tolist() == own[["node", "score"]].to_numpy().tolist()
        assert rows["reasons"].tolist() == own["reasons"].map("; ".join).tolist()
    assert "either a node" in attrwalk.refusal("recommend")


def test_an_empty_engine_recommends_nothing():
    engine = Engine.open()
    assert engine.recommend("a", explain=True).empty
    assert engine.recommend_all(explain=True).empty
    engine.ingest(script("+a-a"))
    assert engine.recommend_all().empty

"""Filtered recommendations, compared with scoring every node that qualifies."""

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.prediction.predictor import Predictor
from attrwalk_stream.serving.follower import Follower
from tests.support.servers import client_of
from tests.support.streams import engine_after, messy_stream, script

ITEMS = 4_000
CATALOGUE = {
    f"i{at}": {
        "year": 1990 + at % 30,
        "price": at % 40 / 4,
        "in_stock": at % 3 > 0,
        "code": f"{at % 50:03}",
        "genres": ["Drama" if at % 2 else "Comedy", *["Noir"] * (at % 300 == 299)],
        "shelf": "back" if at >= 1_500 else "front",
    }
    for at in range(ITEMS)
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A running writer, its folder and its clicks. Late items are seldom clicked, and most of them never."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shop")
    users, items = rng.integers(60, size=3_000), (rng.random(3_000) ** 4 * ITEMS).astype(int)
    clicks = pd.DataFrame({"src": [f"u{at}" for at in users], "dst": [f"i{at}" for at in items], "ts": range(3_000)})
    with Engine.open(folder, bipartite=True, max_roles=8) as engine:
        engine.ingest(clicks)
        engine.set_attributes(pd.DataFrame(CATALOGUE.values()).assign(node=list(CATALOGUE), kind="dst"))
        yield engine, folder, clicks


def scores_of(engine, user, items):
    return pd.Series(engine.score(pd.DataFrame({"src": user, "dst": items})), items)


@pytest.mark.parametrize(
    ("where", "qualifies"),
    [
        ({"genres": "Noir"}, lambda item: "Noir" in item["genres"]),
        ({"year": [1995, "1996.0"]}, lambda item: item["year"] in (1995, 1996)),
        ({"price": 2.25, "in_stock": True}, lambda item: item["price"] == 2.25 and item["in_stock"]),
        ({"code": "007", "in_stock": "false"}, lambda item: item["code"] == "007" and not item["in_stock"]),
        ({"genres": "Noir", "year": 2019, "price": 7.5}, lambda _: False),
        ({"in_stock": 1}, lambda _: False),
        ({"code": 7}, lambda _: False),
    ],
    ids=lambda given: str(given) if isinstance(given, dict) else "",
)
@pytest.mark.parametrize("user", ["u1", "stranger"])
def test_filters_apply_before_the_cut(shop, user, where, qualifies):
    engine, _, clicks = shop
    excluded = engine.recommend(user, 2, where=where)["node"].tolist()
    left_out = {*excluded, *clicks["dst"][clicks["src"] == user]}
    items = [name for name, item in CATALOGUE.items() if qualifies(item) and name not in left_out]
    best = engine.recommend(user, where=where, exclude=[*excluded, "no such item"], new_only=True, explain=True)
    scores = scores_of(engine, user, items) if items else pd.Series()
    assert best["score"].tolist() == sorted(scores, reverse=True)[:10] == scores[best["node"]].tolist()


@pytest.mark.parametrize("where", [{"shelf": "back"}, {"in_stock": True}], ids=str)
def test_of_many_matches_few_are_scored_and_the_best_are_found(shop, where, monkeypatch):
    engine, scored, shares, score = shop[0], [], [], Predictor.score
    items = [name for name, item in CATALOGUE.items() if where.items() <= item.items()]
    for user in ("u1", "u2", "u3", "u4", "u5"):
        scores = scores_of(engine, user, items)
        with monkeypatch.context() as patch:
            patch.setattr(Predictor, "score", lambda *given: scored.append(len(given[2].dst)) or score(*given))
            best = engine.recommend(user, where=where)
        shares.append((scores[best["node"]] >= scores.nlargest(10).min()).sum() / 10)
    assert np.mean(shares) >= 0.9
    assert max(scored) < len(items) / 3


def test_a_list_is_filled_when_every_active_node_is_excluded(shop):
    engine, _, clicks = shop
    best = engine.recommend("u1", exclude=clicks["dst"])
    assert len(set(best["node"]) - set(clicks["dst"])) == 10


def test_the_command_and_http_filter_as_python_does_through_the_writer(shop, attrwalk):
    engine, folder, _ = shop
    where = {"genres": ["Noir", "Comedy"], "year": 2019}
    exclude = engine.recommend("u1", 2, where=where)["node"].tolist()
    expected = {
        user: engine.recommend(user, 3, where=where, exclude=exclude).to_dict("records") for user in ("u1", "u2", "7")
    }
    conditions = ["genres=Noir", "genres=Comedy", "year=2019"]
    options = "-k", 3, "--exclude", *exclude, "--where", *conditions[:2], "--where", conditions[2], "--store", folder
    assert attrwalk.json("recommend", "u1", *options) == expected["u1"]
    for_all = pd.DataFrame(attrwalk.json("recommend", "--all", "--kind", "src", *options))
    assert for_all["partner"][for_all["node"] == "u2"].tolist() == [row["node"] for row in expected["u2"]]
    assert "did you mean 'genres'" in attrwalk.refusal("recommend", "u1", "--where", "genre=Noir", "--store", folder)
    assert "not NAME=VALUE" in attrwalk.refusal("recommend", "u1", "--where", "Noir", "--store", folder)

    with client_of(Follower(folder), folder) as client:
        one = client.get("v1/recommend", params={"node": "u1", "k": 3, "exclude": exclude, "where": conditions})
        assert one.json()["results"] == expected["u1"]
        many = client.post("v1/recommend", json={"nodes": ["u2", 7, "u1"], "k": 3, "exclude": exclude, "where": where})
        assert many.json()["lists"] == [
            {"node": user, "kind": "src", "known": user != "7", "results": expected[user]} for user in ("u2", "7", "u1")
        ]
        assert client.post("v1/recommend", json={"nodes": []}).json()["lists"] == []
        for body, named in (
            ({"nodes": ["u1"], "where": {"colour": "red"}}, "'colour'"),
            ({"nodes": ["u1"], "where": {"year": None}}, "where.year"),
            ({"nodes": ["u1"] * 1_001, "k": 1}, "at most 1000 "),
            ({"nodes": ["u1"] * 101, "k": 100}, "at most 10000"),
        ):
            refusal = client.post("v1/recommend", json=body)
            assert (refusal.status_code, named in refusal.json()["detail"]) == (422, True)


def test_where_follows_changes_and_erasures(tmp_path):
    def red():
        return sorted(engine.recommend("a", where={"colour": "red"})["node"])

    with Engine.open(tmp_path) as engine:
        engine.ingest(script("+a-b +a-c +a-d"))
        with pytest.raises(AttrwalkError, match="no node has the attribute 'colour'"):
            red()
        engine.set_attributes({"b": {"colour": "red"}, "c": {"colour": ["red", "red", "blue"]}})
        assert red() == ["b", "c"]
        engine.set_attributes({"c": {"colour": "blue"}, "d": {"colour": "red"}})
        assert red() == ["b", "d"]
        engine.forget("b")
        engine.ingest(script("+a-e", start=4))  # e takes the number that b had
        assert (
            red()
            == ["d"]
            == Engine.open(tmp_path, read_only=True).recommend("a", where={"colour": "red"})["node"].tolist()
        )
        engine.ingest([{"node": node, "attrs": {"colour": None}} for node in "cd"])
        with pytest.raises(AttrwalkError, match="no node has the attribute 'colour'"):
            red()


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "ce"), ({"undirected": True}, "e"), ({"window": 4}, "ce")], ids=str
)
def test_new_only_leaves_out_expired_and_deleted_links_but_a_delete_alone_is_no_link(settings, expected):
    engine = engine_after("+a-b +c-a +a-d -a-d +d-e -a-e", **settings)
    assert sorted(engine.recommend("a", new_only=True)["node"]) == list(expected)


@pytest.mark.parametrize("settings", [{}, {"undirected": True}, {"bipartite": True}], ids=str)
def test_new_only_gives_exactly_the_nodes_without_an_add(settings):
    events = messy_stream(400, nodes=25).drop(columns="id")
    adds = events[events["op"] == "add"].astype(str)
    linked = set(zip(adds["src"], adds["dst"], strict=True))
    linked |= {pair[::-1] for pair in linked if "undirected" in settings}
    engine = engine_after(events, window=10, **settings)

    def links(**options):
        return {
            (row.partner, row.node) if getattr(row, "kind", "") == "dst" else (row.node, row.partner)
            for row in engine.recommend_all(100, **options).itertuples()
        }

    assert links(new_only=True) == links() - linked != links()


@pytest.mark.parametrize(
    ("kinds", "settings"),
    [
        ({}, {"bipartite": True}),
        ({}, {"bipartite": True, "undirected": True}),
        ({"src_kind": "user", "dst_kind": "item"}, {}),
    ],
    ids=["bipartite", "undirected", "named kinds"],
)
def test_an_unknown_user_gets_items(kinds, settings):
    engine = engine_after(script("+1-1 +1-8 +2-8 +3-9 +2-9 +3-1").assign(**kinds), **settings)
    item = kinds.get("dst_kind", "dst")
    for best in (engine.recommend("77"), engine.recommend("9", kind=kinds.get("src_kind", "src"))):
        assert sorted(best[["kind", "node"]].to_numpy().tolist()) == [[item, node] for node in "189"]
    assert sorted(engine.recommend("9")["node"]) == ["1", "2", "3"]

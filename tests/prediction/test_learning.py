"""What the product learns from order, attributes, signs, types and change, on synthetic streams that have one each."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine, tasks
from attrwalk_stream.prediction.scorer import FEATURES, Scorer
from attrwalk_stream.runtime.handles import coordinator_of
from tests.store.test_released_formats import STORE, unpack
from tests.support.streams import engine_after


def table(rows, *names):
    return pd.DataFrame(rows, columns=["src", "dst", *names]).assign(ts=np.arange(len(rows)))


def top(engine, node, k=1, **options):
    return engine.recommend(node, k, **options)["node"].tolist()


def test_the_next_episode_is_found_among_thousands_of_equally_popular_ones():
    rng = np.random.default_rng(0)
    starts = np.concatenate([rng.permutation(np.arange(0, 1_200, 6)) for _ in range(6)])
    rows = [(f"viewer-{user}", f"episode-{start + step}") for user, start in enumerate(starts) for step in range(6)]
    rows += [(f"new-{start}", f"episode-{start + step}") for start in range(0, 120, 6) for step in range(3)]
    engine = engine_after(table(rows), bipartite=True)
    found = [top(engine, f"new-{start}", new_only=True) == [f"episode-{start + 3}"] for start in range(0, 120, 6)]
    assert np.mean(found) >= 0.9
    [reasons] = engine.recommend("new-0", 1, new_only=True, explain=True)["reasons"]
    assert "others went to episode-3 just before or after 3 of new-0's latest partners" in list(reasons)


def test_an_item_without_links_is_recommended_to_those_who_like_its_genre():
    rng, genres, rows = np.random.default_rng(0), ["Comedy|Family", "Drama", "Horror|Thriller"], []
    for film in range(1_100):
        rows.append({"node": f"film-{film}", "kind": "dst", "attrs": {"genres": genres[film % 3]}, "ts": 10 * film})
        fans = 3 * rng.choice(100, 3, replace=False) + film % 3
        rows += [{"src": f"fan-{fan}", "dst": f"film-{film}", "ts": 10 * film + 1 + at} for at, fan in enumerate(fans)]
    rows += [{"node": f"new-{at}", "kind": "dst", "attrs": {"genres": genres[at]}, "ts": 11_000} for at in range(3)]
    engine = engine_after(rows, bipartite=True)
    for fan in range(6):
        new = [node for node in top(engine, f"fan-{fan}", 10) if node.startswith("new-")]
        assert new[:1] == [f"new-{fan % 3}"]
    assert "new-0" in top(engine, "fan-0", 10, where={"genres": "Family"})


def test_distrust_counts_against_a_node():
    """R3: sellers differ only in the sign of their first rating, and buyers go on to those who were praised."""
    rng, rows = np.random.default_rng(0), []
    for seller, is_good in enumerate(rng.random(1_500) < 0.5):
        rows.append((f"buyer-{rng.integers(300)}", f"seller-{seller}", 5 if is_good else -5))
        rows += [(f"buyer-{rng.integers(300)}", f"seller-{seller}", 1)] * int(is_good)
    events = table(rows, "weight")

    def score_after(weight):
        engine = engine_after(pd.concat([events, table([("buyer-1", "last", weight)], "weight").assign(ts=len(rows))]))
        return engine.score({"src": ["buyer-2"], "dst": ["last"]})[0]

    assert score_after(5) > 3 * score_after(-5)


def funnel():
    """Each shopper keeps viewing three items, and keeps buying three others."""
    rng = np.random.default_rng(0)
    users, buys = rng.integers(60, size=3_500), rng.random(3_500) < 0.4
    items = (7 * users + 3 * buys + rng.integers(3, size=3_500)) % 100
    return table(list(zip(users, items, np.where(buys, "purchase", "view"), strict=True)), "type")


def test_a_list_for_a_type_has_what_the_node_does_that_with(attrwalk):
    funnel().to_csv("shop.csv", index=False)
    attrwalk.run("shop.csv", "--bipartite")
    engine = Engine.open("attrwalk-store", read_only=True)
    assert sorted(engine.status()["types"]) == ["purchase", "view"]
    for user in range(5):
        for first, name in ((0, "view"), (3, "purchase")):
            assert set(top(engine, user, 3, kind="src", type=name)) == {str(7 * user + first + n) for n in range(3)}
    assert attrwalk("recommend", "1", "--kind", "src", "-k", "1", "--type", "purchase", "--json").out.count('"1') == 1
    assert "'purchse' (did you mean 'purchase'?)" in attrwalk.refusal(
        "recommend", "1", "--kind", "src", "--type", "purchse"
    )

    attrwalk("export", "events", "-o", "events.csv")
    attrwalk("rebuild", "--into", "rebuilt")
    assert pd.read_csv("events.csv")["type"].tolist() == funnel()["type"].tolist()
    rebuilt = Engine.open("rebuilt", read_only=True)
    pd.testing.assert_frame_equal(*(some.recommend(1, kind="src", type="view") for some in (engine, rebuilt)))

    engine.save_model("model.npz")
    others = funnel()[funnel()["type"].ne(funnel()["type"][0]).idxmax() :]  # its types come in the other order
    elsewhere = engine_after(others, bipartite=True, model="model.npz")
    assert elsewhere.status()["types"] == engine.status()["types"]
    assert set(top(elsewhere, 1, 3, kind="src", type="purchase")) == {"10", "11", "12"}


def test_rows_that_differ_only_in_type_are_separate_events(attrwalk):
    for name in ("view", "cart"):
        Path(f"{name}.csv").write_text(f"src,dst,ts,type,Type\nann,hat,5,{name},x\nbob,hat,6,{name},x\n")
    for name in ("view", "cart", "view"):
        attrwalk.run(f"{name}.csv")
    assert attrwalk.json("status")["events"] == 4


def test_a_file_that_was_read_without_its_types_is_known_with_them(attrwalk):
    Path("shop.csv").write_text("src,dst,ts,type\nann,hat,5,view\n")
    attrwalk.run("shop.csv", "--fields", "type=none")
    Path("shop.csv").write_text("src,dst,ts,type\nann,hat,5,view\nbob,hat,6,cart\n")
    attrwalk.run("shop.csv")
    assert [attrwalk.json("status")[name] for name in ("events", "types")] == [2, ["cart"]]


def test_a_type_that_is_no_name_is_no_error(attrwalk):
    values = [{"name": "x"}, ["a"], None, "", " view ", "x" * 2_000, 7]
    lines = [json.dumps({"src": "a", "dst": "b", "ts": ts, "type": value}) for ts, value in enumerate(values)]
    Path("events.jsonl").write_text("\n".join(lines) + "\n")
    attrwalk.run("events.jsonl")
    assert [attrwalk.json("status")[name] for name in ("events", "types")] == [7, ["view", "7"]]
    assert len(Engine.open("attrwalk-store", read_only=True).recommend("a", type=7)) == 1
    assert engine_after(pd.DataFrame({"src": ["a"], "dst": ["b"], "type": [1j]})).status()["types"] == []
    with pytest.raises(AttrwalkError, match="--fields type=NAME"):
        engine_after("+a-b").recommend("a", type="view")


def test_offsets_tell_apart_the_communities_that_roles_cannot(tmp_path):
    rng = np.random.default_rng(0)
    src = rng.integers(200, size=9_000)
    events = table(list(zip(src, rng.integers(50, size=9_000) * 4 + src % 4, strict=True)))
    engine = engine_after(events)

    def share_of_own_community(engine):
        return np.mean([tasks.similar(engine, node)["node"].astype(int) % 4 == node % 4 for node in range(20)])

    assert share_of_own_community(engine) > 0.9
    assert not engine.embeddings().duplicated().any()

    engine.save_model(tmp_path / "model.npz")
    elsewhere = engine_after(events, model=tmp_path / "model.npz")
    assert share_of_own_community(elsewhere) < 0.5
    assert len(elsewhere.embeddings().drop_duplicates()) == elsewhere.roles()["role"].nunique()


@pytest.mark.parametrize("does_change", [False, True])
def test_the_scorer_is_trained_again_soon_after_the_stream_changes_its_ways(monkeypatch, does_change):
    monkeypatch.setattr("attrwalk_stream.prediction.drift.EVENTS_BETWEEN_CHECKS", 2_000)
    rng, count = np.random.default_rng(0), 16_000
    src = rng.integers(100, size=count)
    is_loyal = np.arange(count) < (9_000 if does_change else count)
    dst = np.where(is_loyal, src + rng.integers(3, size=count), np.arange(count) // 20 + rng.integers(3, size=count))
    events = table(list(zip(src, dst, strict=True)))
    engine = engine_after(events[:3_500], bipartite=True)
    pipeline, trained = coordinator_of(engine).pipeline, engine.status()["scorers_trained"]
    pipeline.next_scorer, scorer = 10**9, pipeline.model.scorer
    engine.ingest(events[3_500:])
    assert (engine.status()["scorers_trained"] > trained) == does_change
    assert (pipeline.model.scorer is not scorer) == does_change


def test_a_released_store_learns_its_new_parts_from_old_and_new_examples(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    _, later = unpack("plain")
    with Engine.open(STORE) as engine:
        pipeline = coordinator_of(engine).pipeline
        examples = len(pipeline.predictor.examples)
        assert examples > 200
        assert engine.embeddings().duplicated().any()
        engine.ingest(later, sort=False)
        pipeline.model.scorer = Scorer()  # or the released one might win, and stay
        engine.refit()
        assert len(pipeline.predictor.examples) > examples
        assert pipeline.model.scorer.booster.feature_name() == FEATURES
        assert not engine.embeddings().duplicated().any()
        assert np.isfinite(engine.recommend("n1")["score"]).all()

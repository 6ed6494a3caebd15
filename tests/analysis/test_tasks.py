"""What roles are good for, on public graphs and planted ones."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine, Role2Vec, tasks
from attrwalk_stream.connectors.synthetic import marketplace, planted_role
from attrwalk_stream.runtime.handles import coordinator_of
from benchmarks import role_tasks


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    with Engine.open(folder, max_roles=12) as engine:
        engine.ingest(marketplace(9_000))
    return folder


def test_roles_are_described_in_words(attrwalk):
    nx.write_edgelist(nx.disjoint_union_all([nx.star_graph(30), nx.complete_graph(6)]), "g.txt", data=False)
    leaves, clique, hub = attrwalk.json("roles", "g.txt")
    assert [role["size"] for role in (leaves, clique, hub)] == [30, 6, 1]
    assert leaves["description"] == "Leaves with one partner, beside larger nodes (degree 30)"
    assert "tight group (100%" in clique["description"]
    assert "about 30 partners, a star's centre" in hub["description"]
    assert (hub["examples"], leaves["links_to"], clique["links_to"]) == (["0"], [hub["role"]], [clique["role"]])


def test_roles_turn_into_others_as_a_graph_grows():
    pairs = [(f"a{at}", f"b{at}") for at in range(40)] + [(f"a{at}", f"c{at}") for at in range(10)]
    roles = tasks.roles(pd.DataFrame(pairs, columns=["src", "dst"]).assign(ts=range(50))).set_index("size")
    assert set(roles.loc[60, "turns_into"]) == {roles.loc[10, "role"], roles.loc[20, "role"]}


def test_a_store_answers_with_its_own_roles(attrwalk, store):
    engine = Engine.open(store, read_only=True)
    roles, own = attrwalk.json("roles", "--store", store), engine.roles()["role"]
    assert {role["role"]: role["size"] for role in roles} == own.value_counts().to_dict()
    assert any(role["turns_into"] for role in roles)
    alike = attrwalk.json("similar", "shop-3", "-k", 5, "--store", store)
    assert alike == tasks.similar(engine, "shop-3", 5).to_dict("records")
    assert {planted_role(row["node"]) for row in alike} == {"shop"}

    few = own.index.to_series().map(planted_role).groupby(lambda node: planted_role(node)).head(4)
    few.rename("label").to_csv("labels.csv")
    found = pd.DataFrame(attrwalk.json("classify", "--labels", "labels.csv", "--store", store))
    assert (found["label"] == found["node"].map(planted_role)).mean() > 0.9
    assert found["given"].sum() == len(few)


def test_ties_inside_a_role_are_broken_by_attributes():
    stars = nx.disjoint_union_all([nx.star_graph(leaves) for leaves in (40, 20, 44, 30)])
    alike = tasks.similar(stars, 0, 3, model=Role2Vec(max_roles=2))
    assert [stars.degree[int(node)] for node in alike["node"]] == [44, 30, 20]
    assert alike["role_distance"].tolist() == [0, 0, 0]


def test_airports_and_the_hospital_are_labelled_better_than_by_degree(data):
    airports = role_tasks.airports(data, runs=2)
    assert airports.loc["usa", "classify"] > airports.loc["usa", "degree"] + 0.04
    assert airports["classify"].min() > 0.4
    hospital = role_tasks.hospital(data)
    assert hospital["classify"] > hospital["the first day's commonest label"] + 0.1


def test_coras_words_add_25_points(data):
    cora = role_tasks.cora(data, runs=1)
    assert (cora.loc["with words"] - cora.loc["structure"])[["classify", "vectors"]].min() >= 0.25


def test_a_relabelled_graph_is_matched(data, attrwalk):
    assert role_tasks.matching(data, runs=2)["1% removed"] >= 0.8
    nx.write_edgelist(nx.star_graph(50), "star.txt", data=False)
    pairs = pd.DataFrame(attrwalk.json("match", "star.txt", "star.txt"))
    assert (pairs["match"].nunique(), pairs["agreement"].min()) == (51, 1)


def test_graph_vectors_classify_mutag(data):
    assert role_tasks.mutag(data, runs=1)["accuracy"] >= 0.83


def test_windows_of_one_kind_of_graph_are_alike(attrwalk):
    days = [nx.barabasi_albert_graph(200, 3, 0), nx.grid_2d_graph(14, 14), nx.barabasi_albert_graph(200, 3, 1)]
    frames = [nx.to_pandas_edgelist(nx.convert_node_labels_to_integers(graph)) for graph in days]
    pd.concat([frame.assign(date=f"2026-03-0{1 + at}") for at, frame in enumerate(frames)]).to_csv("g.csv", index=False)
    alike = {
        (r["graph"][9], r["other"][9]): r["similarity"] for r in attrwalk.json("compare", "g.csv", "--every", "1d")
    }
    assert alike["1", "3"] > 0.95 > 0.7 > max(alike["1", "2"], alike["2", "3"])


def test_injected_links_and_fan_out_are_found_and_the_busy_do_not_fill_the_list(data):
    random_links, fan_out, listed, busy = role_tasks.anomalies(data)
    assert min(random_links, fan_out) >= 0.9
    assert listed >= 5  # the stream has fan-outs of its own
    assert busy <= 4


def test_an_events_surprise_is_its_score_from_just_before():
    events = marketplace(1_500).assign(ts=range(1_500))
    with Engine.open() as engine:
        engine.ingest(events[:-1])
        [score] = engine.score(events[-1:])
        engine.ingest(events[-1:])
        [stored] = (
            coordinator_of(engine).store.read("SELECT surprise FROM internal.log WHERE position = 1499")[0].to_pylist()
        )
    assert stored == pytest.approx(-np.log2(score), rel=1e-6)


def test_each_type_of_anomaly_has_a_reason_and_keeps_to_its_period(attrwalk, store):
    found = pd.DataFrame(attrwalk.json("anomalies", "-k", 3, "--store", store))
    assert found["type"].value_counts().to_dict() == {"event": 3, "role-change": 3, "misfit": 3}
    assert not found.duplicated(["type", "node"]).any()
    assert found["reason"].str.len().min() > 30
    everything, lately = (tasks.anomalies(store, every_event=True, last=last)["ts"] for last in (None, "1h"))
    assert lately.tolist() == everything[everything > everything.max() - pd.Timedelta("1h")].tolist()


def test_an_amount_is_outsized_by_its_sources_own_habits_and_not_by_everyones():
    events, rng = marketplace(4_000), np.random.default_rng(0)
    sources, _ = pd.factorize(events["src"])
    shares = rng.normal(3, 2, sources.max() + 1)[sources]
    events["weight"] = np.exp(shares + rng.normal(0, 0.3, len(events)))
    is_modest_regular = (events.groupby("src").cumcount() >= 5) & (shares < 3) & (events.index > 2_000)
    planted = events[is_modest_regular].drop_duplicates("src").index[:3]
    events.loc[planted, "weight"] *= 12
    found = tasks.anomalies(events, 3, types="weight")
    assert set(found["node"]) == set(events["src"][planted])
    assert not set(planted) & set(events["weight"].nlargest(30).index)
    assert all(6 < float(reason.split(" is ")[1].split()[0]) < 24 for reason in found["reason"])


def test_a_ring_of_accomplices_fits_no_role_and_the_hubs_do():
    graph = nx.barabasi_albert_graph(2_000, 3, seed=0)
    graph.add_edges_from([*nx.complete_graph(range(2_000, 2_005)).edges, (2_000, 700)])
    found = tasks.anomalies(graph, 10)["node"].astype(int)
    assert set(range(2_000, 2_005)) <= set(found)
    assert not set(found) & set(sorted(graph, key=graph.degree)[-10:])


def test_labels_land_on_their_nodes_however_they_are_given(attrwalk):
    nx.write_edgelist(club := nx.karate_club_graph(), "g.txt", data=False)
    table = pd.DataFrame({"member": [33, 32, 11, 12], "label": ["1.1", "1.1", "1.10", "1.10"]})
    table.to_csv("numbered.csv")
    table.to_csv("bare.txt", sep=" ", header=False, index=False)
    for labels in (table, table.set_index("member"), dict(table.to_numpy()), "numbered.csv", "bare.txt"):
        found = tasks.classify(club, labels).query("given")
        assert dict(zip(found["node"].astype(int), found["label"], strict=True)) == dict(table.to_numpy())
    assert "needs another name" in attrwalk.refusal(
        "classify", "g.txt", "--labels", "numbered.csv", "-o", "numbered.csv"
    )

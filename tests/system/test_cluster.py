"""On a cluster of two nodes, results are the same as without one."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

from attrwalk_stream import AttrwalkError, Role2Vec, evaluate, on_ray
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.graph import bulk
from attrwalk_stream.static.inputs import network_of
from attrwalk_stream.system import cluster
from tests.support.ray_cluster import ray_cluster
from tests.support.servers import eventually


@pytest.fixture
def nodes():
    with ray_cluster(workers=2) as started:
        yield started


@pytest.mark.slow
def test_recommendations_evaluations_and_tuning(attrwalk, nodes, monkeypatch):
    marketplace(1_500).to_csv("events.csv", index=False)
    attrwalk.run("events.csv")
    recommended = attrwalk.json("recommend", "--all")
    nx.write_edgelist(nx.path_graph(4), "tiny.txt", data=False)

    def results():
        tuning = Role2Vec(tune=True, walk_length=5).fit(nx.karate_club_graph()).tuning_["auc"].tolist()
        return tuning, [
            evaluate("events.csv", protocol=name, seeds=2).data["results"] for name in ("temporal", "static")
        ]

    with monkeypatch.context() as patch:
        patch.setattr("ray.__version__", "2.0.0")
        refusal = attrwalk.refusal("recommend", "--all", "--ray", nodes.address)
        assert "Version mismatch" in refusal
        assert "Ray: 2.0.0" in refusal

    expected = results()
    with on_ray(nodes.address):
        assert cluster.cores() == 2
        assert results() == expected
        assert attrwalk.json("recommend", "--all", "--ray", nodes.address) == recommended
        assert "hiding some" in attrwalk.refusal("evaluate", "tiny.txt", "--protocol", "static", "--ray", nodes.address)


def test_counts_are_exact_though_a_node_is_killed_midway(nodes, tmp_path, monkeypatch):
    lists, first_pass = network_of(nx.powerlaw_cluster_graph(2_000, 8, 0.5, seed=0)).structure.lists, bulk._first_pass
    expected, killed = bulk.count_all(lists), tmp_path / "killed"

    def held_up(*arguments):
        (tmp_path / f"started-{os.getpid()}-{arguments[-1].first}").touch()
        while not killed.exists():
            time.sleep(0.05)
        return first_pass(*arguments)

    def kill():
        import ray  # only once the cluster has set its environment

        try:
            eventually(lambda: len(list(tmp_path.glob("started-*"))) == 2)
            attached = ray._private.worker.global_worker.node.raylet_socket_name  # this process needs that node
            other = next(node for node in nodes.worker_nodes if node.raylet_socket_name != attached)
            nodes.remove_node(other, allow_graceful=False)
        finally:
            killed.touch()

    monkeypatch.setattr(bulk, "EDGES_WORTH_A_CLUSTER", 0)
    monkeypatch.setattr(bulk, "_first_pass", held_up)
    with on_ray(nodes.address), ThreadPoolExecutor() as pool:
        killing = pool.submit(kill)
        for ours, theirs in zip(bulk.count_all(lists), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    killing.result()
    assert len(list(tmp_path.glob("started-*"))) == 3


def test_without_ray_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(AttrwalkError, match=r"attrwalk-stream\[ray\]"), on_ray("auto"):
        pass

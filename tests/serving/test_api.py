"""The HTTP API, on a real socket."""

import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.connectors.synthetic import START, marketplace
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.serving.follower import Follower
from tests.support.servers import asking, client_of, command, eventually
from tests.support.streams import script

ODD_IDS = ["a/b/../c", " two words ", "日本語", "50%+x&y=z#", "007"]
TOKEN = "a secret of some length"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with Engine.open(folder, max_roles=12, skip_bad=True) as engine:
        engine.ingest(marketplace(6_000))
        engine.ingest({"src": [*ODD_IDS, None], "dst": ["shop-3"] * 6})
        engine.set_attributes({"shop-3": {"town": "Ede"}})
    return folder


@pytest.fixture(scope="module")
def client(store):
    with client_of(Follower(store), store) as client:
        yield client


def get(client, name, **parameters):
    return client.get(f"v1/{name}", params=parameters).raise_for_status().json()


def test_answers_equal_the_commands_and_the_engines(attrwalk, store, client):
    engine, ours = Engine.open(store, read_only=True), ("--store", store)
    attributes = engine.attributes()
    for node in ["shop-3", "clerk-7", *ODD_IDS]:
        best = get(client, "recommend", node=node, k=4, explain=True)
        assert (best["commit"], best["known"]) == (engine.status()["events"], True)
        assert [row["score"] for row in best["results"]] == engine.recommend(node, 4)["score"].tolist()
        found = get(client, "node", node=node)
        assert (found["node"], found["role"]) == (node, engine.roles()["role"][node])
        assert found["vector"] == engine.embeddings().loc[node].tolist()
        pd.testing.assert_series_equal(
            pd.Series(found["attributes"], dtype=float, name=node),
            attributes.drop(columns="town").loc[node].astype(float),
        )
        assert get(client, "search", text=node)["results"][0]["node"] == node
    assert best["results"] == attrwalk.json("recommend", node, "-k", 4, "--explain", *ours)
    assert get(client, "node", node="shop-3")["own"] == {"town": "Ede"}
    assert get(client, "similar", node="shop-3")["results"] == attrwalk.json("similar", "shop-3", *ours)
    assert get(client, "anomalies", last="2d")["results"] == attrwalk.json("anomalies", "--last", "2d", *ours)
    listed = attrwalk.json("anomalies", "--budget", 2, "--threshold", 0, *ours)
    assert (get(client, "anomalies", budget=2, threshold=0)["results"], len(listed)) == (listed, 2)
    for role, printed in zip(get(client, "roles")["results"], attrwalk.json("roles", *ours), strict=True):
        assert printed.items() <= role.items()
        assert len(get(client, "members", role=role["role"], k=1_000)["results"]) == role["size"]
    assert attrwalk.json("status", *ours).items() <= get(client, "status").items()
    assert get(client, "stream")["reasons"] == [{"reason": "src is missing", "count": 1}]

    pairs = [{"src": "clerk-7", "dst": "clerk-8"}, {"src": 7, "dst": "007", "ts": START + 10**7}]
    assert client.post("v1/score", json={"pairs": pairs}).json()["scores"] == engine.score(pairs).tolist()


def test_what_is_past_a_limit_or_unknown_is_refused_by_name(client):
    def refusal(response):
        return response.status_code, response.json()["detail"]

    assert refusal(client.get("v1/recommend?node=a&k=1001")) == (422, "k: Input should be less than or equal to 1000")
    assert refusal(client.get("v1/node?node=nobody")) == (404, "there is no node 'nobody'")
    assert client.get("v1/report?name=../store.duckdb").status_code == 404
    assert "at most 10000" in refusal(client.post("v1/score", json={"pairs": [{"src": 1, "dst": 2}] * 10_001}))[1]
    assert "past cannot" in refusal(client.post("v1/score", json={"pairs": [{"src": 1, "dst": 2, "ts": START}]}))[1]
    as_json = {"Content-Type": "application/json"}
    assert (
        client.post("v1/score", content=rb'{"pairs": [{"src": "\ud800", "dst": 1}]}', headers=as_json).status_code
        == 422
    )
    for body in (b" " * 2**22, iter([b" " * 2**20] * 3)):
        assert client.post("v1/score", content=body, headers=as_json).status_code == 413


def test_every_route_refuses_an_unknown_parameter_or_field_by_name(client):
    def refusal(*request, **parts):
        response = client.request(*request, **parts)
        assert response.status_code == 422
        return response.json()["detail"]

    for path, methods in client.get("openapi.json").json()["paths"].items():
        for method in methods:
            assert refusal(method, path, params={"genre": "Noir"}).startswith("genre: ")
            assert refusal(method, path, json={"genre": "Noir"}).startswith("genre: ")
    assert refusal("POST", "v1/score", json={"pairs": [{"src": 1, "dest": 2}]}).startswith("pairs.0.dest: ")
    assert "did you mean 'new_only'" in refusal("GET", "v1/recommend?node=a&new-only=true")
    assert refusal("GET", "v1/recommend?node=a&node=b") == "node: this parameter takes one value"


def test_a_foreign_host_or_origin_is_refused(client):
    own = str(client.base_url).rstrip("/")
    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert client.get("v1/status", headers=headers).status_code == 403
    assert client.get("v1/status", headers={"Origin": own}).status_code == 200


def test_beyond_loopback_it_needs_a_token(attrwalk, store, monkeypatch):
    assert "needs a token" in attrwalk.refusal("serve", "--store", store, "--host", "0.0.0.0")
    assert "needs a token" in attrwalk.refusal("run", "-", "--port", 0, "--allow-host", "proxy.example")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in attrwalk.refusal("serve", "--store", store, "--port", taken.getsockname()[1])
    monkeypatch.setenv("ATTRWALK_TOKEN", TOKEN)
    with client_of(asking(Engine.open()), store, allowed_hosts=["proxy.example"]) as client:
        assert [client.get(path).status_code for path in ("", "v1/status", "metrics", "healthz")] == [
            401,
            401,
            401,
            200,
        ]
        assert client.get("v1/status", headers={"Authorization": f"Bearer {TOKEN[:-1]}"}).status_code == 401
        assert client.get("v1/status", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert client.get("", auth=("anyone", TOKEN), headers={"Host": "proxy.example"}).status_code == 200


def test_an_empty_store_has_empty_answers_and_health_follows_the_source(tmp_path):
    with Engine.open() as engine, client_of(asking(engine), tmp_path) as client:
        assert [get(client, name)["results"] for name in ("roles", "anomalies", "search", "reports")] == [[]] * 4
        assert client.get("healthz").json()["state"] == "idle"
        for state, code in (("caught up", 200), ("lagging", 200), ("stalled", 503)):
            coordinator_of(engine).note_source("a topic", state, 5)
            assert (client.get("healthz").json()["state"], client.get("healthz").status_code) == (state, code)
        coordinator_of(engine).source_status |= {"source": "caught up", "heard": 0}
        assert client.get("healthz").json()["state"] == "stalled"


def test_health_answers_while_every_other_request_waits_for_a_batch(tmp_path):
    with Engine.open() as engine, client_of(asking(engine), tmp_path) as client, ThreadPoolExecutor(50) as pool:
        with coordinator_of(engine).reading():
            waiting = [pool.submit(get, client, "recommend", node="a") for _ in range(50)]
            eventually(lambda: sum(thread.name.startswith("AnyIO") for thread in threading.enumerate()) >= 40)
            assert client.head("healthz").status_code == 200
        assert all(one.result()["commit"] == 0 for one in waiting)


def test_readers_during_ingest_never_see_half_a_batch(tmp_path):
    """Each batch gives the hub a hundred more leaves."""
    done = threading.Event()

    def read(name):
        seen = set()
        while not done.is_set():
            answer = get(client, name) if name == "roles" else get(client, name, node="hub")
            counted = answer["degree"] if name == "node" else sum(role["size"] for role in answer["results"]) - 1
            assert counted == answer["commit"]
            seen.add(counted)
        return seen

    def batch(number):
        return {"src": ["hub"] * 100, "dst": 100 * number + np.arange(100)}

    with Engine.open() as engine, client_of(asking(engine), tmp_path) as client, ThreadPoolExecutor() as pool:
        engine.ingest(batch(0))
        readers = [pool.submit(read, name) for name in ("node", "node", "roles")]
        try:
            for number in range(1, 40):
                engine.ingest(batch(number))
                get(client, "node", node="hub")
        finally:
            done.set()
        seen = set().union(*(reader.result() for reader in readers))
    assert len(seen) > 10
    assert all(counted % 100 == 0 for counted in seen)


def test_it_follows_whoever_writes_the_store_and_never_stands_in_their_way(attrwalk, monkeypatch):
    script("+a-b").to_csv("first.csv", index=False)
    script("+a-c", start=2).to_csv("second.csv", index=False)
    attrwalk.run("first.csv")
    folder = Path("attrwalk-store").resolve()
    with client_of(Follower(folder), folder) as client:

        def degree():
            return get(client, "node", node="a")["degree"]

        assert degree() == 1
        attrwalk.run("second.csv")
        assert degree() == 2
        with Engine.open(folder) as engine:
            engine.ingest(script("+a-d", start=3))
            eventually(lambda: degree() == 3)
        with command("run", "-", "--no-prefect", stdin=subprocess.PIPE) as (writer, _):
            print("a,e,4", file=writer.stdin, flush=True)
            eventually(lambda: degree() == 4 and client.get("healthz").json()["state"] == "caught up")
            attrwalk("forget", "b")
            assert (degree(), get(client, "status")["revision"]) == (3, 1)
            writer.send_signal(signal.SIGSTOP)
            monkeypatch.setattr("attrwalk_stream.serving.follower.STATUS_SECONDS", 0.2)
            assert client.get("healthz").json()["state"] == "stalled"
            writer.kill()
        assert (degree(), client.get("healthz").json()["state"]) == (3, "writer gone")


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "15", "--seed", "0", "--phases", "examples,coverage,fuzzing"]
    run = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}openapi.json", *options]
    result = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout

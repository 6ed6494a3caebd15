"""Reading and looking after a store, while it is idle and while it is being written."""

import gzip
import json
import resource
import socket
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.orchestration.alerts import Watch
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.streams import assert_same_results, engine_after, messy_stream, script

STORE = "attrwalk-store"
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["idle", "being written"])
def opened(request, attrwalk):
    """Gives a store these events. Its writer stays open, or not."""
    engines = []

    def fill(events, **settings):
        engines.append(engine := Engine.open(STORE, **settings))
        engine.ingest(events, sort=False)
        if request.param == "idle":
            engine.close()
        return engine

    yield fill
    for engine in engines:
        engine.close()


def test_every_reading_command_answers_as_the_engine_does(attrwalk, opened):
    engine = opened(marketplace(900))
    Path("pairs.csv").write_text("clerk-3,clerk-4\n")
    assert attrwalk.json("status")["events"] == 900
    assert attrwalk.json("recommend", "clerk-3") == engine.recommend("clerk-3").to_dict("records")
    assert attrwalk.json("score", "pairs.csv")[0]["score"] == engine.score({"src": ["clerk-3"], "dst": ["clerk-4"]})
    assert attrwalk.json("export", "roles") == engine.roles().reset_index().to_dict("records")
    assert attrwalk.rows("SELECT count(*) FROM edges, (SELECT count(*) FROM dead_letters)") == [(len(engine.edges()),)]
    assert attrwalk.json("evaluate", "--seeds", 1)["data"]["events"] == 900
    assert "k must be at least 1" in attrwalk.refusal("recommend", "clerk-3", "-k", 0)
    for query in ("DELETE FROM edges", "FROM read_text('pairs.csv')"):
        attrwalk.refusal("sql", query)
    attrwalk("backup", "copy")
    assert "not empty" in attrwalk.refusal("backup", "copy")
    for store in (STORE, "copy"):
        assert_same_results(Engine.open(store, read_only=True), engine)


def test_readers_during_ingest_see_whole_commits_and_change_no_result(attrwalk):
    events, seen = messy_stream(3_000).drop(columns="id").assign(op="add"), []
    with Engine.open(STORE) as engine:
        writer = threading.Thread(
            target=lambda: [engine.ingest(events[at : at + 100], sort=False) for at in range(0, 3_000, 100)]
        )
        writer.start()
        while writer.is_alive():
            seen += attrwalk.rows("SELECT coalesce(sum(sent), 0), coalesce(sum(received), 0) FROM node_attributes")
            seen.append((attrwalk.json("backup", f"copy-{len(seen)}")["events"],) * 2)
    assert len(set(seen)) > 2
    assert all(sent == received and sent % 100 == 0 for sent, received in seen)
    assert_same_results(engine, engine_after(events))


def test_only_the_owner_can_read_the_token_and_a_wrong_one_gets_nothing(attrwalk):
    with Engine.open(STORE):
        file = Path(STORE, "writer")
        assert file.stat().st_mode & 0o077 == 0
        with socket.create_connection(("127.0.0.1", json.loads(file.read_text())["port"])) as connection:
            connection.sendall(b"0" * 64)
            assert connection.recv(1) == b""
        assert attrwalk.json("status")["events"] == 0


def test_a_refit_on_request_lasts(attrwalk, opened):
    before = opened(marketplace(900)).status()
    after = attrwalk.json("refit")
    assert (after["refits"], after["scorers_trained"]) == (before["refits"] + 1, before["scorers_trained"] + 1)
    assert (
        attrwalk.json("compact")["refits"]
        == coordinator_of(Engine.open(STORE, read_only=True)).pipeline.model.phi.fits
        == after["refits"]
    )


def test_a_forgotten_node_leaves_no_trace(attrwalk, opened):
    name, events = "zq-forget-me", messy_stream(1_500, nodes=40).drop(columns="id").assign(op="add")
    events = events.astype({"src": str, "dst": str, "ts": object}).replace("3", name)
    events.loc[[10, 11], ["src", "ts"]] = [[name, "soon"], ["5", "soon"]]
    opened(events, skip_bad=True)
    events = events.drop([10, 11])
    others = events[(events["src"] != name) & (events["dst"] != name)]
    assert attrwalk.json("forget", name)["events"] == len(events) - len(others)

    engine = Engine.open(STORE, read_only=True)
    assert_orbits_equal_orca(engine.attributes(), others["src"], others["dst"])
    assert name not in set(engine.recommend_all(k=50)["partner"])
    assert engine.status()["dead_letters"] == 1
    assert not any(name.encode() in path.read_bytes() for path in Path(STORE).iterdir())
    attrwalk("backup", "copy")
    with duckdb.connect("copy/store.duckdb") as connection:
        assert connection.sql("SELECT count(*) FROM internal.log").fetchall() == [(len(others),)]
        assert connection.sql("SELECT count(*) FROM internal.nodes").fetchall() == [(39,)]
    with Engine.open("copy") as engine:
        engine.ingest(script("+new-1 +new-2", start=10**6))
        assert engine.attributes()["degree"]["new"] == 2
    assert "there is no node" in attrwalk.refusal("forget", name)


def test_dead_letters_are_replayed_once_under_corrected_settings(attrwalk):
    Path("events.jsonl").write_text('{"src":"a","dst":"b"}\n{"payer":"b","payee":"c"}\n{broken\n')
    assert attrwalk.run("events.jsonl", "--skip-bad")["dead_letters"] == 2
    for replayed in (1, 0):
        assert attrwalk.json("replay", "--fields", "src=payer,dst=payee") == {"replayed": replayed, "dead_letters": 1}
    assert attrwalk.rows("SELECT src, dst FROM edges") == [("a", "b"), ("b", "c")]
    assert attrwalk.rows("SELECT raw FROM dead_letters") == [("{broken",)]


def waiting():
    with duckdb.connect(Path(STORE, "store.duckdb"), read_only=True) as connection:
        return dict(connection.sql("SELECT stream, count(*) FROM internal.outbox GROUP BY 1").fetchall())


def test_forget_takes_only_the_nodes_own_dead_letters_and_unsent_results(attrwalk):
    with Engine.open(STORE, skip_bad=True, surprise_topic="s", dead_letter_topic="d") as engine:
        engine.ingest({"src": ["only-here", "other"], "dst": [None, None]})
        engine.ingest({"src": ["1", "2", "3"], "dst": ["2", "3", "4"]})
    for node in ("1", "only-here"):
        attrwalk("forget", node)
    assert attrwalk.rows("SELECT raw FROM dead_letters") == [("other",)]
    assert waiting() == {"dead_letters": 1, "surprises": 2}


def test_a_refit_between_runs_queues_its_role_changes(attrwalk):
    with Engine.open(STORE, role_topic="roles") as engine:
        engine.ingest(marketplace(150))
    before = waiting()["roles"]
    attrwalk("refit")
    assert waiting()["roles"] > before


def drifting(events):
    """Ever-new nodes, with deletes, late events and resends."""
    stream = messy_stream(events, nodes=40)
    return stream.assign(src=stream["src"] + stream["id"] // 20, dst=stream["dst"] + stream["id"] // 20)


def test_past_the_retention_everything_goes_and_results_still_follow_from_the_events_alone(attrwalk, monkeypatch):
    for constant in (
        "runtime.pipeline.LONGEST_STEP",
        "runtime.pipeline.SHORTEST_WAIT_FOR_PRUNING",
        "ingest.ingestor.HORIZON_MOVES_EVERY",
    ):
        monkeypatch.setattr(f"attrwalk_stream.{constant}", 500)
    events, settings = drifting(6_000), {"window": 100, "retention": 150}
    for number, start in enumerate(range(0, len(events), 700)):
        with Engine.open(STORE, **settings) as engine:
            engine.ingest(events[start : start + 700], sort=False)
            if number % 3 == 1:
                coordinator_of(engine).checkpoint = lambda: None
    whole, ignored = engine_after(events, **settings), ["dead_letters"]  # those go when a checkpoint falls
    assert_same_results(Engine.open(STORE, read_only=True), whole, ignored)

    edges = engine.edges()
    assert_orbits_equal_orca(engine.attributes(), edges["src"], edges["dst"])
    monkeypatch.setattr("attrwalk_stream.runtime.pipeline.SHORTEST_WAIT_FOR_PRUNING", 10**9)
    unpruned = engine_after(events.drop_duplicates("id").drop(columns="id"), window=100)
    pd.testing.assert_frame_equal(
        *(
            e.edges()[["src", "dst", "ts"]].sort_values(["ts", "src", "dst"], ignore_index=True)
            for e in (engine, unpruned)
        )
    )
    assert len(coordinator_of(engine).ingestor.nodes.ids) < 0.7 * unpruned.status()["nodes"]
    assert engine.status()["pairs"] < unpruned.status()["pairs"] / 4
    with duckdb.connect(Path(STORE, "store.duckdb")) as connection:
        assert connection.sql("SELECT count(*) FROM internal.log").fetchall() < [(1_200,)]


def test_a_retention_needs_a_window_that_is_no_longer():
    with pytest.raises(AttrwalkError, match="needs a window"):
        Engine.open(retention=5)
    with pytest.raises(AttrwalkError, match="shorter than the window"):
        engine_after("+a-b", window=10, retention=5)


def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(attrwalk):
    src, dst = np.random.default_rng(0).integers(10**9, size=(2, 3_000))
    events = pd.DataFrame({"src": src, "dst": dst, "id": [f"{number:0600}" for number in src]})
    events.to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--store", "whole")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000,) * 2)

    command = [sys.executable, "-m", "attrwalk_stream", "run", "events.csv", "--no-prefect", "--batch-size", "200"]
    full = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True, check=False)
    assert full.returncode == 1
    assert "Traceback" not in full.stderr
    assert "cannot be written" in full.stderr.splitlines()[-1]
    assert 0 < attrwalk.run("events.csv")["new_events"] < 3_000
    assert_same_results(*(Engine.open(store, read_only=True) for store in (STORE, "whole")))


def test_a_store_of_format_1_opens_whole_and_goes_on(attrwalk):
    """It was written from these events, with a checkpoint after the first 300."""
    events = pd.read_csv(FIXTURES / "format-1-events.csv", dtype={"src": str, "dst": str})
    Path(STORE).mkdir()
    Path(STORE, "store.duckdb").write_bytes(gzip.decompress((FIXTURES / "format-1.duckdb.gz").read_bytes()))
    with Engine.open(STORE) as engine:
        fresh = engine_after(events, window=60, skip_bad=True)
        pd.testing.assert_frame_equal(engine.attributes(), fresh.attributes())
        pd.testing.assert_frame_equal(engine.edges(), fresh.edges())
        assert (engine.status()["scorer"], engine.status()["dead_letters"]) == ("trained", 1)
        engine.ingest(events[-5:])
        assert engine.status()["events"] == fresh.status()["events"]  # it still knows their ids
        assert len(engine.recommend("1")) == 10


def test_each_alert_is_given_once_when_its_cause_appears():
    calm = {"events": 10**6, "lag": 0, "source": "caught up", "dead_letters_ever": 3, "drift": 0.1}
    calm["accuracy"] = {"ap": 0.9, "best_recent_ap": 0.91}
    causes = {
        "attrwalk.lag.high": {"source": "stalled"},
        "attrwalk.dead-letters.added": {"dead_letters_ever": 4},
        "attrwalk.roles.drifted": {"drift": 0.5},
        "attrwalk.accuracy.fell": {"accuracy": {"ap": 0.8, "best_recent_ap": 0.91}},
    }
    for name, cause in causes.items():
        given = {}
        watch = Watch(lambda name, details, given=given: given.setdefault(name, []).append(details), calm)
        for status in (calm, calm | cause, calm | cause):
            watch.look_at(status)
        assert {name: len(details) for name, details in given.items()} == {name: 1}


def test_drift_rises_when_other_nodes_become_the_senders():
    events = marketplace(24_000)
    engine = Engine.open(structural=True, max_roles=10)
    coordinator_of(engine).pipeline.next_scorer = 10**9
    engine.ingest(events[:19_000])
    steady = engine.status()["drift"]
    engine.ingest(events[19_000:].assign(src="shop-1"))
    assert engine.refit()["drift"] > max(2 * steady, 0.5)

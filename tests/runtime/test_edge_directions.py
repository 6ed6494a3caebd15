"""Wherever users read edges, each live direction has its own weight and time."""

from pathlib import Path

import duckdb
import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.queries.client import perform
from tests.store.test_released_formats import SETTINGS, STORE, contents, unpack
from tests.support.streams import engine_after

BOTH_WAYS = "src,dst,ts,weight\nann,bob,1,4\nbob,ann,2,7\nann,bob,3,6\ncy,bob,4,2\ncy,ann,5,1\n"
COLUMNS = ["src", "dst", "weight", "ts", "mutual"]
ROWS = [("ann", "bob", 10, 3, True), ("bob", "ann", 7, 2, True), ("cy", "bob", 2, 4, False), ("cy", "ann", 1, 5, False)]


def rows_of(frame):
    return list(frame[COLUMNS].itertuples(index=False, name=None))


def stored(attrwalk, *options):
    Path("both-ways.csv").write_text(BOTH_WAYS)
    return attrwalk.run("both-ways.csv", "--store", STORE, *options)


def test_sql_export_and_python_have_a_row_for_each_direction(attrwalk):
    assert stored(attrwalk)["edges"] == 3
    assert attrwalk.rows("FROM edges", "--store", STORE) == ROWS
    attrwalk("export", "edges", "-o", "edges.csv", "--store", STORE)
    assert rows_of(pd.read_csv("edges.csv")) == ROWS
    with Engine.open(STORE) as engine:
        assert rows_of(engine.edges()) == ROWS
        engine.ingest([{"src": "ann", "dst": "bob", "ts": 6, "op": "delete"}])
        assert attrwalk.rows("FROM edges WHERE src = 'bob'", "--store", STORE) == [("bob", "ann", 7, 2, False)]


def test_an_undirected_store_has_a_row_for_each_edge(attrwalk):
    stored(attrwalk, "--undirected")
    expected = [("ann", "bob", 17, 3, True), ("bob", "cy", 2, 4, True), ("ann", "cy", 1, 5, True)]
    assert attrwalk.rows("FROM edges", "--store", STORE) == expected
    about = perform(STORE, "node", node="bob", kind=None)
    assert (about["directed"], len(about["links"])) == (False, 1)
    assert all(other["outgoing"] == other["incoming"] is not None for other in about["neighbours"])


def test_a_nodes_details_have_each_direction(attrwalk):
    stored(attrwalk)
    about = perform(STORE, "node", node="bob", kind=None)
    assert {other["node"]: (other["outgoing"], other["incoming"]) for other in about["neighbours"]} == {
        "ann": ({"weight": 7, "ts": "2"}, {"weight": 10, "ts": "3"}),
        "cy": (None, {"weight": 2, "ts": "4"}),
    }
    assert [[about["neighbours"][end]["node"] for end in link] for link in about["links"]] == [["cy", "ann"]]


@pytest.mark.parametrize("name", ["plain", "killed"])
def test_a_released_store_has_each_direction_before_any_new_event(attrwalk, name):
    ingested, _ = unpack(name)
    released, edges = contents(), engine_after(ingested, **SETTINGS[name]).edges()
    expected = list(edges[["src", "dst", "weight", "mutual"]].itertuples(index=False, name=None))
    assert edges["mutual"].any()
    assert len(edges) == attrwalk.json("status", "--store", STORE)["edges"] + edges["mutual"].sum() // 2
    query = "SELECT src, dst, weight, mutual FROM edges"
    assert attrwalk.rows(query, "--store", STORE) == expected
    assert contents() == released

    Engine.open(STORE).close()
    with duckdb.connect(STORE / "store.duckdb", read_only=True) as connection:
        assert connection.sql(query).fetchall() == expected

"""Where a file can be read in two ways, the message's advice is followed to the letter."""

import re
import shlex
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.formats.files import read_file
from attrwalk_stream.settings import Settings
from tests.formats.test_files import written

RATINGS = [(1, 2, 4, 1767225600), (2, 1, 5, 1767225660), (3, 2, 3, 1767225720)]
RATINGS += [(1, 3, 4, 1767225780), (2, 3, 2, 1767225840), (3, 1, 5, 1767225900)]
RATED = sorted((str(user), str(item)) for user, item, _, _ in RATINGS)
RING = [("ann", "bob"), ("bob", "cy"), ("cy", "ann")]


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def advised(message):
    """The first option that a message names, with its value."""
    if found := re.search(r"with --columns, such as (\S+)", message):
        return ["--columns", found[1]]
    return shlex.split(re.search(r"(?:give|as in|with) (--.*?)(?:, or | or | if |$)", message)[1])


def run_as_advised(attrwalk, file):
    options = []
    while (result := attrwalk.attempt("run", file, "--no-prefect", *options)).code:
        assert attrwalk.refusal("preview", file, *options) == result.err.splitlines()[-1]
        options += advised(result.err.splitlines()[-1])
        assert len(options) < 6
    return options


@pytest.mark.parametrize(
    ("content", "nodes", "edges"),
    [
        (lines(RATINGS), 6, RATED),
        (lines(RATINGS, "::"), 6, RATED),
        ("userId,Id,rating,timestamp\n" + lines(RATINGS), 6, RATED),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + lines(RATINGS, "\t"), 6, RATED),
        ("".join(f'{{"user":{a},"film":{b}}}\n' for a, b, _, _ in RATINGS), 6, RATED),
        ("src,dst\n1,2.0\n2,3.0\n3,1.0\n", 3, [("1", "2"), ("2", "3"), ("3", "1")]),
        ('{"src":1,"dst":7.0}\n{"src":2,"dst":8.0}\n', 4, [("1", "7"), ("2", "8")]),
        (
            "28820,49,93\n28860,26,27\n29300,49,27\n29320,18,82\n",
            6,
            [("18", "82"), ("26", "27"), ("49", "27"), ("49", "93")],
        ),
        ("when,paid_to,paid_from\n1767225600,bob,ann\n1767225660,cy,bob\n1767225720,ann,cy\n", 3, RING),
        ("Timestamp,From Bank,Account,To Bank,Account\n" + lines((5, 1, a, 1, b) for a, b in RING), 3, RING),
        ('"Who, really",Whom,Step\n' + lines((a, b, 1) for a, b in RING), 3, RING),
        (lines((a, b, 1767225600, "RT") for a, b in RING), 3, RING),
        (lines((a, b, "x", 1767225600, "y") for a, b in RING), 3, RING),
        ("payer,payee\n" + lines(RING), 3, RING),
        ("follower,followee\n" + lines(RING), 3, RING),
        ("paper,reference\np1,p2\np2,p3\n", 3, [("p1", "p2"), ("p2", "p3")]),
        (lines((a, b, "friend") for a, b in RING), 3, RING),
        ("student_id,course_id\n1,1\n2,1\n", 3, [("1", "1"), ("2", "1")]),
        (lines((a, 1767225600, b) for a, b in RING), 3, RING),
        ("0,1,2\n" + lines((a, b, 1767225600) for a, b in RING), 3, RING),
    ],
)
def test_the_advice_gives_the_right_graph(attrwalk, content, nodes, edges):
    assert run_as_advised(attrwalk, written(content))
    assert attrwalk.json("status")["nodes"] == nodes
    assert attrwalk.rows("SELECT src, dst FROM edges ORDER BY ALL") == edges


@pytest.mark.parametrize("option", ["--header", "--columns=src,dst,_,ts", "--fields=src=a1,dst=b1,ts=d1"])
def test_ratings_are_asked_about_however_their_columns_are_named(attrwalk, option):
    file = written("a1,b1,c1,d1\n" + lines(RATINGS))
    for command in ("preview", "evaluate", "embed"):
        assert "give --bipartite or --no-bipartite" in attrwalk.refusal(command, file, option)


def test_two_numberings_show_without_names_or_ratings(attrwalk):
    random = np.random.default_rng(0)
    file = written(lines(zip(random.integers(1, 200, 4_000), random.integers(1, 900, 4_000), strict=True)))
    assert "give --bipartite" in attrwalk.refusal("preview", file)


@pytest.mark.parametrize("size", [3, 8, 40, 400, 4_000])
def test_ordinary_numbered_edge_lists_raise_no_question(attrwalk, size):
    random, steps = np.random.default_rng(size), np.arange(size)
    src, dst = random.integers(1, 4 + size // 5, (2, size))
    tables = [
        (src, dst),
        (np.sort(src), dst, random.integers(1, 4, size)),
        (src, dst, steps),
        (steps, (steps + 1) % size, 3 + steps % 3 * (size < 50)),  # a ring with high weights
        (src, dst, random.geometric(0.5, size), 1767225600 + steps),
        (steps // 2, steps + 1),  # a tree
        (steps + 1, random.integers(0, steps + 1)),  # each newcomer links to an older node
        (src, np.minimum(random.zipf(1.5, size), src.max())),
    ]
    for columns in tables:
        assert len(read_file(written(lines(zip(*columns, strict=True))), Settings())) == size


def test_ids_with_a_point_can_be_kept_apart(attrwalk):
    assert attrwalk.run(written("1,1.0\n1.0,2\n"), "--ids", "text")["nodes"] == 3


def test_a_table_of_nodes_is_asked_about_its_ids_too(attrwalk):
    options = [written("1,2\n2,3\n"), "--nodes", written("node,age\n1.0,30\n2.0,40\n", "nodes.csv")]
    attrwalk.run(*options, *advised(attrwalk.refusal("run", *options, "--no-prefect")))
    assert attrwalk.rows("SELECT node, age FROM node_attributes WHERE age > 0 ORDER BY 1") == [("1", 30), ("2", 40)]


def test_a_table_is_judged_as_a_file_is():
    table = pd.DataFrame(RATINGS, columns=["src", "dst", "rating", "rated_at"])
    with pytest.raises(AttrwalkError, match="--bipartite"):
        Engine.open().ingest(table)
    (engine := Engine.open(kinds=["user", "item"])).ingest(table)
    assert engine.status()["nodes"] == 6
    assert engine.edges()["ts"].min() == pd.Timestamp("2026-01-01", tz="UTC")


def test_the_two_kinds_can_be_named(attrwalk):
    file = written(lines(RATINGS))
    attrwalk.run(file, "--kinds", "user,item", "--nodes", written("node,kind,age\n1,user,30\n", "nodes.csv"))
    assert attrwalk.rows("SELECT DISTINCT src_kind, dst_kind FROM edges") == [("user", "item")]
    assert {row["node"] for row in attrwalk.json("recommend", "--all", "--kind", "user")} == {"1", "2", "3"}
    assert len(attrwalk.json("score", written("1,2\n", "pairs.csv"))) == 1
    assert attrwalk.run(file)["new_events"] == 0
    assert "cannot change" in attrwalk.refusal("run", file, "--no-prefect", "--kinds", "a,b")
    attrwalk("rebuild", "--into", "renamed", "--kinds", "a,b")
    assert attrwalk.rows("SELECT DISTINCT src_kind, dst_kind FROM edges", "--store", "renamed") == [("a", "b")]


@pytest.mark.parametrize(
    ("written_as", "form", "moment"),
    [
        ("06/01/1998-07:55", "%m/%d/%Y-%H:%M", "1998-06-01 07:55:00"),
        ("46035.42", "serial", "2026-01-13 10:04:48"),
        ("2026 day 032 at 5h +0100", "%Y day %j at %Hh %z", "2026-02-01 04:00:00"),
        ("010226", "%d%m%y", "2026-02-01 00:00:00"),
    ],
)
def test_any_spelling_of_a_date_can_be_given(attrwalk, written_as, form, moment):
    attrwalk.run(written(f"src,dst,ts\na,b,{written_as}\n"), "--date-format", form, "--window", "30d")
    assert f",{moment}" in attrwalk("export", "edges").out
    assert f",{moment}," in attrwalk("export", "events").out
    other = written("src,dst,ts\na,b,soon\n", "other.csv")
    assert "line 2: ts 'soon' does not fit" in attrwalk.refusal("run", other, "--no-prefect", "--date-format", form)


def test_files_of_a_folder_that_spell_their_ids_differently_ask(attrwalk):
    Path("days").mkdir()
    Path("days/1.csv").write_text("src,dst,ts\n1,2,10\n2,3,11\n")
    Path("days/2.csv").write_text("src,dst,ts\n1.0,3.0,12\n")
    assert "--ids integer" in attrwalk.refusal("run", "days", "--no-prefect")
    attrwalk.run("days", "--ids", "integer")
    assert attrwalk.json("status")["nodes"] == 3


def test_the_decimal_mark_of_text_files_does_not_apply_to_parquets_decimals(attrwalk):
    pq.write_table(pa.table({"src": ["a"], "dst": ["b"], "weight": [Decimal("1.500")]}), "amounts.parquet")
    attrwalk.run("amounts.parquet", "--decimal", ",")
    assert attrwalk.rows("SELECT weight FROM edges") == [(1.5,)]

"""The same events and graphs in every format, container and place."""

import bz2
import json
import lzma
import subprocess
import sys
import threading
import tracemalloc
import zipfile
from compression import zstd
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

import networkx as nx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from attrwalk_stream import AttrwalkError
from attrwalk_stream.formats import files, text
from attrwalk_stream.formats.files import read_file, record_batches
from attrwalk_stream.settings import Settings
from attrwalk_stream.static.inputs import network_of
from tests.formats.test_files import CLEAN, EDGES, written

TABLE = pd.DataFrame(EDGES, columns=["src", "dst", "ts"])


def events_of(source, **settings):
    raw = read_file(source, Settings(**settings))
    assert raw["problem"].null_count == len(raw)
    return [(row["src"], row["dst"], float(row["ts"])) for row in raw.to_pylist()]


def zipped():
    with zipfile.ZipFile("events.zip", "w") as archive:
        archive.writestr("export/events.csv", CLEAN)
        archive.writestr("__MACOSX/._events.csv", "")
    return "events.zip"


def with_a_note():
    with pd.ExcelWriter("events.xlsx") as book:
        pd.DataFrame({"Exported by": ["Ann"], "On": ["Monday"]}).to_excel(book, sheet_name="About")
        TABLE.to_excel(book, sheet_name="Events")
    return "events.xlsx"


def in_parts():
    Path("out").mkdir()
    written("", "out/_SUCCESS"), written("x", "out/.part-2.parquet.crc"), written("x", "out/~$notes.xlsx")
    TABLE[:2].to_parquet("out/part-2.parquet"), TABLE[2:].to_parquet("out/part-10.parquet")
    return "out"


@pytest.mark.parametrize(
    "write",
    [
        lambda: written(bz2.compress(CLEAN.encode()), "events.csv.bz2"),
        lambda: written(lzma.compress(CLEAN.encode()), "events.csv.XZ"),
        lambda: written(zstd.compress(CLEAN.encode()), "events.csv.zst"),
        zipped,
        in_parts,
        lambda: in_parts() + "/part-*",
        lambda: written(CLEAN, "g[1].csv"),
        lambda: TABLE.to_excel("events.xlsx", startrow=2, startcol=1) or "events.xlsx",
        with_a_note,
        lambda: written(TABLE.to_json(orient="records"), "events.json"),
        lambda: written(TABLE.to_json(orient="records", indent=2), "events.json"),
        lambda: written(json.dumps({"count": 3, "data": TABLE.to_dict("records")}), "events.json"),
        lambda: written('"src" "dst" "ts"\n"1" "alice" "007" 1\n"5" "007" "7" 2\n"9" "NA" "alice" 3\n'),
        lambda: written("src dst ts\n1 alice 007 1\n2 007 7 2\n3 NA alice 3\n"),
        lambda: written(
            "#separator \\x09\n#fields\tts\tuid\tid.orig_h\tid.resp_h\n#types\ttime\tstring\taddr\taddr\n"
            + "".join(f"{ts}\tC\t{src}\t{dst}\n" for src, dst, ts in EDGES)
            + "#close\t2026-01-01-01-00-00\n"
        ),
        lambda: written(f"src,dst,ts,note\nalice,007,1,{'é' * 200_000}\n007,7,2,\nNA,alice,3,\n"),
    ],
)
def test_the_same_events(attrwalk, write):
    source = write()
    assert events_of(source) == EDGES
    assert attrwalk.run(source)["events"] == 3


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_double_colons_inside_ids_separate_nothing(attrwalk, delimiter):
    rows = [("fe80::1", "2001:db8::2", 1), ("::1", "fe80::1", 2), ("2001::7", "::1", 3)]
    assert events_of(written("".join(delimiter.join(map(str, row)) + "\n" for row in rows))) == rows


def test_a_workbook_keeps_its_dates_and_asks_which_sheet(attrwalk):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Note": ["none"]}).to_excel(book, sheet_name="About")
        times = [datetime(2026, 1, 2), datetime(2026, 1, 2, 9, 30)]
        pd.DataFrame({"From": [7, "007"], "To": 8, "Date": times}).to_excel(book, sheet_name="Events", index=False)
        TABLE.to_excel(book, sheet_name="Older")
    assert "'Events', 'Older'; choose one with --sheet" in attrwalk.refusal("preview", "book.xlsx")
    shown = [
        (row["position"], row["src"], row["ts"][:16])
        for row in attrwalk.json("preview", "book.xlsx", "--sheet", "Events")
    ]
    assert shown == [(2, "7", "2026-01-02T00:00"), (3, "007", "2026-01-02T09:30")]


def test_the_files_of_a_folder_are_read_alike(attrwalk):
    Path("parts").mkdir()
    written("dst,src\na,b\n", "parts/1.csv"), written("c,d\n", "parts/2.csv")
    assert "only one has a header" in attrwalk.refusal("preview", "parts")
    assert [row["src"] for row in attrwalk.json("preview", "parts", "--columns", "dst,src")] == ["b", "d"]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("src,dst\nann,bob\nbob ,cy\n", "are two nodes"),
        ("src,dst,Date\na,b,46035.42\n", "--date-format serial"),
        ("src,dst\n1.23457E+15,b\n", "has rounded ids"),
    ],
)
def test_what_is_read_as_written_but_may_not_be_meant_gets_a_warning(attrwalk, content, warning):
    assert warning in attrwalk("preview", written(content)).err


def test_a_folders_name_gives_a_field_that_its_files_lack(attrwalk):
    TABLE.to_parquet("by-time", partition_cols=["ts"])
    assert events_of("by-time") == EDGES


def test_konects_minus_one_is_a_delete(attrwalk):
    attrwalk.run(written("% sym dynamic\n1 2 +1 1767225600\n2 3 +1 1767225660\n1 2 -1 1767225720\n"))
    assert attrwalk.rows("SELECT src, dst FROM edges") == [("2", "3")]


def test_uuids_are_ids(attrwalk):
    one = UUID("1" * 32)
    pq.write_table(pa.table({"src": pa.array([one.bytes], pa.uuid()), "dst": ["b"], "ts": [1]}), "events.parquet")
    assert events_of("events.parquet") == [(str(one), "b", 1)]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_ids_come_back_as_they_went_in(attrwalk, suffix):
    ids = ["ann ", "ann", " ann", "007", "7", "1e5", "NA", "@bob", "-x", "#tag", 'a,"b"', "12345678901234567891"]
    table = pd.DataFrame({"src": "hub", "dst": ids})
    table.to_csv("in.csv", index=False), table.to_parquet("in.parquet"), table.to_excel("in.xlsx", index=False)
    table.to_json("in.jsonl", orient="records", lines=True)
    assert read_file("in.xlsx", Settings())["dst"].to_pylist() == ids
    attrwalk.run(f"in.{suffix}")
    attrwalk("export", "events", "-o", f"out.{suffix}")
    assert read_file(f"out.{suffix}", Settings())["dst"].to_pylist() == ids
    attrwalk("export", "roles", "-o", "roles.csv")
    assert set(pd.read_csv("roles.csv", dtype=str, keep_default_na=False)["node"]) == {"hub", *ids}


def test_node_columns_are_not_said_to_be_ignored(attrwalk):
    file = written('src,dst,ts,node,attrs\na,b,1,,\n,,2,a,"{""age"": 3}"\n')
    assert "ignoring" not in attrwalk("run", file, "--no-prefect").err
    assert attrwalk.rows("SELECT node FROM node_attributes WHERE age = 3") == [("a",)]


@pytest.mark.parametrize(
    "content",
    [
        'FROM,TO,CREATED_AT,NODE,KIND,ATTRS\na,b,2026-01-01,,,\n,,2026-01-02,a,src,"{""age"":3}"\n',
        '{"from":"a","to":"b","created_at":"2026-01-01"}\n{"node":"a","kind":"src","ts":"2026-01-02","attrs":{"age":3}}',
        '{"SRC":"a","DST":"b","TS":"2026-01-01"}\n{"NODE":"a","KIND":"src","TS":"2026-01-02","ATTRS":{"age":3}}',
    ],
)
def test_node_events_stand_among_edges_under_any_names(attrwalk, content):
    edge, node = read_file(written(content), Settings()).to_pylist()
    assert (edge["src"], edge["dst"], edge["ts"]) == ("a", "b", datetime(2026, 1, 1))
    assert (node["src"], node["src_kind"], node["ts"], node["attrs"]) == ("a", "src", datetime(2026, 1, 2), '{"age":3}')


@pytest.mark.parametrize("size", [61, 64, 97])
def test_where_blocks_are_cut_changes_nothing(attrwalk, monkeypatch, size):
    rows = [f'é{n};b;0{1 + n % 9}/02/2026;1.500;"two\r\nlines"\r\n' for n in range(30)]
    file = written("src;dst;ts;weight;note\r\n" + "".join(rows) + '# note\r\nx;"y\r\nx;y;13/02/2026;2,5;\r\n')
    shown = ["src", "position", "problem", "raw"]
    whole = read_file(file, Settings())
    monkeypatch.setattr(text, "BYTES_AT_ONCE", size)
    monkeypatch.setattr(files, "BYTES_AT_ONCE", 100)
    first, *_ = batches = list(record_batches(file, Settings()))
    assert pa.concat_tables([batch.select(shown) for batch in batches]).to_pylist() == whole.select(shown).to_pylist()
    assert whole["position"][-3:].to_pylist() == [60, 63, 64]
    assert (first["ts"][0].as_py(), float(first["weight"][0].as_py())) == (datetime(2026, 2, 1), 1_500)


@pytest.mark.parametrize("start", [CLEAN, '{"src":"a","dst":"b"}\n' * 4])
def test_a_huge_line_is_refused_without_being_held(attrwalk, start):
    file = written(start + "x" * 60_000_000 + "\n" + start[-11:] * (start == CLEAN))
    tracemalloc.start()
    raw = read_file(file, Settings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000
    assert raw.filter(raw["problem"].is_valid()).select(["position", "problem"]).to_pylist() == [
        {"position": 5, "problem": "it is larger than 256 KiB"}
    ]


def test_standard_input_refuses_a_line_before_it_ends(attrwalk):
    command = [sys.executable, "-m", "attrwalk_stream", "preview", "-", "-n", "4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(CLEAN.encode() + b"x" * 300_000)
        process.stdin.flush()
        assert b"larger than 256 KiB" in process.stdout.read()


@pytest.fixture
def server(monkeypatch):
    """A web server on loopback that is also a bucket."""
    objects = {"/bucket/day/a.csv.bz2": bz2.compress(CLEAN[:23].encode()), "/bucket/day/b.pq": TABLE[1:].to_parquet()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, body, status = urlsplit(self.path).path, b"", 404
            if path in objects:
                first = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
                body, status = objects[path][first:], 206 if "Range" in self.headers else 200
            elif "list-type" in self.path:
                listed = "".join(f"<Contents><Key>{key[8:]}</Key><Size>1</Size></Contents>" for key in objects)
                body, status = f"<ListBucketResult>{listed}</ListBucketResult>".encode(), 200
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Accept-Ranges", "bytes")
            if status == 206:
                self.send_header("Content-Range", f"bytes {first}-{len(objects[path]) - 1}/{len(objects[path])}")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{running.server_port}"
        variables = {"AWS_ENDPOINT_URL": address, "AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
        for name, value in (variables | dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")).items():
            monkeypatch.setenv(name, value)
        yield address
        running.shutdown()


def test_addresses(attrwalk, server):
    assert events_of("s3://bucket/day/") == events_of("s3://bucket/d*/*") == EDGES
    assert events_of("s3://bucket/day/b.pq") == events_of(f"{server}/bucket/day/b.pq") == EDGES[1:]
    result = attrwalk("embed", f"{server}/bucket/day/a.csv.bz2?signature=secret")
    assert "alice" in result.out
    refusal = attrwalk.refusal("preview", f"{server}/missing.csv?signature=secret")
    assert "missing.csv cannot be read: 404" in refusal
    assert "secret" not in refusal + result.err
    assert "there is no file s3://bucket/night" in attrwalk.refusal("preview", "s3://bucket/night")


def edges_of(file):
    network = network_of(file)
    ends = (network.index[end] for end in (network.events.src, network.events.dst))
    return len(network), sorted(
        (*sorted(pair), weight) for *pair, weight in zip(*ends, network.events.weight, strict=True)
    )


@pytest.mark.parametrize(
    "write",
    [
        *(nx.write_gml, nx.write_gexf, nx.write_pajek, nx.write_graphml, nx.write_edgelist),
        lambda graph, file: nx.to_pandas_adjacency(graph).to_csv(file),
        lambda graph, file: nx.to_pandas_adjacency(graph).to_csv(file, index=False),
        lambda graph, file: nx.to_pandas_adjacency(graph).to_csv(file, sep=";", decimal=","),
    ],
)
def test_the_same_graph(attrwalk, write):
    edges = [("ann", "bob", 2.5), ("ann", "cy", 1), ("bob", "cy", 1), ("cy", "dee", 3)]
    (graph := nx.Graph()).add_weighted_edges_from(edges)
    write(graph, "graph")
    assert edges_of("graph") == (4, edges)
    assert "`embed`" in attrwalk.refusal("preview", "graph")


@pytest.mark.parametrize(
    "content",
    [
        "%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n",
        "*Vertices 3\n*Edges\n1 2\n2 3\n",
        "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 ] edge [ source 2 target 3 ] ]",
    ],
)
def test_numbered_graphs(attrwalk, content):
    assert edges_of(written(content)) == (3, [("1", "2", 1), ("2", "3", 1)])


def test_a_matrix_without_names(attrwalk):
    assert edges_of(written("0 1 0\n1 0 1\n0 1 0\n")) == (3, [("0", "1", 1), ("1", "2", 1)])


@pytest.mark.parametrize("namespace", [' xmlns="http://graphml.graphdrawing.org/xmlns"', ""])
def test_graphmls_defaults_and_inner_graphs(attrwalk, namespace):
    content = f"""<graphml{namespace}>
        <key id="w" for="edge" attr.name="weight" attr.type="double"><default>5</default></key>
        <graph edgedefault="undirected"><node id="a"/>
          <node id="team"><graph><node id="c"/><node id="d"/><edge source="c" target="d"/></graph></node>
          <edge source="a" target="c"><data key="w">2</data></edge></graph></graphml>"""
    assert edges_of(written(content)) == (4, [("a", "c", 2), ("c", "d", 5)])
    with pytest.raises(AttrwalkError, match="is not valid as GraphML"):
        network_of(written(content[:-9]))

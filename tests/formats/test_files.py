import gzip
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.connectors.files.source import FileSource
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.runtime.handles import coordinator_of
from tests.support.streams import assert_same_results, messy_stream

CLEAN = "src,dst,ts\nalice,007,1\n007,7,2\nNA,alice,3\n"
EDGES = [("alice", "007", 1), ("007", "7", 2), ("NA", "alice", 3)]


def written(content, name="events.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, ""),
        (CLEAN.rstrip(), ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace(",", ";"), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", ", "), ""),
        (CLEAN.replace("\n", ",,\n") + ",,,,\n", ""),
        ("% sym\n\nalice  007\t1\n# a remark\n 007 7 2\n\nNA alice 3 \n", ""),
        ("Export of 3 May\n\n" + CLEAN.replace("src,dst,ts", "Source,TARGET,Timestamp"), ""),
        ("#ts,src,dst\n1,alice,007\n2,007,7\n3,NA,alice\n", ""),
        ('"note","to","from","time"\n"a, ""b""\nc","007","alice",1\n,7,007,2\n,alice,NA,3\n', ""),
        ("NA alice 0.5 3\nalice 007 2 1\n007 7 1 2\n", ""),
        ("1 x alice 007\n2 y 007 7\n3 z NA alice\n", "--columns ts,_,src,dst"),
        (CLEAN.replace("src,dst,ts", "payer,payee,when"), "--columns src,dst,ts"),
        (CLEAN.replace("src,dst,ts", "payer,payee,when"), "--fields src=payer,dst=payee,ts=when"),
        ("src,dst,ts,tags\nalice,007,1,x;y\n007,7,2,x;z\nNA,alice,3,y;z\n", ""),
        ("".join(f'{{"src":"{a}","dst":"{b}","timestamp":{t}}}\n' for a, b, t in EDGES[::-1]), ""),
        ("alice,007\n007,7\nNA,alice\n", ""),
        ("% asym positive\nalice 007 9\n007 7 8\nNA alice 7\n", ""),
        ("Exported by;Ann;\nPeriod;Jan;\n;;\n" + CLEAN.replace(",", ";"), ""),
        ("Friendship network\nsource target\nalice 007\n007 7\nNA alice\n", ""),
        ("src,dst,candidate_id\nalice,007,500000001\n007,7,500000002\nNA,alice,500000003\n", ""),
        ("src,dst,born\nalice,007,1999-01-01\n007,7,1980-01-01\nNA,alice,\n", "--fields ts=none"),
        ("alice,007,date\n007,7,friend\nNA,alice,friend\n", "--columns src,dst,_"),
        ("NA,alice,3,\nalice,007,1,\n007,7,2,\n", ""),
        ("\ufeffsrc,dst\nalice,007\n\ufeffsrc,dst\n007,7\nNA,alice\n", ""),
        ("src\tdst\tts\tnote\nalice\t007\t1\t10 20\n007\t7\t2\t\nNA\talice\t3\t\n", ""),
        ("src,dst,ts,features\nalice,007,1,0,0,0\n007,7,2,0,0,0\nNA,alice,3,0,0,0\n", ""),
        (CLEAN.replace("ts\n", "ts\n---,---,--\n"), ""),
        ("src|dst|ts\n-----+-----+---\n" + CLEAN[11:].replace(",", "|"), ""),
        ("".join(f'{{"source":"{a}","target":"{b}","ts":{t},"node":"web1"}}\n' for a, b, t in EDGES), ""),
        ("sep=;\n" + CLEAN.replace(",", ";"), ""),
        (CLEAN.replace("NA,", "src,dst,ts\nNA,"), ""),
        ("Clicks,,\nwho,whom,when\n" + CLEAN[11:], "--header"),
        (CLEAN.replace(",", ":"), "--delimiter :"),
        (CLEAN.replace(",", "\t").encode("utf-16"), "--encoding utf-16"),
        ("src;dst;ts;café\nalice;007;1,0;é\n007;7;2,0;\nNA;alice;3;\n".encode("cp1252"), "--encoding cp1252"),
        ("alice 007 0,5 1\n007 7 1,5 2\nNA alice 2 3\n", ""),
        (
            '{"src":"alice","dst":"007","ts":1}\n\n{"src":"007","dst":7,"ts":"2"}\n{"src":"NA","dst":"alice","ts":3.0}',
            "",
        ),
        ("".join(f'{{"p":{{"a":"{a}","b":"{b}"}},"ts":{t}}}\n' for a, b, t in EDGES), "--fields src=p.a,dst=p.b"),
    ],
)
def test_files_as_people_save_them_give_the_same_edges(attrwalk, content, options):
    assert attrwalk.run(written(content), *options.split())["events"] == 3
    assert attrwalk.rows("SELECT src, dst, ts FROM edges ORDER BY ts") == EDGES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "x,y\n", "line 5: it has 2 columns, where the others have 3"),
        (CLEAN + "x,y,4,5\n", "line 5: it has 4 columns"),
        (CLEAN + "\n# note\nx,y,soon\n", "line 7: ts 'soon'"),
        (CLEAN + 'x,"y,4\nz,z,5\n', "line 5: its quotes do not pair up"),
        (CLEAN.encode() + b"caf\xe9,y,4\n", "line 5: it is not UTF-8"),
        (CLEAN + "#python,y,4\n", "line 5: # may start a comment or an id"),
        ("#python,y,4\nalice,bob,5\n", "line 1: # may start a comment or an id"),
        (CLEAN + '#x,"Lee, Ann",4\n', "line 5: # may start a comment or an id"),
        (CLEAN + "# 1 fan,y,4\n", "line 5: # may start a comment or an id"),
        (CLEAN + "x" * 1_025 + ",y,4\n", "line 5: src is longer than 1,024 characters"),
        ("140 1157 1232 MED ADM\n160 1157 1191 MED MED\n", "such as ts,src,dst,_,_"),
        (CLEAN.encode("utf-16"), "not UTF-8 text; name its encoding with --encoding"),
        (b'{"src":"caf\xe9","dst":"b"}', "--encoding"),
        ("dst,ts\nalice,1\nbob,2\n", "header 'dst', 'ts' is not known"),
        ("user,film\nalice,Up\nbob,Heat\n", "--no-header"),
        ("src,dst,opened,closed\na,b,2026-01-01,2026-01-02\n", "'opened' or 'closed' may be the time"),
        ("user,item,birthday\na,b,1990-01-01\n", "--fields ts=NAME, or else ts=none"),
        ("src,dst,time_s\na,b,5\n", "'time_s' may be the time"),
        ("customer_id,product_id,source\na,b,web\n", "'customer_id' and 'source' could each be src"),
        ("Member,Film\nann,jaws\nbob,alien\n", "--fields src=Member,dst=Film"),
        ("a,b,2026-01-01,5\nb,c,2026-01-02,6\n", "the third column looks like the time"),
        ("a,b,01/02/2026\n", "line 1: ts '01/02/2026' does not show which part is the day; say so with --date-order"),
        ("a,b,13/02/2026\na,b,02/13/2026\n", "--date-order"),
        ("a,b,26/01/11\na,b,26/01/12\n", "--date-order"),
        ("a,b,31/02/2026\n", "is neither a number nor a date"),
        ("src;dst;weight\na;b;1,234\n", "line 2: weight '1,234' may be thousands or a fraction; name the decimal mark"),
        ('{"src":"a","dst":"b"}\n{"src":"a"\n', "line 2: not a JSON object"),
        ('{"src":"a","dst":"b"}\n{"from":"a","to":"b"}\n', "line 2: src is missing from a record with 'from', 'to'"),
        ('{"payer":"a","payee":"b"}\n', "--fields src=payer,dst=payee"),
        ('[\n{"src":"a","dst":"b"},\n{"src":"a","dst":"b"}\n', "is not valid JSON"),
        ('{\n "src": {\n  "0": "a"\n },\n "dst": {\n  "0": "b"\n }\n}', "orient='records'"),
        ('{"0":{"src":"a","dst":"b"},"1":{"src":"b","dst":"c"}}', "orient='records'"),
        ('{"columns":["src","dst"],"index":[0],"data":[["a","b"]]}', "orient='records'"),
        ("payer,payee,when\na,b,1\n", "header 'payer', 'payee', 'when' is not known"),
        ("src,dst,time,date\na,b,1,2\n", "'time' and 'date' could each be ts"),
        ("1767225600,1,2\n1767225601,2,3\n", "the first column looks like the time"),
        ("a b c d e\n", "5 columns and no known header"),
        ("one\ntwo\n", "does not look like events"),
        ("", "holds no events"),
    ],
)
def test_a_bad_file_gets_one_line_and_leaves_the_store_as_it_was(attrwalk, content, cause):
    attrwalk.run(written("p,q,1\n", "first.csv"))
    before = attrwalk.json("status")
    assert cause in attrwalk.refusal("run", written(content), "--no-prefect")
    assert attrwalk.json("status") | {"store_bytes": 0} == before | {"store_bytes": 0}


def test_a_time_is_found_under_any_name_and_in_two_columns(attrwalk):
    moments = pd.to_datetime(["2026-01-02 15:04", "2026-01-02 09:00"], utc=True)
    pd.DataFrame({"user": ["true", "b"], "item": "c", "seenAt": moments}).to_parquet("typed.parquet")
    files = [
        written("Customer ID,Product ID,Clicked\ntrue,c,2 Jan 2026 15:04\nb,c,2 Jan 2026 9:00\n", "named.csv"),
        written("user,item,phone,viewed_at\ntrue,c,1555000000,1767366240\nb,c,1555000001,1767344400\n", "epoch.csv"),
        written("Date;Time;From;To\n02.01.2026;15:04;true;c\n02.01.2026;09:00;b;c\n", "apart.csv"),
        written("true c 2026-01-02 15:04\nb c 2026-01-02 09:00\n", "spaced.txt"),
    ]
    for file in ("typed.parquet", *files):
        attrwalk.run(file, "--store", store := f"store-{file}")
        rows = attrwalk.rows("SELECT src, epoch(ts) FROM edges", "--store", store)
        assert rows == [("b", moments[1].timestamp()), ("true", moments[0].timestamp())]


def test_standard_input_takes_an_encoding_and_an_order_of_dates(attrwalk):
    command = [sys.executable, "-m", "attrwalk_stream", "run", "-", "--no-prefect", "--encoding", "utf-16"]
    subprocess.run([*command, "--date-order", "mdy"], input="é,b,1/2/2026\n".encode("utf-16"), check=True)
    assert attrwalk.rows("SELECT src, strftime(ts, '%Y-%m-%d') FROM edges") == [("é", "2026-01-02")]


@pytest.mark.parametrize("first_line", ["% bip unweighted", "user item"])
def test_a_file_that_says_it_is_bipartite_is_not_read_otherwise_unasked(attrwalk, first_line):
    file = written(f"{first_line}\n1 1\n2 1\n", "out.forum")
    assert "give --bipartite or --no-bipartite" in attrwalk.refusal("run", file, "--no-prefect")
    assert attrwalk.run(file, "--bipartite")["nodes"] == 3
    assert len(attrwalk.json("score", file)) == 2
    assert [row["node"] for row in attrwalk.json("recommend", "--all", "--kind", "src")] == ["1", "2"]
    assert attrwalk.run(file, "--no-bipartite", "--store", "other")["nodes"] == 2


def test_a_missing_or_damaged_file_is_named(attrwalk):
    assert "there is no file nowhere.csv" in attrwalk.refusal("run", "nowhere.csv")
    assert not Path("attrwalk-store").exists()
    for name, content in (("cut.csv.gz", gzip.compress(CLEAN.encode())[:-9]), ("not.parquet", CLEAN), ("a.xlsx", "PK")):
        assert f"{name} cannot be read" in attrwalk.refusal("run", written(content, name), "--no-prefect")


def test_skipped_rows_become_dead_letters_once(attrwalk):
    file = written(CLEAN.encode() + b"x,y\ncaf\xe9,y,4\n")
    for _ in range(2):
        status = attrwalk.run(file, "--skip-bad")
        assert (status["events"], status["dead_letters"]) == (3, 2)
    assert attrwalk.rows("SELECT position, raw FROM dead_letters") == [(5, "x,y"), (6, "caf\\xe9,y,4")]


def test_a_stray_quote_spoils_only_its_own_row(attrwalk):
    status = attrwalk.run(written(CLEAN + '"b,c,4\n' + "c,d,5\n" * 50), "--skip-bad")
    assert (status["events"], status["dead_letters"]) == (53, 1)


def test_a_mapped_name_that_json_records_lack_is_refused_unless_it_is_optional(attrwalk):
    file = written('{"src":"a","dst":"b","ts":1}\n{"src":"a","dst":"b","ts":2,"action":"delete"}\n')
    assert "acton is missing" in attrwalk.refusal("run", file, "--no-prefect", "--fields", "op=acton")
    assert attrwalk.run(file, "--fields", "op=action?")["edges"] == 0


def test_nested_parquet_fields_are_named_with_dots(attrwalk):
    pd.DataFrame({"payer": [{"id": "a"}], "dst": ["b"]}).to_parquet("events.parquet")
    attrwalk.run("events.parquet", "--fields", "src=payer.id")
    assert attrwalk.rows("SELECT src, dst FROM edges") == [("a", "b")]


def test_marked_lines_are_ids_or_comments_as_told(attrwalk):
    file = written(CLEAN + "#python,y,4\n")
    assert attrwalk.run(file, "--comments", "--store", "a")["events"] == 3
    assert attrwalk.run(file, "--no-comments", "--store", "b")["events"] == 4


def test_a_file_is_known_by_its_content(attrwalk):
    assert attrwalk.run(written(CLEAN.rstrip()))["new_events"] == 3
    assert attrwalk.run("events.csv")["new_events"] == 0
    assert attrwalk.run(written(gzip.compress(CLEAN.encode()), "copy.txt.gz"))["new_events"] == 0
    pd.DataFrame(EDGES, columns=["src", "dst", "ts"]).to_parquet("copy.parquet")
    assert attrwalk.run("copy.parquet")["new_events"] == 0
    assert attrwalk.run(written(CLEAN + "NA,alice,3\nx,y,4\n"))["new_events"] == 2
    assert attrwalk.run("copy.parquet")["new_events"] == 0
    assert attrwalk.run(written("x,y,4\n", "other.csv"))["known"] == 1


def test_a_grown_files_earlier_rows_explain_its_new_ones(attrwalk):
    attrwalk.run(written(earlier := "src;dst;ts;weight\na;b;13/01/2026;2,50\n"))
    attrwalk.run(written(earlier + "c;d;01/02/2026;1.500\n"))
    assert attrwalk.rows("SELECT weight, month(ts) FROM edges WHERE src = 'c'") == [(1_500, 2)]


def test_an_unsorted_file_that_is_stopped_midway_and_then_grows_loses_nothing(attrwalk):
    events = messy_stream(900).drop(columns="id").sample(frac=1, random_state=0)
    events[:700].to_csv("events.csv", index=False)
    attrwalk.run("events.csv", "--store", "whole")
    with Engine.open("stopped", batch_size=250) as engine:
        coordinator_of(engine).consume(FileSource(Path("events.csv"), engine.settings, Progress()).next_batch())
    events.to_csv("events.csv", index=False)
    assert attrwalk.run("events.csv", "--store", "whole")["new_events"] == 200
    assert attrwalk.run("events.csv", "--store", "stopped", "--batch-size", 64)["new_events"] == 650
    assert_same_results(*(Engine.open(store, read_only=True) for store in ("whole", "stopped")))


@pytest.mark.parametrize(
    ("name", "options", "nodes", "events"),
    [
        ("CollegeMsg.txt.gz", {}, 1_899, 59_835),
        ("sx-mathoverflow.txt.gz", {}, 24_818, 506_550),
        ("ml_uci.csv", {}, 1_899, 59_835),
        ("ml_enron.csv", {}, 184, 125_235),
        ("ml_wikipedia.txt", {}, 9_227, 157_474),
        ("soc-sign-bitcoinotc.csv", {}, 5_881, 35_592),
        ("out.munmun_digg_reply", {}, 30_398, 87_627),
        ("ia-radoslaw-email.edges", {}, 167, 82_927),
        ("ia-contact.edges", {}, 274, 28_244),
        ("fb-forum.edges", {"bipartite": True}, 899 + 522, 33_720),
        ("CanParl_canVote_edgelist.txt", {"columns": "ts,src,dst,weight"}, 734, 74_478),
        ("detailed_list_of_contacts_Hospital.dat.gz", {"columns": "ts,src,dst"}, 75, 32_424),
    ],
)
def test_public_streams_are_read_whole(attrwalk, data, name, options, nodes, events):
    path, settings = data / "temporal" / name, Engine.open(batch_size=10**6, **options).settings
    if "columns" in options:
        assert "--columns" in attrwalk.refusal("run", path, "--no-prefect")
    records = FileSource(path, settings, Progress()).next_batch().records.to_pandas()
    ends = pd.concat([records[f"{end}_kind"].fillna("") + records[end] for end in ("src", "dst")])
    assert (ends.nunique(), len(records)) == (nodes, events)
    assert records["ts"].is_monotonic_increasing

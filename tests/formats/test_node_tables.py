import pytest

from attrwalk_stream import AttrwalkError, Engine
from attrwalk_stream.formats.node_tables import node_table
from attrwalk_stream.settings import Settings

CLEAN = "node,age\nann,31\nbob,4.5\n"


def read(tmp_path, content, **settings):
    (path := tmp_path / "nodes.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return node_table(path, {"ann", "bob"}, Settings(**settings)).to_dict("list")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffnode;age;;\r\nann;31;;\r\nbob;4,5;;\r\n",
        "Their ages\nnode age\nann 31\nbob 4.5\n",
        "# one\n# two\n# three\n# four\n" + CLEAN,
        "# node\tage\nann\t31\nbob\t4.5\n",
        CLEAN.replace("bob", "node,age\nbob"),
        '{"ann": {"age": 31}, "bob": {"age": 4.5}}',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == {"node": ["ann", "bob"], "age": [31, 4.5]}


@pytest.mark.parametrize(
    "content",
    [
        "NODE,KIND,age\nann,user,31\nann,item,4\n",
        'node,kind,attrs\nann,user,"{""age"": 31}"\nann,item,"{""age"": 4}"\n',
        'NODE,KIND,ATTRS\nann,user,"{""age"": 31}"\nann,item,"{""age"": 4}"\n',
        '{"NODE":"ann","KIND":"user","ATTRS":{"age":31}}\n{"NODE":"ann","KIND":"item","ATTRS":{"age":4}}\n',
    ],
)
def test_node_kind_and_attrs_may_be_in_any_case(tmp_path, content):
    assert read(tmp_path, content) == {"node": ["ann", "ann"], "kind": ["user", "item"], "age": [31, 4]}


def test_a_table_of_nodes_in_upper_case_can_be_ingested():
    (engine := Engine.open()).ingest({"src": ["ann"], "dst": ["bob"]})
    engine.ingest({"NODE": ["ann"], "age": [31]})
    assert engine.attributes().loc["ann", "age"] == 31


def test_a_first_row_need_not_be_a_node_of_the_graph(tmp_path):
    assert read(tmp_path, "zed,NL\nann,DE\nbob,NL\n")["node"] == ["zed", "ann", "bob"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "#cy,1\n", "line 4: # may start"),
        (CLEAN.encode() + b"Zo\xeb,1\n", "--encoding"),
        (CLEAN + "cy\n", "line 4"),
        ("node\nann\nbob\n", "is one column; give each node a value"),
    ],
)
def test_no_row_is_dropped_in_silence(tmp_path, content, cause):
    with pytest.raises(AttrwalkError, match=cause):
        read(tmp_path, content)

"""`forget` takes what names the node, leaves what is other nodes', and says where the id remains."""

import json
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.ingest.batch import frame_batch
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.store import erasing
from tests.store.test_released_formats import unpack

STORE = "attrwalk-store"
FIELDS = "src=payer.id,dst=payee.id"


def ingested(attrwalk, name, lines, *options):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    attrwalk.run(name, "--skip-bad", *options)


def letters(attrwalk, store=STORE):
    return [raw for (raw,) in attrwalk.rows("SELECT raw FROM dead_letters ORDER BY position", "--store", store)]


def unsent(field):
    with duckdb.connect(Path(STORE, "store.duckdb"), read_only=True) as connection:
        rows = connection.sql("SELECT value FROM internal.outbox ORDER BY serial").fetchall()
    return [record[field] for (value,) in rows if field in (record := json.loads(value))]


def payment(payer, payee, **more):
    return json.dumps({"payer": {"id": payer}, "payee": {"id": payee}, "ts": 5} | more)


def test_a_number_is_forgotten_only_where_it_is_an_end(attrwalk):
    own, others, unread = ["1,soon,1,5", "1,soon,5,1"], ["1,soon,7,8", "2,soon,11,1.5"], ["1,3,4"]
    ingested(attrwalk, "events.csv", ["weight,ts,src,dst", "1,1,1,2", "1,2,2,3", "1,3,3,4", *own, *others, *unread])
    assert attrwalk.json("forget", "1") == {
        "node": "1",
        "events": 1,
        "dead_letters": 2,
        "remaining": {"attributes": {}, "other_dead_letters": 1, "unreadable_dead_letters": 1},
    }
    assert letters(attrwalk) == others + unread
    assert "1 dead letter whose nodes cannot be read" in attrwalk.refusal("forget", "1")
    attrwalk("forget", "4", "--columns", "ts,src,dst")
    assert letters(attrwalk) == others


def test_a_row_of_the_wrong_width_goes_if_it_starts_with_the_name(attrwalk):
    rows = ["src,dst,ts,note", "ann,bob,1,", "bob,cy,2,", "cy,dee,3,", "cy,ann", "bob,cy,4,for,ann"]
    ingested(attrwalk, "events.csv", rows)
    assert attrwalk.json("forget", "ann")["remaining"]["unreadable_dead_letters"] == 1
    assert letters(attrwalk) == ["bob,cy,4,for,ann"]


@pytest.mark.parametrize("rebuilt", [False, True], ids=["as ingested", "rebuilt"])
def test_json_is_read_under_the_stores_last_mapping_even_where_it_is_broken(attrwalk, rebuilt):
    own = [
        payment("bob", "new", ts="soon"),
        payment("new", None),
        payment("new", "bob", note="x" * 300_000),
        payment("bob", "new")[:-4],
        """{'note': [1, {'a': 2}], 'payer': {'id': 'new'}}""",
        '{"payer": {"id": "bob"} , "payee": {"vip": true "id": "new',
        '{"node": "new", "attrs": 3}',
        '{"node": "n\\u0065w", "attrs": 3}',
    ]
    others = [
        payment("bob", "cy", ts="soon", state="new"),
        '{"node": "bob", "ts": "soon", "attrs": {"node": "new"}}',
        '{"id": "new", "payer": {"id": "bob"}, "pay',
        "a new day",
    ]
    ingested(attrwalk, "events.jsonl", [payment("new", "bob"), *own, *others], "--fields", FIELDS)
    if rebuilt:
        attrwalk("rebuild", "--into", "rebuilt")
    store = "rebuilt" if rebuilt else STORE
    said = attrwalk("forget", "new", "--store", store).out
    assert letters(attrwalk, store) == others
    assert "2 dead letters of other nodes" in said
    assert "2 dead letters whose nodes cannot be read" in said


def test_attribute_values_stay_and_are_reported(attrwalk, caplog):
    with Engine.open(STORE) as engine:
        engine.ingest({"src": [7, 8], "dst": [8, 9], "ts": [1, 2]})
        attrs = {7: {"self": 7}, 8: {"manager": "7", "age": 77}, 9: {"manager": 7, "friends": ["6", "7"]}}
        engine.ingest([{"node": node, "ts": 3, "attrs": given} for node, given in attrs.items()])
        engine.ingest([{"node": 9, "ts": 4, "attrs": {"manager": 8}}])  # the log still has the earlier value
        assert engine.forget(7) == 2
        assert caplog.messages[-1].endswith(
            "remains in the attribute 'friends' of 1 node, and in the attribute 'manager' of 2 nodes."
        )
        assert engine.attributes()["manager"]["8"] == "7"
        assert "remains" not in attrwalk("forget", "9").out  # through the running writer


def test_a_node_of_another_kind_keeps_its_letters_results_and_held_events(attrwalk):
    with Engine.open(
        STORE, bipartite=True, window=10, skip_bad=True, surprise_topic="s", dead_letter_topic="d"
    ) as engine:
        engine.ingest({"src": [42, 1, 42, 2], "dst": [1, 42, 3, 42], "ts": [1, 2, "soon", "soon"]})
        coordinator = coordinator_of(engine)
        ahead = frame_batch({"src": [5], "dst": [42], "ts": [900]}, engine.settings, coordinator.ingestor.clock)
        coordinator.consume(replace(ahead, is_stream=True))
        assert engine.status()["held"] == 1
    attrwalk("forget", "42", "--kind", "src")
    assert "there is no node" in attrwalk.refusal("forget", "42", "--kind", "src")
    assert (letters(attrwalk), unsent("position"), unsent("dst")) == (["2,42,soon"], [4], ["42"])
    assert attrwalk.json("status")["held"] == 1
    attrwalk("forget", "42")
    assert (letters(attrwalk), unsent("key"), attrwalk.json("status")["held"]) == ([], [], 0)


def test_the_writer_that_finishes_a_forget_reads_the_same_way_and_says_what_remains(attrwalk, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    ingested(attrwalk, "events.jsonl", ['{"src": "ann", "dst": "bob"}', payment("ann", "cy"), "{ann"])
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "erase_events", crash)
        assert attrwalk.attempt("forget", "ann", "--fields", FIELDS).code == 130
    assert "1 dead letter whose nodes cannot be read" in attrwalk("compact").err
    assert letters(attrwalk) == ["{ann"]


def test_a_released_stores_dead_letters_are_read_under_the_settings_file(attrwalk):
    unpack("kafka")
    with duckdb.connect("store/store.duckdb") as connection:
        connection.execute("DELETE FROM internal.dead_letters")
        for serial, raw in enumerate(rows := [payment("n1", "n2", ts="soon"), payment("n2", "n3", ts="n1")]):
            connection.execute(
                "INSERT INTO internal.dead_letters VALUES ($1, 'topic', 0, $1, 'bad', $2, 0, 0)", [serial, raw.encode()]
            )
    Path("attrwalk.toml").write_text('store = "store"\nfields = { src = "payer.id", dst = "payee.id" }\n')
    attrwalk("forget", "n1")
    assert letters(attrwalk, "store") == rows[1:]

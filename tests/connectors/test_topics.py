"""Several topics in one store, on a real broker."""

from contextlib import closing
from pathlib import Path

from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.settings import Settings
from tests.support.broker import event, send
from tests.support.servers import eventually

START, DAY = 1_600_000_000, 86_400


def test_topics_are_merged_by_time_each_under_its_own_settings_and_one_can_be_added(attrwalk, topic):
    views, buys, idle, later = (Topic(topic.servers, f"{topic.name}.{name}") for name in ("v", "b", "idle", "later"))
    send(views, [event(f"u{day}", "page", ts=START + day * DAY) for day in range(0, 60, 2)])
    send(
        buys, [b'{"item": "i%d", "ms": %d}' % (day, (START + day * DAY) * 1_000) for day in range(1, 60, 2)], key=b"ann"
    )
    send(buys, [b'{"article": "i0", "ms": %d}' % ((START + 60 * DAY) * 1_000)], key=b"bob")
    idle.create_if_missing(1)
    address = f"{views},{buys.name},{idle.name}"
    assert f"every record from {buys} is bad" in attrwalk.refusal("run", address, "--no-prefect", "--store", "wrong")

    settings = f"""
        [topics."{views.name}"]
        type = "view"
        [topics."{buys.name}"]
        type = "purchase"
        fields = {{ src = "@key", dst = "item", ts = "ms" }}
    """
    Path("attrwalk.toml").write_text(settings)
    assert [row["topic"] for row in attrwalk.json("preview", address, "-n", 2)] == [views.name, buys.name]
    status = attrwalk.run(address, "--batch-size", 16)
    assert (status["events"], status["late"], status["types"]) == (60, 0, ["view", "purchase"])
    logged = attrwalk("export", "events").out.splitlines()[1:]
    assert ["purchase" in line for line in logged] == [False, True] * 30
    assert attrwalk.rows("SELECT source, position FROM dead_letters") == [(str(buys), 30)]

    Path("attrwalk.toml").write_text(settings.replace('"item"', '"item|article"'))
    assert attrwalk.json("replay") == {"replayed": 1, "dead_letters": 0}
    assert attrwalk.json("status")["newest"] == "2020-11-12T12:26:40+00:00"

    send(later, [event("x", "y", ts=START + 61 * DAY)])
    status = attrwalk.run(f"{address},{later.name}")
    assert (status["new_events"], status["late"], len(status["positions"])) == (1, 0, 4)


def test_an_idle_topic_holds_up_no_other(topic):
    (idle := Topic(topic.servers, f"{topic.name}-idle")).create_if_missing(2)
    topic.create_if_missing(1)
    with closing(KafkaSource([idle, topic], Settings(), None, {}, until_caught_up=False)) as source:
        send(topic, [event("a", "b")])
        assert eventually(lambda: source.next_batch().records["dst"].to_pylist(), 10) == ["b"]


def test_a_topics_settings_are_checked_by_name(attrwalk):
    Path("attrwalk.toml").write_text('[topics.views]\nfields = { scr = "user" }')
    assert "topics.views.fields: 'scr' (did you mean 'src'?)" in attrwalk.refusal("preview", "-")

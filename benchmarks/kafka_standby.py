"""Kills the writer beside a standby, which then takes over, while `serve` on its store is asked without pause.

python -m benchmarks.kafka_standby
"""

import threading
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import httpx

from attrwalk_stream.connectors.kafka.topic import Topic
from benchmarks.brokers import following
from benchmarks.kafka_cluster import producing, status
from tests.support.broker import records_in, running_broker
from tests.support.servers import command, eventually


def ask_until(stop, url, answers):
    with closing(httpx.Client(base_url=url, timeout=60)) as client:
        while not stop.wait(0.1):
            started = time.monotonic()
            try:
                code = client.get("/v1/recommend", params={"node": "1"}).status_code
            except httpx.HTTPError as error:
                code = repr(error)
            answers.append((code, time.monotonic() - started))


def takeover(topic, writing, standing_by):
    results = Topic(topic.servers, "results")
    options, stop, answers = ("--surprise-topic", results.name), threading.Event(), []

    def wait_for_more(store, count):
        wanted = len(confirmed) + count
        eventually(lambda: status(store)["events"] > wanted)

    topic.create_if_missing(3)
    with following(topic, writing, *options) as writer, following(topic, standing_by, *options, "--standby") as standby:
        eventually(lambda: status(standing_by).get("standby"))
        with command("serve", "--store", standing_by) as (_, url):
            with producing(topic) as confirmed:
                wait_for_more(standing_by, 200)
                (asking := threading.Thread(target=ask_until, args=[stop, url, answers], daemon=True)).start()
                wait_for_more(writing, 500)
                writer.kill()
                wait_for_more(standing_by, 300)
                standby.terminate()
                assert standby.wait() == 0
                stopped, before = time.monotonic(), len(records_in(results))
                assert before <= status(writing)["events"]
                with duckdb.connect(standing_by / "store.duckdb", read_only=True) as connection:
                    [(kept,)] = connection.sql("SELECT count(*) FROM internal.outbox").fetchall()
                read = status(standing_by)["events"]
                with following(topic, standing_by, *options):
                    eventually(lambda: sum(results.present_end()[1].values()) > before)
                    seconds = time.monotonic() - stopped
                    wait_for_more(standing_by, 100)
            with following(topic, standing_by, *options):
                eventually(lambda: status(standing_by)["events"] == len(confirmed))
            stop.set()
            asking.join()
    sent = records_in(results)
    assert sorted(int(result["ts"]) for result in dict(sent).values()) == sorted(confirmed)
    print(f"{len(confirmed):,} events, each with its result, and {len(sent) - len(confirmed)} repeats.")
    print(f"The standby had kept {kept} results of {read:,}, and published {seconds:.0f} s after it was stopped.")
    failed = [code for code, _ in answers if code != 200]
    print(f"{len(answers)} queries, {len(failed)} failed; the slowest took {max(took for _, took in answers):.1f} s.")
    assert not failed, failed


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker:
        takeover(Topic(broker.address, "events"), Path(scratch, "writer"), Path(scratch, "standby"))

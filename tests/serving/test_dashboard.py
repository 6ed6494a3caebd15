"""The dashboard in Chromium, and the metrics in Prometheus, against a live ingest of real events."""

import gzip
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from attrwalk_stream import Engine, evaluate
from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.store.reports import next_report
from tests.conftest import ROOT, skip_or_fail
from tests.support.servers import asking, client_of, command, eventually

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@contextmanager
def live_ingest(data, folder, **options):
    """CollegeMsg through standard input, with node 9 renamed and one bad line. Yields the URL."""
    lines = gzip.decompress((data / "temporal/CollegeMsg.txt.gz").read_bytes()).decode().splitlines()
    rows = [",".join(MARKUP if field == "9" else field for field in line.split()) for line in lines]
    rows[50], stop = f"{MARKUP} alone", threading.Event()

    def feed():
        first, size = 0, 3_000
        while first < len(rows) and not stop.wait(0.3):
            print(*rows[first : first + size], sep="\n", file=process.stdin, flush=True)
            first, size = first + size, 20

    with command("run", "-", "--no-prefect", "--store", folder, stdin=subprocess.PIPE, **options) as (process, url):
        (feeder := threading.Thread(target=feed)).start()
        try:
            yield url
        finally:
            stop.set()
            feeder.join()


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def test_a_visit_during_ingest(data, tmp_path, page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    with live_ingest(data, tmp_path) as url:
        page.goto(url)
        events = page.locator(".tiles dd").first
        expect(events).to_have_text(re.compile(r"\d,\d{3}"))
        expect(events).not_to_have_text(events.inner_text())
        expect(card(page, "Live accuracy").locator("canvas")).to_be_visible()
        expect(card(page, "Stage times")).to_contain_text("graphlets")
        expect(card(page, "Dead letters")).to_contain_text("it has 1 column")
        expect(card(page, "The latest of them")).to_contain_text(MARKUP)

        page.keyboard.press("/")
        page.keyboard.type("ONERROR\n")
        card(page, "Matches").get_by_role("link", name=MARKUP).press("Enter")
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(card(page, "Predicted links").locator("tbody tr")).to_have_count(5)
        expect(card(page, "Predicted links")).to_contain_text(f"{MARKUP} has sent to")
        expect(card(page, "Neighbourhood").locator("a")).to_have_count(24)
        expect(card(page, "Neighbourhood").locator("polygon").last).to_be_visible()
        expect(card(page, "Neighbourhood").locator("title").first).to_contain_text("Weight to it: ")
        expect(card(page, "Graphlet profile").locator("svg")).to_have_count(15)
        page.reload()  # the address alone is enough
        card(page, "Role history").get_by_role("link").first.click()
        expect(page.locator("h1")).to_contain_text("Role ")
        expect(card(page, "Size over time").locator("canvas")).to_be_visible()

        page.set_viewport_size({"width": 360, "height": 700})
        evaluate(marketplace(500), protocol="static", seeds=1).write_report(next_report(tmp_path))
        for name in ("Stream", "Roles", "Node", "Anomalies", "Reports"):
            page.get_by_role("navigation").get_by_role("link", name=name).click()
            expect(page.locator("h1")).to_have_text(name)
            expect(page.locator("main td").first).to_be_visible()
            assert (page.evaluate("document.documentElement.scrollWidth"), page.locator("main img").count()) == (360, 0)
        light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        page.locator("#theme").click()
        expect(page.locator("body")).not_to_have_css("background-color", light)
        page.locator("main td a").click()
        expect(page.locator("h1")).to_contain_text("Static link prediction")
        assert complaints == []
        assert all(request.startswith(url) for request in requests)


def test_an_empty_store_and_a_server_that_has_gone_are_explained(tmp_path, page):
    with client_of(asking(Engine.open()), tmp_path) as client:
        for name, words in {
            "roles": "no roles until",
            "node?node=x": "No node's id",
            "reports": "--keep-report",
        }.items():
            page.goto(f"{client.base_url}#/{name}")
            expect(page.locator("main")).to_contain_text(words)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


@pytest.fixture
def prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        skip_or_fail("the metrics' tests need prometheus and promtool on PATH")
    return ROOT / "infra/prometheus"


def test_prometheus_scrapes_it_and_every_grafana_query_and_alert_has_data(data, tmp_path, prometheus):
    config, token = yaml.safe_load((prometheus / "prometheus.yml").read_text()), "a-secret-of-some-length"
    (tmp_path / "token").write_text(token)
    with socket.create_server(("127.0.0.1", 0)) as free:
        own = f"127.0.0.1:{free.getsockname()[1]}"
    panels = json.loads((ROOT / "dashboards/attrwalk.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += re.findall(r"attrwalk_\w+(?:{.*?})?", (prometheus / "alerts.yml").read_text())

    def answer(query):
        query = query.replace("$instance", target).replace("$__rate_interval", "1m")
        try:
            found = httpx.get(f"http://{own}/api/v1/query", params={"query": query}, trust_env=False)
        except httpx.ConnectError:
            return []
        return [row for row in found.json()["data"]["result"] if row["value"][1] != "NaN"] if found.is_success else []

    with live_ingest(data, tmp_path / "store", env=os.environ | {"ATTRWALK_TOKEN": token}) as url:
        target, [job] = httpx.URL(url).netloc.decode(), config["scrape_configs"]
        job |= {"scrape_interval": "1s", "authorization": {"credentials_file": "token"}}
        job["static_configs"][0]["targets"], config["rule_files"] = [target], [str(prometheus / "alerts.yml")]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={own}"]
        with subprocess.Popen(["prometheus", *options], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
            try:
                eventually(lambda: answer("attrwalk_events_total > 3000"))
                for query in queries:
                    eventually(lambda query=query: answer(query), seconds=20)
            finally:
                server.terminate()
        metrics = httpx.get(f"{url}metrics", auth=("", token), trust_env=False).content
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)


def test_the_alert_rules_pass_their_tests(prometheus):
    subprocess.run(["promtool", "test", "rules", prometheus / "alerts_test.yml"], check=True)


def test_compose_publishes_on_loopback_only_and_mounts_what_exists():
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"].values()
    assert [port.partition(":")[0] for service in services for port in service["ports"]] == ["127.0.0.1"] * 5
    mounted = [volume.partition(":")[0] for service in services for volume in service["volumes"]]
    assert all((ROOT / "infra" / path).exists() for path in mounted if path.startswith("."))

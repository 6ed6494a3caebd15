"""The report, in a real browser."""

import json
from pathlib import Path

from attrwalk_stream.connectors.synthetic import marketplace
from attrwalk_stream.evaluation.verdict import verdict

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_report_stands_alone_shows_the_figures_and_keeps_ids_as_text(attrwalk, page):
    events, file = marketplace(2_500), f"{MARKUP}.csv"
    events.assign(src=MARKUP + events["src"], dst=MARKUP + events["dst"]).to_csv(file, index=False)
    options = ["--protocol", "ranking", "--most-ranked", 100, "--seeds", 2, "--report", "report.html", "--json"]
    data = json.loads(attrwalk("evaluate", file, *options).out)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(Path("report.html").resolve().as_uri())

    assert (len(requests), complaints) == (1, [])
    sections = page.locator("section").evaluate_all("sections => sections.map(section => section.id)")
    assert sections == [
        "verdict",
        "over-time",
        "ablation",
        "figures",
        "learning",
        "precision-recall",
        "roles",
        "protocol",
    ]
    assert page.inner_text(".summary") == data["verdict"]["summary"]
    [mrr] = [row for row in data["results"] if (row["model"], row["metric"], row["nodes"]) == ("full", "mrr", "all")]
    assert page.inner_text("#figures tr.full td").startswith(f"{mrr['value']:.3f}")
    assert data["data"]["fingerprint"] in page.inner_text("#protocol")
    assert page.locator("svg").count() == 4
    assert page.locator("img").count() == 0
    assert MARKUP in page.inner_text("h1")
    assert MARKUP in page.inner_text("#roles")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_verdict_names_each_loss():
    def rows(pairs, metric, **values):
        cell = {"negatives": "random", "nodes": "all", "pairs": pairs, "metric": metric, "events": 900}
        return [cell | {"model": model, "value": value, "by_seed": [value]} for model, value in values.items()]

    overall = rows("all", "ap", full=0.9, history=0.9, roles=0.8, roles_untrained=0.5, recency=0.85, popularity=0.6)
    found = verdict(overall + rows("all", "auc", full=0.9) + rows("new", "ap", full=0.6, popularity=0.7), "temporal")
    assert found["summary"] == "The model beats the best baseline, Recency: AP 90.0 against 85.0."
    assert "roles add nothing measurable" in found["roles"]
    assert found["losses"] == ["On new pairs against random negatives, Popularity has 70.0 and the model 60.0."]


def test_the_static_report_shows_each_models_figures(attrwalk, page):
    file = f"{MARKUP}.csv"
    marketplace(600).to_csv(file, index=False)
    data = attrwalk.json("evaluate", file, "--protocol", "static", "--seeds", 2, "--report", "report.html")
    page.goto(Path("report.html").resolve().as_uri())
    aucs = [f"{row['value']:.3f}" for row in data["results"] if row["metric"] == "auc"]
    assert [cell[:5] for cell in page.locator("#figures td:nth-child(2)").all_inner_texts()] == aucs
    assert MARKUP in page.locator("h1").inner_text()
    assert (page.locator("img").count(), page.locator("svg").count()) == (0, 1)

"""Every example in the README and the manual runs, in order, in a folder with the synthetic samples."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from attrwalk_stream import Engine
from attrwalk_stream.cli import COMMANDS, app
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.settings import Settings, configured
from tests.conftest import ROOT, require_program
from tests.support.broker import send
from tests.support.servers import command

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OF_OTHER_TESTS = re.compile(r"uv |pip install|python examples|infra/kafka|prefect |attrwalk deploy|export |.* --ray ")
NEEDS_DOCKER = "docker "


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    subprocess.run([sys.executable, ROOT / "examples/make_samples.py", "2500"], cwd=folder, check=True)
    with Engine.open(folder / "messages") as engine:
        engine.ingest(pd.read_csv(folder / "messages.csv"))
    return folder


def lines_of(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words for words in lines if words]


def follow(page, attrwalk, broker_address=None):
    """Returns what each command printed."""
    printed, url = [], None
    with ExitStack() as servers:
        for language, block in BLOCK.findall(page.read_text().replace("localhost:9092", broker_address or "")):
            if language == "python":
                exec(block, {})
            elif language == "toml":
                Path("attrwalk.toml").write_text(block)
                assert configured({})[1]
            for words in lines_of(block) if language == "sh" else ():
                if OF_OTHER_TESTS.match(line := " ".join(words)) or line.startswith(NEEDS_DOCKER):
                    continue
                if words[:2] == ["attrwalk", "serve"]:
                    _, url = servers.enter_context(command(*(word for word in words[1:] if word != "&")))
                elif words[0] == "curl":
                    require_program("curl")
                    asked = [word.replace("http://127.0.0.1:8000/", url) for word in words[1:]]
                    printed.append(subprocess.check_output(["curl", "-sS", "--fail", "--noproxy", "*", *asked]))
                else:
                    assert words[0] == "attrwalk"
                    printed.append(attrwalk(*words[1:], *["--no-prefect"] * (words[1] == "run")).out)
    return printed


@pytest.fixture
def at_the_samples(attrwalk, samples):
    shutil.copytree(samples, ".", dirs_exist_ok=True)
    return attrwalk


WITH_KAFKA, WITH_A_RESULT = ("commands", "fraud"), ("README", "research", "recommender")


@pytest.mark.parametrize("name", [name for name in PAGES if name not in (*WITH_KAFKA, *WITH_A_RESULT)])
def test_a_pages_examples_run(at_the_samples, name):
    follow(PAGES[name], at_the_samples)


def test_the_readmes_examples_run_from_nothing_but_a_file(at_the_samples):
    shutil.rmtree("messages")
    assert "2,500 events" in follow(PAGES["README"], at_the_samples)[0]


def test_the_examples_with_a_broker_run(at_the_samples, broker):
    assert "Ingested 2,500 events" in follow(PAGES["commands"], at_the_samples, broker.address)[-1]


def test_the_researcher_gets_a_table(at_the_samples):
    follow(PAGES["research"], at_the_samples)
    assert re.search(r"roles\\_untrained & [\d.]+ \$\\pm\$", Path("table.tex").read_text())
    assert "mrr" in Path("figures.csv").read_text()


def test_the_fraud_analyst_gets_the_planted_accounts_with_reasons(at_the_samples, broker):
    send(Topic(broker.address, "payments"), Path("payments.jsonl").read_bytes().splitlines())
    follow(PAGES["fraud"], at_the_samples, broker.address)
    rows = Path("today.csv").read_text().splitlines()
    assert re.match(r'"event","customer-13",.* with new partners', rows[1])
    assert sum(row.startswith('"cycle","account-') for row in rows) == 4
    assert re.match(r'"weight","shop-.* times the', next(row for row in rows if row.startswith('"weight"')))


def test_the_recommender_engineer_gets_ten_new_items_over_http(at_the_samples):
    results = json.loads(follow(PAGES["recommender"], at_the_samples)[-1])["results"]
    clicked = {line.split(";")[1] for line in Path("clicks.csv").read_text().splitlines() if line.startswith("7;")}
    assert [row["kind"] for row in results] == ["dst"] * 10
    assert clicked
    assert not clicked & {row["node"] for row in results}


@pytest.mark.parametrize("function", COMMANDS, ids=lambda function: function.__name__)
def test_each_commands_help_has_an_example_that_it_accepts(function):
    [example] = re.findall(r"Example: `.*?attrwalk (.*)`", function.__doc__)
    assert app.parse_args(shlex.split(example), exit_on_error=False)[0] is function


def test_every_setting_and_page_is_listed_and_every_link_leads_somewhere():
    assert [name for name in Settings.model_fields if f"`{name}`" not in PAGES["events"].read_text()] == []
    assert [name for name in PAGES if name != "README" and f"(docs/{name}.md)" not in PAGES["README"].read_text()] == []
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], page.name

"""Servers for tests: on threads of this process, or as the command."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import httpx

from attrwalk_stream.queries.answers import Answers
from attrwalk_stream.queries.dispatch import dispatch
from attrwalk_stream.runtime.handles import coordinator_of
from attrwalk_stream.serving.address import Address
from attrwalk_stream.serving.server import serving


def asking(engine):
    return partial(dispatch, Answers(coordinator_of(engine)))


@contextmanager
def client_of(ask, folder, **address):
    with (
        serving(ask, folder, Address(0, **address)) as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        yield client


@contextmanager
def command(*arguments, program=(sys.executable, "-m", "attrwalk_stream"), **options):
    """Yields the process and its URL, and stops it as a supervisor would."""
    started = [*program, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(started, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process, next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        finally:
            process.terminate()
            assert "Traceback" not in process.stderr.read()


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return found

"""The Prefect server that a command's flow reports to: the configured one, or else an embedded one."""

import logging
import os
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings

from attrwalk_stream.errors import AttrwalkError

log = logging.getLogger(__name__)


def require_configured_server() -> None:
    if not get_current_settings().api.url:
        raise AttrwalkError("deployments need a Prefect server: run `prefect server start`, and set PREFECT_API_URL")
    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise AttrwalkError("no Prefect server answers at PREFECT_API_URL; start it, or `run` with --no-prefect")


@contextmanager
def prefect_server() -> Iterator[None]:
    if get_current_settings().api.url:
        require_configured_server()
        yield
        return

    log.info("Starting Prefect's embedded server (--no-prefect does without)")
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    try:
        with ThreadPoolExecutor(1, initializer=_ignore_ctrl_c) as starter:
            started = starter.submit(server.start)
            import_module("attrwalk_stream.engine")  # while the server starts
            if started.exception():
                raise AttrwalkError(
                    f"Prefect's embedded server did not start ({started.exception()}); try --no-prefect"
                )
        with _ended_with_this_process(server.server_process):
            yield
    finally:
        server.stop()


@contextmanager
def _ended_with_this_process(server: Any) -> Iterator[None]:
    """Stop the server even if this process gets SIGKILL: a watcher shell kills it when its input pipe closes."""
    if os.name != "posix":
        yield
        return
    command = ["sh", "-c", 'read -r _ || kill "$0"', str(server.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.communicate(b"\n")


def _ignore_ctrl_c() -> None:
    # The server inherits this thread's mask. It must outlive Ctrl-C to record how the run ended.
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

"""The Prefect server that a command's flow reports to: the configured one, or else an embedded one."""

import logging
import signal
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings

from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.orchestration.watchdog import Watchdog

log = logging.getLogger(__name__)

INTERRUPTED = 130
# SIGKILL comes last, because a server that is creating its database must be allowed to finish.
_WATCHER = """
read -r _ && exit
kill "$0"
for _ in $(seq 60); do sleep 1; kill -0 "$0" || exit; done
kill -9 "$0"
"""


def require_configured_server() -> None:
    if not get_current_settings().api.url:
        raise AttrwalkError("deployments need a Prefect server: run `prefect server start`, and set PREFECT_API_URL")
    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise AttrwalkError("no Prefect server answers at PREFECT_API_URL; start it, or `run` with --no-prefect")


@contextmanager
def prefect_server(report: Callable[[Any], None] | None = None) -> Iterator[None]:
    """Provide a server for the flows of a command. `report` is as for `Watchdog`."""
    with ExitStack() as started:
        if get_current_settings().api.url:
            require_configured_server()
        else:
            started.enter_context(_embedded_server())
        with Watchdog(report, stopped_code=INTERRUPTED):
            yield


@contextmanager
def _embedded_server() -> Iterator[None]:
    log.info("Starting Prefect's embedded server (--no-prefect does without)")
    from prefect.server.api.server import SubprocessASGIServer

    class WatchedServer(SubprocessASGIServer):
        # `start` returns only seconds later, and this process may be killed meanwhile.
        def _run_uvicorn_command(self) -> subprocess.Popen[Any]:
            watcher.close()  # of an earlier process, which found its port taken
            process = super()._run_uvicorn_command()
            watcher.enter_context(_ended_with_this_process(process.pid))
            return process

    server = WatchedServer()
    with ExitStack() as watcher:
        try:
            with ThreadPoolExecutor(1, initializer=_ignore_ctrl_c) as starter:
                started = starter.submit(server.start)
                import_module("attrwalk_stream.engine")  # while the server starts
                if started.exception():
                    raise AttrwalkError(
                        f"Prefect's embedded server did not start ({started.exception()}); try --no-prefect"
                    )
            yield
        finally:
            server.stop()


@contextmanager
def _ended_with_this_process(pid: int) -> Iterator[None]:
    """Stop a process even if this one gets SIGKILL: a watcher shell does so when its input pipe closes."""
    command, quiet = ["sh", "-c", _WATCHER, str(pid)], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")


def _ignore_ctrl_c() -> None:
    # The server inherits this thread's mask. It must outlive Ctrl-C to record how the run ended.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

"""The Prefect server that a command's flow reports to: the configured one, or else an embedded one."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings

from attrwalk_stream.errors import AttrwalkError

log = logging.getLogger(__name__)


@contextmanager
def prefect_server() -> Iterator[None]:
    if get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise AttrwalkError("no Prefect server answers at PREFECT_API_URL; start it, or use --no-prefect")
        yield
        return

    log.info("Starting Prefect's embedded server (--no-prefect does without)")
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    try:
        with ThreadPoolExecutor(1, initializer=_ignore_ctrl_c) as starter:
            started = starter.submit(server.start)
            import_module("attrwalk_stream.engine")  # meanwhile
            if started.exception():
                raise AttrwalkError(
                    f"Prefect's embedded server did not start ({started.exception()}); try --no-prefect"
                )
        yield
    finally:
        server.stop()


def _ignore_ctrl_c() -> None:
    # The server inherits this thread's mask. It must outlive Ctrl-C to record how the run ended.
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

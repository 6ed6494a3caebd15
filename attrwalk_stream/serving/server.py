"""Runs the HTTP server on background threads."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from attrwalk_stream.serving.address import Address
from attrwalk_stream.serving.api import Ask, application
from attrwalk_stream.serving.health import RateSampler

log = logging.getLogger(__name__)


@contextmanager
def serving(ask: Ask, folder: Path, address: Address, listener: socket.socket | None = None) -> Iterator[str]:
    """Serve the API and the dashboard until the context exits. Yields the dashboard's URL."""
    with listener or address.bound() as listening:
        stop, sampler = threading.Event(), RateSampler(lambda: ask("status", {}))
        app = application(ask, folder, address, sampler)
        quiet = {"log_config": None, "log_level": "error", "access_log": False, "server_header": False}
        plain = {
            "lifespan": "off",
            "ws": "none",
            "proxy_headers": False,
            "timeout_graceful_shutdown": 2,
            "timeout_keep_alive": 75,
        }
        server = uvicorn.Server(uvicorn.Config(app, **quiet, **plain))  # type: ignore[arg-type]
        thread = threading.Thread(target=server.run, args=[[listening]], daemon=True)
        thread.start()
        threading.Thread(target=sampler.sample_until, args=[stop], daemon=True).start()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/"
        log.info("The dashboard and the API are at %s", url)
        try:
            yield url
        finally:
            stop.set()
            server.should_exit = True
            thread.join()

"""Ends a process that has nothing left to do but report to a Prefect server that is down.

Prefect retries each request for minutes, and at exit waits for its queues of logs and events. Neither can be
cancelled, so the watchdog calls `os._exit`. It is only for commands and deployed runs, which own their process.
"""

import logging
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Self

from prefect.client.orchestration import get_client
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from attrwalk_stream.errors import AttrwalkError

log = logging.getLogger(__name__)

LOOK_SECONDS, ANSWER_SECONDS, TRIES = 0.5, 3.0, 3

_current: ContextVar[Watchdog | None] = ContextVar("watchdog", default=None)


class Watchdog:
    """Watches the server once a signal has asked the process to stop, but never interrupts `protected` work.

    With `report`, it also watches once that work has ended, and passes the work's result to `report` before it exits.
    Create it in the main thread. It watches until its context exits, or else for the life of the process.
    """

    def __init__(self, report: Callable[[Any], None] | None = None, stopped_code: int = 0) -> None:
        self._report, self._stopped_code = report, stopped_code
        self._ending: Callable[[], int] | None = None
        self._working, self._closed, self._is_stopping = threading.Lock(), threading.Event(), False
        # This sees each signal whichever handler is installed, and Prefect installs its own.
        self._signals, self._wakeup = socket.socketpair()
        self._signals.setblocking(False)
        self._wakeup.setblocking(False)
        self._earlier_wakeup = signal.set_wakeup_fd(self._wakeup.fileno())
        self._token = _current.set(self)
        threading.Thread(target=copy_context().run, args=[self._watch], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            self._exit_if_server_is_down()
        with self._working:
            self._closed.set()
        _current.reset(self._token)
        signal.set_wakeup_fd(self._earlier_wakeup)
        self._signals.close()
        self._wakeup.close()

    def protect[Result](self, work: Callable[[], Result]) -> Result:
        with self._working:
            try:
                result = work()
            except Exception as error:
                if self._report:
                    self._ending = partial(_explain, error)
                raise
            if report := self._report:
                self._ending = lambda: report(result) or 0
            return result

    def _watch(self) -> None:
        while not self._closed.wait(LOOK_SECONDS):
            self._exit_if_server_is_down()

    def _exit_if_server_is_down(self) -> None:
        with suppress(OSError):  # no signal has come
            self._is_stopping |= not {signal.SIGINT, signal.SIGTERM}.isdisjoint(self._signals.recv(64))
        if not (self._is_stopping or self._ending):
            return
        if any(_server_answers() or self._closed.wait(LOOK_SECONDS) for _ in range(TRIES)):
            return
        with self._working:
            if not self._closed.is_set():
                self._exit()

    def _exit(self) -> None:
        code = self._stopped_code
        try:
            log.warning("The Prefect server does not answer, so it will not show how this run ended.")
            code = self._ending() if self._ending else code
            sys.stdout.flush()
        finally:
            os._exit(code)


def protected[Result](work: Callable[[], Result]) -> Result:
    """Return `work()`. If this process has a watchdog, it waits for that."""
    return watchdog.protect(work) if (watchdog := _current.get()) else work()


def _explain(error: Exception) -> int:
    if isinstance(error, AttrwalkError):
        log.error("attrwalk: %s", " ".join(str(error).splitlines()))
    else:
        traceback.print_exception(error)
    return 1


def _server_answers() -> bool:
    with (
        suppress(Exception),
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
        get_client(sync_client=True, httpx_settings={"timeout": ANSWER_SECONDS}) as client,
    ):
        return client.api_healthcheck() is None
    return False

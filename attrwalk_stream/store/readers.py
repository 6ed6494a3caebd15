"""Lets a writer start while readers still have the store's file open.

A reader pins the file with a shared lock. A writer that finds it pinned puts a copy in its place and writes to that, so
the readers keep the commit that they began with. Nothing is copied unless the two meet.
"""

import fcntl
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store.files import FILE_NAME, replace_with_copy
from attrwalk_stream.store.lock import POLL_SECONDS, WAIT_SECONDS, try_flock

SHORT_READ_SECONDS = 0.5
"""A writer waits this long before it copies, because most readers are done sooner."""

_turns: WeakValueDictionary[Path, threading.Semaphore] = WeakValueDictionary()
_finding_turn = threading.Lock()


@contextmanager
def turn_in_this_process(folder: Path) -> Iterator[None]:
    """Wait for this process's other reader of a store. DuckDB opens a path only once in a process."""
    with _finding_turn:
        turn = _turns.setdefault(folder.resolve(), threading.Semaphore())
    if not turn.acquire(timeout=WAIT_SECONDS):
        raise StoreError(f"{folder} is still being read by another thread of this program")
    try:
        yield
    finally:
        turn.release()


@contextmanager
def pinned(folder: Path) -> Iterator[None]:
    """Keep writers from changing the file that is now the store's. Enter it while writers are kept out."""
    with (folder / FILE_NAME).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def leave_readers_behind(folder: Path) -> None:
    """Make sure that no reader has the store's file open. The caller has the writer's lock."""
    started, path = time.monotonic(), folder / FILE_NAME
    while _is_pinned(path):
        waited = time.monotonic() - started
        if waited > SHORT_READ_SECONDS and shutil.disk_usage(folder).free > path.stat().st_size:
            replace_with_copy(folder)
        elif waited > WAIT_SECONDS:
            raise StoreError(f"{folder} is still being read by another command, and its disk has no room for a copy")
        time.sleep(POLL_SECONDS)


def _is_pinned(path: Path) -> bool:
    with path.open("rb+") as file:
        return not try_flock(file.fileno(), fcntl.LOCK_EX)

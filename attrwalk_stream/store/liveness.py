"""Records whether a store's last writer ended cleanly, and if not, when it was last alive.

A writer touches its file `writer` every second, and removes it when it ends. If it is killed, the file stays. The next
writer turns that into the empty file `gone`, with the same time, which stays until ingest has started again.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

WRITER_FILE, GONE_FILE = "writer", "gone"
HEARTBEAT_SECONDS = 1.0


def start_heartbeat(folder: Path, owner: object) -> Callable[[], None]:
    """Keep touching the writer's file. Returns a function that stops this and removes the file.

    It is also called when the program ends without an exception, or when `owner` is collected.
    """
    file, stop = folder.resolve() / WRITER_FILE, threading.Event()

    def beat() -> None:
        while not stop.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(file)

    def end() -> None:
        stop.set()
        file.unlink(missing_ok=True)

    def end_unless_crashed() -> None:
        if not hasattr(sys, "last_exc") or hasattr(sys, "ps1"):  # at a prompt, an exception ends nothing
            end()

    threading.Thread(target=beat, daemon=True).start()
    finalizer = weakref.finalize(owner, end_unless_crashed)

    def end_once() -> None:
        if finalizer.detach():
            end()

    return end_once


def last_alive(folder: Path, name: str) -> float | None:
    """Return the time of `WRITER_FILE` or `GONE_FILE` in seconds since 1970, or None if it is missing."""
    try:
        return (folder / name).stat().st_mtime
    except FileNotFoundError:
        return None


def mark_gone(folder: Path, since: float | None = None) -> None:
    """Record that the writer has been gone since a time, by default now."""
    with suppress(OSError):  # the disk may be what failed
        (folder / GONE_FILE).touch()
        os.utime(folder / GONE_FILE, None if since is None else (since, since))


def clear_gone(folder: Path) -> None:
    (folder / GONE_FILE).unlink(missing_ok=True)


@contextmanager
def ingesting(folder: Path, *, is_stream: bool) -> Iterator[None]:
    """Clear the mark of a dead writer, and set it if an error ends the ingest of a stream. The caller has the lock."""
    clear_gone(folder)
    try:
        yield
    except Exception:
        if is_stream:
            mark_gone(folder)
        raise

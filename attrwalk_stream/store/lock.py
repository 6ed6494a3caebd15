"""One process at a time has a store open. A separate file is locked, since DuckDB's own lock is fragile."""

import os
import socket
from pathlib import Path
from time import monotonic

from filelock import FileLock, Timeout

from attrwalk_stream.errors import StoreError

WAIT_FOR_READERS_SECONDS = 60


class StoreLock:
    """Readers let go soon and are waited for. A writer may stay for months, so it is not."""

    def __init__(self, folder: Path, writing: bool) -> None:
        self._lock = FileLock(folder / "lock", thread_local=False)
        self._writer = folder / "writer"
        deadline = monotonic() + WAIT_FOR_READERS_SECONDS
        while not self._acquire():
            if writer := self._writers_name():
                raise StoreError(f"{folder} is being written by {writer}; stop that first")
            if monotonic() > deadline:
                raise StoreError(f"{folder} is still being read by another command")
        if writing:
            self._writer.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        else:
            self._writer.unlink(missing_ok=True)  # left by a writer that was killed

    def release(self) -> None:
        if self._lock.is_locked:
            self._writer.unlink(missing_ok=True)
            self._lock.release()

    def _acquire(self) -> bool:
        try:
            self._lock.acquire(timeout=0.25)
        except Timeout:
            return False
        return True

    def _writers_name(self) -> str:
        try:
            return self._writer.read_text()
        except FileNotFoundError:
            return ""

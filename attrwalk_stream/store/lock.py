"""The lock that lets one process at a time open a store. It has its own file, because DuckDB's lock is fragile."""

import os
import socket
from pathlib import Path
from time import monotonic

import msgspec
from filelock import FileLock, Timeout

from attrwalk_stream.errors import StoreError

WAIT_SECONDS = 120


class Writer(msgspec.Struct):
    """Identifies a writer and says how to reach it. It is saved in a file that only its owner can read."""

    pid: int = msgspec.field(default_factory=os.getpid)
    host: str = msgspec.field(default_factory=socket.gethostname)
    format: int = 1  # the store format that it writes; format 1 writers omit this field
    is_brief: bool = False  # a short-lived writer, which another writer waits for
    port: int = 0  # 0 until it has loaded the store
    token: str = ""


class StoreBusyError(StoreError):
    def __init__(self, folder: Path, writer: Writer) -> None:
        super().__init__(f"{folder} is being written by process {writer.pid} on {writer.host}; stop that first")
        self.writer = writer


def require_no_writer(folder: Path) -> None:
    """Fail early if the store already has a writer, before a second one spends seconds starting up."""
    if (folder / "writer").exists():
        StoreLock(folder, Writer()).release()


def running_writer(folder: Path) -> Writer | None:
    """Return the store's writer if one is running on this machine, without waiting.

    A killed writer leaves its file behind, so the lock is tested too.
    """
    if not (writer := _announced(folder / "writer")) or writer.host != socket.gethostname():
        return None
    try:
        with FileLock(folder / "lock", timeout=0):
            return None
    except Timeout:
        return writer


def _announced(file: Path) -> Writer | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Writer)
    except FileNotFoundError:
        return None
    except PermissionError:
        raise StoreError(f"{file.parent} is being written by another user, who alone can ask it") from None


class StoreLock:
    """An exclusive lock on a store.

    It waits for a reader, which finishes soon. A writer may run for months, so it raises `StoreBusyError` instead,
    except that a new writer waits for one that `is_brief`.
    """

    def __init__(self, folder: Path, writer: Writer | None) -> None:
        self._lock = FileLock(folder / "lock", thread_local=False)
        self._file, self._writer = folder / "writer", writer
        deadline = monotonic() + WAIT_SECONDS
        while not self._acquire():
            other = _announced(self._file)
            if other and not (writer and other.is_brief and monotonic() < deadline):
                raise StoreBusyError(folder, other)
            if monotonic() > deadline:
                raise StoreError(f"{folder} is still being read by another command")
        self._file.unlink(missing_ok=True)  # left by a writer that was killed
        self.announce(0, "")

    def announce(self, port: int, token: str) -> None:
        if self._writer:
            temporary = self._file.with_suffix(".draft")
            temporary.unlink(missing_ok=True)
            temporary.touch(0o600, exist_ok=False)
            temporary.write_bytes(msgspec.json.encode(msgspec.structs.replace(self._writer, port=port, token=token)))
            temporary.replace(self._file)

    def release(self) -> None:
        if self._lock.is_locked:
            self._file.unlink(missing_ok=True)
            self._lock.release()

    def _acquire(self) -> bool:
        try:
            self._lock.acquire(timeout=0.1, poll_interval=0.02)
        except Timeout:
            return False
        return True

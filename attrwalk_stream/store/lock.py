"""One process at a time has a store open. A separate file is locked, since DuckDB's own lock is fragile."""

import os
import socket
from pathlib import Path
from time import monotonic

import msgspec
from filelock import FileLock, Timeout

from attrwalk_stream.errors import StoreError

WAIT_SECONDS = 120


class Writer(msgspec.Struct):
    """What a writer leaves for others to find, in a file that only its owner can read."""

    pid: int = msgspec.field(default_factory=os.getpid)
    host: str = msgspec.field(default_factory=socket.gethostname)
    format: int = 1  # of the store that it writes; writers of format 1 did not say
    is_brief: bool = False  # it will end by itself, so another writer waits for it
    port: int = 0  # none until it has loaded the store
    token: str = ""


class StoreBusyError(StoreError):
    def __init__(self, folder: Path, writer: Writer) -> None:
        super().__init__(f"{folder} is being written by process {writer.pid} on {writer.host}; stop that first")
        self.writer = writer


def require_no_writer(folder: Path) -> None:
    """Refuse a second writer at once, before it spends seconds on starting."""
    if (folder / "writer").exists():
        StoreLock(folder, Writer()).release()


def running_writer(folder: Path) -> Writer | None:
    """This machine's writer of the store, without waiting. A killed one leaves its file, but not its lock."""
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
    """Readers let go soon and are waited for. A writer may stay for months, so it is not."""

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
            draft = self._file.with_suffix(".draft")
            draft.unlink(missing_ok=True)
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(msgspec.json.encode(msgspec.structs.replace(self._writer, port=port, token=token)))
            draft.replace(self._file)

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

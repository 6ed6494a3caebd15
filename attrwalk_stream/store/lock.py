"""The lock that admits one writer to a store. It has its own file, because DuckDB's lock is fragile.

A writer holds it exclusively for as long as it runs. Readers share it, and only while they open the store.
"""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep

import msgspec
from filelock import FileLock, Timeout

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store.files import is_store
from attrwalk_stream.store.liveness import GONE_FILE, WRITER_FILE, last_alive, mark_gone, start_heartbeat

LOCK_FILE = "lock"
WAIT_SECONDS, POLL_SECONDS = 120, 0.02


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
    if (writer := _lock_holder(folder)) and not writer.is_brief:
        raise StoreBusyError(folder, writer)


def running_writer(folder: Path) -> Writer | None:
    """Return the store's writer if one is running on this machine, without waiting."""
    writer = _lock_holder(folder)
    return writer if writer and writer.host == socket.gethostname() else None


def writer_gone_since(folder: Path) -> float | None:
    """Return when the store's writer was last alive, if it was killed or failed and ingest has not started again."""
    with _shared(folder) as is_idle:
        killed = last_alive(folder, WRITER_FILE) if is_idle else None
        return killed or last_alive(folder, GONE_FILE)


@contextmanager
def writers_kept_out(folder: Path) -> Iterator[None]:
    """Share the lock with other readers. Raises `StoreBusyError` if the store has a writer."""
    deadline = monotonic() + WAIT_SECONDS
    while monotonic() < deadline:
        with _shared(folder) as is_idle:
            if is_idle:
                yield
                return
        if writer := _lock_holder(folder):
            raise StoreBusyError(folder, writer)
        sleep(POLL_SECONDS)  # a writer is just starting or ending
    raise StoreError(f"{folder} is still locked by another command")


def try_flock(descriptor: int, mode: int) -> bool:
    """Lock an open file without waiting. Returns whether that succeeded."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _shared(folder: Path) -> Iterator[bool]:
    """Yield whether a share of the lock was got. filelock has no shared lock that works on a read-only disk."""
    path = folder / LOCK_FILE
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    except OSError:
        if path.exists():
            raise
        descriptor = None  # a writer would have made the file
    try:
        yield descriptor is None or try_flock(descriptor, fcntl.LOCK_SH)
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _lock_holder(folder: Path) -> Writer | None:
    """Return the writer that holds the lock. A killed one leaves its file behind, so the lock is tested too."""
    if not (file := folder / WRITER_FILE).exists():
        return None
    try:
        with _shared(folder) as is_idle:
            return None if is_idle else msgspec.json.decode(file.read_bytes(), type=Writer)
    except FileNotFoundError:
        return None
    except PermissionError:
        raise StoreError(f"{folder} is being written by another user, who alone can ask it") from None


class StoreLock:
    """A writer's lock on a store.

    Another writer may run for months, so it raises `StoreBusyError`, unless that one `is_brief`.
    """

    def __init__(self, folder: Path, writer: Writer) -> None:
        self._lock = FileLock(folder / LOCK_FILE, thread_local=False)
        self._file, self._writer = folder / WRITER_FILE, writer
        deadline = monotonic() + WAIT_SECONDS
        while not self._acquire():
            other = _lock_holder(folder)
            if other and not (other.is_brief and monotonic() < deadline):
                raise StoreBusyError(folder, other)
            if monotonic() > deadline:
                raise StoreError(f"{folder} is still locked by another command")
        if (killed := last_alive(folder, WRITER_FILE)) and is_store(folder):
            mark_gone(folder, killed)
        self.announce(0, "")
        self._withdraw = start_heartbeat(folder, self)

    def announce(self, port: int, token: str) -> None:
        temporary = self._file.with_suffix(".draft")
        temporary.unlink(missing_ok=True)
        temporary.touch(0o600, exist_ok=False)
        temporary.write_bytes(msgspec.json.encode(msgspec.structs.replace(self._writer, port=port, token=token)))
        temporary.replace(self._file)

    def release(self) -> None:
        self._withdraw()
        self._lock.release()

    def _acquire(self) -> bool:
        try:
            self._lock.acquire(timeout=0.1, poll_interval=POLL_SECONDS)
        except Timeout:
            return False
        return True

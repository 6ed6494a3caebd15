"""Access to a store, whether it is idle or has a running writer."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attrwalk_stream.errors import StoreError, WriterGoneError
from attrwalk_stream.store.channel import ask
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.lock import StoreBusyError, writer_gone_since

WAIT_FOR_WRITER_SECONDS = 900


def directly_or_by_asking[Result](directly: Callable[[], Result], name: str, **arguments: Any) -> Result:
    """Return `directly()` if the store is idle, or else send the request `name` to its writer.

    Waits for a writer that is starting or stopping.
    """
    deadline = time.monotonic() + WAIT_FOR_WRITER_SECONDS
    while time.monotonic() < deadline:
        try:
            return directly()
        except StoreBusyError as busy:
            if busy.writer.host != socket.gethostname():
                raise
            try:
                if busy.writer.port:
                    return ask(busy.writer, name, **arguments)
            except WriterGoneError:
                time.sleep(0.1)
    raise StoreError("the store's writer does not answer")


@contextmanager
def snapshot(folder: Path) -> Iterator[Store]:
    """Yield a read-only store as of one commit: the store itself if idle, or else a copy made by its writer."""
    with TemporaryDirectory(prefix="attrwalk-") as copy:
        store = directly_or_by_asking(lambda: Store(folder, writing=False), "backup", folder=copy)
        with store if isinstance(store, Store) else Store(Path(copy), writing=False) as opened:
            yield opened


def status_of(folder: Path) -> dict[str, Any]:
    """Return a store's status without loading its state."""

    def directly() -> dict[str, Any]:
        with Store(folder, writing=False) as store:
            return store.status()

    return with_gone_writer(directly_or_by_asking(directly, "status"), folder)


def with_gone_writer(status: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the status, with the time `writer_gone_since` if the store's writer was killed or failed."""
    if (since := writer_gone_since(folder)) is None:
        return status
    return status | {"writer_gone_since": datetime.fromtimestamp(since, UTC).isoformat(timespec="seconds")}


def back_up(folder: Path, destination: Path) -> dict[str, Any]:
    """Copy a store as of one commit. Returns the copy's status."""

    def directly() -> dict[str, Any]:
        with Store(folder, writing=False) as store:
            return store.copy_to(destination)

    return directly_or_by_asking(directly, "backup", folder=str(destination.resolve()))

"""Lets modules that cannot import `Engine` accept an engine, or a store's folder, as input."""

from pathlib import Path
from typing import Any

from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.store.files import is_store


class Handle:
    """The base class of `Engine`. It holds the coordinator, which is not public."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator


def is_engine_or_store(source: Any) -> bool:
    return isinstance(source, Handle) or is_store(source)


def coordinator_of(source: Any) -> Coordinator:
    """Return an engine's coordinator, or load a read-only one from a store's folder."""
    return source._coordinator if isinstance(source, Handle) else Coordinator.read(Path(source))

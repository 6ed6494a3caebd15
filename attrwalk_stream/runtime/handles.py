"""Lets code below `Engine` take an engine, or a store's folder, as its input."""

from pathlib import Path
from typing import Any

from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.store.files import is_store


class Handle:
    """The base of `Engine`. It holds the parts that users do not see."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator


def is_engine_or_store(source: Any) -> bool:
    return isinstance(source, Handle) or is_store(source)


def coordinator_of(source: Any) -> Coordinator:
    """Return an engine's coordinator, or load a store's as of one commit."""
    return source._coordinator if isinstance(source, Handle) else Coordinator.read(Path(source))

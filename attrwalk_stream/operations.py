"""What a command can ask of a store, done in its own process or in that of the store's writer."""

from pathlib import Path
from typing import Any

from attrwalk_stream.store.access import directly_or_by_asking

CHANGING = ("refit", "forget", "replay", "compact")


def perform(folder: Path, name: str, **arguments: Any) -> Any:
    """Do one of the operations that `Engine.perform` knows."""

    def directly() -> Any:
        from attrwalk_stream.engine import Engine

        with Engine.for_one_operation(folder, writing=name in CHANGING) as engine:
            return engine.perform(name, arguments)

    return directly_or_by_asking(directly, name, **arguments)

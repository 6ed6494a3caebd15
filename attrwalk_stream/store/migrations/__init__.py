"""Migrates stores and saved state from an earlier format to the current one, one numbered step at a time.

The module `format_N` migrates from format N - 1 to N. It has `migrate_facts` for the tables, and `migrate_state` for
the arrays of checkpoints and saved models. A released step must never change, or depend on code that may.
"""

import shutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store.files import FILE_NAME, WRITING, connect, replacing_file
from attrwalk_stream.store.schema import FORMAT

if TYPE_CHECKING:
    from attrwalk_stream.numeric.state import Snapshot


def format_of(folder: Path) -> int:
    """Return a store's format, without changing its files. A store from a later release is refused."""
    with connect(folder / FILE_NAME, read_only=True) as connection:
        [(number,)] = connection.execute("SELECT format FROM internal.head").fetchall()
    if number > FORMAT:
        raise StoreError(
            f"{folder} has store format {number}, from a later release; this one reads up to {FORMAT}, "
            "so upgrade attrwalk-stream"
        )
    return number


def migrate_store(folder: Path, number: int) -> None:
    """Migrate a copy of a store of format `number`, and replace the store with the copy once that succeeds."""
    with connect(folder / FILE_NAME, WRITING) as connection:
        connection.execute("CHECKPOINT")  # a killed writer's log must not be replayed onto the new file
    with replacing_file(folder) as temporary:
        shutil.copyfile(folder / FILE_NAME, temporary)
        with connect(temporary, WRITING) as connection:
            for step in _steps_after(number):
                step.migrate_facts(connection)
            connection.execute("UPDATE internal.head SET format = ?", [FORMAT])
            connection.execute("CHECKPOINT")


def migrated_state(arrays: Snapshot, number: int, settings: Mapping[str, Any]) -> Snapshot:
    """Return the arrays of a checkpoint or saved model of format `number`, migrated to the current format."""
    for step in _steps_after(number):
        arrays = step.migrate_state(arrays, settings)
    return arrays


def _steps_after(number: int) -> Iterator[Any]:
    return (import_module(f"{__name__}.format_{step}") for step in range(number + 1, FORMAT + 1))

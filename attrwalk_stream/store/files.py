"""A store's database file: connecting to it, and replacing it so that a crash cannot leave half a store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from attrwalk_stream.errors import StoreError

FILE_NAME, TEMPORARY_NAME = "store.duckdb", "draft.duckdb"
CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "checkpoint_threshold": "256MB",
    "allocator_background_threads": True,  # frees memory after a checkpoint
}
# A writer uses one thread, because each thread keeps its own buffers.
WRITING: dict[str, Any] = CONFIG | {"threads": 1, "allocator_flush_threshold": "8MB", "write_buffer_row_group_count": 1}

type Connection = duckdb.DuckDBPyConnection


def connect(path: Path | str, config: dict[str, Any] = CONFIG, read_only: bool = False) -> Connection:
    connection = duckdb.connect(path, read_only=read_only, config=config)
    return connection.execute("SET enable_progress_bar = false")  # it would be drawn on standard output


def is_store(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source, FILE_NAME).exists()


def require_store(folder: Path) -> None:
    if not is_store(folder):
        raise StoreError(f"there is no store in {folder}; `attrwalk run` makes one, and --store says where")


def file_marks(folder: Path | None) -> list[tuple[int, int]]:
    """Return (size, modification time) for the database file, and for its write-ahead log if there is one."""
    marks = []
    for name in (FILE_NAME, f"{FILE_NAME}.wal"):
        with suppress(FileNotFoundError):
            marks += [((about := (folder / name).stat()).st_size, about.st_mtime_ns)] if folder else []
    return marks


def copy_files(folder: Path, destination: Path) -> None:
    """Copy the database and its write-ahead log. Nobody may have it open."""
    for name in (FILE_NAME, f"{FILE_NAME}.wal"):
        if (folder / name).exists():
            shutil.copyfile(folder / name, destination / name)


def remove_leftovers(folder: Path) -> None:
    """Remove temporary databases and a killed writer's spill files, which could retain a node after `forget`."""
    _remove(folder, f"{FILE_NAME}.tmp")
    _remove(folder, f"{TEMPORARY_NAME}*")


@contextmanager
def replacing_file(folder: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file atomically replaces the folder's database if the body succeeds.

    The body must close both the new and the old database, so that neither has a write-ahead log.
    """
    temporary, path = folder.resolve() / TEMPORARY_NAME, folder / FILE_NAME
    _remove(folder, f"{TEMPORARY_NAME}*")
    try:
        yield temporary
        if any(Path(f"{file}.wal").exists() for file in (temporary, path)):
            raise OSError("its write-ahead log could not be written into the file")
        _put_in_place(temporary, path)
    finally:
        _remove(folder, f"{TEMPORARY_NAME}*")


def replace_with_copy(folder: Path) -> None:
    """Atomically replace the database file with an exact copy, which its write-ahead log fits as well."""
    temporary, path = folder / TEMPORARY_NAME, folder / FILE_NAME
    try:
        shutil.copyfile(path, temporary)
        _put_in_place(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _put_in_place(temporary: Path, path: Path) -> None:
    if path.exists():
        shutil.copymode(path, temporary)
        with suppress(PermissionError):  # only root may, and must not take the store from its owner
            os.chown(temporary, path.stat().st_uid, path.stat().st_gid)
    with temporary.open("rb+") as file:
        os.fsync(file)
    temporary.replace(path)
    # A power cut must not undo the rename once commits have gone into the new file.
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(folder: Path, pattern: str) -> None:
    for leftover in folder.glob(pattern):
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()

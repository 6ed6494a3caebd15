"""Writes a file aside and then renames it, so that a failure cannot destroy an earlier one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from attrwalk_stream.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


def require_place_for(path: Path | None, *suffixes: str) -> None:
    """Fail before long work whose result could not be written, or would replace another sort of file."""
    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path} cannot be written: {'it is a' if path.is_dir() else 'there is no such'} folder")

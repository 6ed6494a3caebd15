"""Writes to a temporary file and then renames it, so that a failure cannot destroy an existing file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from attrwalk_stream.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        try:
            with temporary.open("wb") as file:
                yield file
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


def require_place_for(path: Path | None, *suffixes: str) -> None:
    """Fail before long work starts if `path` has the wrong suffix, is a folder, or is in a missing folder."""
    if path and path.suffix.lower() not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise InputError(f"{path}: the name must end in {choices}")
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path} cannot be written: {'it is a' if path.is_dir() else 'there is no such'} folder")

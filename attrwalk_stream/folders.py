"""Folders for a user's caches, also where the home folder is missing or read-only."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def cache_folders() -> Iterator[Path]:
    """Yield the folders to try, best first: one in the user's cache, and a private one in the temporary folder."""
    with suppress(RuntimeError):  # the user has no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "attrwalk")
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"attrwalk-cache-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        # Cached code is run, so a folder that another user could have filled will not do.
        about = folder.lstat()
        if stat.S_ISDIR(about.st_mode) and about.st_uid == os.getuid() and not about.st_mode & 0o077:
            yield folder


def folder_instead_of(usual: str, name: str) -> Path | None:
    """Return a writable cache folder `name` if a library's `usual` folder, such as `~/.prefect`, is not writable."""
    with suppress(RuntimeError):
        if _is_writable(Path(usual).expanduser()):
            return None
    for cache in cache_folders():
        with suppress(OSError):
            (cache / name).mkdir(0o700, parents=True, exist_ok=True)
            if _is_writable(cache / name):
                return cache / name
    return None


def _is_writable(folder: Path) -> bool:
    """Return whether a folder can be written to, or else created in its parent."""
    return os.access(folder if folder.exists() else folder.parent, os.W_OK | os.X_OK)

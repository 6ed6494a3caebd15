"""Where compiled kernels are kept."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numba

from attrwalk_stream.folders import cache_folders


def kernel_folders(source: Path, digest: str) -> Iterator[Path]:
    """Yield the folders to try for the kernels of a source file, best first. Each is named by the code's digest."""
    name = f"kernels-{digest}"
    first = Path(numba.config.CACHE_DIR or source.parent / "__pycache__", name)
    yield first
    for cache in cache_folders():
        _copy_once(first, cache / name)  # a read-only install may have come with compiled kernels
        yield cache / name


@contextmanager
def caching_only_in(folder: Path) -> Iterator[None]:
    """Make numba cache in `folder` or raise `RuntimeError`. Its own fallbacks would outlive an upgrade."""
    config = numba.config
    earlier = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(folder), "UserProvidedCacheLocator"
    try:
        yield
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = earlier


def _copy_once(source: Path, destination: Path) -> None:
    with suppress(OSError):  # the kernels are then compiled again
        if source.is_dir() and not destination.exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=destination.parent) as temporary:
                copy = Path(temporary, "copy")
                for file in source.glob("*/*.nb[ci]"):  # one by one, because `copytree` would keep read-only modes
                    (copy / file.parent.name).mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy / file.relative_to(source))
                copy.rename(destination)

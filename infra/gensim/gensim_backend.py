"""A build backend that makes a gensim wheel for Python 3.14 and later.

gensim's source package carries C that an old Cython generated, and that today's Python and NumPy cannot compile.
This downloads the package, deletes that C so that its `setup.py` generates it again, and builds the wheel.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

RELEASE = "gensim==4.4.0 --hash=sha256:a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
WHAT_TO_INSTALL = (
    "Install a C and C++ compiler (Debian and Ubuntu: apt install g++; Fedora: dnf install gcc-c++; "
    "macOS: xcode-select --install), or take gensim from conda-forge."
)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    """The hook of PEP 517. Returns the wheel's file name."""
    from setuptools import build_meta

    _require_compilers()
    destination = Path(wheel_directory).resolve()
    with TemporaryDirectory() as scratch:
        source = _download(Path(scratch))
        _prepare(source)
        with chdir(source):
            return build_meta.build_wheel(str(destination))


def _require_compilers() -> None:
    for variable in ("CC", "CXX"):
        command = os.environ.get(variable) or sysconfig.get_config_var(variable)  # none on Windows
        if command and not shutil.which(compiler := shlex.split(command)[0]):
            sys.exit(f"gensim must be compiled for this Python, and {compiler} was not found. {WHAT_TO_INSTALL}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        sys.exit(f"gensim must be compiled, and this Python has no C headers. Install them (Debian: {package}).")


def _download(folder: Path) -> Path:
    """Fetch the source package from the index that pip is set up for, and unpack it."""
    (requirements := folder / "requirements.txt").write_text(RELEASE)
    options = ["--quiet", "--no-deps", "--no-binary=gensim", "--no-build-isolation"]
    command = [sys.executable, "-m", "pip", "download", *options, "-r", str(requirements), "-d", str(folder)]
    # An outer pip names this backend's folder in a variable. An inner one that saw it would look for setuptools there.
    environment = {name: value for name, value in os.environ.items() if "BACKEND_PATH" not in name}
    if subprocess.run(command, env=environment, check=False).returncode:
        sys.exit("pip could not fetch gensim's source package; its reason is above.")
    [archive] = folder.glob("*.tar.gz")
    with tarfile.open(archive) as package:
        package.extractall(folder)
    return folder / archive.name.removesuffix(".tar.gz")


def _prepare(source: Path) -> None:
    for generated in (*source.rglob("*.c"), *source.rglob("*.cpp")):
        generated.unlink()
    # The package lacks fastss.pyx, so that extension goes, and with it the import of the one class that needs it.
    _substitute(source / "setup.py", r".*gensim\.similarities\.fastss.*", "")
    _substitute(source / "gensim/similarities/__init__.py", r"from \.levenshtein import.*", "")
    # BLAS raises nothing, but as declared a dot product of exactly -1 is taken for an error.
    _substitute(source / "gensim/models/word2vec_inner.pxd", r"except -1 nogil", "noexcept nogil")
    with (source / "setup.cfg").open("a") as settings:
        settings.write(f"\n[build_ext]\nparallel = {os.process_cpu_count()}\n")


def _substitute(file: Path, pattern: str, replacement: str) -> None:
    file.write_text(re.sub(pattern, replacement, file.read_text("utf-8")), "utf-8")

"""Lists and opens files: on disk or at an `https://` or `s3://` address, and perhaps compressed."""

import glob
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import ExitStack, contextmanager
from lzma import LZMAError
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa
import smart_open

from attrwalk_stream.errors import SourceError

type Address = str | PathLike[str]

COMPRESSED, PARQUET = (".gz", ".bz2", ".xz", ".zst"), (".parquet", ".pq")
AVRO = ".avro"
HTTP_TIMEOUT_SECONDS = 60
_REMOTE = re.compile(r"^(https?|s3)://?")  # a `Path` drops one of the slashes
_SECRETS = re.compile(r"(?<=//)[^/]*@|\?.*")
_HIDDEN = re.compile(r"(^|/)([._]|~\$)")  # such as Spark's _SUCCESS, macOS's __MACOSX and Excel's lock files


def is_remote(address: Address) -> bool:
    return bool(_REMOTE.match(str(address)))


def name_of(address: Address) -> str:
    """Return an address for messages and records: without the password or signature that a URL may hold."""
    text = _REMOTE.sub(r"\1://", str(address))
    return _SECRETS.sub("", text) if text.startswith(("http://", "https://")) else text


def suffix_of(address: Address) -> str:
    """Return the suffix that names the format, which is the one before that of any compression."""
    name = PurePosixPath(name_of(address).lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix


def files_of(source: Address) -> list[str]:
    """Return the files of a source: one file, or those of a folder or glob in order, with part-2 before part-10."""
    address, path = _REMOTE.sub(r"\1://", str(source)), Path(source)
    if address.startswith("s3://"):
        from attrwalk_stream.formats.s3 import objects_at

        found = objects_at(address)
    elif is_remote(address) or (path.exists() and not path.is_dir()):
        return [address]
    elif (path / "_delta_log").exists():
        raise SourceError(f"{source} is a Delta table, whose files also hold removed rows; write it out as Parquet")
    else:
        roots = [path] if path.is_dir() else list(map(Path, glob.glob(address, recursive=True)))  # noqa: PTH207
        found = [str(file) for root in roots for file in (root, *root.rglob("*")) if file.is_file()]
    named = set(path.parts)  # a hidden name counts where the user spelled it out
    if not (files := {file for file in found if not any(map(_HIDDEN.match, set(Path(file).parts) - named))}):
        raise SourceError(f"the folder {source} holds no files" if path.is_dir() else f"there is no file {address}")
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), file), file))


@contextmanager
def opened(address: str) -> Iterator[tuple[IO[bytes], str]]:
    """Open one of `files_of` a source, or the one file in a zip archive. Yields its bytes and its `suffix_of`."""
    name, suffix = name_of(address), suffix_of(address)
    if suffix in (".tar", ".tgz", ".7z", ".rar", ".numbers"):
        way_on = "save the sheet as .xlsx" if suffix == ".numbers" else "unpack it first"
        raise SourceError(f"{name} cannot be read as it is; {way_on}")
    compression = next((end for end in COMPRESSED if name.lower().endswith(end)), "disable")
    transport = {"timeout": HTTP_TIMEOUT_SECONDS} if name.startswith(("http://", "https://")) else {}
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(
                smart_open.open(address, "rb", compression=compression, transport_params=transport)
            )
            if suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                members = [member for member in archive.namelist() if member[-1] != "/" and not _HIDDEN.search(member)]
                if len(members) != 1:
                    raise SourceError(f"{name} holds {len(members)} files; unpack it, and name the file or the folder")
                file, suffix = stack.enter_context(archive.open(members[0])), suffix_of(members[0])
            yield file, suffix
    except (OSError, EOFError, zlib.error, LZMAError, ZstdError, zipfile.BadZipFile, pa.ArrowInvalid) as error:
        cause = re.sub(r" (for|with) url: .*", "", str(getattr(error, "strerror", None) or error))
        raise SourceError(f"{name} cannot be read: {cause}") from None

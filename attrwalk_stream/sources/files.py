"""Opens a file of any format that is read, and gives its records."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from attrwalk_stream.errors import SourceError
from attrwalk_stream.progress import progress
from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.frames import read_frame
from attrwalk_stream.sources.lines import LineReader
from attrwalk_stream.sources.records import RAW
from attrwalk_stream.sources.text import runs_of_lines

NOT_READ = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z"), "unpack it first"),
}


def require_file(path: Path) -> None:
    if path.is_dir():
        raise SourceError(f"{path} is a folder, not a file")
    if not path.exists():
        raise SourceError(f"there is no file {path}")


def place_in(path: Path) -> str:
    return f"{path}, {'row' if is_parquet(path) else 'line'}"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    require_file(path)
    if way_on := NOT_READ.get(path.suffix.lower()):
        raise SourceError(f"{path} cannot be read as it is; {way_on}")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file  # type: ignore[misc]
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        raise SourceError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def read_file(path: Path, settings: Settings) -> pa.Table:
    """Every record of a file, as a `RAW` table in the file's order."""
    with opened(path) as file:
        if is_parquet(path):
            return read_frame(pq.read_table(file), settings.fields, str(path), in_file=settings)
        return read_text(file, settings, str(path), None if path.suffix.lower() == ".gz" else path.stat().st_size)


def read_text(file: IO[bytes], settings: Settings, name: str, size: int | None = None) -> pa.Table:
    reader, parts = LineReader(settings, name, is_stream=False), [RAW.empty_table()]
    with progress("Reading", size, "bytes") as advance:
        for lines in runs_of_lines(file, settings.encoding, name):
            advance(sum(map(len, lines)) + len(lines))
            parts.append(reader.read(lines))
    return pa.concat_tables(parts)

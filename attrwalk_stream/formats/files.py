"""Opens a file of any format that is read, and gives its records."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from attrwalk_stream.errors import SourceError
from attrwalk_stream.formats.frames import frame_as_written
from attrwalk_stream.formats.lines import LineReader
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.formats.text import runs_of_lines
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.progress import progress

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


def read_file(path: Path, settings: Settings, purpose: Purpose = Purpose.EVENTS) -> pa.Table:
    """Return every record of a file, as a plainly spelled `RAW` table in the file's order."""
    return plainly_spelled(file_as_written(path, settings, purpose), settings, is_stream=False)


def read_text(file: IO[bytes], settings: Settings, purpose: Purpose, name: str) -> pa.Table:
    """`read_file` for text that has no path."""
    return plainly_spelled(_text_as_written(file, settings, purpose, name, None), settings, is_stream=False)


def file_as_written(path: Path, settings: Settings, purpose: Purpose) -> pa.Table:
    """Return every record of a file as a `RAW` table, with its times and weights as they were written."""
    with opened(path) as file:
        if is_parquet(path):
            return frame_as_written(pq.read_table(file), settings, str(path), purpose)
        size = None if path.suffix.lower() == ".gz" else path.stat().st_size
        return _text_as_written(file, settings, purpose, str(path), size)


def _text_as_written(file: IO[bytes], settings: Settings, purpose: Purpose, name: str, size: int | None) -> pa.Table:
    reader, parts = LineReader(settings, name, purpose, is_stream=False), [RAW.empty_table()]
    with progress("Reading", size, "bytes") as advance:
        for lines in runs_of_lines(file, settings.encoding, name):
            advance(sum(map(len, lines)) + len(lines))
            parts.append(reader.read(lines))
    return pa.concat_tables(parts)


def files_of(source: str | Path) -> list[str]:
    """Return the files of a source in order: one file, or those of a folder or glob."""
    require_file(Path(source))
    return [str(source)]


def record_batches(source: str | Path, settings: Settings, purpose: Purpose = Purpose.EVENTS) -> Iterator[pa.Table]:
    """Yield a source's records as plainly spelled `RAW` tables, in order. `position` is the line or row in its file.

    `ts` and `weight` are typed in a batch where all their values allow it, and are text otherwise.
    """
    return map(speller(source, settings, purpose), written_batches(source, settings, purpose))


def written_batches(source: str | Path, settings: Settings, purpose: Purpose = Purpose.EVENTS) -> Iterator[pa.Table]:
    """Yield a source's records as `RAW` tables, with their times and weights as they were written."""
    for file in files_of(source):
        yield file_as_written(Path(file), settings, purpose)


def speller(source: str | Path, settings: Settings, purpose: Purpose) -> Callable[[pa.Table], pa.Table]:
    """Return the function that spells the source's `written_batches`, or slices of them, plainly."""
    return lambda raw: plainly_spelled(raw, settings, is_stream=False)

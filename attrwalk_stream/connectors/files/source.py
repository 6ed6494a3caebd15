"""A file as a source. It is read whole, validated and sorted by time, and recognised later by a content hash."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.formats.files import is_parquet, place_in, written_batches
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW, concatenated, joined_rows
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.ingest.batch import Batch, Positions
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import CHECKED, checked, refuse_bad, time_order
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.memory import give_memory_back

log = logging.getLogger(__name__)

KEY_PREFIX, HASHED_AT_ONCE = "file:", 2**18
SKIP_BAD_ADVICE = "; --skip-bad keeps bad rows as dead letters"


@dataclass(frozen=True)
class Mark:
    """Progress through rows `start` to `stop` of a file: the first `taken`, in time order, are committed."""

    path: str
    start: int
    stop: int
    taken: int
    serial: int
    but_last: str  # the prefix key of all rows except the last
    ended_mid_line: bool


def _prefix_keys(raw: pa.Table, lengths: Iterable[int]) -> dict[int, str]:
    """Return a hash of the first n records for each n in `lengths`.

    Line endings, comments and compression do not affect it.
    """
    content, lengths_hash = xxhash.xxh3_128(), xxhash.xxh3_64()
    keys, done = {}, 0
    for length in sorted(n for n in set(lengths) if n <= len(raw)):
        for start in range(done, length, HASHED_AT_ONCE):
            rows = joined_rows(raw[start : min(start + HASHED_AT_ONCE, length)], "\x1f")
            ends = np.frombuffer(rows.buffers()[1], np.int64)[rows.offset : rows.offset + len(rows) + 1]
            content.update(rows.buffers()[2][ends[0] : ends[-1]])
            lengths_hash.update(np.diff(ends).tobytes())
        keys[length], done = KEY_PREFIX + content.hexdigest() + lengths_hash.hexdigest(), length
    return keys


def _unread_parts(path: Path, raw: pa.Table, positions: Positions) -> dict[str, Mark]:
    """Return the row ranges left to read, by key: any interrupted ones, then the rows that are new."""
    marks = {key: Mark(**value) for key, value in positions.items() if key.startswith(KEY_PREFIX)}
    keys = _prefix_keys(raw, [stop - less for stop in (len(raw), *(m.stop for m in marks.values())) for less in (0, 1)])
    known = {key: marks[key] for key in keys.values() if key in marks}
    parts = {key: mark for key, mark in known.items() if mark.taken < mark.stop - mark.start}
    covered = max((mark.stop for mark in known.values()), default=0)
    if covered < len(raw):
        here = str(path.resolve())
        latest = max((key for key in marks if marks[key].path == here), key=lambda k: marks[k].serial, default=None)
        if latest and latest not in known:
            covered = _before_a_completed_row(path, raw, marks[latest], keys)
        parts[keys[len(raw)]] = Mark(here, covered, len(raw), 0, len(marks), keys[len(raw) - 1], _ends_mid_line(path))
    return parts


def _ends_mid_line(path: Path) -> bool:
    if is_parquet(path) or path.suffix.lower() == ".gz" or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() not in (b"\n", b"\r")


def _before_a_completed_row(path: Path, raw: pa.Table, mark: Mark, keys: dict[int, str]) -> int:
    """Return the row at which to resume a file whose last line was incomplete when it was last read.

    Raises `SourceError` if the rows that were read have changed in any other way.
    """
    if not mark.ended_mid_line or mark.taken < mark.stop - mark.start or keys.get(mark.stop - 1) != mark.but_last:
        raise SourceError(
            f"{path} was read before, and its earlier rows have changed or are now read differently; copy "
            "it to a new name to add all its rows, even those that the store has already, or use a new store "
            "(`attrwalk export events` and `attrwalk rebuild` start one from this store's events)"
        )
    line = raw["position"][mark.stop - 1]
    log.warning("Line %s of %s was half written when it was read. That half stays, and the whole is added.", line, path)
    return mark.stop - 1


def _cut(key: str, mark: Mark, records: pa.Table, size: int) -> Iterator[tuple[pa.Table, Positions]]:
    records, order = records.combine_chunks(), time_order(records)
    for start in range(mark.taken, len(records), size):
        batch = records.take(order[start : start + size])
        yield batch, {key: asdict(replace(mark, taken=start + len(batch)))}


class FileSource:
    """Reads a file and splits it into batches up front, so that each can be freed as the graph grows."""

    def __init__(
        self,
        path: Path,
        settings: Settings,
        clock: Clock | None,
        positions: Positions,
        purpose: Purpose = Purpose.EVENTS,
    ) -> None:
        raw = concatenated([RAW.empty_table(), *written_batches(path, settings, purpose)])
        if not (rows := len(raw)):
            raise InputError(f"{path} holds no events")
        unread, parts = _unread_parts(path, raw, positions), []
        raw = plainly_spelled(raw, settings, is_stream=False)  # old rows help infer the new rows' format
        for key, mark in unread.items():
            records, clock = checked(raw[mark.start : mark.stop], settings, clock, is_stream=False)
            if not settings.skip_bad:
                refuse_bad(records, place_in(path), SKIP_BAD_ADVICE)
            needed = pc.if_else(records["problem"].is_valid(), records["raw"], None)  # only dead letters need it
            parts.append((key, mark, records := records.set_column(CHECKED.get_field_index("raw"), "raw", needed)))
        del raw
        give_memory_back(rows)
        self._name, self._clock = str(path), clock
        self._batches = deque(batch for part in parts for batch in _cut(*part, settings.batch_size))
        self.remaining = sum(len(records) for records, _ in self._batches)
        if self.remaining < rows:
            log.info("%s of its %s rows are in the store already", f"{rows - self.remaining:,}", f"{rows:,}")

    def next_batch(self) -> Batch:
        records, positions = self._batches.popleft() if self._batches else (CHECKED.empty_table(), {})
        self.remaining -= len(records)
        return Batch(records, self._clock, self._name, positions, is_last=not self._batches, lag=self.remaining)

    def committed(self, batch: Batch) -> None:
        pass

    def close(self) -> None:
        self._batches.clear()

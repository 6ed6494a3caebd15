"""A file as a source: checked as a whole, then given in order of time, without the rows that were read before."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from attrwalk_stream.connectors.files.marks import Mark, bytes_key, ends_mid_line, lasting_name, size_of, stored_marks
from attrwalk_stream.connectors.files.scan import Scan
from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.formats.epochs import PLAUSIBLE_DATES
from attrwalk_stream.formats.files import place_in
from attrwalk_stream.formats.opening import name_of
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.ingest.batch import Batch, Progress
from attrwalk_stream.ingest.half_rows import HalfRow
from attrwalk_stream.ingest.known_rows import IN_AN_EARLIER_FILE, NOT_COMPARED, Occurrences
from attrwalk_stream.ingest.records import CHECKED, are_bad, refuse_bad, ticks_of, with_problem
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)

SKIP_BAD_ADVICE = "; --skip-bad keeps bad rows as dead letters"
ALL_BAD_ADVICE = "; no row can be read, so a column may be empty or mistaken for another (see --fields)"
HALF_WRITTEN_ADVICE = "; it has no line end, so the file may be cut short or still being written"
HALF_STAYS = "it completes a line that was read half written, whose event can no longer be taken back"
NEW_STORE = "or run it into an empty store (`attrwalk rebuild` would keep the rows as they were read)"


class FileSource:
    """`path` may also be a folder, a glob or an address."""

    def __init__(self, path: Path, settings: Settings, progress: Progress, purpose: Purpose = Purpose.EVENTS) -> None:
        self._path, self._name, self._settings, self._progress = path, name_of(path), settings, progress
        self._marks, self._size, was_mid_line = stored_marks(progress.positions), size_of(path), ends_mid_line(path)
        here = [mark for mark in self._marks.values() if mark.path == lasting_name(path)]
        self._previous = max(here, key=lambda mark: mark.serial, default=None)
        lengths = [mark.stop - less for mark in self._marks.values() for less in (0, 1)]
        self._scan = scan = Scan(path, settings, progress, purpose, lengths)
        if not scan.spool.rows and not here:  # a log is empty just after its rotation
            raise InputError(f"{self._name} holds no events")
        self._ends_mid_line = was_mid_line or size_of(path) != self._size
        self._previous = self._with_a_completed_line() or self._previous
        self._has_grown = bool(self._previous and self._previous.begins(path))
        self._rows = scan.spool.rows - self._leaves_last_row()
        self._completed_row: int | None = None
        self._retracted: HalfRow | None = None
        parts = self._unread_parts()
        if not settings.skip_bad and scan.may_have_bad_rows:
            self._refuse_bad_rows(list(parts.values()))
        self.remaining = sum(mark.stop - mark.start - mark.taken for mark in parts.values())
        self.skipped_as_read = self._rows - self.remaining
        self._batches = (batch for key, mark in parts.items() for batch in self._batches_of(key, mark))

    def next_batch(self) -> Batch:
        return next(self._batches, None) or self._batch(CHECKED.empty_table())

    def committed(self, batch: Batch) -> None:
        pass

    def stop(self) -> bool:
        return False

    def close(self) -> None:
        self._batches.close()
        self._scan.spool.close()

    def _with_a_completed_line(self) -> Mark | None:
        """Return the mark of a file whose half-written last line this one completes, also under a rotated name."""
        keys = self._scan.keys
        covered = max((mark.stop for key, mark in self._marks.items() if keys.match(mark.stop, key)), default=0)
        for mark in self._marks.values():
            has_same_rows = mark.stop > max(covered, 1) and keys.match(mark.stop - 1, mark.but_last)
            if has_same_rows and mark.last_row and mark.begins(self._path):
                return mark
        return None

    def _leaves_last_row(self) -> bool:
        """Whether the last row is plainly half written, or may be so in a file that is known to be written in parts."""
        scan = self._scan
        is_known = any(scan.keys.match(scan.spool.rows, key) for key in self._marks)
        if not self._ends_mid_line or not scan.spool.rows or is_known:
            return False
        ts = scan.last_row["ts"][0].as_py()
        has_lost_digits = ts is not None and scan.clock and scan.clock.unit and ts < PLAUSIBLE_DATES[0] <= scan.latest
        previous = self._previous
        is_suspect = previous and (are_bad(scan.last_row)[0] or (self._has_grown and previous.is_written_in_parts))
        if has_lost_digits or is_suspect:
            line = scan.last_row["position"][0]
            log.warning("Line %s of %s is half written. It is read once it has its line end.", line, self._name)
            return True
        return False

    def _unread_parts(self) -> dict[str, Mark]:
        """Return the row ranges left to read, by key: any interrupted ones, then the rows that are new."""
        keys = self._scan.keys
        known = {key: mark for key, mark in self._marks.items() if keys.match(mark.stop, key)}
        parts = {key: mark for key, mark in known.items() if not mark.is_finished}
        covered = max((mark.stop for mark in known.values()), default=0)
        if covered < self._rows:
            if self._previous and self._previous not in known.values():
                covered = self._start_in_a_changed_file(self._previous, covered)
            if covered < self._rows:
                parts[keys.by_length[self._rows]] = self._new_mark(covered)
        return parts

    def _start_in_a_changed_file(self, previous: Mark, covered: int) -> int:
        """Return the first row to read of a file that no longer begins with the rows that it had."""
        scan, last = self._scan, previous.stop - 1
        has_same_start = self._has_grown and scan.keys.match(last, previous.but_last)
        if has_same_start and previous.ended_mid_line and previous.is_finished and previous.size != self._size:
            half = HalfRow(**previous.last_row) if previous.last_row else None
            self._completed_row = last
            self._retracted = half if half and (half.was_bad or self._progress.is_log_whole) else None
            return last
        if self._has_grown and previous.size is not None and not (has_same_start and previous.ended_mid_line):
            raise SourceError(
                f"{self._name} was read before, and its rows are now read differently; give the options that it was "
                f"read with, or copy it to a new name to add these rows too, {NEW_STORE}"
            )
        if not scan.has_times and not scan.has_ids:
            raise SourceError(
                f"{self._name} was read before and has changed, and without times or ids its new rows cannot be told "
                f"from the old; copy it to a new name to add all its rows, {NEW_STORE}"
            )
        return covered

    def _new_mark(self, start: int) -> Mark:
        scan, may_be_half = self._scan, self._ends_mid_line and self._rows == self._scan.spool.rows
        was_written_in_parts = bool(self._has_grown and self._previous and self._previous.is_written_in_parts)
        return Mark(
            path=lasting_name(self._path),
            start=start,
            stop=self._rows,
            taken=0,
            serial=1 + max((mark.serial for mark in self._marks.values()), default=-1),
            but_last=scan.keys.by_length[self._rows - 1] if may_be_half else "",
            ended_mid_line=may_be_half,
            last_row=HalfRow.of(scan.last_row, self._name)._asdict() if may_be_half else None,
            size=self._size,
            bytes_key=bytes_key(self._path, self._size),
            period=scan.files.period if scan.has_times else None,
            is_written_in_parts=was_written_in_parts or self._completed_row is not None,
        )

    def _refuse_bad_rows(self, marks: list[Mark]) -> None:
        first, count = CHECKED.empty_table(), 0
        for records in map(self._scan.judged, self._scan.spool.in_file_order()):
            rows = records["row"].to_numpy()
            is_unread = np.logical_or.reduce([(mark.start <= rows) & (rows < mark.stop) for mark in marks], initial=0)
            bad = records.filter(are_bad(records) & is_unread)
            first, count = first if count else bad[:1], count + len(bad)
        may_be_half = self._ends_mid_line and count == 1 and first["row"][0].as_py() == self._scan.spool.rows - 1
        if count:
            file = self._scan.files.names[self._scan.files.of(first)[0]]
            advice = ALL_BAD_ADVICE if 1 < count == self._scan.spool.rows else SKIP_BAD_ADVICE
            refuse_bad(first, place_in(file), HALF_WRITTEN_ADVICE * may_be_half + advice, count)

    def _batches_of(self, key: str, mark: Mark) -> Iterator[Batch]:
        if self._retracted and not mark.taken and mark.start == self._completed_row:
            yield self._batch(CHECKED.empty_table(), positions={key: asdict(mark)}, retracted=self._retracted)
        for records in _in_batches(self._unread_records(mark), self._settings.batch_size):
            mark = replace(mark, taken=mark.taken + len(records))
            self.remaining -= len(records)
            occurrences = records["occurrence"].to_numpy() if self._scan.has_times else None
            about = {"positions": {key: asdict(mark)}, "occurrences": occurrences, "rows": records["row"].to_numpy()}
            yield self._batch(records.select(CHECKED.names), **about)

    def _unread_records(self, mark: Mark) -> Iterator[pa.Table]:
        """Yield the records that the mark has yet to take, in order of time, each with its `occurrence`."""
        scan, to_skip = self._scan, mark.taken
        do_files_overlap = len(scan.files.names) > 1 and scan.files.overlap(scan.spool.in_file_order)
        occurrences = Occurrences(scan.latest if do_files_overlap else self._progress.newest)
        for records in map(scan.files.named_in_problems, map(scan.judged, scan.spool.in_time_order())):
            rows = records["row"].to_numpy()
            if self._completed_row is not None and not self._retracted:
                records = with_problem(records, rows == self._completed_row, HALF_STAYS)
            # Rows that were read before are counted too, or a true repeat of one would pass for known.
            counts = occurrences.count(records, rows < mark.stop, scan.files.of(records) if do_files_overlap else None)
            counts[(counts != NOT_COMPARED) & self._were_pruned(ticks_of(records))] = IN_AN_EARLIER_FILE
            records = records.append_column("occurrence", pa.array(counts))
            is_in_range = (mark.start <= rows) & (rows < mark.stop)
            records = records if is_in_range.all() else records.filter(is_in_range)
            yield records[to_skip:]
            to_skip = max(to_skip - len(records), 0)

    def _were_pruned(self, ts: np.ndarray) -> np.ndarray:
        """Flag the times that earlier files have covered, but that the retention has taken from the log."""
        were_pruned = np.zeros(len(ts), bool)
        for earliest, latest in (mark.period for mark in self._marks.values() if mark.period and mark.is_finished):
            if earliest <= self._progress.horizon:
                were_pruned |= (earliest <= ts) & (ts <= min(latest, self._progress.horizon))
        return were_pruned

    def _batch(self, records: pa.Table, **about: Any) -> Batch:
        return Batch(records, self._scan.clock, self._name, is_last=not self.remaining, lag=self.remaining, **about)


def _in_batches(parts: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    """Yield the same rows in tables of `size`, the last of which may be smaller."""
    waiting: list[pa.Table] = []
    for part in parts:
        waiting.append(part)
        while sum(map(len, waiting)) >= size:
            joined = pa.concat_tables(waiting)
            waiting = [joined[size:]] if len(joined) > size else []
            yield joined[:size]
    if sum(map(len, waiting)):
        yield pa.concat_tables(waiting)

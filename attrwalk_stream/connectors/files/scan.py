"""The first pass over a file. It checks every row before the store changes, in bounded memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.connectors.files.folder import Files
from attrwalk_stream.connectors.files.marks import PrefixKeys
from attrwalk_stream.connectors.files.spool import Spool
from attrwalk_stream.formats.files import speller, written_batches
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import flags, with_columns
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.ingest.records import CHECKED, MISSING_TS, are_bad, checked, with_problem
from attrwalk_stream.ingest.wrong_times import ExtremeTimes, with_other_units_refused
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.threads import one_ahead


class Scan:
    """A file's checked records, and what only the whole file shows."""

    def __init__(
        self, path: Path, settings: Settings, progress: Progress, purpose: Purpose, hashed_lengths: Iterable[int]
    ) -> None:
        self.clock, self.keys, self.spool = progress.clock, PrefixKeys(hashed_lengths), Spool()
        self.last_row = CHECKED.empty_table()
        self.latest = NEVER
        self.has_times = self._has_bad_rows = self._has_untimed_edges = False
        self.has_ids, self.files = True, Files()
        extremes = ExtremeTimes()
        spelled = speller(path, settings, purpose)
        for written in one_ahead(written_batches(path, settings, purpose)):
            self.keys.add(written)
            self.files.begin(written.schema.metadata[b"file"].decode(), self.spool.rows)
            records, self.clock = checked(spelled(written), settings, self.clock, is_stream=False)
            records = with_other_units_refused(records, self.clock, max(progress.watermark, self.latest))
            if settings.window:
                extremes.add(records)
            self._add(records)
        self.wrong_times = extremes.wrong_rows(self.clock, settings.window, progress.watermark)
        """The rows that only the rest of the file shows to be bad, by reason."""

    @property
    def may_have_bad_rows(self) -> bool:
        is_partly_timed = self.has_times and self._has_untimed_edges
        return self._has_bad_rows or is_partly_timed or any(map(len, self.wrong_times.values()))

    def judged(self, records: pa.Table) -> pa.Table:
        """Return numbered records of the spool with the problems that only the whole file shows."""
        for reason, rows in self.wrong_times.items():
            records = with_problem(records, np.isin(records["row"].to_numpy(), rows), reason)
        if self.has_times and self._has_untimed_edges:
            records = with_problem(records, _are_untimed_edges(records), MISSING_TS)
        return records

    def _add(self, records: pa.Table) -> None:
        is_bad = records["problem"].is_valid()
        # Only a dead letter needs its bytes.
        if records["problem"].null_count == len(records):
            self.spool.add(with_columns(records, raw=pa.nulls(len(records), records["raw"].type)))
        else:
            self.spool.add(with_columns(records, raw=pc.if_else(is_bad, records["raw"], None)))
            self._has_bad_rows |= bool(are_bad(records).any())
        self.last_row = records.take([len(records) - 1])
        self.has_times |= pc.any(records["ts_given"]).as_py()
        self.has_ids &= pc.all(pc.or_(records["id"].is_valid(), is_bad)).as_py()
        self._has_untimed_edges |= bool(_are_untimed_edges(records).any())
        if records["ts"].null_count < len(records):
            earliest, latest = pc.min_max(records["ts"]).as_py().values()
            self.latest = max(self.latest, latest)
            self.files.note_times(earliest, latest)


def _are_untimed_edges(records: pa.Table) -> np.ndarray:
    return flags(pc.and_not(pc.and_(records["attrs"].is_null(), records["problem"].is_null()), records["ts_given"]))

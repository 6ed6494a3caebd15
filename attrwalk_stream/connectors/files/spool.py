"""Keeps a file's checked records between the pass that checks them and the pass that ingests them."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import SourceError
from attrwalk_stream.ingest.records import CHECKED
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.store.sorting import sorted_rows
from attrwalk_stream.system.arrow_bytes import from_bytes, to_bytes

NUMBERED = CHECKED.append(pa.field("row", pa.int64()))
BYTES_IN_MEMORY = 32 * 2**20


class Spool:
    """`CHECKED` records, each numbered by its `row`. A large file's go to the temporary folder."""

    def __init__(self) -> None:
        self.rows = 0
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        self._extents: list[tuple[int, int]] = []
        self._used = {"ts", "row"}
        self._last_ts: int | None = None
        self._rises = self._falls = self._has_untimed = False

    def close(self) -> None:
        self._file.close()

    def add(self, records: pa.Table) -> None:
        used = [name for name in CHECKED.names if records[name].null_count < len(records)]
        data = to_bytes(records.select(used).append_column("row", pa.array(self.rows + np.arange(len(records)))))
        try:
            self._extents.append((self._file.tell(), self._file.write(data)))
        except OSError as error:
            raise SourceError(f"the rows cannot be kept in {gettempdir()}: {error.strerror}; see TMPDIR") from None
        self.rows += len(records)
        self._used.update(used)
        self._note_order(records["ts"].fill_null(NEVER).to_numpy())

    def in_file_order(self) -> Iterator[pa.Table]:
        for start, size in self._extents:
            self._file.seek(start)
            yield _with_all_columns(from_bytes(self._file.read(size)))

    def in_time_order(self) -> Iterator[pa.Table]:
        """Yield the records in the order of `records.time_order`."""
        if not self._falls and not self._has_untimed:
            return self.in_file_order()
        schema = pa.schema([field for field in NUMBERED if field.name in self._used])
        parts = (batch for part in self.in_file_order() for batch in part.select(schema.names).to_batches())
        order = "ts NULLS FIRST, row" + (" DESC" if self._falls and not self._rises else "")
        return map(_with_all_columns, sorted_rows(pa.RecordBatchReader.from_batches(schema, parts), order))

    def _note_order(self, ts: np.ndarray) -> None:
        is_timed = ts != NEVER
        if self._last_ts is None:  # rows without a time are in order as long as they come first
            ts, is_timed = (column[np.argmax(is_timed) if is_timed.any() else len(ts) :] for column in (ts, is_timed))
        self._has_untimed |= not is_timed.all()
        if len(ts := ts[is_timed]):
            before = np.append(ts[0] if self._last_ts is None else self._last_ts, ts[:-1])
            self._rises, self._falls = self._rises or (ts > before).any(), self._falls or (ts < before).any()
            self._last_ts = int(ts[-1])


def _with_all_columns(part: pa.Table) -> pa.Table:
    nulls = {kind: pa.nulls(len(part), kind) for kind in set(NUMBERED.types)}
    columns = [part[field.name] if field.name in part.schema.names else nulls[field.type] for field in NUMBERED]
    return pa.table(columns, schema=NUMBERED)

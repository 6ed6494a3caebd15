"""Keeps a file's checked records between the pass that checks them and the pass that ingests them."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import SourceError
from attrwalk_stream.ingest.records import CHECKED, ticks_of
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.store.sorting import sorted_rows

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
        self._used.update(used)
        if (records["weight"].to_numpy() == 1).all():
            used.remove("weight")
        start, kept = self._file.tell(), records.select(used)
        try:
            with pa.ipc.new_stream(self._file, kept.schema) as writer:
                writer.write_table(kept)
        except OSError as error:
            raise SourceError(f"the rows cannot be kept in {gettempdir()}: {error.strerror}; see TMPDIR") from None
        self._extents.append((start, self._file.tell() - start))
        self.rows += len(records)
        self._note_order(ticks_of(records))

    def in_file_order(self) -> Iterator[pa.Table]:
        row = 0
        for start, size in self._extents:
            self._file.seek(start)
            self._file.readinto(data := pa.allocate_buffer(size))
            part = pa.ipc.open_stream(data).read_all()
            part = part if "weight" in part.schema.names else part.append_column("weight", pa.array(np.ones(len(part))))
            yield _with_all_columns(part.append_column("row", pa.array(np.arange(row, row + len(part)))))
            row += len(part)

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
        if len(ts := ts if is_timed.all() else ts[is_timed]):
            first = ts[0] if self._last_ts is None else self._last_ts
            self._rises |= bool(ts[0] > first or (ts[1:] > ts[:-1]).any())
            self._falls |= bool(ts[0] < first or (ts[1:] < ts[:-1]).any())
            self._last_ts = int(ts[-1])


def _with_all_columns(part: pa.Table) -> pa.Table:
    nulls = {kind: pa.nulls(len(part), kind) for kind in {f.type for f in NUMBERED if f.name not in part.schema.names}}
    columns = [part[field.name] if field.name in part.schema.names else nulls[field.type] for field in NUMBERED]
    return pa.table(columns, schema=NUMBERED)

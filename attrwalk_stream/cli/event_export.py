"""Exports a store's event log in chunks, in a form that `run` reads back exactly."""

import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.safe_csv import are_formulas, with_spreadsheet_times
from attrwalk_stream.queries.events import exported_events
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.system.atomic_write import atomic_write, require_place_for
from attrwalk_stream.system.plurals import count_of

log = logging.getLogger(__name__)

_CHANGED_BY_READING = "[\r\n\\x00\N{BYTE ORDER MARK}]"


def export_events(folder: Path, output: Path | None, as_json: bool) -> None:
    """Write the store's events to `output`, or if that is None to standard output as CSV or JSON Lines."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".jsonl": _write_json_lines}
    require_place_for(output, *writers)
    suffix, count = output.suffix.lower() if output else ".jsonl" if as_json else ".csv", 0

    def counted(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
        nonlocal count
        for part in parts:
            count += len(part)
            yield part

    with snapshot(folder) as store, atomic_write(output) if output else nullcontext(sys.stdout.buffer) as file:
        writers[suffix](counted(exported_events(store, times_as_json=suffix == ".jsonl")), file)
    if output:
        log.info("Wrote %s to %s", count_of(count, "event"), output)


def _write_parquet(parts: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(parts)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)


def _write_csv(parts: Iterator[pa.Table], file: IO[bytes]) -> None:
    for number, part in enumerate(parts):
        for column in (column for column in part.columns if pa.types.is_string(column.type)):
            unsafe = column.filter(pc.or_(are_formulas(column), pc.match_substring_regex(column, _CHANGED_BY_READING)))
            if len(unsafe):
                raise InputError(
                    f"CSV cannot keep {unsafe[0].as_py()!r} exactly and be safe in a spreadsheet; "
                    "write the events as .parquet or .jsonl"
                )
        pyarrow.csv.write_csv(with_spreadsheet_times(part), file, pyarrow.csv.WriteOptions(include_header=not number))


def _write_json_lines(parts: Iterator[pa.Table], file: IO[bytes]) -> None:
    for batch in (batch for part in parts for batch in part.to_batches(2**14)):
        events = [
            {name: msgspec.Raw(value) if name == "attrs" else value for name, value in row.items() if value is not None}
            for row in batch.to_pylist()
        ]
        file.write(msgspec.json.Encoder().encode_lines(events))

"""Gives the records of a file of any format, of a folder or of a glob, in batches."""

import re
from collections.abc import Callable, Iterator
from itertools import batched
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import GraphFileError, InputError
from attrwalk_stream.formats.avro import avro_objects
from attrwalk_stream.formats.cells import ROWS_AT_ONCE, Cells, Objects
from attrwalk_stream.formats.frames import parquet_cells
from attrwalk_stream.formats.header import Nodes
from attrwalk_stream.formats.ids import require_no_point_zero
from attrwalk_stream.formats.json_files import is_document, objects_of
from attrwalk_stream.formats.lines import LineSplitter
from attrwalk_stream.formats.opening import AVRO, PARQUET, Address, files_of, name_of, opened, suffix_of
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW, TEXT, concatenated, whole, with_columns
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.spelling import Speller
from attrwalk_stream.formats.text import BYTES_AT_ONCE, blocks_of_lines, whole_text
from attrwalk_stream.formats.workbook import WORKBOOKS, workbook_cells
from attrwalk_stream.settings import Settings

_READERS: dict[str, Callable[[IO[bytes], Settings, str], Iterator[Cells | Objects]]] = {
    AVRO: avro_objects,
    **dict.fromkeys(PARQUET, parquet_cells),
    **dict.fromkeys(WORKBOOKS, workbook_cells),
}


def place_in(source: Address) -> str:
    """Return the words before a `position` in a message, such as "edges.csv, line"."""
    first, *others = files_of(source)
    if others or suffix_of(first) in (".json", AVRO):
        return f"{name_of(source)}, record"
    return f"{name_of(first)}, {'row' if suffix_of(first) in PARQUET + WORKBOOKS else 'line'}"


def record_batches(source: Address, settings: Settings, purpose: Purpose = Purpose.EVENTS) -> Iterator[pa.Table]:
    """Yield a source's records as plainly spelled `RAW` tables, in order. `position` is the line or row in its file.

    `ts` and `weight` are typed in a batch where all their values allow it, and are text otherwise.
    """
    return map(speller(source, settings, purpose), written_batches(source, settings, purpose))


def written_batches(
    source: Address, settings: Settings, purpose: Purpose = Purpose.EVENTS, *, is_quiet: bool = False
) -> Iterator[pa.Table]:
    """Yield a source's records as `RAW` tables, with their times and weights as they were written.

    None is empty, and each names its `file` in its schema's metadata.
    """
    for records, _, raw in read_batches(source, settings, purpose, is_quiet=is_quiet):
        yield raw.replace_schema_metadata({"file": records.source})


def read_batches(
    source: Address, settings: Settings, purpose: Purpose, *, is_quiet: bool
) -> Iterator[tuple[RecordReader, Cells | Objects, pa.Table]]:
    """Yield each batch that has records, between the reader of its file and the `RAW` table that it gives."""
    first: RecordReader | None = None
    first_ids = pa.array([], TEXT)
    for address in files_of(source):
        records = RecordReader(settings, purpose, name := name_of(address), is_quiet=is_quiet or bool(first))
        with opened(address) as (file, suffix):
            if suffix in (".graphml", ".gexf"):  # XML may be in an encoding of its own
                raise GraphFileError(name, "GEXF" if suffix == ".gexf" else "GraphML")
            read = _READERS.get(suffix, text_batches)
            batches = ((batch, raw) for batch in read(file, settings, name) if len(raw := records.read(batch)))
            for number, (batch, raw) in enumerate(batches):
                if not (number or settings.ids):
                    ids = pa.concat_arrays([whole(raw["src"]), whole(raw["dst"])]).drop_null()
                    if first:
                        require_no_point_zero(first_ids, ids, name_of(source))
                    first_ids = first_ids if first else ids
                first = first or records
                if first.columns and records.columns and first.columns.is_by_name != records.columns.is_by_name:
                    raise InputError(f"of {first.source} and {name}, only one has a header; give --columns for both")
                yield records, batch, raw


def speller(source: Address, settings: Settings, purpose: Purpose) -> Callable[[pa.Table], pa.Table]:
    """Return the function that spells the source's `written_batches`, or slices of them, plainly."""
    is_pipe = Path(source).is_fifo()  # which cannot be read a second time
    return Speller(settings, list if is_pipe else lambda: written_batches(source, settings, purpose, is_quiet=True))


def text_batches(file: IO[bytes], settings: Settings, source: str, nodes: Nodes = None) -> Iterator[Cells | Objects]:
    """Yield the rows of delimited text, or the objects of JSON Lines or a JSON document."""
    start = file.read(BYTES_AT_ONCE)
    if is_document(start[:300_000].decode(settings.encoding, "replace"), source):
        key = re.split(r"[.|]", settings.fields.get("src", "src"))[0] if nodes is None else "node"
        objects = objects_of(whole_text(start + file.read(), settings.encoding, source), key, source)
        for rows in batched(range(1, len(objects) + 1), ROWS_AT_ONCE, strict=False):
            yield Objects([objects[row - 1] for row in rows], rows)
    else:
        lines = LineSplitter(settings, source, nodes)
        for block, is_last in blocks_of_lines(file, settings.encoding, source, start):
            if batch := lines.split(block, may_go_on=not is_last):
                yield batch


def read_file(source: Address, settings: Settings, purpose: Purpose = Purpose.EVENTS) -> pa.Table:
    """Return all `record_batches` as one table. The records of several files are numbered through."""
    raw = concatenated([RAW.empty_table(), *record_batches(source, settings, purpose)])
    return raw if len(files_of(source)) == 1 else with_columns(raw, position=pa.array(np.arange(len(raw)) + 1))

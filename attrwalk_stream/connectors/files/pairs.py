"""Reads pairs to score. They need not follow the `columns` and `fields` settings, which describe the events."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.files import place_in, read_file, text_batches
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import RAW, concatenated
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.formats.text import blocks_of_lines
from attrwalk_stream.ingest.batch import STANDARD_INPUT
from attrwalk_stream.settings import Settings

OF_THE_EVENTS_FILE = ("columns", "header", "delimiter")


def with_either_names(read: Callable[[Settings], pa.Table], settings: Settings) -> pa.Table:
    """Read pairs with the events' `fields` mapping, falling back to the standard field names if no row fits it."""
    if fields := settings.fields:
        with suppress(InputError):
            optional = {name: path.removesuffix("?") + "?" for name, path in fields.items()}
            required = {name: fields[name] for name in ("src", "dst") if name in fields}
            raw = read(settings.model_copy(update={"fields": optional | required}))
            if raw["problem"].null_count:
                return raw
    return read(settings.model_copy(update={"fields": {}}))


def read_pairs(path: Path, settings: Settings, flags: Mapping[str, Any]) -> tuple[pa.Table, str]:
    """Read a file of pairs, or standard input for `-`. Returns a `RAW` table and a label for its positions.

    The label prefixes a position in error messages. Format options in the command's `flags` apply to this file.
    """
    blocks = blocks_of_lines(sys.stdin.buffer, settings.encoding, STANDARD_INPUT) if path == Path("-") else None
    piped = b"".join(block for block, _ in blocks) if blocks else None
    place = place_in(path) if piped is None else f"{STANDARD_INPUT}, line"

    def read(chosen: Settings) -> pa.Table:
        if piped is None:
            return read_file(path, chosen, Purpose.PAIRS)
        records = RecordReader(chosen.model_copy(update={"encoding": "utf-8"}), Purpose.PAIRS, STANDARD_INPUT)
        parts = map(records.read, text_batches(BytesIO(piped), records.settings, STANDARD_INPUT))
        return plainly_spelled(concatenated([RAW.empty_table(), *parts]), chosen, is_stream=False)

    settings = settings.model_copy(update={name: None for name in OF_THE_EVENTS_FILE if flags.get(name) is None})
    return read(settings) if flags.get("fields") else with_either_names(read, settings), place

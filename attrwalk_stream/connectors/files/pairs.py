"""Pairs to score. The settings' columns and fields describe the events, and pairs may be laid out more plainly."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.files import place_in, read_file, read_text
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.settings import Settings

OF_THE_EVENTS_FILE = ("columns", "header", "delimiter")


def with_either_names(read: Callable[[Settings], pa.Table], settings: Settings) -> pa.Table:
    """Read pairs by the events' field names if they have those, and else by the plain ones."""
    if fields := settings.fields:
        with suppress(InputError):
            optional = {name: path.removesuffix("?") + "?" for name, path in fields.items()}
            required = {name: fields[name] for name in ("src", "dst") if name in fields}
            raw = read(settings.model_copy(update={"fields": optional | required}))
            if raw["problem"].null_count:
                return raw
    return read(settings.model_copy(update={"fields": {}}))


def read_pairs(path: Path, settings: Settings, flags: Mapping[str, Any]) -> tuple[pa.Table, str]:
    """Return a `RAW` table, and what its positions count. The command's `flags` are meant for this file."""
    piped = sys.stdin.buffer.read() if path == Path("-") else None
    place = place_in(path) if piped is None else "standard input, line"

    def read(chosen: Settings) -> pa.Table:
        if piped is None:
            return read_file(path, chosen, Purpose.PAIRS)
        return read_text(BytesIO(piped), chosen, Purpose.PAIRS, "standard input")

    settings = settings.model_copy(update={name: None for name in OF_THE_EVENTS_FILE if flags.get(name) is None})
    return read(settings) if flags.get("fields") else with_either_names(read, settings), place

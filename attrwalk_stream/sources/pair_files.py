"""Pairs to score. The settings' columns and fields describe the events, and pairs may be laid out more plainly."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.files import place_in, read_file, read_text
from attrwalk_stream.sources.records import plainly_spelled

OF_THE_EVENTS_FILE = ("columns", "header", "delimiter")


def with_either_names(read: Callable[[dict[str, str]], pa.Table], fields: Mapping[str, str]) -> pa.Table:
    """Read pairs by the events' field names if they have those, and else by the plain ones."""
    if fields:
        with suppress(InputError):
            optional = {name: path.removesuffix("?") + "?" for name, path in fields.items()}
            raw = read(optional | {name: fields[name] for name in ("src", "dst") if name in fields})
            if raw["problem"].null_count:
                return raw
    return read({})


def read_pairs(path: Path, settings: Settings, flags: Mapping[str, Any]) -> tuple[pa.Table, str]:
    """A `RAW` table, and what its positions count. What `flags` say is meant for this file."""
    piped = sys.stdin.buffer.read() if path == Path("-") else None
    place = place_in(path) if piped is None else "standard input, line"

    def read(chosen: Settings) -> pa.Table:
        raw = read_file(path, chosen) if piped is None else read_text(BytesIO(piped), chosen, "standard input")
        return plainly_spelled(raw, chosen, is_stream=False)

    settings = settings.model_copy(update={name: None for name in OF_THE_EVENTS_FILE if flags.get(name) is None})
    settings.bipartite = False  # the store knows
    if flags.get("fields"):
        return read(settings), place
    return with_either_names(
        lambda fields: read(settings.model_copy(update={"fields": fields})), settings.fields
    ), place

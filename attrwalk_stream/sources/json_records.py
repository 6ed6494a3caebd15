"""Reads records that are one JSON object each."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import pyarrow as pa

from attrwalk_stream.settings import EVENT_FIELDS
from attrwalk_stream.sources.records import TEXT, TOMBSTONE, flags, raw_table
from attrwalk_stream.sources.values import text_of_values, with_unusable

# Fractions stay as written, so that no id or time is rounded on the way in.
_decode = msgspec.json.Decoder(dict, float_hook=str).decode


def read_json(values: Sequence[bytes | None], renamed: Mapping[str, str], **origin: Any) -> pa.Table:
    """A `RAW` table. `renamed` gives dotted paths for fields, and `origin` any further columns."""
    objects: list[dict[str, Any]] = []
    reasons: list[str | None] = [None] * len(values)
    for value in values:
        try:
            objects.append(_decode(value))  # type: ignore[arg-type]
        except (msgspec.DecodeError, TypeError, ValueError, RecursionError) as error:
            reasons[len(objects)] = TOMBSTONE if value is None else f"not a JSON object ({error})"
            objects.append({})

    fields, unusable = {}, {}
    present = set().union(*objects)
    for field in EVENT_FIELDS:
        path = renamed.get(field, field)
        if path in present or path.split(".")[0] in present or field in ("src", "dst"):
            found = [record.get(path) for record in objects] if path in present else _nested(objects, path)
            fields[field], unusable[field] = text_of_values(found)

    for field in ("src", "dst"):
        for row in (flags(fields[field].is_null()) & ~unusable[field]).nonzero()[0].tolist():
            keys = ", ".join(map(repr, list(objects[row])[:8]))[:200] or "nothing"
            wanted = renamed.get(field, field)
            reasons[row] = reasons[row] or f"{wanted} is missing from a record with {keys} (see --fields)"
    problems = pa.array(reasons, TEXT)
    for field, rows in unusable.items():
        problems = with_unusable(problems, rows, field)
    return raw_table(len(values), fields | origin | {"problem": problems, "raw": values})


def _nested(objects: list[Any], path: str) -> list[Any]:
    for key in path.split("."):
        objects = [value.get(key) if isinstance(value, dict) else None for value in objects]
    return objects

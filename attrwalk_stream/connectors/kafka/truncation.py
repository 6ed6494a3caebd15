"""Cuts a result short, so that it fits its topic."""

import json
from typing import Any

RAW = "raw_base64"
IDENTIFYING = ("key", "truncated", "partition", "position")


def cut_short(value: bytes, size: int) -> bytes | None:
    """Return a JSON result in at most `size` bytes, marked as `truncated`. None if not even its key fits.

    A dead letter loses the end of its bytes. If that is not enough, texts become null, the longest first, because
    part of an id could be taken for another node's.
    """
    record = json.loads(value) | {"truncated": True}
    if raw := record.get(RAW):
        record |= {RAW: "", "raw_bytes": len(raw) // 4 * 3 - raw[-2:].count("=")}
    texts = [name for name, text in record.items() if isinstance(text, str) and text and name not in IDENTIFYING]
    texts.sort(key=lambda name: (name != "source", len(record[name].encode())))  # a position needs its source
    while texts and len(_encoded(record)) > size:
        record[texts.pop()] = None
    if (room := size - len(_encoded(record))) >= 0:
        return _encoded(record | {RAW: raw[: room // 4 * 4]} if raw else record)
    least = _encoded({name: record[name] for name in IDENTIFYING if name in record})
    return least if len(least) <= size else None


def _encoded(record: dict[str, Any]) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()

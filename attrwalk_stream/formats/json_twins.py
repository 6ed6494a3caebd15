"""Writes the values of binary formats as JSON, so that a record means the same in every format."""

import math
from decimal import Decimal
from typing import Any

import msgspec

to_json = msgspec.json.Encoder(decimal_format="number").encode
"""Dates become ISO 8601, UUIDs text, and bytes Base64. Decimals keep their digits."""


def with_floats_named(value: Any) -> Any:
    """Return the value with NaN and infinities as text. In JSON they would be null, and so count as left out."""
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else str(value)
    if kind is dict:
        return {name: with_floats_named(part) for name, part in value.items()}
    return list(map(with_floats_named, value)) if kind is list else value


def decimal_of(unscaled: bytes, scale: int) -> Decimal:
    """Read a decimal as Java writes it: a big-endian integer, and the number of its digits after the point."""
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}E{-scale}")

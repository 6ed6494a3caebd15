"""Hashes a node's user-supplied attributes into a few small numbers.

Hashing needs no fitting, so new attribute names and values can appear at any time.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from attrwalk_stream.graph.events import SKETCH_COLUMNS

PLACES = 3
STEPS_PER_OCTAVE = 8
"""Sketch steps per doubling of a numeric value. A categorical value counts as one doubling."""


def sketch(attributes: Mapping[str, Any]) -> np.ndarray:
    sums = np.zeros(SKETCH_COLUMNS)
    for name in sorted(attributes):
        for feature, octaves in _features(name, attributes[name]):
            sums[_places(feature)] += STEPS_PER_OCTAVE * octaves
    return np.minimum(sums.round(), 255).astype(np.uint8)


def category(value: Any) -> str:
    """Return a value as text, with 3.0 as "3": pandas turns integers into floats in a column with missing values."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _features(name: str, value: Any) -> Iterator[tuple[str, float]]:
    value = value.split("|") if isinstance(value, str) and "|" in value else value  # as CSV files write a list
    if isinstance(value, list):
        yield from ((f"{name}={item}", len(value) ** -0.5) for item in value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield f"{name}{'<' if value < 0 else '>'}0", math.log2(1 + abs(value))
    else:
        yield f"{name}={value}", 1.0


@lru_cache(2**16)
def _places(feature: str) -> np.ndarray:
    return np.random.default_rng(xxhash.xxh3_64_intdigest(feature.encode())).permutation(SKETCH_COLUMNS)[:PLACES]

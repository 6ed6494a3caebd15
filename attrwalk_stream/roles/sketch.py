"""A node's own attributes as a few small numbers. Hashing needs no fit, so any name or value may come at any time."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from attrwalk_stream.graph.events import SKETCH_COLUMNS

PLACES = 3
STEPS_PER_OCTAVE = 8
"""Of a number. A category counts as one octave."""


def sketch(attributes: Mapping[str, Any]) -> np.ndarray:
    sums = np.zeros(SKETCH_COLUMNS)
    for name in sorted(attributes):
        for feature, octaves in _features(name, attributes[name]):
            sums[_places(feature)] += STEPS_PER_OCTAVE * octaves
    return np.minimum(sums.round(), 255).astype(np.uint8)


def category(value: Any) -> str:
    """3 and 3.0 are one: pandas turns integers into floats beside a gap."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _features(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, list):
        yield from ((f"{name}={item}", len(value) ** -0.5) for item in value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield f"{name}{'<' if value < 0 else '>'}0", math.log2(1 + abs(value))
    else:
        yield f"{name}={value}", 1.0


@lru_cache(2**16)
def _places(feature: str) -> np.ndarray:
    return np.random.default_rng(xxhash.xxh3_64_intdigest(feature.encode())).permutation(SKETCH_COLUMNS)[:PLACES]

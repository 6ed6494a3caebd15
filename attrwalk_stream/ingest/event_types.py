"""Gives the types of events, such as view and purchase, the small numbers that the stages know them by."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.formats.raw import TEXT
from attrwalk_stream.graph.events import TYPE_SLOTS, UNTYPED_EVENT

log = logging.getLogger(__name__)

MOST_NAMES, NAMES_SHOWN = 256, 20
OWN_SLOTS = TYPE_SLOTS - 2
"""So many types are told apart. One slot is for events without a type, and all later types share the last."""


def with_new_types(known: Sequence[str], types: pa.ChunkedArray) -> list[str]:
    """Return the `known` names, followed by the new ones among `types` in order of first appearance."""
    names = list(dict.fromkeys([*known, *pc.unique(types.drop_null())[: 2 * MOST_NAMES].to_pylist()]))[:MOST_NAMES]
    if len(known) <= OWN_SLOTS + 1 < len(names):
        log.warning("The scorer tells %d types apart; %r and later ones count as one", OWN_SLOTS + 1, names[OWN_SLOTS])
    return names


def type_numbers(known: Sequence[str], types: pa.ChunkedArray) -> np.ndarray:
    if types.null_count == len(types):
        return np.full(len(types), UNTYPED_EVENT, np.uint8)
    places = pc.index_in(types.cast(TEXT), pa.array(known[:OWN_SLOTS], TEXT)).fill_null(OWN_SLOTS)
    return pc.if_else(types.is_valid(), pc.add(places, 1), UNTYPED_EVENT).to_numpy().astype(np.uint8)


def asked_type(known: Sequence[str], name: str | None) -> int:
    """Return the number of a type that a user asks about, which some event must have had."""
    if name is None:
        return UNTYPED_EVENT
    if name not in known and len(known) < MOST_NAMES:
        others = f"there are {', '.join(known[:NAMES_SHOWN])}" if known else "`run --fields type=NAME` reads them"
        raise InputError(f"no event has had the type {name!r}{suggestion(name, known)}; {others}")
    return int(type_numbers(known, pa.chunked_array([[name]]))[0])

"""Turns the filters that users give into the plain values that queries take."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from attrwalk_stream.errors import InputError

type Conditions = dict[str, list[str]]
"""By attribute: the values, as text, of which a node must have one."""


def parse_conditions(texts: Iterable[str]) -> Conditions:
    """Parse conditions of the form NAME=VALUE."""
    conditions: Conditions = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise InputError(f"where: {text!r} is not NAME=VALUE, such as genre=Comedy")
        conditions.setdefault(name, []).append(value)
    return conditions


def conditions_of(where: Mapping[str, Any] | None) -> Conditions:
    """Convert a mapping from attribute to a value, or to several values."""
    if where is None:
        return {}
    if not isinstance(where, Mapping):
        raise InputError(f"where must be a mapping, such as {{'genre': 'Comedy'}}, not {type(where).__name__}")
    return {str(name): [_as_text(name, value) for value in _listed(given)] for name, given in where.items()}


def ids_of(nodes: Any) -> list[str]:
    """Convert one id, several ids or None."""
    return [] if nodes is None else list(map(str, _listed(nodes)))


def _listed(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else [given]


def _as_text(name: str, value: Any) -> str:
    if not isinstance(value, str | Real | np.bool_):
        raise InputError(f"where: {name!r} must be text, a number, a boolean or a list of those, not {value!r}")
    return str(value)

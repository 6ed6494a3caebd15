"""Finds nodes by the value of one of their own attributes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

type Key = str | int | float


class ValueIndex:
    """The numbers of the nodes that have each value of one attribute. A list counts as each of its items."""

    def __init__(self) -> None:
        self._nodes: dict[Key, set[int]] = {}

    def add(self, number: int, value: Any) -> None:
        for key in _keys_of(value):
            self._nodes.setdefault(key, set()).add(number)

    def remove(self, number: int, value: Any) -> None:
        for key in _keys_of(value):
            self._nodes[key].remove(number)
            if not self._nodes[key]:
                del self._nodes[key]

    def having(self, texts: Iterable[str]) -> set[int]:
        """Return the nodes that have a value which one of `texts` spells. The caller must not change the set."""
        found = [self._nodes[key] for text in texts for key in _keys_spelled(text) if key in self._nodes]
        return found[0] if len(found) == 1 else set().union(*found)


def _keys_of(value: Any) -> set[Key]:
    items = value if isinstance(value, list) else [value, *value.split("|")] if isinstance(value, str) else [value]
    # Booleans become text, because in a set True would be the number 1.
    plain = (str(item) if isinstance(item, bool) else item for item in items if isinstance(item, str | int | float))
    return {_folded(item) if isinstance(item, str) else item for item in plain}


def _keys_spelled(text: str) -> set[Key]:
    """Return the text, and the number that it spells if it does. A code such as 007 is no number."""
    keys: set[Key] = {_folded(text)}
    with suppress(msgspec.DecodeError, UnicodeError):
        keys.add(msgspec.json.decode(text, type=int | float))
    return keys


def _folded(text: str) -> str:
    """Return true and false in lower case, since CSV files keep them as text in any case. Other text is unchanged."""
    return text.lower() if text.lower() in ("true", "false") else text

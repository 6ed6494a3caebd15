"""The attributes that users give their nodes on a stream."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.graph.events import TRAITS
from attrwalk_stream.ingest.value_index import ValueIndex
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.roles.choice import Choice
from attrwalk_stream.roles.columns import choice_of
from attrwalk_stream.roles.labels import UNLABELLED
from attrwalk_stream.roles.sketch import category, sketch
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)

MOST_LABELS, NAMES_SHOWN = 255, 20
ROWS = pa.schema([("number", pa.int32()), ("name", pa.string()), ("ts", pa.int64()), ("value", pa.string())])


class OwnAttributes:
    """The current user-supplied attributes of each node.

    An event sets only the attributes that it names. For each attribute the latest `ts` wins, and null removes it.
    """

    def __init__(self, settings: Settings, rows: pa.Table, labels: list[str]) -> None:
        self._settings, self.labels = settings, list(labels)
        self._choice = Choice([], []) if settings.IS_STATIC else choice_of(settings)
        self._by_node: dict[int, dict[str, tuple[int, Any]]] = {}
        self._holders: Counter[str] = Counter()  # by attribute: how many nodes have it
        self._indexes: dict[str, ValueIndex] = {}  # only of the attributes that have been searched
        self._has_warned = False
        for number, name, ts, value in zip(*rows.to_pydict().values(), strict=True):
            self._set(number, name, ts, msgspec.json.decode(value))

    def of(self, number: int) -> dict[str, Any]:
        return {name: value for name, (_, value) in self._by_node.get(number, {}).items() if value is not None}

    def has(self, number: int, attrs: str) -> bool:
        own = self.of(number)
        return number != ABSENT and all(own.get(name) == value for name, value in msgspec.json.decode(attrs).items())

    def matching(self, conditions: Mapping[str, Iterable[str]]) -> np.ndarray:
        """Return the numbers of the nodes that have one of the given values for each of these attributes.

        The first search by an attribute indexes it. From then on the cost follows the number of matches.
        """
        fewest, *others = sorted((self._index(name).having(texts) for name, texts in conditions.items()), key=len)
        found = fewest.intersection(*others) if others else fewest
        return np.fromiter(found, np.int32, len(found))

    def take(self, numbers: np.ndarray, times: np.ndarray, attrs: pa.ChunkedArray) -> tuple[np.ndarray, pa.Table]:
        """Apply the events that have `attrs`. Returns every event's `TRAITS`, and the `ROWS` to store."""
        traits, changes = np.zeros(len(numbers), TRAITS), []
        events = np.flatnonzero(attrs.is_valid().to_numpy()).tolist()
        for event, text in zip(events, attrs.drop_null().to_pylist(), strict=True):
            number, ts = int(numbers[event]), int(times[event])
            own = self._by_node.setdefault(number, {})
            given = msgspec.json.decode(text)
            removed = tuple(f"{name}." for name, value in given.items() if value is None)
            for name, value in ({name: None for name in own if name.startswith(removed)} | given).items():
                if name not in own or ts >= own[name][0]:
                    self._set(number, name, ts, value)
                    changes.append((number, name, ts, value))
            now = self.of(number)
            traits[event] = True, self._label(now), sketch({n: v for n, v in now.items() if self._choice.takes(n)})
        return traits, _rows(changes)

    def never_given(self) -> list[str]:
        """Return the attributes that the settings name but that no node has been given."""
        named = [*(self._choice.own or ()), *filter(None, [self._settings.label])]
        return [name for name in named if not any(name in own for own in self._by_node.values())]

    def keep(self, numbers: np.ndarray) -> pa.Table:
        """Drop every node that is not in `numbers`. Returns the remaining attributes as `ROWS`."""
        for number in np.setdiff1d(np.fromiter(self._by_node, np.int64), numbers).tolist():
            for name, (ts, _) in self._by_node[number].items():
                self._set(number, name, ts, None)
            del self._by_node[number]
        self._holders = +self._holders
        return _rows(
            (number, name, *last) for number in sorted(self._by_node) for name, last in self._by_node[number].items()
        )

    def table(self, numbers: np.ndarray, most: int | None = None) -> pa.Table:
        """Return these nodes' attributes as a table, limited to the `most` most common ones if that is given."""
        rows = [self.of(number) for number in numbers.tolist()] if self._by_node else []
        names = sorted(name for name, _ in Counter(name for row in rows for name in row).most_common(most))
        return pa.table({name: _column([row.get(name) for row in rows]) for name in names})

    def _set(self, number: int, name: str, ts: int, value: Any) -> None:
        own = self._by_node.setdefault(number, {})
        before = own[name][1] if name in own else None
        own[name] = ts, value
        self._holders[name] += (value is not None) - (before is not None)
        if index := self._indexes.get(name):
            index.remove(number, before)
            index.add(number, value)

    def _index(self, name: str) -> ValueIndex:
        if not self._holders[name]:
            names = sorted(+self._holders)
            known = f"there are {', '.join(names[:NAMES_SHOWN])}" if names else "`run --nodes FILE` gives them some"
            raise InputError(f"no node has the attribute {name!r}{suggestion(name, names)}; {known}")
        if name not in self._indexes:
            index = ValueIndex()
            for number, own in self._by_node.items():
                if name in own:
                    index.add(number, own[name][1])
            self._indexes[name] = index
        return self._indexes[name]

    def _label(self, attributes: dict[str, Any]) -> int:
        if self._settings.phi != "label" or self._settings.label not in attributes:
            return UNLABELLED
        label = category(attributes[self._settings.label])
        if label not in self.labels and len(self.labels) < min(self._settings.max_roles - 1, MOST_LABELS):
            self.labels.append(label)
        if label not in self.labels and not self._has_warned:
            self._has_warned = True
            log.warning("There are roles for %d labels; %r and later ones count as none", len(self.labels), label)
        return self.labels.index(label) + 1 if label in self.labels else UNLABELLED


def _rows(changes: Iterable[tuple[int, str, int, Any]]) -> pa.Table:
    rows = [(number, name, ts, msgspec.json.encode(value).decode()) for number, name, ts, value in changes]
    return pa.table(list(zip(*rows, strict=True)), schema=ROWS) if rows else ROWS.empty_table()


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:  # values of several types
        return pa.array([None if value is None else str(value) for value in values], pa.string())

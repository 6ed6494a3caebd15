"""Maps users' node ids to the internal numbers that kernels work on. Users never see the numbers."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT

NO_KIND = ""
FEW_OF_ALL = 8


class NodeIndex:
    """Numbers nodes and their kinds. A released node's number is used again; no result depends on the numbers."""

    def __init__(self) -> None:
        self.ids: list[str] = []  # empty where the number is free
        self.kinds = Rows(np.int32)
        self.kind_names: list[str] = []
        self._by_kind: dict[str, dict[str, int]] = {}
        self._free: list[int] = []
        self._as_column: pa.Array | None = None  # `ids` as an Arrow array, cached until they change

    def __len__(self) -> int:
        return len(self.ids) - len(self._free)

    @property
    def has_kinds(self) -> bool:
        return any(self.kind_names)

    @property
    def numbers(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.ids)), self._free, assume_unique=True)

    def names_only(self) -> NodeIndex:
        """Return a copy that maps numbers to ids and kinds, but cannot look up ids."""
        copy = NodeIndex()
        copy.ids, copy.kinds, copy.kind_names = list(self.ids), deepcopy(self.kinds), list(self.kind_names)
        return copy

    def restore(self, rows: pa.Table, kind_names: list[str]) -> None:
        numbers, ids, kinds = rows["number"].to_numpy(), rows["id"].to_pylist(), rows["kind"].to_pylist()
        self._add_kinds(kind_names)
        self.ids = [""] * (numbers.max(initial=-1) + 1)
        for number, node, kind in zip(numbers.tolist(), ids, kinds, strict=True):
            self.ids[number], self._by_kind[kind][node] = node, number
        self._free = np.setdiff1d(np.arange(len(self.ids)), numbers).tolist()
        self._set_kinds(numbers, kinds)

    def intern(self, ids: pa.Array, kinds: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Number the nodes. Returns each row's number, and the numbers that were newly assigned."""
        rows, distinct_ids, distinct_kinds = _distinct(ids, kinds)
        self._add_kinds(distinct_kinds)
        numbers, new, new_kinds = [], [], []
        for node, kind in zip(distinct_ids, distinct_kinds, strict=True):
            number = self._by_kind[kind].get(node)
            if number is None:
                number = self._by_kind[kind][node] = self._free.pop() if self._free else len(self.ids)
                self.ids[number : number + 1] = [node]
                new.append(number)
                new_kinds.append(kind)
            numbers.append(number)
        self._set_kinds(np.array(new, np.int32), new_kinds)
        return np.array(numbers, np.int32)[rows], np.array(new, np.int32)

    def release(self, numbers: np.ndarray) -> None:
        for number, kind in zip(numbers.tolist(), self.kinds.array[numbers].tolist(), strict=True):
            del self._by_kind[self.kind_names[kind]][self.ids[number]]
            self.ids[number] = ""
        self._free += numbers.tolist()
        self._as_column = None

    def _add_kinds(self, kinds: list[str]) -> None:
        self._by_kind |= {kind: {} for kind in dict.fromkeys(kinds) if kind not in self._by_kind}
        self.kind_names = list(self._by_kind)

    def _set_kinds(self, numbers: np.ndarray, kinds: list[str]) -> None:
        kind_numbers = {kind: number for number, kind in enumerate(self.kind_names)}
        self.kinds.grow_to(len(self.ids))
        self._as_column = None
        self.kinds.array[numbers] = [kind_numbers[kind] for kind in kinds]

    def look_up(self, ids: pa.Array, kinds: pa.Array) -> np.ndarray:
        rows, distinct_ids, distinct_kinds = _distinct(ids, kinds)
        return np.fromiter(map(self.find, distinct_ids, distinct_kinds, strict=True), np.int32)[rows]

    def look_up_exactly(self, ids: pa.Array, kinds: pa.Array) -> np.ndarray:
        """Return the numbers that `intern` would find, and ABSENT for the nodes that it would add."""
        rows, distinct_ids, distinct_kinds = _distinct(ids, kinds)
        return np.fromiter(map(self.exactly, distinct_ids, distinct_kinds, strict=True), np.int32)[rows]

    def find(self, node: str, kind: str | None = None) -> int:
        """Return a node's number, or ABSENT. The kind may be omitted if the id occurs in only one kind."""
        if kind:
            if self.ids:
                self.kind_number(kind)
            return self.exactly(node, kind)
        if node in self._by_kind.get(NO_KIND, ()):
            return self._by_kind[NO_KIND][node]
        found = [name for name, nodes in self._by_kind.items() if node in nodes]
        if len(found) > 1:
            raise InputError(f"{node!r} is a node of kinds {' and '.join(map(repr, found))}; give its kind")
        return self._by_kind[found[0]][node] if found else ABSENT

    def kind_number(self, kind: str) -> int:
        require_kind(kind, self.kind_names)
        return self.kind_names.index(kind)

    def exactly(self, node: str, kind: str) -> int:
        return self._by_kind.get(kind, {}).get(node, ABSENT)

    def unknown(self, ids: list[str]) -> list[str]:
        return [node for node in dict.fromkeys(ids) if not any(node in nodes for nodes in self._by_kind.values())]

    def id_column(self, indices: np.ndarray) -> pa.Array:
        if self._as_column is None and FEW_OF_ALL * len(indices) < len(self.ids):
            return pa.array([self.ids[index] for index in indices.tolist()], pa.large_string())
        self._as_column = self._as_column or pa.array(self.ids, pa.large_string())
        return self._as_column.take(indices)

    def kind_column(self, indices: np.ndarray) -> pa.Array:
        return pa.array(self.kind_names, pa.large_string()).take(self.kinds.array[indices])

    def columns(self, indices: np.ndarray, id_name: str = "node", kind_name: str = "kind") -> dict[str, pa.Array]:
        """Return the table columns that identify these nodes: the id, and the kind if nodes have kinds."""
        columns = {id_name: self.id_column(indices)}
        return columns | {kind_name: self.kind_column(indices)} if self.has_kinds else columns


def require_kind(kind: str, kinds: Sequence[str]) -> None:
    if kind not in kinds:
        known = ", ".join(filter(None, kinds[:20]))
        advice = f"{suggestion(kind, kinds)}; there are {known}" if known else "; these nodes have none"
        raise InputError(f"there is no kind {kind!r}{advice}")


def _distinct(ids: pa.Array, kinds: pa.Array) -> tuple[np.ndarray, list[str], list[str]]:
    """Return each row's index among the distinct nodes, and their ids and kinds in order of first appearance."""
    ids, kinds = ids.dictionary_encode(), kinds.fill_null(NO_KIND).dictionary_encode()
    count = max(len(kinds.dictionary), 1)
    rows, codes = pd.factorize(ids.indices.to_numpy().astype(np.int64) * count + kinds.indices.to_numpy())
    names = kinds.dictionary.to_pylist()
    return rows, ids.dictionary.take(codes // count).to_pylist(), [names[kind] for kind in (codes % count).tolist()]

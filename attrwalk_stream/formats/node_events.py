"""Node events, which set a node's own attributes: {"node": "alice", "attrs": {"country": "NL"}}.

Among other records, one has its node at both ends and its attributes as JSON in `attrs`.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.raw import TEXT, Problems, blank_as_null, flags
from attrwalk_stream.formats.values import field_of, is_missing

NOT_AN_OBJECT = 'attrs must be an object, such as {"age": 31}'


def _attrs_text(cell: Any) -> str | None:
    """Return a cell's object as JSON, with dotted names in place of nested objects. Anything else is None."""
    attrs = attrs_in(cell)
    return msgspec.json.encode(dict(flat(attrs)), enc_hook=_plain).decode() if isinstance(attrs, Mapping) else None


def attrs_in(cell: Any) -> Any:
    """Return what a table's cell holds, which may be JSON as text."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(cell) if isinstance(cell, str | bytes) else cell


def flat(attrs: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in attrs.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None if pd.isna(value) else str(value)


def attrs_by_row(table: pd.DataFrame) -> list[dict[str, Any]]:
    """An empty cell says nothing."""
    rows = table.to_dict("records") or [{}] * len(table)
    return [{name: value for name, value in row.items() if not is_missing(value)} for row in rows]


def with_node_rows(columns: dict[str, Any], given: dict[str, Any], problems: Problems) -> dict[str, Any]:
    """In the `columns` of a raw table, make a node event of each row that is `given` a `node` and has no source."""
    nulls = pa.nulls(len(given["node"]), TEXT)
    has_no_source = flags(blank_as_null(columns.get("src", nulls)).is_null())
    node = field_of(given["node"], "node", problems, has_no_source)
    is_node = has_no_source & (flags(blank_as_null(node).is_valid()) | ("src" not in columns))
    kind = field_of(given.get("kind", nulls), "kind", problems, is_node)
    cells = given["attrs"] if isinstance(given["attrs"], list | pd.Series) else given["attrs"].to_pylist()
    attrs = pa.array([_attrs_text(cell) if is_node[row] else None for row, cell in enumerate(cells)], TEXT)
    problems.note(is_node & flags(attrs.is_null()), NOT_AN_OBJECT)
    ends = {"src": node, "dst": node, "src_kind": kind, "dst_kind": kind}
    ends = {name: pc.if_else(is_node, column, columns.get(name, nulls)) for name, column in ends.items()}
    return columns | ends | {"attrs": attrs}

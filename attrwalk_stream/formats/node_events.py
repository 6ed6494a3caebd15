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

from attrwalk_stream.formats.raw import TEXT, blank_as_null, flags
from attrwalk_stream.formats.values import field_of, is_missing, with_unusable

NOT_AN_OBJECT = 'attrs must be an object, such as {"age": 31}'


def attrs_text(attrs: Mapping[Any, Any]) -> str:
    """As JSON, with dotted names in place of nested objects."""
    return msgspec.json.encode(dict(flat(attrs)), enc_hook=_plain).decode()


def attrs_or_none(given: Any) -> str | None:
    """`attrs_text` of a mapping, or of a JSON object as text. None for anything else."""
    if isinstance(given, str):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            given = msgspec.json.decode(given)
    return attrs_text(given) if isinstance(given, Mapping) else None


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


def with_node_rows(columns: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """In the `columns` of a raw table, make a node event of each row that is `given` a `node` and has no source."""
    nulls = pa.nulls(len(given["node"]), TEXT)
    (node, unusable), (kind, odd_kind) = field_of(given["node"], "node"), field_of(given.get("kind", nulls), "kind")
    is_node = flags(blank_as_null(columns.get("src", nulls)).is_null())
    is_node &= flags(blank_as_null(node).is_valid()) | unusable | ("src" not in columns)
    values = given["attrs"].tolist() if isinstance(given["attrs"], pd.Series) else given["attrs"].to_pylist()
    attrs = pa.array([attrs_or_none(value) if is_node[row] else None for row, value in enumerate(values)], TEXT)
    problems = with_unusable(with_unusable(columns["problem"], is_node & unusable, "node"), is_node & odd_kind, "kind")
    not_objects = pc.if_else(is_node & flags(attrs.is_null()), pa.scalar(NOT_AN_OBJECT, TEXT), None)
    ends = {"src": node, "dst": node, "src_kind": kind, "dst_kind": kind}
    ends = {name: pc.if_else(is_node, column, columns.get(name, nulls)) for name, column in ends.items()}
    return columns | ends | {"attrs": attrs, "problem": pc.coalesce(problems, not_objects)}

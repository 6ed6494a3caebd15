"""Node events, which set a node's own attributes: {"node": "alice", "attrs": {"country": "NL"}}.

Among other records, one has its node at both ends and its attributes as JSON in `attrs`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.raw import TEXT, raw_table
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


def node_events(table: pd.DataFrame) -> pa.Table:
    """A `RAW` table from `node`, perhaps `kind`, `ts` and `id`, and either `attrs` or any other columns."""
    if "node" not in table:
        raise InputError(f"a table of node attributes needs a column 'node', and has {', '.join(map(str, table))}")
    if "attrs" in table:
        given: Sequence[Any] = table["attrs"].tolist()
    else:
        given = attrs_by_row(table.drop(columns=["node", "kind", "ts"], errors="ignore"))
    attrs = list(map(attrs_or_none, given))
    columns: dict[str, Any] = {}
    problems = pa.array([NOT_AN_OBJECT if text is None else None for text in attrs], TEXT)
    fields = {
        "node": ("src", "dst"),
        "kind": ("src_kind", "dst_kind"),
        "ts": ("ts",),
        "id": ("id",) * ("attrs" in table),
        "op": ("op",) * ("attrs" in table),
    }
    for name, places in fields.items():
        if name in table and places:
            column, unusable = field_of(table[name] if name == "ts" else table[name].astype(object), name)
            columns |= dict.fromkeys(places, column)
            problems = with_unusable(problems, unusable, name)
    return raw_table(len(table), columns | {"attrs": attrs, "problem": problems, "position": np.arange(len(table)) + 1})


def fill_node_rows(columns: dict[str, list[Any]], given: dict[str, list[str]]) -> None:
    """In the raw `columns` of delimited text, make a node event of each row that names a `node` and no source."""
    count = len(columns["src"])
    for name in ("attrs", "src_kind", "dst_kind"):
        columns.setdefault(name, [None] * count)
    for row, node in enumerate(given["node"]):
        if node and not columns["src"][row]:
            columns["src"][row] = columns["dst"][row] = node
            columns["src_kind"][row] = columns["dst_kind"][row] = given["kind"][row] if "kind" in given else None
            columns["attrs"][row] = attrs_or_none(given["attrs"][row])
            columns["problem"][row] = None if columns["attrs"][row] else NOT_AN_OBJECT

"""Node events, which set a node's own attributes: {"node": "alice", "attrs": {"country": "NL"}}.

Among other records, one has its node at both ends and its attributes as JSON in `attrs`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.sources.records import TEXT, raw_table
from attrwalk_stream.sources.values import is_missing, text_of_values, with_unusable

NOT_AN_OBJECT = 'attrs must be an object, such as {"age": 31}'


def attrs_text(attrs: Mapping[Any, Any]) -> str:
    """As JSON, with dotted names in place of nested objects."""
    return msgspec.json.encode(dict(flat(attrs)), enc_hook=_plain).decode()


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
    attrs = [attrs_text(one) if isinstance(one, Mapping) else None for one in given]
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
            text, unusable = text_of_values(table[name].tolist(), is_id=name != "ts")
            columns |= dict.fromkeys(places, text)
            problems = with_unusable(problems, unusable, name)
    return raw_table(len(table), columns | {"attrs": attrs, "problem": problems, "position": np.arange(len(table)) + 1})

"""Finds the nodes that a dead letter names, as far as its bytes can be read."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from attrwalk_stream.formats.cells import is_time
from attrwalk_stream.formats.column_names import FieldPaths
from attrwalk_stream.formats.dialect import BLANKS, NAMES, Dialect
from attrwalk_stream.formats.json_records import MAX_NESTING
from attrwalk_stream.formats.messages import HEADER, KEY, Envelope
from attrwalk_stream.formats.text import decoded
from attrwalk_stream.ingest.records import KIND_FIELDS
from attrwalk_stream.ingest.topic_records import topic_name
from attrwalk_stream.settings import Settings

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?|[{}\[\]:,]|[^\s{}\[\]:,"']+""", re.DOTALL)
"""A string, which may be cut off, a mark, or a bare word."""
_WRAPPERS = ("", "payload.", "after.", "before.", "payload.after.", "payload.before.")
"""Where Kafka Connect and Debezium put a record's fields."""


class Ends(NamedTuple):
    nodes: set[tuple[str, str | None]]  # ids, each with its kind if that is known
    are_all_known: bool

    def include(self, node: str, kind: str | None) -> bool:
        """Whether the node is one of them. A kind that is not known matches any."""
        return any(one == node and (kind is None or its_kind in (None, kind)) for one, its_kind in self.nodes)


def ends_of(letter: Mapping[str, Any], settings: Settings) -> Ends:
    """Return a dead letter's ends: as they were read on arrival, or else from its bytes under `settings`."""
    nodes = {(letter[end], letter[f"{end}_kind"]) for end in ("src", "dst") if letter[end]}
    if letter["src"] and letter["dst"]:
        return Ends(nodes, are_all_known=True)
    envelope, settings = Envelope.unpacked(letter["envelope"]), settings.for_topic(topic_name(letter["source"] or ""))
    text = decoded(envelope.decoded or letter["raw"] or b"")
    # The Schema Registry's framing puts five bytes before the JSON.
    text = decoded(letter["raw"][5:]) if text.startswith("\0") else text.removeprefix("\N{BYTE ORDER MARK}")
    if text.lstrip().startswith(("{", "[")):
        found = _in_json(text, envelope, settings)
    elif nodes:  # the row was split into its columns, and the other end is empty
        return Ends(nodes, are_all_known=True)
    else:
        found = _in_row(text, settings)
    return found._replace(nodes=nodes | found.nodes)


def _in_json(text: str, envelope: Envelope, settings: Settings) -> Ends:
    values = {HEADER + name: [decoded(value)] for name, value in envelope.headers if value}
    if key := decoded(envelope.key or b""):
        values |= {KEY: [key]} | {f"{KEY}.{path.removeprefix('payload.')}": [part] for path, part in _json_values(key)}
    for path, value in _json_values(text):
        values.setdefault(path, []).append(value)

    def at(field: str) -> list[str]:
        mapped = FieldPaths.parse(settings.fields.get(field, field)).paths
        paths = [wrapper + path for path in mapped for wrapper in _WRAPPERS]
        return [value for path in paths for value in values.get(path, ())] or values.get(field, [])

    def named(field: str, kind_field: str) -> set[tuple[str, str | None]]:
        usual = dict(zip(KIND_FIELDS, settings.kind_names, strict=True)).get(kind_field) if settings.bipartite else None
        kind = next(iter(at(kind_field)), usual)
        return {(node, kind) for node in at(field)}

    sources, destinations = named("src", "src_kind"), named("dst", "dst_kind")
    if not sources and (nodes := named("node", "kind")):
        return Ends(nodes | destinations, are_all_known=True)
    return Ends(sources | destinations, are_all_known=bool(sources and destinations))


def _json_values(text: str) -> Iterator[tuple[str, str]]:
    """Yield each plain value as text, with its dotted path. The JSON may be cut off, or quoted as Python does."""
    keys: list[str | None] = []  # by level: None while an object awaits a key, and empty in a list
    for token in _TOKEN.findall(text):
        if token in ("{", "["):
            keys.append(None if token == "{" else "")
        elif not keys or token == ":":
            continue
        elif token in ("}", "]"):
            keys.pop()
        elif keys[-1] is None:
            keys[-1] = None if token == "," else _unquoted(token)
        else:
            if token not in (",", "null") and len(keys) <= MAX_NESTING:
                yield ".".join(filter(None, keys)), _unquoted(token)
            keys[-1] = None if keys[-1] else ""


def _unquoted(token: str) -> str:
    if token[0] == '"':
        with suppress(ValueError):
            return json.loads(token, strict=False)
    return token[1:].removesuffix(token[0]) if token[0] in "\"'" else token


def _in_row(text: str, settings: Settings) -> Ends:
    line = text.partition("\n")[0]
    delimiter = settings.delimiter or next((mark for mark in NAMES if mark in line), None)
    cells = Dialect(delimiter, True).rows([line])[0] if delimiter else [line.strip()]
    if settings.columns:
        row = dict(zip(settings.columns, cells, strict=False))
    elif delimiter == BLANKS and not settings.delimiter and not all(map(is_time, cells[2:])):
        row = {}  # it may as well be a sentence
    else:  # most files start with the two ends, but a number there could be a time or a weight
        row = {end: cell for end, cell in zip(("src", "dst"), cells, strict=False) if not is_time(cell)}
    usual = dict(zip(KIND_FIELDS, settings.kind_names, strict=True)) if settings.bipartite and settings.columns else {}
    nodes = {(row[end], row.get(f"{end}_kind") or usual.get(f"{end}_kind")) for end in ("src", "dst") if end in row}
    return Ends(nodes, are_all_known=len(cells) == len(settings.columns or ()))

"""Reads Avro as JSON: single records under a known schema, and container files."""

import json
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from itertools import batched
from typing import IO, Any

import fastavro
from fastavro import _read_py

from attrwalk_stream.errors import SourceError
from attrwalk_stream.formats.cells import ROWS_AT_ONCE, Objects
from attrwalk_stream.formats.json_twins import to_json, with_floats_named
from attrwalk_stream.settings import Settings


def avro_decoder(text: str, references: Collection[str]) -> Callable[[bytes], bytes]:
    """Return a function from a record that was written under this schema to its JSON."""
    named: dict[str, Any] = {}
    for reference in references:
        fastavro.parse_schema(json.loads(reference), named)
    schema = fastavro.parse_schema(json.loads(text), named)
    if references:  # a union or a bare name does not carry the named schemas along, so they are written into it
        schema = fastavro.parse_schema(_inlined(schema, named, set()))
    _keep_uuids_as_written([schema, *named.values()])
    # The compiled reader would overflow its stack on a record that nests without end.
    is_recursive = any(_refers_to(name, definition, named, set()) for name, definition in named.items())
    read = _read_py.schemaless_reader if is_recursive else fastavro.schemaless_reader
    has_floats = any(f'"{kind}"' in part for part in (text, *references) for kind in ("float", "double"))
    encode: Callable[[Any], bytes] = _json_of if has_floats else to_json

    def decode(payload: bytes) -> bytes:
        record = read(file := BytesIO(payload), schema)
        if file.tell() < len(payload):
            raise ValueError("bytes are left over")
        return encode(record)

    return decode


def avro_objects(file: IO[bytes], settings: Settings, source: str) -> Iterator[Objects]:
    """Yield the records of a container file."""
    try:
        records = fastavro.reader(file)
        _keep_uuids_as_written(records.writer_schema)
        for rows in batched(enumerate(map(_json_of, records), 1), ROWS_AT_ONCE, strict=False):
            yield Objects([value for _, value in rows], [row for row, _ in rows], form="Avro")
    except Exception as error:  # damaged bytes fail in fastavro and its codecs with errors of every kind
        raise SourceError(f"{source} cannot be read as an Avro container file: {error or 'it is cut short'}") from None


def _json_of(record: Any) -> bytes:
    text = to_json(record)
    return to_json(with_floats_named(record)) if b"null" in text else text


_PARTS = ("fields", "type", "items", "values")


def _keep_uuids_as_written(schema: Any) -> None:
    """Make a parsed schema's textual UUIDs plain strings, since fastavro would respell some and refuse others."""
    if isinstance(schema, list):
        for part in schema:
            _keep_uuids_as_written(part)
    elif isinstance(schema, dict):
        if schema.get("type") == "string":
            schema.pop("logicalType", None)
        _keep_uuids_as_written([schema[part] for part in _PARTS if part in schema])


def _refers_to(name: str, schema: Any, named: dict[str, Any], seen: set[str]) -> bool:
    """Whether a schema holds the named type, directly or through others."""
    if isinstance(schema, str):
        if schema in named and schema not in seen:
            seen.add(schema)
            return schema == name or _refers_to(name, named[schema], named, seen)
        return False
    parts = schema if isinstance(schema, list) else [schema[part] for part in _PARTS if part in schema]
    return any(_refers_to(name, part, named, seen) for part in parts)


def _inlined(schema: Any, named: dict[str, Any], defined: set[str]) -> Any:
    """Return a parsed schema with each named type defined where it is first used."""
    if isinstance(schema, str):
        return _inlined(named[schema], named, defined) if schema in named and schema not in defined else schema
    if isinstance(schema, list):
        return [_inlined(part, named, defined) for part in schema]
    if schema.get("type") in ("record", "enum", "fixed"):
        if schema["name"] in defined:
            return schema["name"]
        defined.add(schema["name"])
    kept = {key: part for key, part in schema.items() if not key.startswith("__")}
    return kept | {part: _inlined(schema[part], named, defined) for part in _PARTS if part in schema}

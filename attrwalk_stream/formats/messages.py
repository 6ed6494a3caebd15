"""Reads Kafka records: a value that is JSON or has a schema in a registry, and fields from its key and headers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import pyarrow as pa

from attrwalk_stream.formats.column_names import FieldPaths
from attrwalk_stream.formats.connect import payload_of
from attrwalk_stream.formats.json_records import JsonReader, parsed
from attrwalk_stream.formats.raw import UnreadableError, with_columns
from attrwalk_stream.settings import Settings

if TYPE_CHECKING:
    from attrwalk_stream.formats.registry.framing import FramedDecoder

type Headers = Sequence[tuple[str, bytes | None]]

KEY, HEADER = "@key", "@header."
"""How `fields` names a record's key, and the start of a header's name."""
KEY_SCHEMA, VALUE_SCHEMA = "__key_schema_id", "__value_schema_id"
"""The headers in which newer producers may put the schema's GUID."""
NEEDS_REGISTRY = "has its schema in a registry; give --schema-registry URL"


class Messages(NamedTuple):
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    headers: Sequence[Headers]


class Envelope(NamedTuple):
    """What a dead letter keeps beside its value's bytes."""

    key: bytes | None = None
    headers: Headers = ()
    decoded: bytes | None = None  # the value as JSON, if it came in another form

    @staticmethod
    def unpacked(packed: bytes | None) -> Envelope:
        return Envelope(*msgspec.msgpack.decode(packed)) if packed else Envelope()


class MessageReader:
    def __init__(self, settings: Settings, framed: FramedDecoder | None) -> None:
        self._json, self._framed = JsonReader(settings.fields, settings.ops), framed
        paths = [path for text in settings.fields.values() for path in FieldPaths.parse(text).paths]
        self._needs_key = any(path.partition(".")[0] == KEY for path in paths)
        self._header_names = {path.removeprefix(HEADER) for path in paths if path.startswith(HEADER)}

    def read(self, messages: Messages, **origin: Any) -> pa.Table:
        """Return a `RAW` table, with any further columns in `origin`."""
        texts, decoded, reasons = list(messages.values), [None] * len(messages.values), {}
        extras: list[dict[str, Any]] = [{} for _ in texts] if self._needs_key or self._header_names else []
        for row, (value, key, headers) in enumerate(zip(*messages, strict=True)):
            try:
                if value is not None and (headers or (self._framed and value[:1] == b"\0")):
                    decoded[row] = text = self._decoded(value, headers, VALUE_SCHEMA, "it")
                    texts[row] = text or value
                if extras and value is not None:
                    extras[row] = self._extras(key, headers)
            except UnreadableError as error:
                reasons[row] = str(error)
        raw = self._json.read(texts, extras, reasons, **origin)
        envelopes = list(map(msgspec.msgpack.encode, zip(messages.keys, messages.headers, decoded, strict=True)))
        kept = {"raw": messages.values, "envelope": envelopes}
        return with_columns(raw, **{name: pa.array(column, pa.large_binary()) for name, column in kept.items()})

    def _decoded(self, data: bytes, headers: Headers, schema_header: str, subject: str) -> Any:
        """Return a key or a value as JSON, or None if it has no schema in a registry."""
        frame = dict(headers).get(schema_header) if headers else None
        if not (frame or (len(data) >= 5 and data[0] == 0)):
            return None
        if self._framed:
            return self._framed.to_json(frame + data if frame else data)
        if frame and data.startswith(b"{"):  # JSON needs no schema
            return None
        raise UnreadableError(f"{subject} {NEEDS_REGISTRY}")

    def _extras(self, key: bytes | None, headers: Headers) -> dict[str, Any]:
        extras = {
            HEADER + name: _text(value, f"its header {name}") for name, value in headers if name in self._header_names
        }
        if self._needs_key:
            extras[KEY] = None if key is None else self._key(key, headers)
        return extras

    def _key(self, key: bytes, headers: Headers) -> Any:
        decoded = self._decoded(key, headers, KEY_SCHEMA, "its key")
        if decoded or key.startswith((b"{", b'"')):
            [wrapped], _ = parsed([b'{"key":%b}' % (decoded or key)])
            if wrapped:
                return payload_of(wrapped["key"])
        return _text(key, "its key")


def _text(data: bytes | None, subject: str) -> str | None:
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        raise UnreadableError(f"{subject} is not UTF-8 text") from None

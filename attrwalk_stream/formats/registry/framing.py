"""Decodes records that start with the id of their schema in a registry."""

from collections.abc import Callable
from time import monotonic
from uuid import UUID

from attrwalk_stream.formats.avro import avro_decoder
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES, TOO_LARGE, UnreadableError
from attrwalk_stream.formats.registry.client import Registry, Schema, UnknownSchemaError
from attrwalk_stream.formats.registry.protobuf import ProtobufDecoder

type Decode = Callable[[bytes], bytes]

ID_BYTES, GUID_BYTES = 5, 17
"""With the first byte, which is 0 before an id and 1 before a GUID."""
UNKNOWN_FOR_SECONDS = 10.0
"""An unknown schema is asked for again after this long, since it may have been registered or copied meanwhile."""
UNKNOWN_REMEMBERED = 10_000
NAMES = {"AVRO": "Avro", "PROTOBUF": "Protobuf", "JSON": "JSON Schema"}


class FramedDecoder:
    def __init__(self, url: str) -> None:
        self._registry = Registry(url)
        self._decoders: dict[bytes, tuple[Decode, str]] = {}
        self._unusable: dict[bytes, tuple[str, float]] = {}  # the reason, and until when it holds

    def close(self) -> None:
        self._registry.close()

    def to_json(self, data: bytes) -> bytes:
        """Decode a record. Raises `UnreadableError` for a bad one, and `SourceError` if the registry fails."""
        if len(data) > MAX_RECORD_BYTES:
            raise UnreadableError(TOO_LARGE)
        start = GUID_BYTES if data[0] else ID_BYTES
        decode, name = self._decoders.get(frame := data[:start]) or self._look_up(frame)
        try:
            return decode(data[start:])
        except Exception as error:  # damaged bytes fail in the libraries with errors of every kind
            raise UnreadableError(f"it does not fit its {name} ({type(error).__name__})") from None

    def _look_up(self, frame: bytes) -> tuple[Decode, str]:
        if (frame[0], len(frame)) not in ((0, ID_BYTES), (1, GUID_BYTES)):
            raise UnreadableError("its header holds no schema id")
        reason, until = self._unusable.get(frame, ("", 0.0))
        if monotonic() < until:
            raise UnreadableError(reason)
        identity = str(UUID(bytes=frame[1:])) if frame[0] else int.from_bytes(frame[1:], signed=True)
        try:
            if isinstance(identity, int) and identity < 1:
                raise UnknownSchemaError
            schema = self._registry.schema(identity)
        except UnknownSchemaError:
            reason = f"the schema registry does not know the schema {identity}, or one that it refers to"
        else:
            name = f"{NAMES.get(schema.type, schema.type)} schema {identity}"
            try:
                self._decoders[frame] = found = _decoder_for(schema), name
                return found
            except Exception as error:  # as above
                reason = f"its {name} cannot be used: {str(error)[:200]}"
        if len(self._unusable) >= UNKNOWN_REMEMBERED:
            self._unusable.clear()
        self._unusable[frame] = reason, monotonic() + UNKNOWN_FOR_SECONDS
        raise UnreadableError(reason)


def _decoder_for(schema: Schema) -> Decode:
    match schema.type:
        case "AVRO":
            return avro_decoder(schema.text, schema.references.values())
        case "PROTOBUF":
            return ProtobufDecoder(schema.text, schema.references)
        case "JSON":
            return bytes
    raise ValueError("only Avro, Protobuf and JSON Schema are read")

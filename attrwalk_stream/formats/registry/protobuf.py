"""Reads Protobuf messages as JSON, under the file descriptors that a registry gives."""

import base64
import importlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, json_format, message_factory, text_format
from google.protobuf.descriptor_pool import DescriptorPool

from attrwalk_stream.formats.json_twins import decimal_of, to_json, with_floats_named

type Convert = Callable[[Any], Any]

_CONFLUENT_FILES = {
    "confluent/meta.proto": "",  # it holds only options, which do not bear on reading
    "confluent/type/decimal.proto": """package: "confluent.type" message_type { name: "Decimal"
        field { name: "value" number: 1 type: TYPE_BYTES } field { name: "precision" number: 2 type: TYPE_UINT32 }
        field { name: "scale" number: 3 type: TYPE_INT32 } }""",
    "confluent/type/variant.proto": """package: "confluent.type" message_type { name: "Variant"
        field { name: "metadata" number: 1 type: TYPE_BYTES } field { name: "value" number: 2 type: TYPE_BYTES } }""",
    "confluent/types/decimal.proto": 'dependency: "confluent/type/decimal.proto" public_dependency: 0',
}
"""Schemas import these, and Google's, without a reference."""
_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_AS_ONE_VALUE: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda message: message.ToJsonString(),
    "confluent.type.Decimal": lambda message: decimal_of(message.value, message.scale),
    **{f"google.protobuf.{name}Value": lambda message: with_floats_named(message.value) for name in _WRAPPERS},
    **{f"google.protobuf.{name}": json_format.MessageToDict for name in ("Struct", "Value", "ListValue")},
}


class ProtobufDecoder:
    """A function from a record, which starts with the indexes of its message in the schema, to its JSON."""

    def __init__(self, text: str, references: Mapping[str, str]) -> None:
        self._pool, self._references = DescriptorPool(), references
        self._file = self._add("the record's schema", _parsed(text))
        self._class_at = cache(self._message_class)
        self._fields_of = cache(self._fields)

    def __call__(self, payload: bytes) -> bytes:
        indexes, start = ((0,), 1) if payload[0] == 0 else _indexes(payload)
        return to_json(self._plain(self._class_at(indexes).FromString(payload[start:])))

    def _add(self, name: str, file: Any) -> Any:
        for needed in file.dependency:
            try:
                self._pool.FindFileByName(needed)
            except KeyError:
                self._add(
                    needed, _parsed(self._references[needed]) if needed in self._references else _built_in(needed)
                )
        file.name = name
        return self._pool.AddSerializedFile(file.SerializeToString())

    def _message_class(self, indexes: tuple[int, ...]) -> Any:
        file = descriptor_pb2.FileDescriptorProto.FromString(self._file.serialized_pb)
        names, messages = [file.package], file.message_type
        for index in indexes:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(".".join(filter(None, names))))

    def _plain(self, message: Any) -> dict[str, Any]:
        """Return a message's fields by their names in the schema. One that is unset and has no default is None."""
        record: dict[str, Any] = {}
        for name, may_be_unset, convert in self._fields_of(message.DESCRIPTOR):
            if may_be_unset and not message.HasField(name):
                record[name] = None
            else:
                record[name] = convert(getattr(message, name)) if convert else getattr(message, name)
        return record

    def _fields(self, descriptor: Any) -> list[tuple[str, bool, Convert | None]]:
        return [(field.name, _is_null_if_unset(field), self._converter(field)) for field in descriptor.fields]

    def _converter(self, field: Any) -> Convert | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            convert = self._converter(field.message_type.fields_by_name["value"]) or _unchanged
            return lambda entries: {str(key): convert(entries[key]) for key in sorted(entries)}
        one: Convert | None = None
        if field.message_type:
            one = _AS_ONE_VALUE.get(field.message_type.full_name, self._plain)
        elif field.enum_type:
            names = {value.number: value.name for value in field.enum_type.values}
            one = lambda number: names.get(number, number)  # noqa: E731
        elif field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT):
            one = with_floats_named
        return (lambda values: list(map(one or _unchanged, values))) if field.is_repeated else one


def _is_null_if_unset(field: Any) -> bool:
    """In proto2 a field may declare a default. In a `oneof` that would hide the member that was set."""
    return bool(field.has_presence and (field.containing_oneof or not field.has_default_value))


def _unchanged(value: Any) -> Any:
    return value


def _parsed(text: str) -> Any:
    try:
        return descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except ValueError:
        raise ValueError("the registry does not give Protobuf schemas with format=serialized") from None


def _built_in(name: str) -> Any:
    if name in _CONFLUENT_FILES:
        file = descriptor_pb2.FileDescriptorProto(syntax="proto3")
        return text_format.Merge(_CONFLUENT_FILES[name], file)
    if not name.startswith(("google/protobuf/", "google/type/")):
        raise ValueError(f"it imports {name} without a reference")
    module = importlib.import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
    return descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def _indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Read a count and that many indexes, all as zigzag varints. Returns the indexes, and where the message starts."""
    numbers: list[int] = []
    number = shift = 0
    for at, byte in enumerate(payload[:100], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), at
    raise ValueError("it does not say which message it is")

"""Finds the records of a JSON document: the items of an array, or objects in a row."""

import re

import msgspec

from attrwalk_stream.errors import InputError

ARRAY_OR_LAID_OUT = r'\[\s*(\{|\[\s*["\d]|\]\s*\Z)|\{\s*\n\s*"'
_AS_PANDAS_WRITES = r'\{"[^"]+":\{"0":|\{"columns":\[[^]]*\],"(index|data)":'
_ONE_LINE_AROUND_AN_ARRAY = r'\{(?![^\[]*"src")[^\[\n]*: ?\[ ?\{[^\n]*+\s*\Z'


def is_document(start: str, source: str) -> bool:
    """Return whether a text that starts so is one JSON document. pandas' tables without records are refused."""
    if re.match(_AS_PANDAS_WRITES, re.sub(r"\s", "", start[:1_000])):
        raise InputError(f"{source} is pandas' JSON by columns; write it with orient='records'")
    return bool(re.match(rf"\ufeff?\s*({ARRAY_OR_LAID_OUT}|{_ONE_LINE_AROUND_AN_ARRAY})", start))


def objects_of(document: bytes, key: str, source: str) -> list[bytes]:
    """Return the items of an array, or objects in a row. One object that lacks a record's `key` may wrap the array."""
    try:
        values = msgspec.json.Decoder(msgspec.Raw).decode_lines(document)
        top = msgspec.json.decode(values[0], type=list[msgspec.Raw] | dict[str, msgspec.Raw])
        if isinstance(top, list) or len(values) > 1:
            arrays = values if isinstance(top, list) else []
        else:
            arrays = [value for value in top.values() if re.match(rb"\[\s*\{", value) and key not in top]
            if len(arrays) > 1:
                raise InputError(f"{source} holds several arrays of objects; write the events alone, as one array")
        items = [item for array in arrays for item in msgspec.json.decode(array, type=list[msgspec.Raw])]
        return list(map(bytes, items if arrays else values))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None

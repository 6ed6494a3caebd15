"""Reads the JSON objects of a file: one to a line, or in one array. Their keys are judged as a header's names are."""

import re
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import SAMPLE_ROWS
from attrwalk_stream.formats.column_names import FieldPaths
from attrwalk_stream.formats.columns import find_columns
from attrwalk_stream.formats.json_records import JsonReader, parsed
from attrwalk_stream.formats.node_events import flat
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.values import text_of_values

ARRAY_OR_LAID_OUT = r'\[\s*(\{|\[\s*["\d]|\]\s*\Z)|\{\s*\n\s*"'
_ONE_LINE_AROUND_AN_ARRAY = r'\{(?![^\[]*"src")[^\[\n]*: ?\[ ?\{[^\n]*+\s*\Z'


def is_document(start: str) -> bool:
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


class JsonFileReader:
    def __init__(self, records: RecordReader, is_stream: bool = False) -> None:
        self._records, self._is_stream = records, is_stream
        self._reader: JsonReader | None = None

    def read(self, values: Sequence[bytes], positions: Sequence[int]) -> pa.Table:
        if self._reader:
            return self._reader.read(values, position=positions)
        records, fields = self._records, self._records.settings.fields
        objects = [dict(flat(found)) for found in parsed(values[:SAMPLE_ROWS])[0] if found]
        keys = list(dict.fromkeys(key for found in objects for key in found))[:200]
        samples = [text_of_values([found.get(key) for found in objects])[0].fill_null("").to_pylist() for key in keys]
        known, reading = {*keys, *fields}, "JSON"
        is_complete = {"src", "dst"} <= known and known & {"ts", "timestamp", "time"}
        if len(keys) > 1 and not (is_complete or self._is_stream or "node" in known):
            present = {name: [p for p in FieldPaths.parse(text).paths if p in keys] for name, text in fields.items()}
            chosen = {name: paths[0] if paths else fields[name] for name, paths in present.items()}
            settings = records.settings.model_copy(update={"fields": chosen, "columns": None, "header": False})
            columns = find_columns(keys, samples, None, settings, records.purpose, records.source)
            fields = {
                name: keys[at] + "?" * (name not in ("src", "dst")) for name, at in columns.fields.items()
            } | fields
            reading += f" with the {columns.described(keys)}"
        self._reader = JsonReader(fields)
        raw = self._reader.read(values, position=positions)
        ends = [fields.get(end, end) for end in ("src", "dst")]
        records.require_clear_ids(raw, ends, [pair for pair in zip(keys, samples, strict=True) if pair[0] not in ends])
        records.tell(reading)
        return raw

"""Reads dead letters again, under corrected settings."""

import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.clock import Clock
from attrwalk_stream.sources.json_records import JsonReader
from attrwalk_stream.sources.lines import LineReader
from attrwalk_stream.sources.records import RAW, checked, flags
from attrwalk_stream.sources.text import decoded


def read_again(letters: pa.Table, settings: Settings, clock: Clock | None) -> tuple[pa.Table, Clock | None]:
    """`CHECKED` records, whose `position` is their dead letter's serial number.

    A row of delimited text has lost its header, so it is read only where the settings name the columns.
    """
    is_json = flags(pc.or_(letters["partition"].is_valid(), pc.starts_with(letters["raw"], "{")))
    objects, rows = letters.filter(is_json), letters.filter(~is_json)
    origin = {"position": objects["serial"], "arrived": objects["arrived"]}
    parts = [JsonReader(settings.fields).read(objects["raw"].to_pylist(), **origin)]
    if settings.columns and len(rows):
        lines = [decoded(raw or b"") for raw in rows["raw"].to_pylist()]
        raw = LineReader(settings, "the dead letters", is_stream=True).read(lines)
        serials = rows["serial"].take(pc.subtract(raw["position"], 1))
        parts.append(raw.set_column(RAW.get_field_index("position"), "position", serials))
    return checked(pa.concat_tables(parts), settings, clock, is_stream=True)

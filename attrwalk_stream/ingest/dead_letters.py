"""Reads dead letters again, under corrected settings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.formats.lines import LineReader
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import flags, with_columns
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import stream_events
from attrwalk_stream.settings import Settings


def read_again(letters: pa.Table, settings: Settings, clock: Clock | None) -> tuple[pa.Table, Clock | None]:
    """Parse dead letters again. Returns `CHECKED` records and the clock after them.

    A record's `position` is the serial number of its dead letter. A row of delimited text is stored without its header,
    so it is read only if the settings name the columns.
    """
    is_json = flags(pc.or_(letters["partition"].is_valid(), pc.starts_with(letters["raw"], "{")))
    objects, rows = letters.filter(is_json), letters.filter(~is_json)
    origin = {"position": objects["serial"], "arrived": objects["arrived"]}
    parts = [JsonReader(settings.fields).read(objects["raw"].to_pylist(), **origin)]
    if settings.columns and len(rows):
        texts = [(raw or b"").removesuffix(b"\r") + b"\n" for raw in rows["raw"].to_pylist()]
        reader = LineReader(RecordReader(settings, Purpose.RELAY, "the dead letters"), is_stream=True)
        raw = reader.read(b"".join(texts))
        serial_of_line = np.repeat(rows["serial"].to_numpy(), [text.count(b"\n") for text in texts])
        serials = pa.array(serial_of_line[raw["position"].to_numpy() - 1])
        parts.append(with_columns(raw, position=serials))
    return stream_events(pa.concat_tables(parts), settings, clock)

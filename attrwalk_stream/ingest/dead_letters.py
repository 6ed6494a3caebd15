"""Keeps bad records in a form that can be read again, and reads them again under corrected settings."""

from contextlib import closing

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.formats.lines import LineReader
from attrwalk_stream.formats.messages import Envelope, Messages
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import flags, with_columns
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.ingest.batch import REPLAYED, STANDARD_INPUT, TABLE, Batch, Positions
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.known_rows import Occurrences
from attrwalk_stream.ingest.records import are_bad, stream_events, time_order
from attrwalk_stream.ingest.topic_records import TopicReader, topic_name
from attrwalk_stream.ingest.wrong_times import AHEAD, PAST_RETENTION, with_other_units_refused
from attrwalk_stream.settings import Settings


def bytes_of(rejected: pa.Table, clock: Clock | None) -> pa.Array:
    """Return each record as it came. A file's row whose bytes were not kept becomes a JSON event."""
    texts = rejected["raw"].to_pylist()
    lacking = np.flatnonzero(flags(rejected["raw"].is_null()))
    for place, row in zip(lacking.tolist(), rejected.take(lacking).to_pylist(), strict=True):
        event = {name: row[name] for name in ("src", "dst", "src_kind", "dst_kind", "weight", "id", "type")}
        if row["attrs"]:
            event = {"node": row["src"], "kind": row["src_kind"], "id": row["id"], "attrs": msgspec.Raw(row["attrs"])}
        event["op"] = "delete" if row["is_delete"] else None
        event["ts"] = clock.text(row["ts"]) if clock and row["ts"] is not None else None
        texts[place] = msgspec.json.encode({name: value for name, value in event.items() if value is not None})
    return pa.array(texts, pa.large_binary())


def read_again(
    letters: pa.Table, settings: Settings, clock: Clock | None, positions: Positions
) -> tuple[pa.Table, Clock | None]:
    """Parse dead letters again. Returns `CHECKED` records and the clock after them.

    A record's `position` is the serial number of its dead letter. A row of delimited text is stored without its header,
    so it is read only if the settings name the columns.
    """
    is_from_topic = flags(letters["partition"].is_valid())
    from_topics, clock = _read_messages(letters.filter(is_from_topic), settings, clock, positions)
    letters = letters.filter(~is_from_topic)
    is_json = flags(pc.starts_with(letters["raw"], "{"))
    objects, rows = letters.filter(is_json), letters.filter(~is_json)
    origin = {"position": objects["serial"], "arrived": objects["arrived"]}
    parts = [JsonReader(settings.fields, settings.ops).read(objects["raw"].to_pylist(), **origin)]
    if settings.columns and len(rows):
        texts = [(raw or b"").removesuffix(b"\r") + b"\n" for raw in rows["raw"].to_pylist()]
        reader = LineReader(RecordReader(settings, Purpose.RELAY, "the dead letters"), is_stream=True)
        raw = reader.read(b"".join(texts))
        serial_of_line = np.repeat(rows["serial"].to_numpy(), [text.count(b"\n") for text in texts])
        serials = pa.array(serial_of_line[raw["position"].to_numpy() - 1])
        parts.append(with_columns(raw, position=serials))
    others, clock = stream_events(pa.concat_tables(parts), settings, clock)
    return pa.concat_tables([*from_topics, others]), clock


def _read_messages(
    letters: pa.Table, settings: Settings, clock: Clock | None, positions: Positions
) -> tuple[list[pa.Table], Clock | None]:
    parts = []
    with closing(TopicReader(settings, positions)) as reader:
        for source in letters["source"].unique().to_pylist():
            own = letters.filter(pc.equal(letters["source"], source))
            keys, headers, _ = zip(*map(Envelope.unpacked, own["envelope"].to_pylist()), strict=True)
            origin = {"position": own["serial"], "arrived": own["arrived"]}
            records, clock = reader.read(
                topic_name(source), Messages(own["raw"].to_pylist(), keys, headers), origin, clock
            )
            parts.append(records)
    return parts, clock


def replay_batch(
    letters: pa.Table, settings: Settings, clock: Clock | None, watermark: int, positions: Positions
) -> Batch:
    """Return the dead letters that are good under `settings`, whose `time_unit` may differ from the store's.

    One whose time was too far ahead is good once the stream has come within a window of it.
    """
    letters = letters.filter(pc.not_equal(letters["reason"], PAST_RETENTION))
    has_own_unit = clock and clock.dated and settings.time_unit
    reading = Clock(True, settings.time_unit) if has_own_unit else clock
    records, reading = read_again(letters, settings, reading, positions)
    records = with_other_units_refused(records, reading, watermark)
    is_good = ~are_bad(records)
    if reading and settings.window:
        were_ahead = pc.is_in(records["position"], letters["serial"].filter(pc.starts_with(letters["reason"], AHEAD)))
        is_ahead = records["ts"].fill_null(watermark).to_numpy() > watermark + float(
            reading.window_ticks(settings.window)
        )
        is_good &= ~(flags(were_ahead) & is_ahead)
    good = records.filter(is_good)
    serials, clock = good["position"].to_pylist(), clock if has_own_unit else reading
    good = good.take(time_order(good))
    # A file's row may have come again since, corrected or not. Each reading of a file counts as one export.
    origins = letters.take(pc.index_in(good["position"], letters["serial"])).to_pandas()
    is_from_file = origins["partition"].isna() & ~origins["source"].isin([STANDARD_INPUT, TABLE, REPLAYED])
    readings = origins.groupby(["source", "stored_at"]).ngroup().to_numpy()
    counts = Occurrences(np.iinfo(np.int64).max).count(good, is_from_file.to_numpy(), readings)
    return Batch(good, clock, REPLAYED, is_last=True, replayed=serials, occurrences=counts)

"""Rewrites times and weights that came as text into plain numbers or ISO 8601."""

import pyarrow as pa

from attrwalk_stream.formats import dates, numbers
from attrwalk_stream.formats.raw import TEXT, TYPED_FIELDS, Problems, blank_as_null, with_columns
from attrwalk_stream.settings import Settings


def plainly_spelled(raw: pa.Table, settings: Settings, *, is_stream: bool) -> pa.Table:
    """Return a `RAW` table with its times and weights rewritten. A value that can be read in two ways is a problem.

    Each reader calls this once. In a file the other rows may settle an ambiguous value, and on a stream they may not.
    """
    problems, columns = Problems(raw["problem"].combine_chunks()), {}
    for name in TYPED_FIELDS:
        may_be_compact_dates = (
            name == "ts" and settings.date_order == "ymd" and not pa.types.is_timestamp(raw[name].type)
        )
        if raw[name].type != TEXT and not may_be_compact_dates:
            continue
        text = written = blank_as_null(raw[name].combine_chunks().cast(TEXT))
        if numbers.are_plain(text) and settings.decimal != "," and not may_be_compact_dates:
            continue
        if name == "ts":
            text, doubtful = dates.iso_dates(text, settings.date_order, is_whole=not is_stream)
            problems.note(doubtful, "ts {} " + dates.DOUBT, written)
        columns[name], doubtful = numbers.plain_numbers(text, settings.decimal, is_whole=not is_stream)
        problems.note(doubtful, name + " {} " + numbers.DOUBT, written)
    return with_columns(raw, **columns, problem=problems.column()) if columns else raw

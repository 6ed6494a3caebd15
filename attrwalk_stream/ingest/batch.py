"""The unit of ingest: checked records, with the source positions that are committed with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from attrwalk_stream.formats.frames import read_frame
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import checked, refuse_bad, time_order
from attrwalk_stream.settings import Settings

type Positions = dict[str, Any]
"""How far each source has been read: JSON values, under keys that the source chooses."""


@dataclass(frozen=True)
class Batch:
    records: pa.Table  # of records.CHECKED; a bad record is a row with a `problem`
    clock: Clock | None  # the clock after reading these records
    source: str
    positions: Positions = field(default_factory=dict)  # to be committed with the records
    is_stream: bool = False
    is_last: bool = False
    lag: int = 0  # records known to be waiting in the source after this batch
    is_stalled: bool = False
    replayed: Sequence[int] = ()  # the dead letters that it replaces


def frame_batch(frame: Any, settings: Settings, clock: Clock | None, *, sort: bool = True) -> Batch:
    """Return a table of events as one batch. A bad row raises `InputError`, unless `skip_bad` is set."""
    has_had_events = clock is not None and not settings.time_unit  # and so has settled whether nodes have kinds
    raw = read_frame(frame, settings, "the table of events", Purpose.RELAY if has_had_events else Purpose.EVENTS)
    records, clock = checked(raw, settings, clock, is_stream=False)
    if not settings.skip_bad:
        refuse_bad(records, "row")
    return Batch(records.take(time_order(records)) if sort else records, clock, "Engine.ingest")

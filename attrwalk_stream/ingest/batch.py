"""The unit of ingest: checked records, with the source positions that are committed with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.formats.frames import read_frame
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.half_rows import HalfRow
from attrwalk_stream.ingest.records import checked, refuse_bad, time_order
from attrwalk_stream.ingest.wrong_times import with_wrong_times_refused
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.settings import Settings

STANDARD_INPUT, TABLE, REPLAYED = "standard input", "Engine.ingest", "dead letters"
"""The names of the sources that are neither files nor topics."""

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
    occurrences: np.ndarray | None = None  # by record of a file with times: see `known_rows.Occurrences`
    rows: np.ndarray | None = None  # by record of a file: its number, counted from 0 through all files of a folder
    retracted: HalfRow | None = None  # a row of an earlier batch that was half written


class Progress(NamedTuple):
    """What a store has read so far, which its sources go on from."""

    clock: Clock | None = None
    positions: Positions = {}  # noqa: RUF012  # never changed in place
    watermark: int = NEVER
    newest: int = NEVER  # the latest time of any event, held ones included
    horizon: int = NEVER  # the log may lack the events up to this time
    is_log_whole: bool = True  # neither the retention nor `forget` has taken events from it


def frame_batch(
    frame: Any, settings: Settings, clock: Clock | None, watermark: int = NEVER, *, sort: bool = True
) -> Batch:
    """Return a table of events as one batch. A bad row raises `InputError`, unless `skip_bad` is set."""
    has_had_events = clock is not None and not settings.time_unit  # and so has settled whether nodes have kinds
    raw = read_frame(frame, settings, "the table of events", Purpose.RELAY if has_had_events else Purpose.EVENTS)
    records, clock = checked(raw, settings, clock, is_stream=False)
    records = with_wrong_times_refused(records, clock, settings.window, watermark)
    if not settings.skip_bad:
        refuse_bad(records, "row")
    return Batch(records.take(time_order(records)) if sort else records, clock, TABLE, is_last=True)

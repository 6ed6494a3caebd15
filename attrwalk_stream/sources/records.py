"""From records of any format to checked events.

Every reader produces the same table of text (`RAW`), and `checked` alone decides what it means.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import EVENT_FIELDS, Settings
from attrwalk_stream.sources import dates, numbers
from attrwalk_stream.sources.clock import Clock, latest_credible_ticks, read_times
from attrwalk_stream.sources.numbers import NUMBER, matches

TEXT = pa.large_string()
_ORIGIN = [
    ("problem", TEXT),
    ("raw", pa.large_binary()),  # the record as it came, where it may yet become a dead letter
    ("partition", pa.int32()),
    ("position", pa.int64()),  # offset, line or row
    ("arrived", pa.int64()),  # the Kafka record's time
]
RAW_FIELDS = (*EVENT_FIELDS, "attrs")
"""Only a node event has `attrs`."""
RAW = pa.schema([*((name, TEXT) for name in RAW_FIELDS), *_ORIGIN])
CHECKED = pa.schema(
    [
        *((name, TEXT) for name in ("src", "dst", "src_kind", "dst_kind", "id", "attrs")),
        ("ts", pa.int64()),  # ticks; null means just after the newest event
        ("ts_given", pa.bool_()),
        ("is_delete", pa.bool_()),
        ("weight", pa.float64()),
        *_ORIGIN,
    ]
)
TOMBSTONE = "tombstone"
"""The `problem` of a Kafka record without a value, which is counted but is no dead letter."""
SKIPPED = "skipped"
"""The same for a record whose operation the settings say to skip."""
MAX_RECORD_BYTES, MAX_ID_LENGTH = 256 * 1_024, 1_024
TOO_LARGE = f"it is larger than {MAX_RECORD_BYTES // 1_024} KiB"
BIPARTITE_KINDS = {"src_kind": "src", "dst_kind": "dst"}


def raw_table(count: int, columns: Mapping[str, Any]) -> pa.Table:
    """A `RAW` table from some of its columns."""
    nulls = {kind: pa.nulls(count, kind) for kind in set(RAW.types)}  # they take room, so columns share them
    arrays = [columns.get(field.name, nulls[field.type]) for field in RAW]
    return pa.table(dict(zip(RAW.names, arrays, strict=True)), schema=RAW)


def flags(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)


def joined_rows(raw: pa.Table, separator: str) -> pa.Array:
    """Each record's fields as one text."""
    columns = [raw[name].fill_null("") for name in RAW_FIELDS]
    return pc.binary_join_element_wise(*columns, pa.scalar(separator, TEXT)).combine_chunks()


class _Problems:
    """The first thing wrong with each record."""

    def __init__(self, found: pa.Array) -> None:
        self.bad = flags(found.is_valid()).copy()
        self._reasons = found.to_numpy(zero_copy_only=False) if self.bad.any() else np.full(len(found), None)

    def note(self, rows: np.ndarray, reason: str, values: pa.Array | None = None) -> None:
        for row in np.flatnonzero(rows & ~self.bad).tolist():
            self._reasons[row] = reason if values is None else reason.format(repr(values[row].as_py()[:60]))
        self.bad |= rows

    def overrule(self, rows: np.ndarray, reason: str) -> None:
        self._reasons[rows] = reason
        self.bad |= rows

    def column(self) -> pa.Array:
        return pa.array(self._reasons, TEXT) if self.bad.any() else pa.nulls(len(self.bad), TEXT)


def plainly_spelled(raw: pa.Table, settings: Settings, *, is_stream: bool) -> pa.Table:
    """With times and weights as plain numbers or ISO 8601. One that can be read in two ways is a problem."""
    problems, columns = _Problems(raw["problem"].combine_chunks()), {}
    for name in ("ts", "weight"):
        text = written = _blank_as_null(raw[name].combine_chunks())
        if numbers.are_plain(text) and settings.decimal != "," and settings.date_order != "ymd":
            continue
        if name == "ts":
            text, doubtful = dates.iso_dates(text, settings.date_order, is_whole=not is_stream)
            problems.note(doubtful, "ts {} " + dates.DOUBT, written)
        columns[name], doubtful = numbers.plain_numbers(text, settings.decimal, is_whole=not is_stream)
        problems.note(doubtful, name + " {} " + numbers.DOUBT, written)
    if not columns:
        return raw
    return raw_table(len(raw), {name: raw[name] for name in RAW.names} | columns | {"problem": problems.column()})


def checked(
    raw: pa.Table, settings: Settings, clock: Clock | None, *, is_stream: bool, is_query: bool = False
) -> tuple[pa.Table, Clock | None]:
    """Events (`CHECKED`) and the clock after them. Pairs to score (`is_query`) may lie in the future."""
    raw = plainly_spelled(raw, settings, is_stream=is_stream)
    given = {name: _blank_as_null(raw[name].combine_chunks()) for name in RAW_FIELDS if raw[name].null_count < len(raw)}
    text = dict.fromkeys(RAW_FIELDS, pa.nulls(len(raw), TEXT)) | given
    is_edge = flags(text["attrs"].is_null())
    problems = _Problems(raw["problem"].combine_chunks())
    meanings = {"add": "add", "delete": "delete"} | settings.ops
    op = pa.array(meanings.values()).take(pc.index_in(pc.utf8_lower(text["op"]), pa.array(meanings, TEXT)))
    is_delete = flags(pc.equal(op, "delete"))
    problems.overrule(flags(pc.equal(op, "skip")), SKIPPED)  # such a record need not name any nodes
    problems.note(~is_edge & flags(text["src"].is_null()), "node is missing")
    problems.note(~is_edge & is_delete, "a node event cannot delete; set an attribute to null to remove it")
    problems.note(~is_edge & is_query, "it is a node event, not a pair")
    if settings.bipartite:
        problems.note(~is_edge & flags(text["src_kind"].is_null()), "kind is missing, which is src or dst here")
    for name in ("src", "dst"):
        problems.note(flags(text[name].is_null()), f"{name} is missing")
    for name in ("src", "dst", "id", "src_kind", "dst_kind"):
        too_long = flags(pc.greater(pc.utf8_length(text[name]), MAX_ID_LENGTH))
        problems.note(too_long, f"{name} is longer than {MAX_ID_LENGTH:,} characters")
    problems.note(
        flags(text["op"].is_valid()) & flags(op.is_null()), "op {} is neither add nor delete (see --ops)", text["op"]
    )

    weight, is_number = np.ones(len(raw)), matches(text["weight"], NUMBER)
    weight[is_number] = text["weight"].filter(is_number).cast(pa.float64()).to_numpy()
    unusable = flags(text["weight"].is_valid()) & ~(is_number & np.isfinite(weight))
    problems.note(unusable, "weight {} is not a finite number", text["weight"])
    if settings.weighted:
        problems.note((weight < 0) & ~is_delete, "weight {} is negative, and walks are weighted", text["weight"])

    ts_given = flags(text["ts"].is_valid())
    if ts_given.any() and not is_stream and not is_query:
        problems.note(~ts_given & is_edge, "ts is missing, though other rows have one")
    ticks, timed, clock = _times(text["ts"], raw["arrived"].combine_chunks(), is_edge, clock, problems)
    if clock and clock.dated and not is_query:
        future = timed & (ticks > latest_credible_ticks())
        problems.note(future & ts_given, "ts {} is more than a day in the future", text["ts"])
        problems.note(future, "the record's time is more than a day in the future")

    for name, default in BIPARTITE_KINDS.items():
        text[name] = text[name].fill_null(default) if settings.bipartite else text[name]
    columns = {
        **text,
        **{name: raw[name] for name in ("raw", "partition", "position", "arrived")},
        "ts": pa.array(ticks, mask=~timed),
        "ts_given": ts_given,
        "is_delete": is_delete | ~is_edge,
        "weight": weight,
        "problem": problems.column(),
    }
    if problems.bad.any() and not is_stream:
        fields = pc.utf8_rtrim(joined_rows(raw, ","), ",").cast(pa.large_binary())
        columns["raw"] = pc.coalesce(raw["raw"], pc.if_else(problems.bad, fields, None))
    return pa.table({name: columns[name] for name in CHECKED.names}, schema=CHECKED), clock


def _times(
    text: pa.Array, arrived: pa.Array, is_edge: np.ndarray, clock: Clock | None, problems: _Problems
) -> tuple[np.ndarray, np.ndarray, Clock | None]:
    """Ticks, which rows have them, and the clock. Records already known to be bad get no say in it."""
    text = pc.if_else(problems.bad, None, text) if problems.bad.any() else text
    times = read_times(text, clock)
    for rows, fault in times.faults:
        problems.note(rows, "ts {} " + fault, text)
    timed = flags(text.is_valid()) & ~problems.bad

    # A node event without a time holds from the newest event on, and must not move or settle the clock.
    by_arrival = is_edge & ~timed & ~problems.bad & flags(arrived.is_valid())
    clock = times.clock
    if clock is None and (is_edge & ~problems.bad).any():
        clock = Clock(dated=bool(by_arrival.any()))
    if clock and clock.dated:
        times.ticks[by_arrival] = arrived.filter(by_arrival).to_numpy()
        timed |= by_arrival
    return times.ticks, timed, clock


def _blank_as_null(text: pa.Array) -> pa.Array:
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def are_bad(records: pa.Table) -> np.ndarray:
    """Tombstones and skipped operations are no events, and yet nothing is wrong with them."""
    problems = records["problem"]
    return flags(pc.and_(pc.not_equal(problems, TOMBSTONE), pc.not_equal(problems, SKIPPED)))


def refuse_bad(records: pa.Table, place: str, advice: str = "") -> None:
    """Stop at the first bad record. `place` is what a position counts, as in "edges.csv, line"."""
    bad = records.filter(are_bad(records))
    if len(bad):
        others = f" ({len(bad):,} bad rows in all)" if len(bad) > 1 else ""
        raise InputError(f"{place} {bad['position'][0]}: {bad['problem'][0]}{others}{advice}")


def time_order(records: pa.Table) -> pa.Array:
    """Row numbers by time. Equal times keep their order."""
    return pc.array_sort_indices(records["ts"].combine_chunks(), null_placement="at_start")

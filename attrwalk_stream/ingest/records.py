"""Validates raw records and converts them to events. Every reader's records pass through `checked` once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.numbers import finite_numbers
from attrwalk_stream.formats.raw import (
    ORIGIN,
    RAW_FIELDS,
    SKIPPED,
    TEXT,
    TOMBSTONE,
    Problems,
    blank_as_null,
    flags,
    joined_rows,
    whole,
    with_columns,
)
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.graph.events import ADD, DELETE, SET
from attrwalk_stream.ingest.clock import Clock, latest_credible_ticks, read_times
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.settings import Settings

CHECKED = pa.schema(
    [
        *((name, TEXT) for name in ("src", "dst", "src_kind", "dst_kind", "id", "attrs", "type")),
        ("ts", pa.int64()),  # ticks; null means just after the newest event
        ("ts_given", pa.bool_()),
        ("is_delete", pa.bool_()),
        ("weight", pa.float64()),
        *ORIGIN,
    ]
)
MISSING_TS = "ts is missing, though other rows have one"
MAX_ID_LENGTH = 1_024
KIND_FIELDS = ("src_kind", "dst_kind")


def stream_events(raw: pa.Table, settings: Settings, clock: Clock | None) -> tuple[pa.Table, Clock | None]:
    """Normalise the spelling of a stream's raw records, then validate them with `checked`."""
    return checked(plainly_spelled(raw, settings, is_stream=True), settings, clock, is_stream=True)


def checked(
    raw: pa.Table, settings: Settings, clock: Clock | None, *, is_stream: bool, is_query: bool = False
) -> tuple[pa.Table, Clock | None]:
    """Validate a `RAW` table that has been through `plainly_spelled`. Returns `CHECKED` records and the new clock.

    Pairs to score (`is_query`) may lie in the future.
    """
    given = {name: blank_as_null(whole(raw[name])) for name in RAW_FIELDS if raw[name].null_count < len(raw)}
    fields = dict.fromkeys(RAW_FIELDS, pa.nulls(len(raw), TEXT)) | given
    is_edge = flags(fields["attrs"].is_null())
    problems = Problems(whole(raw["problem"]))
    meanings = {"add": "add", "delete": "delete"} | settings.ops
    op, is_delete = fields["op"], np.zeros(len(raw), bool)
    if "op" in given:
        op = pa.array(meanings.values()).take(pc.index_in(pc.utf8_lower(op), pa.array(meanings, TEXT)))
        is_delete = flags(pc.equal(op, "delete"))
        problems.overrule(flags(pc.equal(op, "skip")), SKIPPED)  # such a record need not name any nodes
    problems.note(~is_edge & flags(fields["src"].is_null()), "node is missing")
    problems.note(~is_edge & is_delete, "a node event cannot delete; set an attribute to null to remove it")
    problems.note(~is_edge & is_query, "it is a node event, not a pair")
    if settings.bipartite:
        kinds = " or ".join(settings.kind_names)
        problems.note(~is_edge & flags(fields["src_kind"].is_null()), f"kind is missing, which is {kinds} here")
    for name in ("src", "dst"):
        problems.note(flags(fields[name].is_null()), f"{name} is missing")
    for name in ("src", "dst", "id", "src_kind", "dst_kind"):
        if name in given and pc.binary_length(given[name]).fill_null(0).to_numpy().max() > MAX_ID_LENGTH:
            too_long = flags(pc.greater(pc.utf8_length(given[name]), MAX_ID_LENGTH))
            problems.note(too_long, f"{name} is longer than {MAX_ID_LENGTH:,} characters")
    problems.note(
        flags(fields["op"].is_valid()) & flags(op.is_null()),
        "op {} is neither add nor delete (see --ops)",
        fields["op"],
    )

    is_number, numbers = finite_numbers(fields["weight"])
    weight, unusable = np.where(is_number, numbers, 1.0), flags(fields["weight"].is_valid()) & ~is_number
    problems.note(unusable, "weight {} is not a finite number", fields["weight"])
    if settings.weighted:
        problems.note((weight < 0) & ~is_delete, "weight {} is negative, and walks are weighted", fields["weight"])

    ts_given = flags(fields["ts"].is_valid())
    if ts_given.any() and not is_stream and not is_query:
        problems.note(~ts_given & is_edge, MISSING_TS)
    ticks, timed, clock = _times(fields["ts"], whole(raw["arrived"]), is_edge, clock, problems)
    if clock and clock.dated and not is_query:
        future = timed & (ticks > latest_credible_ticks())
        problems.note(future & ts_given, "ts {} is more than a day in the future", fields["ts"])
        problems.note(future, "the record's time is more than a day in the future")

    for name, default in zip(KIND_FIELDS, settings.kind_names, strict=True):
        fields[name] = fields[name].fill_null(default) if settings.bipartite else fields[name]
    if "type" in given:
        is_usable = is_edge & ~is_delete & flags(pc.less_equal(pc.utf8_length(given["type"]), MAX_ID_LENGTH))
        fields["type"] = blank_as_null(pc.utf8_trim_whitespace(pc.if_else(is_usable, given["type"], None)))
    columns = {
        **fields,
        **{name: raw[name] for name, _ in ORIGIN},
        "ts": pa.array(ticks, mask=~timed),
        "ts_given": ts_given,
        "is_delete": is_delete,
        "weight": weight,
        "problem": problems.column(),
    }
    if problems.bad.any() and not is_stream:
        fields = pc.utf8_rtrim(joined_rows(raw, ","), ",").cast(pa.large_binary())
        columns["raw"] = pc.coalesce(raw["raw"], pc.if_else(problems.bad, fields, None))
    return pa.table({name: columns[name] for name in CHECKED.names}, schema=CHECKED), clock


def _times(
    given: pa.Array, arrived: pa.Array, is_edge: np.ndarray, clock: Clock | None, problems: Problems
) -> tuple[np.ndarray, np.ndarray, Clock | None]:
    """Return the ticks, which rows have a time, and the clock. Records known to be bad do not affect the clock."""
    given = pc.if_else(problems.bad, None, given) if problems.bad.any() else given
    times = read_times(given, clock)
    for rows, fault in times.faults:
        problems.note(rows, "ts {} " + fault, given)
    timed = flags(given.is_valid()) & ~problems.bad

    # A node event without a time takes the newest event's time, and must not advance time or determine the clock.
    by_arrival = is_edge & ~timed & ~problems.bad & flags(arrived.is_valid())
    clock = times.clock
    if clock is None and (is_edge & ~problems.bad).any():
        clock = Clock(dated=bool(by_arrival.any()))
    if clock and clock.dated:
        times.ticks[by_arrival] = arrived.filter(by_arrival).to_numpy()
        timed |= by_arrival
    return times.ticks, timed, clock


def are_bad(records: pa.Table) -> np.ndarray:
    """Flag the bad records. Tombstones and skipped operations are not events, but do not count as bad."""
    problems = records["problem"]
    return flags(pc.and_(pc.not_equal(problems, TOMBSTONE), pc.not_equal(problems, SKIPPED)))


def with_problem(records: pa.Table, rows: np.ndarray, reason: str) -> pa.Table:
    """Return the records with a problem for those of the flagged `rows` that have none yet."""
    if not rows.any():
        return records
    return with_columns(
        records, problem=pc.coalesce(records["problem"], pc.if_else(rows, pa.scalar(reason, TEXT), None))
    )


def refuse_bad(records: pa.Table, place: str, advice: str = "", count: int = 0) -> None:
    """Raise `InputError` for the first bad record. `place` precedes its position, as in "edges.csv, line"."""
    bad = records.filter(are_bad(records))
    if len(bad):
        count = count or len(bad)
        others = f" ({count:,} bad rows in all)" if count > 1 else ""
        raise InputError(f"{place} {bad['position'][0]}: {bad['problem'][0]}{others}{advice}")


def operations(records: pa.Table) -> np.ndarray:
    """Return what each record does: `ADD`, `DELETE` or `SET`."""
    is_node_event, is_delete = flags(records["attrs"].is_valid()), flags(records["is_delete"])
    return np.select([is_node_event, is_delete], [SET, DELETE], ADD).astype(np.uint8)


def ticks_of(records: pa.Table) -> np.ndarray:
    """Return the records' times, with `NEVER` where there is none."""
    return (records["ts"].fill_null(NEVER) if records["ts"].null_count else records["ts"]).to_numpy()


def time_order(records: pa.Table) -> np.ndarray:
    """Return the row numbers in order of time.

    Rows with equal times keep their order. Where the whole table is newest first, that order is from the end.
    """
    ts = ticks_of(records)
    timed = ts[ts != NEVER]
    if len(timed) > 1 and timed[0] > timed[-1] and (timed[1:] <= timed[:-1]).all():
        return len(ts) - 1 - np.argsort(ts[::-1], kind="stable")
    return np.argsort(ts, kind="stable")

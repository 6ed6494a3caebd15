"""The last check before the log: drops duplicates, and holds back events that would make the stream's time jump."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from attrwalk_stream.errors import SourceError
from attrwalk_stream.formats.epochs import PLAUSIBLE_DATES
from attrwalk_stream.formats.raw import TEXT, TOMBSTONE, flags
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import CHECKED, SKIPPED, are_bad
from attrwalk_stream.numeric.arrays import NEVER, Rows
from attrwalk_stream.numeric.hash_index import ABSENT, KeyIndex, KeyTable, slot_of
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide

ACCEPTED, DUPLICATE, LONE, HELD, TOO_OLD = range(5)
MOST_HELD = 2
LATEST = np.iinfo(np.int64).max
REASONS = {
    LONE: "ts is more than a window ahead of the events before and after it",
    TOO_OLD: "ts is past the retention, so its id cannot be checked for a duplicate",
}
HORIZON = np.dtype([(name, np.int64) for name in ("every", "retention", "accepted", "newest", "ts")])
"""The retention horizon: logged events and seen ids up to `ts` may be dropped.

It advances once per `every` accepted events, never by the wall clock.
"""
RECENT_RECORDS, ENOUGH_TO_JUDGE, NEARLY_ALL = 1_000, 20, 0.95
ENOUGH_AT_THE_END = 5


class Arrivals(NamedTuple):
    ts: np.ndarray  # NEVER where there is none; filled in as events are accepted
    is_edge: np.ndarray
    has_id: np.ndarray
    fingerprints: np.ndarray  # [event, 2]: 128 bits
    in_stream: np.ndarray
    repeats_last: np.ndarray  # the same pair and time as the event before it
    verdicts: np.ndarray


class Seen(NamedTuple):
    table: KeyTable  # of the fingerprints' first halves
    second_halves: np.ndarray
    size: np.ndarray  # [1]
    horizon: np.ndarray  # [1] of HORIZON


@kernel
def _accept(arrivals: Arrivals, seen: Seen, event: int) -> None:
    arrivals.verdicts[event], horizon = ACCEPTED, seen.horizon[0]
    horizon.accepted, horizon.newest = horizon.accepted + 1, max(horizon.newest, arrivals.ts[event])
    if horizon.retention and horizon.accepted % horizon.every == 0:
        horizon.ts = max(horizon.ts, max(horizon.newest, NEVER + horizon.retention) - horizon.retention)
    if arrivals.has_id[event]:
        slot = slot_of(seen.table, arrivals.fingerprints[event, 0])
        if seen.table.slots[slot] == ABSENT:
            seen.table.slots[slot] = number = seen.size[0]
            seen.table.keys[number] = arrivals.fingerprints[event, 0]
            seen.second_halves[number] = arrivals.fingerprints[event, 1]
            seen.size[0] += 1


@kernel
def _is_duplicate(arrivals: Arrivals, seen: Seen, event: int, held_from: int) -> bool:
    if not arrivals.has_id[event]:
        return False
    first, second = arrivals.fingerprints[event, 0], arrivals.fingerprints[event, 1]
    for held in range(held_from, event):
        is_same = arrivals.fingerprints[held, 0] == first and arrivals.fingerprints[held, 1] == second
        if is_same and arrivals.verdicts[held] == HELD:
            return True
    number = seen.table.slots[slot_of(seen.table, first)]
    return number != ABSENT and seen.second_halves[number] == second


@kernel
def _settle(arrivals: Arrivals, seen: Seen, start: int, stop: int, credible: int, window: int, newest: int) -> int:
    """Accept the held events that are at most a window after the `credible` time, and reject the others as `LONE`.

    Only events from `start` up to `stop` are considered. Returns the newest accepted time.
    """
    for held in range(start, stop):
        if arrivals.verdicts[held] == HELD and arrivals.ts[held] - window > credible:
            arrivals.verdicts[held] = LONE
        elif arrivals.verdicts[held] == HELD:
            _accept(arrivals, seen, held)
            newest = max(newest, arrivals.ts[held])
    return newest


@kernel
def _judge(arrivals: Arrivals, seen: Seen, newest: int, window: int, unit: int, is_last: bool) -> None:
    """Write each event's verdict to `arrivals.verdicts`, and fill in missing timestamps.

    An event more than a window ahead of the newest time is held until a later event either confirms it, by coming
    within a window of it, or shows it to be an outlier by staying behind. In a stream so sparse that every event is
    such a jump, `MOST_HELD` further jumps confirm the first.
    """
    arrivals, seen = borrowed((arrivals, seen))
    ts, held_from = arrivals.ts, wide(0)
    for event in range(len(ts)):
        if arrivals.has_id[event] and NEVER < ts[event] <= seen.horizon[0].ts:
            arrivals.verdicts[event] = TOO_OLD
            continue
        if _is_duplicate(arrivals, seen, event, held_from):
            arrivals.verdicts[event] = DUPLICATE
            continue
        jumps = window > 0 and arrivals.in_stream[event] and ts[event] != NEVER
        jumps = jumps and (newest == NEVER or ts[event] - window > newest)
        waiting, is_confirmation = 0, False
        for held in range(held_from, event if jumps else 0):
            if arrivals.verdicts[held] == HELD and not arrivals.repeats_last[held]:
                waiting += 1
                is_confirmation |= abs(float(ts[held]) - float(ts[event])) <= window
        if jumps and (arrivals.repeats_last[event] or not is_confirmation):
            arrivals.verdicts[event] = HELD
            if waiting >= MOST_HELD and not arrivals.repeats_last[event]:
                stop = held_from + 1
                while arrivals.verdicts[stop] != HELD or arrivals.repeats_last[stop]:
                    stop += 1
                newest, held_from = _settle(arrivals, seen, held_from, stop, ts[event], window, newest), stop
            while arrivals.verdicts[held_from] != HELD:
                held_from += 1
            continue
        credible = ts[event] if ts[event] != NEVER else newest if newest != NEVER else LATEST
        newest, held_from = _settle(arrivals, seen, held_from, event, credible, window, newest), event + 1
        if ts[event] == NEVER and not arrivals.is_edge[event]:
            ts[event] = newest
        elif ts[event] == NEVER:  # count 1, 2, 3; among real dates add one tick, so as not to run ahead
            ts[event] = unit if newest == NEVER else newest + (unit if newest < PLAUSIBLE_DATES[0] else 1)
        _accept(arrivals, seen, event)
        newest = max(newest, ts[event])
    if is_last and newest == NEVER and held_from < len(ts):  # safe: a first event cannot expire any edge
        _settle(arrivals, seen, held_from, held_from + 1, LATEST, window, newest)


def _repeats_last(records: pa.Table) -> np.ndarray:
    """Flag each record that has the same pair and time as the one before it.

    It may be a resend without an id, so it must not confirm the original's timestamp.
    """
    repeats = np.zeros(len(records), bool)
    if len(records) > 1:
        same = [flags(pc.equal(records[name][1:], records[name][:-1])) for name in ("src", "dst", "ts")]
        repeats[1:] = np.logical_and.reduce(same)
    return repeats


def fingerprints_of(records: pa.Table) -> np.ndarray:
    """Hash each record that has an id to 128 bits. The hashes are stored, so their input must never change."""
    fingerprints, has_id = np.zeros((len(records), 2), np.int64), flags(records["id"].is_valid())
    if has_id.any():
        named = records.filter(has_id)
        columns = [named[name] for name in ("id", "src", "dst", "src_kind", "dst_kind")]
        columns.append(pc.or_(named["is_delete"], named["attrs"].is_valid()))
        columns.append(pc.if_else(named["ts_given"], named["ts"], None))  # a resend's arrival time differs
        identities = map(msgspec.msgpack.encode, zip(*(column.to_pylist() for column in columns), strict=True))
        digests = b"".join(map(xxhash.xxh3_128_digest, identities))
        fingerprints[has_id] = np.frombuffer(digests, "<i8").reshape(-1, 2)
    return fingerprints


@dataclass(frozen=True)
class Admitted:
    events: pa.Table  # CHECKED, each with its time
    fingerprints: np.ndarray
    rejected: pa.Table  # CHECKED, each with its problem
    duplicates: int
    tombstones: int
    skipped: int
    horizon: int


class Admission:
    def __init__(self, fingerprints: np.ndarray, held: pa.Table) -> None:
        """Resume from the fingerprints in the log and the held events that await confirmation."""
        self.held = held
        self._recent_problems: deque[str | None] = deque(maxlen=RECENT_RECORDS)
        self.remember_only(fingerprints)

    def remember_only(self, fingerprints: np.ndarray) -> None:
        self._seen, self._second_halves = KeyIndex(), Rows(np.int64)
        numbers = self._seen.intern(np.ascontiguousarray(fingerprints[:, 0]))
        self._second_halves.grow_to(len(self._seen))
        self._second_halves.array[numbers[::-1]] = fingerprints[::-1, 1]

    def require_mostly_good(self, batch: Batch, store_is_empty: bool) -> None:
        """Raise `SourceError` if nearly all recent records are bad, which usually means that a setting is wrong."""
        problems = batch.records["problem"]
        problems = problems.filter(are_bad(batch.records) | flags(problems.is_null()))
        self._recent_problems.extend(problems[-RECENT_RECORDS:].to_pylist())
        found = Counter(filter(None, self._recent_problems))
        records = max(len(problems), len(self._recent_problems))
        bad = max(len(problems) - problems.null_count, found.total())
        enough = records >= ENOUGH_TO_JUDGE or (batch.is_last and (store_is_empty or records >= ENOUGH_AT_THE_END))
        if found and enough and bad >= NEARLY_ALL * records:
            raise SourceError(
                f"nearly every record from {batch.source} is bad: {found.most_common(1)[0][0]}; "
                "correct the settings, or go on with --skip-bad"
            )

    def admit(self, batch: Batch, clock: Clock, window: int, horizon: np.ndarray) -> Admitted:
        problems = batch.records["problem"]
        records = pa.concat_tables([self.held, batch.records.filter(problems.is_null())]).combine_chunks()
        has_id = flags(records["id"].is_valid()).copy()
        arrivals = Arrivals(
            ts=records["ts"].fill_null(NEVER).to_numpy().copy(),
            is_edge=flags(records["attrs"].is_null()).copy(),
            has_id=has_id,
            fingerprints=fingerprints_of(records),
            in_stream=(np.arange(len(records)) < len(self.held)) | batch.is_stream,
            repeats_last=_repeats_last(records),
            verdicts=np.empty(len(records), np.uint8),
        )
        count = np.array([self._seen.make_room(int(has_id.sum()))])
        self._second_halves.grow_to(len(self._seen))
        seen = Seen(self._seen.table, self._second_halves.array, count, horizon)
        _judge(arrivals, seen, int(horizon["newest"][0]), window, clock.ticks_per_number, batch.is_last)
        self._seen.keys.truncate(count[0])

        records = records.set_column(CHECKED.get_field_index("ts"), "ts", pa.array(arrivals.ts))
        self.held = records.filter(arrivals.verdicts == HELD)
        refused = np.isin(arrivals.verdicts, list(REASONS))
        reasons = pa.array([REASONS[verdict] for verdict in arrivals.verdicts[refused].tolist()], TEXT)
        rejected = records.filter(refused).set_column(CHECKED.get_field_index("problem"), "problem", reasons)
        accepted = arrivals.verdicts == ACCEPTED
        return Admitted(
            events=records if accepted.all() else records.filter(accepted),
            fingerprints=arrivals.fingerprints[accepted],
            rejected=pa.concat_tables([batch.records.filter(are_bad(batch.records)), rejected]),
            duplicates=int((arrivals.verdicts == DUPLICATE).sum()),
            tombstones=int(flags(pc.equal(problems, TOMBSTONE)).sum()),
            skipped=int(flags(pc.equal(problems, SKIPPED)).sum()),
            horizon=int(horizon["ts"][0]),
        )

"""The last check before the log. Each good record becomes an event, a duplicate or a dead letter, or it waits."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.epochs import PLAUSIBLE_DATES
from attrwalk_stream.formats.raw import SKIPPED, TEXT, TOMBSTONE, flags, with_columns
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.fingerprints import Seen, SeenIds, fingerprints_of, is_seen, remember
from attrwalk_stream.ingest.records import are_bad
from attrwalk_stream.ingest.watermark import (
    ACCEPT,
    HOLD,
    TOO_FAR_AHEAD,
    TOO_FAR_BEHIND,
    WAIT,
    Ballot,
    Limits,
    new_state,
    saved_state,
    take_in,
    vote,
)
from attrwalk_stream.ingest.wrong_times import AHEAD, BEHIND, PAST_RETENTION, with_other_units_refused
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.kernels import borrowed, kernel

DUPLICATE, TOO_OLD = 5, 6
"""The verdicts beside the outcomes of a vote."""
REASONS = {TOO_FAR_AHEAD: AHEAD, TOO_FAR_BEHIND: BEHIND, TOO_OLD: PAST_RETENTION}
PAUSE_SECONDS = 1.0
"""How long an event waits for votes while its stream has no backlog."""
HORIZON = np.dtype([(name, np.int64) for name in ("every", "retention", "accepted", "ts")])
"""The retention horizon: logged events and seen ids up to `ts` may be dropped.

It advances once per `every` accepted events, never by the wall clock.
"""


class Arrivals(NamedTuple):
    has_id: np.ndarray
    fingerprints: np.ndarray  # [record, 2]: 128 bits
    is_resend: np.ndarray  # of an earlier one of these records
    is_streamed: np.ndarray  # files and tables were checked as a whole, and need no vote
    needs_the_log: np.ndarray  # only the log can tell whether it is a repeat
    verdicts: np.ndarray
    watermarks: np.ndarray  # just after each accepted event
    is_late: np.ndarray


@kernel
def _is_duplicate(arrivals: Arrivals, seen: Seen, event: int) -> bool:
    return arrivals.has_id[event] and is_seen(seen, arrivals.fingerprints[event, 0], arrivals.fingerprints[event, 1])


@kernel
def _admit(
    ballot: Ballot, arrivals: Arrivals, seen: Seen, states: np.ndarray, horizons: np.ndarray, limits: Limits, unit: int
) -> None:
    """Write each record's verdict, and fill in missing times."""
    ballot, arrivals, seen, states, horizons = borrowed((ballot, arrivals, seen, states, horizons))
    ts, state, horizon = ballot.ts, states[0], horizons[0]
    for event in range(len(ts)):
        ballot.may_vote[event] &= not _is_duplicate(arrivals, seen, event)
    for event in range(len(ts)):
        if arrivals.needs_the_log[event] and NEVER < ts[event] <= horizon.ts:
            verdict = TOO_OLD
        elif arrivals.is_resend[event] or _is_duplicate(arrivals, seen, event):
            verdict = DUPLICATE
        elif ts[event] != NEVER:
            verdict = vote(ballot, event, state, limits) if arrivals.is_streamed[event] else ACCEPT
        elif ballot.is_edge[event]:  # count 1, 2, 3; among real dates add one tick, so as not to run ahead
            verdict = ACCEPT
            ts[event] = unit if state.ts == NEVER else state.ts + (unit if state.ts < PLAUSIBLE_DATES[0] else 1)
        else:
            verdict, ts[event] = ACCEPT, state.ts
        if verdict == WAIT:
            return
        arrivals.verdicts[event] = verdict
        if verdict == ACCEPT:
            arrivals.is_late[event] = take_in(state, ts[event], ballot.has_own_time[event], limits)
            arrivals.watermarks[event] = state.ts
            if arrivals.has_id[event]:
                remember(seen, arrivals.fingerprints[event, 0], arrivals.fingerprints[event, 1])
            horizon.accepted += 1
            if horizon.retention and horizon.accepted % horizon.every == 0:
                horizon.ts = max(horizon.ts, max(state.ts, NEVER + horizon.retention) - horizon.retention)


def _are_resends(fingerprints: np.ndarray, has_id: np.ndarray) -> np.ndarray:
    """Flag the records whose id and content an earlier one of them has."""
    named, are_resends = np.flatnonzero(has_id), has_id.copy()
    if len(named):
        are_resends[named] = pd.DataFrame(fingerprints[named]).duplicated()
    return are_resends


def _may_vote(records: pa.Table) -> np.ndarray:
    """Flag the records that have a time, and do not repeat the one before, as a resend without an id would."""
    may_vote = flags(pc.greater(records["ts"], NEVER)).copy()
    if len(records) > 1:
        same = [flags(pc.equal(records[name][1:], records[name][:-1])) for name in ("src", "dst", "ts")]
        may_vote[1:] &= ~np.logical_and.reduce(same)
    return may_vote


@dataclass(frozen=True)
class Admitted:
    events: pa.Table  # CHECKED, each with its time
    fingerprints: np.ndarray
    watermarks: np.ndarray
    is_late: np.ndarray
    rejected: pa.Table  # CHECKED, each with its problem
    duplicates: int
    tombstones: int
    skipped: int
    horizon: int
    watermark_state: dict[str, Any]


class Admission:
    def __init__(self, fingerprints: np.ndarray, held: pa.Table, watermark_state: dict[str, Any]) -> None:
        """Resume from the fingerprints in the log, the records that wait for votes, and the saved watermark."""
        self.held, self.seen = held, SeenIds(fingerprints)
        self._state = new_state(watermark_state)
        self._waiting_since = time.monotonic() if len(held) else None

    @property
    def watermark(self) -> int:
        return int(self._state["ts"][0])

    @property
    def furthest_behind(self) -> int:
        """The furthest that a recent event was behind the watermark."""
        return int(self._state["behind"].max())

    def pauses_at(self, batch: Batch) -> bool:
        """Whether the votes so far must do, because no more records are coming for now."""
        has_waited = self._waiting_since is not None and time.monotonic() - self._waiting_since > PAUSE_SECONDS
        return batch.is_last or (has_waited and not batch.lag)

    def admit(self, batch: Batch, clock: Clock, window: int, horizon: np.ndarray) -> Admitted:
        incoming = with_other_units_refused(batch.records, clock, self.watermark) if batch.is_stream else batch.records
        problems = incoming["problem"]
        good = incoming.filter(problems.is_null()) if problems.null_count < len(incoming) else incoming
        records = pa.concat_tables([self.held, good]).combine_chunks()
        count, has_id = len(records), flags(records["id"].is_valid()).copy()
        fingerprints, is_new = fingerprints_of(records), np.arange(count) >= len(self.held)
        arrivals = Arrivals(
            has_id=has_id,
            fingerprints=fingerprints,
            is_resend=_are_resends(fingerprints, has_id),
            is_streamed=~is_new | batch.is_stream,
            needs_the_log=has_id | (is_new & (batch.occurrences is not None)),
            verdicts=np.full(count, WAIT, np.uint8),
            watermarks=np.empty(count, np.int64),
            is_late=np.empty(count, bool),
        )
        ballot = Ballot(
            ts=records["ts"].fill_null(NEVER).to_numpy().copy(),
            has_own_time=flags(records["ts_given"]).copy(),
            is_edge=flags(records["attrs"].is_null()).copy(),
            may_vote=_may_vote(records) & ~arrivals.is_resend,
            is_pause=self.pauses_at(batch),
        )
        seen = self.seen.with_room_for(int(has_id.sum()))
        _admit(ballot, arrivals, seen, self._state, horizon, Limits.of(clock, window), clock.ticks_per_number)
        self.seen.trim(seen)

        verdicts, records = arrivals.verdicts, with_columns(records, ts=pa.array(ballot.ts))
        self._hold(records, verdicts)
        refused, accepted = np.isin(verdicts, list(REASONS)), verdicts == ACCEPT
        reasons = pa.array([REASONS[verdict] for verdict in verdicts[refused].tolist()], TEXT)
        rejected = [incoming.filter(are_bad(incoming)), with_columns(records.filter(refused), problem=reasons)]
        return Admitted(
            events=records if accepted.all() else records.filter(accepted),
            fingerprints=arrivals.fingerprints[accepted],
            watermarks=arrivals.watermarks[accepted],
            is_late=arrivals.is_late[accepted],
            rejected=pa.concat_tables(rejected),
            duplicates=int((verdicts == DUPLICATE).sum()),
            tombstones=int(flags(pc.equal(problems, TOMBSTONE)).sum()),
            skipped=int(flags(pc.equal(problems, SKIPPED)).sum()),
            horizon=int(horizon["ts"][0]),
            watermark_state=saved_state(self._state),
        )

    def _hold(self, records: pa.Table, verdicts: np.ndarray) -> None:
        self.held = records.filter(np.isin(verdicts, [WAIT, HOLD]))
        if WAIT not in verdicts:
            self._waiting_since = None
        elif self._waiting_since is None or verdicts[0] not in (WAIT, HOLD):
            self._waiting_since = time.monotonic()

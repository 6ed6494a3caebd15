"""The watermark: the time that a stream's recent events agree on. Edges expire by it, and lateness is measured from it.

An ordinary step forward moves it at once. An unusually long step is a *jump*, and the events that arrive after it vote:
those near its time support it, and those that stay near the watermark oppose it. So no lone event moves the watermark,
and a real jump needs no setting. Every decision follows from the order of arrival alone, except at a *pause*, when the
source has nothing more to give and the votes so far must do.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.ingest.clock import MAX_TICKS, Clock
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.kernels import kernel

FOLLOW, IGNORE, WAIT, HOLD, TOO_FAR_AHEAD, TOO_FAR_BEHIND = range(6)
"""What becomes of an event.

FOLLOW: it is accepted, and the watermark moves to its time.
IGNORE: it is accepted, and the watermark stays.
WAIT: it and all later records wait for more votes.
HOLD: it waits for votes beyond this pause, and later records go on.
TOO_FAR_*: it is a bad record.
"""
SKEW_SECONDS, DELAY_SECONDS, WRONG_YEAR_SECONDS = 60, 3_600, 300 * 86_400
FEW, MOST_VOTES, OPPONENTS, LONGEST_WAIT = 8, 1_000, 4, 4_096
"""A jump needs as many supporters as the stream has had events, from `FEW` to `MOST_VOTES`, and is given up after
`OPPONENTS` that are a third of the votes. Only the next `LONGEST_WAIT` records are asked."""
UNUSUAL = 8
"""With nobody to vote, a step is trusted up to this multiple of the longest recent one."""
STEPS_REMEMBERED, RECENT_EVENTS = 256, 1_000

STATE = np.dtype(
    [
        ("ts", np.int64),  # the watermark
        ("events", np.int64),
        ("steps", np.int64),  # how often it has moved
        ("longest_step", np.int64),  # among the recent ones; it fades
        ("has_own_times", np.int64),  # the event that last moved it had a `ts`, and not only Kafka's time
        ("was_late", np.int64),  # the last event
        # The latest events, if they were all ahead with nobody to vote: the earliest of their times, and their number.
        ("unconfirmed_ts", np.int64),
        ("unconfirmed", np.int64),
        # The last jump: where it started, the events that have agreed with it, and the run of those that have not.
        ("jumped_from", np.int64),
        ("agreeing", np.int64),
        ("disagreeing", np.int64),
        # The furthest that an event was behind, in this and the previous run of `RECENT_EVENTS`.
        ("behind", np.int64, 2),
        ("disorder", np.int64, 2),  # the same without the late events
    ]
)


class Limits(NamedTuple):
    """Lengths of time, in ticks."""

    window: int  # 0 without one
    skew: int  # between producers' clocks; a step up to this is ordinary
    delay: int  # an event up to this far behind is not late
    wrong_year: int

    @staticmethod
    def of(clock: Clock, window: int) -> Limits:
        second = clock.ticks_per_second
        wrong_year = WRONG_YEAR_SECONDS * second if clock.dated else int(MAX_TICKS)
        return Limits(window, SKEW_SECONDS * second * clock.dated, DELAY_SECONDS * second, wrong_year)


class Ballot(NamedTuple):
    """The records that await a decision, in order of arrival."""

    ts: np.ndarray
    has_own_time: np.ndarray
    is_edge: np.ndarray
    may_vote: np.ndarray  # it has a time, and is no copy of another record
    may_be_refused: np.ndarray  # it comes from a stream; files and tables were checked as a whole
    is_pause: bool
    latest_at_pause: int  # few votes confirm no jump beyond this time


def new_state(saved: dict[str, Any]) -> np.ndarray:
    """Return the `STATE` that `saved_state` described. A field that it lacks starts as in a new stream."""
    state = np.zeros(1, STATE)
    for name, value in ({"ts": NEVER, "jumped_from": NEVER} | saved).items():
        state[name] = value
    return state


def saved_state(state: np.ndarray) -> dict[str, Any]:
    return {name: state[name][0].tolist() for name in STATE.names or ()}


@kernel
def _between(earlier: int, later: int) -> float:
    """Return the ticks from one time to another, which may not fit an integer."""
    return np.inf if earlier == NEVER else float(later) - float(earlier)


@kernel
def _lateness_limit(state: Any, limits: Limits) -> float:
    limit = max(float(limits.delay), UNUSUAL * float(state.longest_step))
    return min(limit, float(max(limits.window, limits.skew))) if limits.window else limit


@kernel
def _move(state: Any, ts: int, limits: Limits) -> None:
    if state.ts != NEVER:
        step, usual = _between(state.ts, ts), max(state.longest_step, limits.skew)
        # One long gap must not make the next wrong time look ordinary.
        step = min(step, UNUSUAL * float(usual)) if state.steps else step
        faded = state.longest_step - state.longest_step // STEPS_REMEMBERED
        state.longest_step, state.steps = max(faded, int(min(step, MAX_TICKS))), state.steps + 1
    state.ts, state.unconfirmed = ts, 0


@kernel
def _is_ordinary(step: float, state: Any, limits: Limits) -> bool:
    usual = float(max(state.longest_step, limits.skew))
    return step <= (min(usual, limits.window / UNUSUAL) if limits.window else usual)


@kernel
def _count_votes(ballot: Ballot, event: int, supporting: float, opposing: float, needed: int) -> tuple[int, int, bool]:
    """Return the supporters and opponents of a jump, and whether the last to vote supported it.

    Supporters have a time from `supporting` on. Opponents are earlier, but not before `opposing`.
    """
    supporters, opponents, ends_in_support = 0, 0, False
    for voter in range(event + 1, min(len(ballot.ts), event + 1 + LONGEST_WAIT)):
        if ballot.may_vote[voter] and ballot.ts[voter] >= min(opposing, supporting):
            ends_in_support = ballot.ts[voter] >= supporting
            supporters, opponents = supporters + ends_in_support, opponents + (not ends_in_support)
            if supporters >= needed or (opponents >= OPPONENTS and 2 * opponents > supporters + 1):
                break
    return supporters, opponents, ends_in_support


@kernel
def _must_decide(ballot: Ballot, event: int) -> bool:
    return ballot.is_pause or len(ballot.ts) - event > LONGEST_WAIT


@kernel
def _judge_jump(ballot: Ballot, event: int, state: Any, limits: Limits) -> int:
    ts, step = ballot.ts[event], _between(state.ts, ballot.ts[event])
    reach = float(max(limits.window, limits.skew) if limits.window else limits.delay)
    empties_the_window = limits.window > 0 and step > reach and ballot.may_be_refused[event]
    refusal = TOO_FAR_AHEAD if empties_the_window else IGNORE

    needed = min(max(state.events, FEW), MOST_VOTES)
    supporting, opposing = ts - min(step / 2, reach), state.ts - _lateness_limit(state, limits)
    supporters, opponents, ends_in_support = _count_votes(ballot, event, supporting, opposing, needed)
    is_outvoted = 2 * opponents > supporters + 1
    if supporters >= needed:
        return FOLLOW
    if opponents >= OPPONENTS and is_outvoted:
        return refusal
    if not _must_decide(ballot, event):
        return WAIT
    if opponents and (is_outvoted or not ends_in_support):
        return refusal

    # Kafka's own times say little about a stream whose events bring theirs.
    witnesses = 1 if ballot.has_own_time[event] or not state.has_own_times else FEW
    if state.ts == NEVER or (supporters >= witnesses and ts <= ballot.latest_at_pause):
        return FOLLOW
    if empties_the_window:
        return HOLD
    # An earlier event that was ahead is a witness too, unless this one may be its copy.
    earlier = min(state.unconfirmed_ts, ts)
    if state.unconfirmed >= (FEW if state.unconfirmed_ts == ts else witnesses) and ts <= ballot.latest_at_pause:
        _note_jump(state)
        _move(state, earlier, limits)
    if state.steps < FEW or _between(state.ts, ts) <= max(UNUSUAL * float(state.longest_step), float(limits.skew)):
        return FOLLOW
    state.unconfirmed_ts, state.unconfirmed = earlier if state.unconfirmed else ts, state.unconfirmed + 1
    return IGNORE


@kernel
def _judge_wrong_year(ballot: Ballot, event: int, state: Any, limits: Limits) -> int:
    """Tell a lone event from the distant past, whose edge would never be live, from the start of an old backlog."""
    present, past, distant = 0, 0, state.ts - float(limits.window)
    for voter in range(event + 1, min(len(ballot.ts), event + 1 + LONGEST_WAIT)):
        present += ballot.may_vote[voter] and ballot.ts[voter] > distant
        past += ballot.may_vote[voter] and ballot.ts[voter] <= distant
        if present == OPPONENTS or past == OPPONENTS:
            break
    if max(present, past) < OPPONENTS and not _must_decide(ballot, event):
        return WAIT
    return TOO_FAR_BEHIND if present > past else IGNORE


@kernel
def _note_jump(state: Any) -> None:
    state.jumped_from, state.agreeing, state.disagreeing = state.ts, 0, 0


@kernel
def judge(ballot: Ballot, event: int, state: Any, limits: Limits) -> int:
    """Decide what becomes of an event that has a time."""
    step = _between(state.ts, ballot.ts[event])
    if step <= 0:
        is_suspect = limits.window > 0 and -step > max(limits.window, limits.wrong_year) and not state.was_late
        if is_suspect and ballot.may_be_refused[event] and ballot.is_edge[event]:
            return _judge_wrong_year(ballot, event, state, limits)
        state.unconfirmed = 0
        return FOLLOW if ballot.ts[event] > state.ts else IGNORE  # floats do not tell the last nanoseconds apart
    if _is_ordinary(step, state, limits):
        return FOLLOW
    decision = _judge_jump(ballot, event, state, limits)
    if decision == FOLLOW and _between(state.ts, ballot.ts[event]) > _lateness_limit(state, limits):
        _note_jump(state)
    return decision


@kernel
def note(ts: int, decision: int, has_own_time: bool, state: Any, limits: Limits) -> bool:
    """Take in an accepted event, and move the watermark if that is the decision. Returns whether the event is late."""
    if decision == FOLLOW and ts > state.ts:
        _move(state, ts, limits)
        state.has_own_times = has_own_time
    if state.events % RECENT_EVENTS == 0:
        state.behind[1], state.disorder[1] = state.behind[0], state.disorder[0]
        state.behind[0] = state.disorder[0] = 0
    state.events += 1

    behind, limit = _between(ts, state.ts) if NEVER < ts < state.ts else 0.0, _lateness_limit(state, limits)
    state.was_late = behind > limit
    state.behind[0] = max(state.behind[0], int(min(behind, MAX_TICKS)))
    if not state.was_late:
        state.disorder[0] = max(state.disorder[0], int(min(behind, MAX_TICKS)))
        state.agreeing, state.disagreeing = state.agreeing + 1, 0
    elif not limits.window and state.agreeing < MOST_VOTES and ts >= state.jumped_from - limit:
        # The stream goes on from where it was, so the jump was wrong. Under a window it cannot be taken back.
        state.disagreeing += 1
        if state.disagreeing > max(state.agreeing, FEW):
            state.ts, state.agreeing = max(state.jumped_from, ts), MOST_VOTES
    return state.was_late > 0

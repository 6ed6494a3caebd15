"""The watermark: the time that a stream's recent events agree on. Edges expire by it, and lateness is measured from it.

An ordinary step forward moves it at once. An unusually long step is a *jump*, which moves it only once a run of
events is ahead. So no lone event moves it, and a real jump needs no setting. It follows from the accepted events and
their order alone, however they were cut into batches.

Under a window, an event of a stream that is further ahead than the window is long is not accepted until the records
after it have voted on it. That is `vote`, which is the only place that looks ahead.
"""

import time
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.ingest.clock import MAX_TICKS, Clock
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.kernels import kernel

ACCEPT, WAIT, HOLD, TOO_FAR_AHEAD, TOO_FAR_BEHIND = range(5)
"""The outcomes of a vote. With WAIT all later records wait too, and with HOLD they go on."""
SKEW_SECONDS, DELAY_SECONDS, WRONG_YEAR_SECONDS = 60, 3_600, 180 * 86_400
YOUNG_UNTIL, EVENTS_PER_WITNESS, MOST_WITNESSES = 20, 10, 200
"""A jump is confirmed by a run of events that is a tenth of the stream so far: from two to `FEW`, or to
`MOST_WITNESSES` where it looks like a wrong year or leads into the future."""
FEW, MOST_VOTES, OPPONENTS, LONGEST_WAIT = 8, 1_000, 4, 4_096
"""A vote is won with as many supporters as the stream has had events, from `FEW` to `MOST_VOTES`, and lost with
`OPPONENTS` that are a third of the votes. Only the next `LONGEST_WAIT` records are asked."""
UNUSUAL = 8
"""As a multiple of the longest recent step."""
STEPS_REMEMBERED, RECENT_EVENTS = 256, 1_000

STATE = np.dtype(
    [
        ("ts", np.int64),  # the watermark
        ("events", np.int64),
        ("steps", np.int64),  # how often it has moved
        ("longest_step", np.int64),  # among the recent ones; it fades
        ("has_own_times", np.int64),  # the event that last moved it had a `ts`, and not only Kafka's time
        ("was_late", np.int64),  # the last event
        # The latest events, if they all jumped: the time of the last, and their number.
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
    skew: int  # between producers' clocks
    delay: int  # an event up to this far behind is not late
    wrong_year: int
    future: int  # a time, not a length: the wall clock's, give or take the skew

    @staticmethod
    def of(clock: Clock, window: int) -> Limits:
        second = clock.ticks_per_second
        if not clock.dated:
            return Limits(window, 0, DELAY_SECONDS * second, int(MAX_TICKS), int(MAX_TICKS))
        skew = SKEW_SECONDS * second
        return Limits(window, skew, DELAY_SECONDS * second, WRONG_YEAR_SECONDS * second, time.time_ns() + skew)


class Ballot(NamedTuple):
    """The records that await a decision, in order of arrival."""

    ts: np.ndarray
    has_own_time: np.ndarray
    is_edge: np.ndarray
    may_vote: np.ndarray  # it has a time, and is no copy of another record
    is_pause: bool  # no more records are coming for now, so the votes so far must do


def new_state(saved: dict[str, Any]) -> np.ndarray:
    """Return the `STATE` that `saved_state` described. A field that it lacks starts as in a new stream."""
    state = np.zeros(1, STATE)
    for name, value in ({"ts": NEVER, "jumped_from": NEVER} | saved).items():
        state[name] = value
    return state


def saved_state(state: np.ndarray) -> dict[str, Any]:
    return {name: state[name][0].tolist() for name in STATE.names or ()}


def earliest_scored(saved: dict[str, Any], moment: int, clock: Clock) -> int:
    """Return the earliest time at which a user may score a pair, given the time of the history's latest moment.

    A producer whose clock is slow may ask about its present. In a sorted stream no later event can reach the score.
    """
    [state] = new_state(saved)
    if disorder := int(state["disorder"].max()):
        return int(state["ts"]) - min(disorder, SKEW_SECONDS * clock.ticks_per_second)
    if state["unconfirmed"] == 1 and state["unconfirmed_ts"] == moment:
        return int(state["ts"]) + 1  # the history can leave out one moment that ran ahead
    return max(moment, int(state["unconfirmed_ts" if state["unconfirmed"] else "ts"]))


@kernel
def _between(earlier: int, later: int) -> float:
    """Return the ticks from one time to another, which may not fit an integer."""
    return np.inf if earlier == NEVER else float(later) - float(earlier)


@kernel
def _lateness_limit(state: Any, limits: Limits) -> float:
    limit = max(float(limits.delay), UNUSUAL * float(state.longest_step))
    return min(limit, float(max(limits.window, limits.skew))) if limits.window else limit


@kernel
def _is_ordinary(step: float, state: Any, limits: Limits) -> bool:
    is_young = state.events < YOUNG_UNTIL and state.steps < FEW  # too young to know what is unusual
    if is_young and step <= (limits.wrong_year if limits.window else limits.delay):
        return True
    longest, skew = float(state.longest_step), float(limits.skew)
    # Under a window, a step that is a small part of it is trusted further, so that a sorted stream expires on time.
    harmless = min(max(UNUSUAL * longest, skew), limits.window / UNUSUAL) if limits.window else skew
    return step <= max(2 * longest, harmless)


@kernel
def _move(state: Any, ts: int, limits: Limits) -> None:
    step = _between(state.ts, ts)
    if step > _lateness_limit(state, limits):
        state.jumped_from, state.agreeing, state.disagreeing = state.ts, 0, 0
    if state.ts != NEVER:
        # One long gap must not make the next wrong time look ordinary.
        step = min(step, UNUSUAL * float(max(state.longest_step, limits.skew))) if state.steps else step
        faded = state.longest_step - state.longest_step // STEPS_REMEMBERED
        state.longest_step, state.steps = max(faded, int(min(step, MAX_TICKS))), state.steps + 1
    state.ts, state.unconfirmed = ts, 0


@kernel
def _is_suspect(state: Any, ts: int, limits: Limits) -> bool:
    return ts > limits.future or _between(state.ts, ts) >= limits.wrong_year


@kernel
def _step_forward(state: Any, ts: int, limits: Limits) -> None:
    if state.unconfirmed and not _is_ordinary(_between(state.ts, ts), state, limits):
        agreed = min(state.unconfirmed_ts, ts)  # the last of the run may itself be wrong
        most = MOST_WITNESSES if _is_suspect(state, agreed, limits) else FEW
        if state.unconfirmed + 1 >= min(state.events // EVENTS_PER_WITNESS, most):
            _move(state, agreed, limits)
    if ts == state.ts:
        return
    if state.ts == NEVER or _is_ordinary(_between(state.ts, ts), state, limits):
        _move(state, ts, limits)
    else:
        state.unconfirmed_ts, state.unconfirmed = ts, state.unconfirmed + 1


@kernel
def _doubt_last_jump(state: Any, ts: int, limits: Limits) -> None:
    """Take a jump back if the stream goes on from where it was.

    Under a window an older file must not bring expired edges back, so only a jump with little support is.
    """
    may_go_back = state.agreeing <= (MOST_VOTES - 1 if not limits.window else 1 if state.jumped_from == NEVER else FEW)
    if may_go_back and ts >= state.jumped_from - _lateness_limit(state, limits):
        state.disagreeing += 1
        if state.disagreeing > max(state.agreeing, FEW):
            state.ts, state.agreeing = max(state.jumped_from, ts), MOST_VOTES


@kernel
def take_in(state: Any, ts: int, has_own_time: bool, limits: Limits) -> bool:
    """Update the watermark for an accepted event. Returns whether the event is late."""
    if ts > state.ts:
        _step_forward(state, ts, limits)
        state.has_own_times = has_own_time if state.ts == ts else state.has_own_times
    if state.events % RECENT_EVENTS == 0:
        state.behind[1], state.disorder[1] = state.behind[0], state.disorder[0]
        state.behind[0] = state.disorder[0] = 0
    state.events += 1

    behind = min(_between(ts, state.ts), MAX_TICKS) if NEVER < ts < state.ts else 0.0
    state.was_late = behind > _lateness_limit(state, limits)
    state.behind[0] = max(state.behind[0], int(behind))
    if state.was_late:
        _doubt_last_jump(state, ts, limits)
    else:
        state.disorder[0] = max(state.disorder[0], int(behind))
        state.agreeing, state.disagreeing = state.agreeing + 1, 0
        state.unconfirmed *= ts > state.ts or not has_own_time
    return state.was_late > 0


@kernel
def _must_decide(ballot: Ballot, event: int) -> bool:
    return ballot.is_pause or len(ballot.ts) - event > LONGEST_WAIT


@kernel
def _vote_on_jump(ballot: Ballot, event: int, state: Any, limits: Limits, reach: float) -> int:
    """Records near the event's time or beyond it support it. Those that stay behind oppose it, unless they are late."""
    ts, needed = ballot.ts[event], min(max(state.events, FEW), MOST_VOTES)
    supporting, opposing = ts - min(_between(state.ts, ts) / 2, reach), state.ts - _lateness_limit(state, limits)
    if state.unconfirmed and state.unconfirmed_ts >= supporting:  # the event before it has won a vote for this time
        return ACCEPT
    supporters, opponents, ends_in_support = 0, 0, True
    for voter in range(event + 1, min(len(ballot.ts), event + 1 + LONGEST_WAIT)):
        if ballot.may_vote[voter] and ballot.ts[voter] >= opposing:
            ends_in_support = ballot.ts[voter] >= supporting
            supporters, opponents = supporters + ends_in_support, opponents + (not ends_in_support)
            if supporters >= needed:
                return ACCEPT
            if opponents >= OPPONENTS and 2 * opponents > supporters + 1:
                return TOO_FAR_AHEAD
    if not _must_decide(ballot, event):
        return WAIT
    if 2 * opponents > supporters + ends_in_support:
        return TOO_FAR_AHEAD
    # Kafka's own times say little about a stream whose events bring theirs.
    is_doubtful = _is_suspect(state, ts, limits) or (state.has_own_times and not ballot.has_own_time[event])
    return ACCEPT if state.ts == NEVER or supporters >= (FEW if is_doubtful or not ends_in_support else 1) else HOLD


@kernel
def _vote_on_wrong_year(ballot: Ballot, event: int, state: Any, limits: Limits) -> int:
    """Tell a lone event from the distant past, whose edge would never be live, from the start of an old backlog."""
    present, past, distant = 0, 0, state.ts - float(limits.window)
    for voter in range(event + 1, min(len(ballot.ts), event + 1 + LONGEST_WAIT)):
        present += ballot.may_vote[voter] and ballot.ts[voter] > distant
        past += ballot.may_vote[voter] and ballot.ts[voter] <= distant
        if max(present, past) == OPPONENTS:
            break
    if max(present, past) < OPPONENTS and not _must_decide(ballot, event):
        return WAIT
    return TOO_FAR_BEHIND if present > past else ACCEPT


@kernel
def vote(ballot: Ballot, event: int, state: Any, limits: Limits) -> int:
    """Decide whether to accept an event of a stream. Only a time that could cost edges is put to a vote."""
    if not limits.window:
        return ACCEPT
    step, reach = _between(state.ts, ballot.ts[event]), float(max(limits.window, limits.skew))
    if step > reach:
        return _vote_on_jump(ballot, event, state, limits, reach)
    if -step > max(reach, float(limits.wrong_year)) and ballot.is_edge[event] and not state.was_late:
        return _vote_on_wrong_year(ballot, event, state, limits)
    return ACCEPT


@kernel
def take_in_all(states: np.ndarray, ts: np.ndarray, limits: Limits) -> None:
    for event in range(len(ts)):
        take_in(states[0], ts[event], True, limits)

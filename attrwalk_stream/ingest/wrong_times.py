"""Finds the times that are plainly wrong: in another unit than the rest, or far from the rest of their file."""

import numpy as np
import pyarrow as pa

from attrwalk_stream.formats.epochs import PLAUSIBLE_DATES, plausible_unit
from attrwalk_stream.formats.raw import TEXT, Problems, flags, with_columns
from attrwalk_stream.ingest.clock import Clock, in_another_unit
from attrwalk_stream.ingest.records import ticks_of, with_problem
from attrwalk_stream.ingest.watermark import FEW, MOST_VOTES, Limits
from attrwalk_stream.numeric.arrays import NEVER

AHEAD = "ts is more than a window ahead of the events before and after it"
BEHIND = "ts is half a year or more behind the events before and after it"
PAST_RETENTION = "ts is past the retention, so the event cannot be checked for a duplicate"
EXTREME_ROWS = 8_192
"""So many rows are judged at each end of a file's time."""
UNUSUAL_GAP = 3
"""As a multiple of the longest gap among the times before it."""
LONE_ROWS, LONE_SHARE = 3, 1_000
"""Up to three rows, or one in a thousand, are too few to be a period of their own."""


def with_other_units_refused(records: pa.Table, clock: Clock | None, watermark: int) -> pa.Table:
    """Give a problem to each record that lands in 1970 among real dates, and would be a date in a coarser unit."""
    ts = ticks_of(records)
    present = watermark if watermark > NEVER else ts.max(initial=NEVER)
    early = np.flatnonzero((ts > 0) & (ts < PLAUSIBLE_DATES[0]))
    if not clock or not clock.unit or present < PLAUSIBLE_DATES[0] or not len(early):
        return records
    problems, numbers = Problems(records["problem"].combine_chunks()), ts // clock.ticks_per_number
    units = np.array([plausible_unit(number) for number in numbers[early].tolist()])
    for unit in set(units.tolist()) - {None}:
        rows = np.isin(np.arange(len(ts)), early[units == unit])
        problems.note(rows, "ts {} " + in_another_unit(unit, clock.unit), pa.array(numbers).cast(TEXT))
    return with_columns(records, problem=problems.column())


def with_wrong_times_refused(records: pa.Table, clock: Clock | None, window: str | None, watermark: int) -> pa.Table:
    """Give a problem to each row of a whole table, in its own order, whose time would cost edges."""
    records = with_other_units_refused(records, clock, watermark)
    if window:
        (extremes := ExtremeTimes()).add(records)
        for reason, rows in extremes.wrong_rows(clock, window, watermark).items():
            records = with_problem(records, np.isin(np.arange(len(records)), rows), reason)
    return records


class ExtremeTimes:
    """The earliest and the latest rows of a file, in its order. They are all that it takes to find its wrong times."""

    def __init__(self) -> None:
        self._count = 0
        self._kept = np.zeros(0, [("row", np.int64), ("ts", np.int64), ("is_edge", np.bool_)])

    def add(self, records: pa.Table) -> None:
        rows = np.flatnonzero(flags(records["problem"].is_null()) & flags(records["ts"].is_valid()))
        columns = self._count + rows, records["ts"].take(rows).to_numpy(), flags(records["attrs"].is_null())[rows]
        both = np.concatenate([self._kept, np.rec.fromarrays(columns, self._kept.dtype)])
        self._kept = both[np.union1d(_highest(both["ts"]), _highest(-both["ts"]))]
        self._count += len(records)

    def wrong_rows(self, clock: Clock | None, window: str | None, watermark: int) -> dict[str, np.ndarray]:
        """Return the numbers of the rows whose times are wrong, by reason."""
        if not clock or not window:
            return {}
        limits, edges = Limits.of(clock, clock.window_ticks(window)), self._kept[self._kept["is_edge"]]
        latest, earliest = self._kept[_highest(self._kept["ts"])], edges[_highest(-edges["ts"])]
        return {
            AHEAD: latest["row"][_far_ahead(latest["ts"], limits, watermark)],
            BEHIND: earliest["row"][_far_behind(earliest["ts"], limits)],
        }


def _highest(values: np.ndarray) -> np.ndarray:
    """Return the places of the `EXTREME_ROWS` highest values, in ascending order."""
    return (
        np.sort(np.argpartition(values, -EXTREME_ROWS)[-EXTREME_ROWS:])
        if len(values) > EXTREME_ROWS
        else np.arange(len(values))
    )


def _far_ahead(ts: np.ndarray, limits: Limits, watermark: int) -> np.ndarray:
    """Flag the times that would empty the window, and that are a wrong year, or a spike in an ordered file."""
    reach = max(limits.window, limits.skew)
    for is_outlier, gap in _outliers(ts.astype(float), reach):
        are_lone, (before, after) = is_outlier.sum() <= max(LONE_ROWS, len(ts) // LONE_SHARE), _around(ts, is_outlier)
        # One delayed row from before a weekend must not put the rows after it in doubt.
        is_spike = are_lone and before > 0 and after >= 2 * is_outlier.sum()
        is_wrong = are_lone or after >= min(is_outlier.sum(), FEW) if gap >= limits.wrong_year else is_spike
        if is_wrong and ts[is_outlier].min() - float(reach) > watermark:
            return is_outlier
    return np.zeros(len(ts), bool)


def _far_behind(ts: np.ndarray, limits: Limits) -> np.ndarray:
    """Flag the times that are far before all others, though the file's order puts them among those."""
    for is_outlier, _ in _outliers(-ts.astype(float), max(limits.window, limits.wrong_year)):
        if _around(-ts, is_outlier)[1] >= min(is_outlier.sum(), FEW):
            return is_outlier
    return np.zeros(len(ts), bool)


def _outliers(ts: np.ndarray, reach: int) -> list[tuple[np.ndarray, float]]:
    """Return each minority of the times that lies beyond an unusual gap longer than `reach`, with that gap."""
    gaps = np.diff(ordered := np.sort(ts))
    found = []
    for at in np.flatnonzero(gaps > reach)[-MOST_VOTES:].tolist():
        earlier = gaps[:at][gaps[:at] > 0][-MOST_VOTES:]
        if 2 * (len(gaps) - at) < len(ts) and at and gaps[at] > UNUSUAL_GAP * earlier.max(initial=0):
            found.append((ts > ordered[at], float(gaps[at])))
    return found


def _around(ts: np.ndarray, is_outlier: np.ndarray) -> tuple[int, int]:
    """Return how many other rows come before and after the first outlier, reading the file in the direction of time.

    Both are zero if the file is not even roughly in order of time.
    """
    others = np.flatnonzero(~is_outlier)
    trend = np.corrcoef(others, ts[others].astype(float))[0, 1] if np.ptp(ts[others]) else 1.0
    if abs(trend) < 0.5:
        return 0, 0
    before = int(np.argmax(is_outlier if trend > 0 else is_outlier[::-1]))
    return before, len(others) - before

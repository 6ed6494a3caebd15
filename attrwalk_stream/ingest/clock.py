"""Parses and formats times. Internally a time is a whole number of *ticks*, so that comparisons are exact.

For times with a unit, ticks are nanoseconds since 1970. For plain numbers, a tick is one millionth.
"""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import REBUILD_ADVICE, InputError
from attrwalk_stream.formats.dates import ISO_DATE
from attrwalk_stream.formats.epochs import NANOSECONDS_IN, PLAUSIBLE_DATES, plausible_unit
from attrwalk_stream.formats.numbers import finite_numbers, matches
from attrwalk_stream.formats.raw import TEXT, flags
from attrwalk_stream.settings import TimeUnit, parse_window

TICKS_WITHOUT_UNIT = 10**6
MAX_TICKS = 9.2e18
FIRST_YEAR, YEAR_AFTER_LAST = np.datetime64("1679"), np.datetime64("2261")  # nanoseconds fit 64 bits
FIRST_EVENTS = 1_000
UNIT_NAMES = {"s": "seconds (s)", "ms": "milliseconds (ms)", "us": "microseconds (us)", "ns": "nanoseconds (ns)"}


@dataclass(frozen=True)
class Clock:
    dated: bool
    unit: TimeUnit | None = None  # of numeric times; None until a dated clock has seen a number

    @property
    def ticks_per_second(self) -> int:
        """Ticks in one second. Times without a unit count as seconds wherever only their scale matters."""
        return NANOSECONDS_IN["s"] if self.dated else TICKS_WITHOUT_UNIT

    @property
    def ticks_per_number(self) -> int:
        return NANOSECONDS_IN[self.unit] if self.unit else self.ticks_per_second

    def window_ticks(self, window: str) -> int:
        try:
            length, in_seconds = parse_window(window)
        except ValueError as error:
            raise InputError(str(error)) from None
        if in_seconds and not self.dated:
            raise InputError(
                f"the times are not dates, so a window of {window} needs --time-unit (s, ms, us or ns), "
                "or a plain number in the times' own unit, or --date-order ymd for dates such as 20260131, "
                "or --date-format serial for a spreadsheet's days"
            )
        if not in_seconds and self.dated and not self.unit:
            raise InputError(f"the times are dates, so the window needs a unit, such as {window}s or {window}d")
        ticks = length * (self.ticks_per_second if in_seconds else self.ticks_per_number)
        return max(1, min(int(ticks), int(MAX_TICKS)))

    def column(self, ticks: np.ndarray) -> pa.Array:
        """Return the times as users see them: UTC timestamps, or plain numbers."""
        return pa.array(ticks, pa.timestamp("ns", "UTC")) if self.dated else pa.array(ticks / TICKS_WITHOUT_UNIT)

    def json_column(self, ticks: np.ndarray) -> pa.Array:
        """Return the times as JSON holds them: ISO 8601 text, or plain numbers."""
        return pc.strftime(self.column(ticks), "%Y-%m-%dT%H:%M:%SZ") if self.dated else self.column(ticks)

    def text(self, ticks: int) -> str:
        return pd.Timestamp(ticks, tz="UTC").isoformat() if self.dated else f"{ticks / TICKS_WITHOUT_UNIT:.15g}"


def with_unit(clock: Clock | None, unit: TimeUnit | None) -> Clock | None:
    """Return a store's clock with the user's `time_unit` applied. Raises `InputError` if the two conflict."""
    if unit is None:
        return clock
    if clock in (None, Clock(True), Clock(True, unit)):
        return Clock(True, unit)
    remembered = clock.unit if clock and clock.unit else "none"
    raise InputError(f"this store's time_unit is {remembered} and cannot become {unit}; {REBUILD_ADVICE}")


def in_another_unit(its_unit: TimeUnit, usual_unit: TimeUnit | None) -> str:
    """Return the reason why a number is refused as a time."""
    return f"looks like {UNIT_NAMES[its_unit]}, but the other times are in {UNIT_NAMES[usual_unit or 's']}"


def latest_credible_ticks() -> int:
    return time.time_ns() + 86_400 * NANOSECONDS_IN["s"]


class Times(NamedTuple):
    ticks: np.ndarray
    clock: Clock | None
    faults: list[tuple[np.ndarray, str]]  # rows that could not be read, and why


def read_times(column: pa.Array, clock: Clock | None) -> Times:
    """Parse numbers, timestamps, or text that holds numbers or ISO 8601 dates.

    Whatever `clock` does not yet say (whether times are dates, and their unit) is inferred from these values.
    """
    is_number, numbers = finite_numbers(column)
    ticks, is_date, out_of_range = _dates(column, may_be_text=not is_number.all())
    unreadable = flags(column.is_valid()) & ~is_number & ~is_date & ~out_of_range
    faults = [(unreadable, "is neither a number nor a date such as 2026-01-31T14:30:00 (see --date-format)")]

    if clock is None and is_date.sum() > is_number.sum():
        clock = Clock(dated=True)
    if is_number.any() and clock in (None, Clock(dated=True)):
        unit = plausible_unit(float(np.median(numbers[is_number][:FIRST_EVENTS])))
        clock = Clock(True, unit) if unit else clock or Clock(dated=False)

    if clock == Clock(dated=False):
        faults.append((is_date, "is a date, but the other times are numbers without a unit; see --time-unit"))
    if clock == Clock(dated=True):
        faults.append((is_number, "is a number among dates, and its unit is unclear; see --time-unit"))
    elif clock and is_number.any():
        fits = is_number & (np.abs(numbers) < MAX_TICKS / clock.ticks_per_number)
        out_of_range |= is_number & ~fits
        for unit in NANOSECONDS_IN if clock.unit and not fits.all() else ():
            is_date_in_unit = np.digitize(numbers * NANOSECONDS_IN[unit], PLAUSIBLE_DATES) == 1
            faults.append((is_number & ~fits & is_date_in_unit, in_another_unit(unit, clock.unit)))
        ticks[fits] = _number_ticks(column.filter(fits), numbers[fits], clock.ticks_per_number)
    faults.append((out_of_range, "is out of range; is --time-unit right? Dates such as 20260131 need --date-order ymd"))
    return Times(ticks, clock, faults)


def _dates(column: pa.Array, may_be_text: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ticks of the rows that hold dates, which rows those are, and which dates are out of range."""
    ticks, (is_date, out_of_range) = np.zeros(len(column), np.int64), np.zeros((2, len(column)), bool)
    if pa.types.is_timestamp(column.type):
        is_date = flags(column.is_valid()).copy()
        dates = column.drop_null().to_numpy()
    elif column.type == TEXT and may_be_text and (is_date := matches(column, ISO_DATE).copy()).any():
        parsed = pd.to_datetime(column.filter(is_date).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        dates = parsed.dt.tz_localize(None).to_numpy()
    else:
        return ticks, is_date, out_of_range
    in_range = (dates >= FIRST_YEAR) & (dates < YEAR_AFTER_LAST)
    out_of_range[is_date] = ~np.isnat(dates) & ~in_range
    is_date[is_date] = in_range
    ticks[is_date] = dates[in_range].astype("M8[ns]").view(np.int64)
    return ticks, is_date, out_of_range


def _number_ticks(column: pa.Array, numbers: np.ndarray, scale: int) -> np.ndarray:
    if pa.types.is_integer(column.type):
        return column.to_numpy().astype(np.int64) * scale
    whole = np.floor(numbers)
    ticks = whole.astype(np.int64) * scale + np.rint((numbers - whole).round(6) * scale).astype(np.int64)
    if column.type == TEXT and np.abs(numbers).max(initial=0) > 2**53:  # nanoseconds have more digits than a float
        is_integer = matches(column, r"^-?\d+$")
        ticks[is_integer] = column.filter(is_integer).cast(pa.int64()).to_numpy() * scale
    return ticks

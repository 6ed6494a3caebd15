"""Time. Inside the product it is a whole number of *ticks*, so that comparisons are exact.

A tick is a nanosecond since 1970 where time has a unit, and a millionth where it has none.
"""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.settings import TimeUnit, parse_window
from attrwalk_stream.sources.numbers import NUMBER, matches

NANOSECONDS_IN: dict[TimeUnit, int] = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
TICKS_WITHOUT_UNIT = 10**6
MAX_TICKS = 9.2e18
PLAUSIBLE_DATES = (315_532_800 * 10**9, 4_102_444_800 * 10**9)  # 1980 to 2100
FIRST_EVENTS = 1_000
ISO_DATE = r"^\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Clock:
    dated: bool
    unit: TimeUnit | None = None  # of numbers; a dated clock that has seen only text has none yet

    @property
    def ticks_per_second(self) -> int:
        """Time without a unit is read as seconds wherever only its scale matters."""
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
                "or a plain number in the times' own unit, or --date-order ymd for dates such as 20260131"
            )
        if not in_seconds and self.dated and not self.unit:
            raise InputError(f"the times are dates, so the window needs a unit, such as {window}s or {window}d")
        ticks = length * (self.ticks_per_second if in_seconds else self.ticks_per_number)
        return max(1, min(int(ticks), int(MAX_TICKS)))

    def column(self, ticks: np.ndarray) -> pa.Array:
        """Times as users see them: UTC timestamps, or plain numbers."""
        return pa.array(ticks, pa.timestamp("ns", "UTC")) if self.dated else pa.array(ticks / TICKS_WITHOUT_UNIT)

    def text(self, ticks: int) -> str:
        return pd.Timestamp(ticks, tz="UTC").isoformat() if self.dated else f"{ticks / TICKS_WITHOUT_UNIT:.15g}"


def with_unit(clock: Clock | None, unit: TimeUnit | None) -> Clock | None:
    """A store's clock, given the user's `time_unit`."""
    if unit is None:
        return clock
    if clock in (None, Clock(True), Clock(True, unit)):
        return Clock(True, unit)
    remembered = clock.unit if clock and clock.unit else "none"
    raise InputError(f"this store's time_unit is {remembered} and cannot become {unit}: use a new store")


def latest_credible_ticks() -> int:
    return time.time_ns() + 86_400 * NANOSECONDS_IN["s"]


def is_plausible_date(number: float) -> bool:
    return _unit_of(number) is not None


def _unit_of(number: float) -> TimeUnit | None:
    earliest, latest = PLAUSIBLE_DATES
    return next((unit for unit, ticks in NANOSECONDS_IN.items() if earliest <= number * ticks < latest), None)


class Times(NamedTuple):
    ticks: np.ndarray
    clock: Clock | None
    faults: list[tuple[np.ndarray, str]]  # rows that could not be read, and why


def read_times(text: pa.Array, clock: Clock | None) -> Times:
    """Read numbers and ISO 8601 text. Whatever `clock` leaves open, these times settle."""
    ticks = np.zeros(len(text), np.int64)
    given = text.is_valid().to_numpy(zero_copy_only=False)
    is_number = matches(text, NUMBER)
    numbers = text.filter(is_number).cast(pa.float64()).to_numpy()
    is_date = np.zeros(len(text), bool) if is_number.all() else matches(text, ISO_DATE)
    out_of_range = np.zeros(len(text), bool)

    if is_date.any():
        dates = pd.to_datetime(text.filter(is_date).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        in_range = dates.dt.year.between(1679, 2260).to_numpy()
        out_of_range[is_date] = dates.notna().to_numpy() & ~in_range
        is_date[is_date] = in_range
        ticks[is_date] = dates[in_range].dt.as_unit("ns").astype("int64")
    faults = [
        (given & ~is_number & ~is_date & ~out_of_range, "is neither a number nor a date such as 2026-01-31T14:30:00")
    ]

    if clock is None and is_date.sum() > is_number.sum():
        clock = Clock(dated=True)
    if len(numbers) and clock in (None, Clock(dated=True)):
        unit = _unit_of(float(np.median(numbers[:FIRST_EVENTS])))
        clock = Clock(True, unit) if unit else clock or Clock(dated=False)

    if clock == Clock(dated=False):
        faults.append((is_date, "is a date, but the other times are numbers without a unit; see --time-unit"))
    if clock == Clock(dated=True):
        faults.append((is_number, "is a number among dates, and its unit is unclear; see --time-unit"))
    elif clock and len(numbers):
        fits = np.abs(numbers) < MAX_TICKS / clock.ticks_per_number
        out_of_range[is_number] = ~fits
        is_number[is_number] = fits
        ticks[is_number] = _number_ticks(text.filter(is_number), numbers[fits], clock.ticks_per_number)
    faults.append((out_of_range, "is out of range; is --time-unit right? Dates such as 20260131 need --date-order ymd"))
    return Times(ticks, clock, faults)


def _number_ticks(text: pa.Array, numbers: np.ndarray, scale: int) -> np.ndarray:
    whole = np.floor(numbers)
    ticks = whole.astype(np.int64) * scale + np.rint((numbers - whole).round(6) * scale).astype(np.int64)
    if np.abs(numbers).max(initial=0) > 2**53:  # nanoseconds have more digits than a float
        is_integer = matches(text, r"^-?\d+$")
        ticks[is_integer] = text.filter(is_integer).cast(pa.int64()).to_numpy() * scale
    return ticks

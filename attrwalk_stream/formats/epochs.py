"""Numbers that count time since 1970."""

from attrwalk_stream.settings import TimeUnit

NANOSECONDS_IN: dict[TimeUnit, int] = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
PLAUSIBLE_DATES = (315_532_800 * 10**9, 4_102_444_800 * 10**9)  # 1980 to 2100


def plausible_unit(number: float) -> TimeUnit | None:
    """Return the unit in which the number is a date between 1980 and 2100, if there is one."""
    earliest, latest = PLAUSIBLE_DATES
    return next((unit for unit, ticks in NANOSECONDS_IN.items() if earliest <= number * ticks < latest), None)

"""Dates as people and spreadsheets spell them, read by pandas with explicit formats."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.numbers import finite_numbers, matches
from attrwalk_stream.formats.raw import flags

SERIAL_DAYS = "serial"
"""The `date_format` of a spreadsheet's days since 30 December 1899."""
ISO_DATE = r"^\d{4}-\d\d-\d\d"
TIME_OF_DAY = (
    r"(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<offset>[+-]\d\d(?::?\d\d)?)(?: \([^)]*\))?)?"
)
DOUBT = "does not show which part is the day; say so with --date-order dmy, mdy or ymd"

_PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.*?)(?:(?: at |[-t:,_ ]+){TIME_OF_DAY}(?P<year> \d+)?)?$"
)
_PART = r"(\d{1,4}(st|nd|rd|th)?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_OPEN = r"^\d\d? \d\d? (\d\d|\d{4})$"
_NAMED = ("%Y %m %d", *(day.replace("%b", b) for day in ("%d %b %Y", "%b %d %Y", "%Y %b %d") for b in ("%b", "%B")))
_NAMED += tuple(day.replace("%Y", "%y") for day in _NAMED[1:5])
_DAYS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d", "%y %b %d")}
_CLOCKS = [
    f"{hour}:%M{rest}{half}"
    for hour, half in (("%H", ""), ("%I", "%p"), ("%H", "%p"))
    for rest in (":%S", "", ":%S.%f")
]


def is_written_date(text: str) -> bool:
    parts = re.match(_PARTS, " ".join(text.lower().split()))
    day = parts["day"] + (parts["year"] or "") if parts else ""
    return bool(re.match(ISO_DATE, text) or re.fullmatch(rf"{_PART}([-/., ] ?{_PART}){{2}}", day))


def by_format(text: pa.Array, formats: Iterable[str]) -> np.ndarray:
    """Return each text's UTC time by the first format that fits it, or NaT."""
    codes = text.fill_null("").dictionary_encode()
    distinct = codes.dictionary.to_pandas().replace(["now", "today"], "")  # pandas reads these under any format
    times = np.full(len(codes.dictionary), "NaT", "M8[us]")
    for form in formats:
        if form == SERIAL_DAYS:
            is_number, days = finite_numbers(pc.replace_substring(codes.dictionary, ",", "."))
            is_number &= np.abs(days) < 10**6
            times[is_number] = np.datetime64("1899-12-30") + np.rint(days[is_number] * 86_400_000).astype("m8[ms]")
        elif (left := np.isnat(times)).any():
            times[left] = pd.to_datetime(distinct[left], format=form, utc=True, errors="coerce").dt.tz_localize(None)
    return times[codes.indices.to_numpy()]


def _days_and_clocks(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split dates into `31 jan 2026` and `2:30pm+01:00`."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(text.cast(pa.string())), r"\pZ+", " ")
    day, time, half, offset, year = pc.extract_regex(spaced, _PARTS).flatten()
    day = pc.replace_substring_regex(pc.binary_join_element_wise(day, year, ""), r"(\d)(st|nd|rd|th)|(sep)t\b", r"\1\3")
    time = pc.if_else(pc.equal(time, ""), "0:00", pc.replace_substring(time, ",", "."))
    offset = pc.replace_substring_regex(offset, r"^(.\d\d)$", r"\1:00")
    clock = pc.binary_join_element_wise(time, pc.replace_substring_regex(half, "(.)", r"\1m"), offset, "")
    return pc.replace_substring_regex(day, "[-/., ]+", " "), clock


def order_shown(text: pa.Array) -> str | None:
    """Return the order that dates such as 13/02/2026 show, `mixed` if they show two, or None."""
    days = _days_and_clocks(text := text.drop_null().unique())[0]
    is_open = matches(days, _OPEN)
    numbers = [day.split() for day in days.filter(is_open).unique().to_pylist()]
    first, second, third = np.array(numbers, int).reshape(-1, 3).T
    if (third < 32).all() and len(set(first)) <= len(set(third)):  # 26/01/30 and 26/01/31: the year may come first
        return None
    if (second > 12).any():
        return "mixed" if (first > 12).any() else "mdy"
    return "dmy" if (first > 12).any() or matches(text, r"^\D*\d+\.")[is_open].all() else None


def spelled_dates(text: pa.Array, given: str | None, shown: Callable[[], str | None]) -> tuple[np.ndarray, np.ndarray]:
    """Return each text's UTC time or NaT, and the rows that stay in doubt. Only such rows ask for the order `shown`."""
    codes = text.fill_null("").dictionary_encode()
    days, clocks = _days_and_clocks(codes.dictionary)
    is_open = matches(days, _OPEN)
    order = given or (shown() if is_open.any() else None)
    times = by_format(days, [*_DAYS.get(order or "", _DAYS["dmy"]), *_NAMED])
    doubtful = is_open & (order not in _DAYS) & ((times != by_format(days, ["%m %d %Y"])) | np.isnat(times))
    times[doubtful] = "NaT"
    clocks = pc.if_else(np.isnat(times), None, clocks)
    since_midnight = by_format(clocks, [clock + zone for zone in ("", "%z") for clock in _CLOCKS])
    rows = codes.indices.to_numpy()
    return (times + (since_midnight - np.datetime64("1900-01-01")))[rows], doubtful[rows] & flags(text.is_valid())

"""Dates as people and spreadsheets spell them, rewritten as ISO 8601."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.numbers import matches
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.settings import DateOrder

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:letters]: month for month, name in enumerate(_MONTH_NAMES, 1) for letters in (3, 4, None)}
_WORD = rf"(?:{'|'.join(_MONTHS)})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = (
    rf"(?P<first>\d\d?|\d{{4}}|{_WORD})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    rf"(?P<second>\d\d?|{_WORD})(?:st|nd|rd|th)?[-/., ] ?(?P<third>\d\d?|\d{{4}})"
)
TIME_OF_DAY = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)
DATE = rf"(?i)^{_WEEKDAY}{_DAY}(?:(?:,? (?:at )?|[t:]){TIME_OF_DAY})?$"
ISO_DATE = r"^\d{4}-\d\d-\d\d"
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?$"
_YEAR_AFTER_THE_TIME = r"^(\w+ \w+ \d\d?) (\d\d:\d\d:\d\d.*) (\d{4})$"  # as `date` prints it
_COMPACT = r"^(\d{4})(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?)?$"
_LAST_YEAR_OF_THIS_CENTURY = 68  # as in strptime

DOUBT = "does not show which part is the day; say so with --date-order dmy, mdy or ymd"


def iso_dates(text: pa.Array, order: DateOrder | None, *, is_whole: bool) -> tuple[pa.Array, np.ndarray]:
    """The column with its dates rewritten, and the rows that stay in doubt.

    Only a column that `is_whole` can show its own order. On a stream, that would depend on where batches are cut.
    """
    doubtful = np.zeros(len(text), bool)
    if order == "ymd":
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6")
        text = pc.replace_substring_regex(text, " ?:+$", "")
    rows = np.flatnonzero(flags(text.is_valid()) & ~matches(text, _ISO))
    spaced = pc.replace_substring_regex(text.take(rows), r"\pZ+", " ")
    found = pc.extract_regex(pc.replace_substring_regex(spaced, _YEAR_AFTER_THE_TIME, r"\1 \3 \2"), DATE)
    rows = rows[flags(found.is_valid())]
    if not len(rows):
        return text, doubtful
    parts = pa.table(found.drop_null()).to_pandas().apply(lambda column: column.str.lower())
    first, second, third = (_numbers(parts[name]) for name in ("first", "second", "third"))

    is_year_first, is_month_first = (parts["first"].str.len() == 4) & (first > 12), parts["first"].isin(_MONTHS)
    is_open = ~is_year_first & ~is_month_first & ~parts["second"].isin(_MONTHS)
    order = order or (
        _order_shown(first[is_open], second[is_open], third[is_open], parts["mark"]) if is_whole else None
    )
    is_year_first |= (parts["third"].str.len() <= 2) & ~is_month_first & (order == "ymd")
    is_month_first |= is_open & ~is_year_first & (order == "mdy")
    is_doubtful = is_open & (order is None) & ((first != second) | (third < 100))
    year, day = first.where(is_year_first, third), third.where(is_year_first, second.where(is_month_first, first))
    month = first.where(is_month_first, second)
    is_date = ~is_doubtful & (is_year_first | (parts["third"].str.len() > 1)) & (month <= 12) & (day <= 31)

    year = year + (year < 100) * np.where(year > _LAST_YEAR_OF_THIS_CENTURY, 1900, 2000)
    written = _padded(year) + "-" + _padded(month) + "-" + _padded(day) + "T" + _time_of_day(parts)
    is_rewritten = np.zeros(len(text), bool)
    is_rewritten[rows], doubtful[rows] = is_date, is_doubtful
    rewritten = pa.array(written[is_date].to_numpy(), text.type)
    return pc.replace_with_mask(text, pa.array(is_rewritten), rewritten), doubtful


def _numbers(words: pd.Series) -> pd.Series:
    codes, distinct = words.factorize()
    return pd.Series(np.array([_MONTHS.get(word) or int(word or 0) for word in distinct])[codes], words.index)


def _padded(numbers: pd.Series) -> pd.Series:
    return numbers.astype("str").str.zfill(2)


def _order_shown(first: pd.Series, second: pd.Series, third: pd.Series, marks: pd.Series) -> DateOrder | None:
    if (third < 32).all() and first.nunique() <= third.nunique():  # 26/01/30 and 26/01/31: the year may come first
        return None
    is_day_first, is_month_first = (first > 12).any(), (second > 12).any()
    if is_day_first == is_month_first:
        return "dmy" if not is_day_first and (marks == ".").all() else None
    return "dmy" if is_day_first else "mdy"


def _time_of_day(parts: pd.DataFrame) -> pd.Series:
    hour = _numbers(parts["hour"])
    hour = hour.where((parts["half"] == "") | (hour > 12), hour % 12 + 12 * (parts["half"] == "p"))
    seconds = parts["seconds"].str.replace(",", ".").str.zfill(2)
    return _padded(hour) + ":" + parts["minute"].str.zfill(2) + ":" + seconds + parts["offset"]

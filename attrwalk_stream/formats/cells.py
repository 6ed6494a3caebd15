"""What one cell of a sample looks like, for telling headers from rows and times from ids."""

import re

from attrwalk_stream.formats.dates import DATE, ISO_DATE, TIME_OF_DAY
from attrwalk_stream.formats.epochs import plausible_unit
from attrwalk_stream.formats.numbers import NUMBER, WRITTEN_WITH


def is_time(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(WRITTEN_WITH[","], text)) or is_written_date(text)


def is_written_date(text: str) -> bool:
    return bool(re.match(ISO_DATE, text) or re.match(DATE, " ".join(text.split())))


def is_date(text: str) -> bool:
    """Written out, or as a plausible number since 1970."""
    number = text.replace(",", ".")
    return bool(plausible_unit(float(number))) if re.match(NUMBER, number) else is_written_date(text)


def is_time_of_day(text: str) -> bool:
    return bool(re.fullmatch(TIME_OF_DAY, text, re.IGNORECASE))


def day_of(text: str) -> str:
    """Spreadsheets may write a day as its midnight."""
    return re.sub(r"[T ]0?0:00(:00(\.0+)?)?$", "", text)

"""The batches that formats give, of a table's cells or of JSON objects, and what one cell looks like."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from attrwalk_stream.formats.dates import TIME_OF_DAY, is_written_date
from attrwalk_stream.formats.epochs import plausible_unit
from attrwalk_stream.formats.numbers import NUMBER, WRITTEN_WITH

SAMPLE_ROWS, ROWS_AT_ONCE = 1_000, 100_000


class Cells(NamedTuple):
    names: list[str] | None
    columns: Sequence[Any]  # Arrow arrays or pandas Series
    origin: dict[str, Any]  # `position`, and perhaps `problem` and `raw`
    layout: str | None = None  # in words, for text and workbooks, whose columns may also be named by position
    banner: str = ""  # a text's first line


class Objects(NamedTuple):
    """A batch of records that should each be a JSON object."""

    values: Sequence[bytes]
    positions: Sequence[int]
    is_stream: bool = False
    form: str = "JSON"  # the format that they were written in


def is_number(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(WRITTEN_WITH[","], text))


def is_time(text: str) -> bool:
    return is_number(text) or is_written_date(text)


def is_date(text: str) -> bool:
    """Written out, or as a plausible number since 1970."""
    number = text.replace(",", ".")
    return bool(plausible_unit(float(number))) if re.match(NUMBER, number) else is_written_date(text)


def is_time_of_day(text: str) -> bool:
    return bool(re.fullmatch(TIME_OF_DAY, text, re.IGNORECASE))

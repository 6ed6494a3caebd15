"""Numbers with a decimal comma, groups of thousands or a currency sign, rewritten plainly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.raw import TEXT, flags
from attrwalk_stream.settings import DecimalMark

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_BETWEEN_THOUSANDS: dict[DecimalMark, str] = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
WRITTEN_WITH = {
    mark: rf"^[+-]?([1-9]\d{{0,2}}({between}\d{{3}})+|\d+)([{mark}]\d+)?([eE][+-]?\d+)?$"
    for mark, between in _BETWEEN_THOUSANDS.items()
}
_CURRENCY = r"^([+-]?)\p{Sc}\pZ?|\pZ?\p{Sc}$"

DOUBT = "may be thousands or a fraction; name the decimal mark with --decimal , or --decimal ."


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


def are_plain(text: pa.Array) -> bool:
    return text.null_count == len(text) or matches(text, NUMBER).sum() == len(text) - text.null_count


def finite_numbers(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows of a numeric or text column hold a finite number, and each row's number or 0."""
    numbers = np.zeros(len(column))
    is_number = matches(column, NUMBER) if column.type == TEXT else flags(column.is_valid()) & is_numeric(column.type)
    if is_number.any():
        numbers[is_number] = column.filter(is_number).cast(pa.float64(), safe=False).to_numpy()
    return is_number & np.isfinite(numbers), numbers


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def plain_numbers(text: pa.Array, decimal: DecimalMark | None, *, is_whole: bool) -> tuple[pa.Array, np.ndarray]:
    """The column with its numbers rewritten, and the rows that stay in doubt.

    What 1,234 means is shown by the other values of a column that `is_whole`. Nothing against it, 1.234 is plain.
    """
    bare = pc.replace_substring_regex(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), _CURRENCY, r"\1")
    by_point, by_comma = (matches(bare, WRITTEN_WITH[mark]) for mark in _BETWEEN_THOUSANDS)
    is_open = by_point & by_comma & matches(bare, "[.,]")
    shows_point, shows_comma = (is_whole and only.any() for only in (by_point & ~by_comma, by_comma & ~by_point))
    doubtful = np.zeros(len(text), bool)
    if decimal is None and shows_point == shows_comma:
        doubtful = is_open & (matches(bare, ",") | shows_comma)
    by_point &= ~doubtful & ~(is_open & (decimal == "," or (decimal is None and shows_comma)))
    by_comma &= ~doubtful & ~by_point
    for mark, rows in zip(_BETWEEN_THOUSANDS, (by_point, by_comma), strict=True):
        digits = pc.replace_substring_regex(bare, _BETWEEN_THOUSANDS[mark], "")
        text = pc.if_else(rows, pc.replace_substring(digits, ",", "."), text)
    return text, doubtful

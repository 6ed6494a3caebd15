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
    return flags(text if text.null_count == len(text) else pc.match_substring_regex(text, pattern))


def finite_numbers(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows of a numeric or text column hold a finite number, and each row's number or 0."""
    if is_numeric(column.type) and not column.null_count:
        return np.isfinite(numbers := column.to_numpy().astype(float)), numbers
    if pa.types.is_decimal(column.type):  # through text, the same amount gives the same float in every format
        column = column.cast(TEXT)
    numbers = np.zeros(len(column))
    is_number = matches(column, NUMBER) if column.type == TEXT else flags(column.is_valid()) & is_numeric(column.type)
    if is_number.any():
        numbers[is_number] = column.filter(is_number).cast(pa.float64(), safe=False).to_numpy()
    return is_number & np.isfinite(numbers), numbers


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _readings(text: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return the text without currency signs, and which rows are numbers with a decimal point, and with a comma."""
    bare = pc.replace_substring_regex(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), _CURRENCY, r"\1")
    return bare, matches(bare, WRITTEN_WITH["."]), matches(bare, WRITTEN_WITH[","])


def mark_shown(text: pa.Array) -> str | None:
    """Return the decimal mark that numbers such as 2,50 show, `mixed` if they show both, or None."""
    _, by_point, by_comma = _readings(text.unique())
    shows_point, shows_comma = (by_point & ~by_comma).any(), (by_comma & ~by_point).any()
    return "mixed" if shows_point and shows_comma else "." if shows_point else "," if shows_comma else None


def plain_numbers(text: pa.Array, mark: str | None) -> tuple[pa.Array, np.ndarray]:
    """Return the column with its numbers rewritten, and the rows that stay in doubt. Without a mark, 1.234 is plain."""
    bare, by_point, by_comma = _readings(text)
    is_open = by_point & by_comma & matches(bare, "[.,]")
    doubtful = is_open & (matches(bare, ",") if mark is None else mark == "mixed")
    by_point &= ~doubtful & ~(is_open & (mark == ","))
    by_comma &= ~doubtful & ~by_point
    for between, rows in zip(_BETWEEN_THOUSANDS.values(), (by_point, by_comma), strict=True):
        text = pc.if_else(rows, pc.replace_substring(pc.replace_substring_regex(bare, between, ""), ",", "."), text)
    return text, doubtful

"""Converts a table's columns to raw fields. Ids become text, so the number 7 is `7`; times and weights stay typed."""

from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.numbers import is_numeric
from attrwalk_stream.formats.raw import TEXT, TYPED_FIELDS, Problems, flags, whole

type Column = list[Any] | pd.Series | pa.Array | pa.ChunkedArray

_PLAIN = (int, float, Decimal, UUID, np.integer, np.floating)


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def field_of(column: Column, field: str, problems: Problems, rows: np.ndarray | bool = True) -> pa.Array:
    """Return a column as that field of a `RAW` table. A value that is not usable is a problem, in the given `rows`."""
    array = _converted(column, field)
    if array.null_count and field != "type":  # records often have a `type` that means something else
        is_arrow = isinstance(column, pa.Array | pa.ChunkedArray)
        is_empty = flags(pc.is_null(column, nan_is_null=True)) if is_arrow else pd.Series(column, dtype=object).isna()
        expected = "a number" if field in TYPED_FIELDS else "an exact whole number"
        problems.note(flags(array.is_null()) & ~np.asarray(is_empty) & rows, f"{field} is neither text nor {expected}")
    return array


def texts_of(column: Column) -> pa.Array:
    """Return a column as text, to judge it or to join it to another. An empty cell is an empty text."""
    is_mixed = isinstance(column, pd.Series) and column.dtype == object
    return _converted(list(column) if is_mixed else column, "ts").cast(TEXT).fill_null("")


def text_of_values(values: Sequence[Any], *, is_id: bool = False) -> pa.Array:
    """Return Python values as text, with a null for those that are missing or not usable, such as lists."""
    if not set(map(type, values)) <= {str, type(None)}:
        values = [str(value) if type(value) is int else _text(value, is_id) for value in values]
    return pa.array(values, TEXT)


def _text(value: Any, is_id: bool) -> str | None:
    if isinstance(value, str):
        return str(value)
    has_lost_digits = is_id and isinstance(value, float) and abs(value) > 2**53
    if is_missing(value) or isinstance(value, bool) or has_lost_digits:
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).removesuffix(".0") if isinstance(value, _PLAIN) else None


def _converted(column: Column, field: str) -> pa.Array:
    is_id = field not in TYPED_FIELDS
    if isinstance(column, list):
        return text_of_values(column, is_id=is_id)
    if isinstance(column, pd.Series) and _is_foreign_to_arrow(column.dtype):
        values = column.tolist()
        if is_id or not _are_all_numbers(values):
            return text_of_values(values, is_id=is_id)
        column = pa.array(values, from_pandas=True)
    array = _plain_array(pa.array(column) if isinstance(column, pd.Series) else column, is_id)
    is_typed = pa.types.is_timestamp if field == "ts" else pa.types.is_decimal
    if not is_id and (is_numeric(array.type) or is_typed(array.type)):
        return array
    try:
        return array.cast(TEXT)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return pa.nulls(len(array), TEXT)


def _is_foreign_to_arrow(kind: Any) -> bool:
    return isinstance(kind, pd.CategoricalDtype | pd.SparseDtype) or kind in (object, complex)


def _are_all_numbers(values: list[Any]) -> bool:
    """Whether they are all Python floats, or all integers that fit 64 bits."""
    kinds = set(map(type, values)) - {type(None)}
    return kinds == {float} or (kinds == {int} and max(map(abs, filter(None, values)), default=0) < 2**63)


def _plain_array(array: pa.Array | pa.ChunkedArray, is_id: bool) -> pa.Array:
    """Return the array without dictionary, NaN or time zone, and with a null for each value that is not usable."""
    array = whole(array)
    if pa.types.is_dictionary(array.type):
        has_views = pa.types.is_string_view(array.type.value_type)  # which Arrow cannot take from
        array = (array.dictionary.cast(TEXT) if has_views else array.dictionary).take(array.indices)
    if array.type in (pa.uuid(), pa.binary(16)):
        return pa.array([value and str(UUID(bytes=value)) for value in array.cast(pa.binary(16)).to_pylist()], TEXT)
    if pa.types.is_floating(array.type):
        exact_until = 2.0 ** (np.finfo(array.type.to_pandas_dtype()).nmant + 1)
        array = pc.if_else(pc.is_nan(array), None, array.cast(pa.float64()))
        if is_id:  # pandas turns integers into floats beside a gap; large ones have then lost digits
            is_exact = pc.and_(pc.equal(pc.floor(array), array), pc.less_equal(pc.abs(array), exact_until))
            return pc.if_else(is_exact, array, None).cast(pa.int64())
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp(array.type.unit))  # UTC, without the zone
    is_unusable = pa.types.is_nested(array.type) or pa.types.is_boolean(array.type) or pa.types.is_duration(array.type)
    return pa.nulls(len(array), TEXT) if is_unusable else array

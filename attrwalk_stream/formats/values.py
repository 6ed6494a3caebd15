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
from attrwalk_stream.formats.raw import TEXT, TYPED_FIELDS, flags, whole

_PLAIN = (str, int, float, Decimal, UUID, np.integer, np.floating)


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def _has_lost_digits(value: Any) -> bool:
    return isinstance(value, float) and abs(value) > 2**53


def text_of_values(values: Sequence[Any], *, is_id: bool = False) -> tuple[pa.Array, np.ndarray]:
    """Python values as text, and which of them are not usable, such as lists and booleans."""
    kinds = set(map(type, values)) - {type(None)}
    unusable = np.zeros(len(values), bool)
    if kinds <= {str}:
        return pa.array(values, TEXT), unusable
    texts: list[str | None] = []
    for row, value in enumerate(values):
        if type(value) is int or isinstance(value, str):
            texts.append(str(value))
        elif is_missing(value):
            texts.append(None)
        elif isinstance(value, date | time):
            texts.append(value.isoformat())
        elif isinstance(value, _PLAIN) and not isinstance(value, bool) and not (is_id and _has_lost_digits(value)):
            texts.append(str(value).removesuffix(".0"))
        else:
            texts.append(None)
            unusable[row] = True
    return pa.array(texts, TEXT), unusable


def field_of(column: pd.Series | pa.Array | pa.ChunkedArray, field: str) -> tuple[pa.Array, np.ndarray]:
    """Return a column as that field of a `RAW` table, and which of its values are not usable."""
    is_id = field not in TYPED_FIELDS
    if isinstance(column, pd.Series) and (column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype)):
        values = column.tolist()
        if is_id or not _are_all_numbers(values):
            return text_of_values(values, is_id=is_id)
        column = pa.array(values, from_pandas=True)
    array, unusable = _plain_array(pa.array(column) if isinstance(column, pd.Series) else column, is_id)
    stays_typed = is_numeric(array.type) or (field == "ts" and pa.types.is_timestamp(array.type))
    if stays_typed and not is_id:
        return array, unusable
    try:
        return array.cast(TEXT), unusable
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return pa.nulls(len(array), TEXT), flags(array.is_valid())


def _are_all_numbers(values: list[Any]) -> bool:
    """Whether they are all Python floats, or all integers that fit 64 bits."""
    kinds = set(map(type, values)) - {type(None)}
    return kinds == {float} or (kinds == {int} and max(map(abs, filter(None, values)), default=0) < 2**63)


def _plain_array(array: pa.Array | pa.ChunkedArray, is_id: bool) -> tuple[pa.Array, np.ndarray]:
    """Return the array without dictionary, NaN or time zone, and which of its values are not usable."""
    array = whole(array)
    if pa.types.is_dictionary(array.type):
        array = array.cast(pa.dictionary(array.type.index_type, _without_views(array.type.value_type)))
        array = array.dictionary_decode()
    unusable = np.zeros(len(array), bool)
    if array.type in (pa.uuid(), pa.binary(16)):
        array = pa.array([value and str(UUID(bytes=value)) for value in array.cast(pa.binary(16)).to_pylist()], TEXT)
    elif pa.types.is_floating(array.type):
        exact_until = 2.0 ** (np.finfo(array.type.to_pandas_dtype()).nmant + 1)
        array = pc.if_else(pc.is_nan(array), None, array.cast(pa.float64()))
        if is_id:  # pandas turns integers into floats beside a gap; large ones have then lost digits
            unusable = flags(pc.or_(pc.not_equal(pc.floor(array), array), pc.greater(pc.abs(array), exact_until)))
            array = pc.if_else(unusable, None, array).cast(pa.int64())
    elif pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))  # UTC, without the zone
    elif pa.types.is_nested(array.type) or pa.types.is_boolean(array.type) or pa.types.is_duration(array.type):
        return pa.nulls(len(array), TEXT), flags(array.is_valid())
    return array, unusable


def _without_views(kind: pa.DataType) -> pa.DataType:
    return TEXT if pa.types.is_string_view(kind) else kind  # Arrow cannot decode a dictionary of views


def with_unusable(problems: pa.Array, unusable: np.ndarray, field: str) -> pa.Array:
    """Add the rows whose `field` is unusable to a column of problems."""
    if not unusable.any():
        return problems
    expected = "a number" if field in TYPED_FIELDS else "an exact whole number"
    return pc.coalesce(problems, pc.if_else(unusable, pa.scalar(f"{field} is neither text nor {expected}", TEXT), None))


def texts_of(column: pd.Series | pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as text, to judge it or to join it to another. An empty cell is an empty text."""
    is_mixed = isinstance(column, pd.Series) and column.dtype == object
    return (text_of_values(column.tolist()) if is_mixed else field_of(column, "ts"))[0].cast(TEXT).fill_null("")

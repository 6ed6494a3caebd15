"""Reads a pickle of plain containers, numbers and numeric arrays, without running any code that it names.

NumPy's own unpickling functions trust their arguments, so they are replaced by ones that only view bytes as numbers.
"""

import pickle
import re
from pathlib import Path
from typing import Any, override

import numpy as np

from attrwalk_stream.errors import InputError


class _NumberType:
    """Stands in for a pickled dtype, which must be of integers or floats."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[iuf][1248]", code):
            raise pickle.UnpicklingError(f"it holds values of type {code}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _numbers(raw: bytes, kind: object) -> np.ndarray:
    if not isinstance(kind, _NumberType):
        raise pickle.UnpicklingError("an array has no type")
    return np.frombuffer(raw, kind.dtype)


class _Array:
    """Stands in for a pickled array. `np.asarray` gives its values, flattened."""

    def __init__(self, *_: object) -> None:
        self._values = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, kind, _, raw = state
        self._values = _numbers(raw, kind)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._values, dtype, copy=copy)


class _Unpickler(pickle.Unpickler):
    @override
    def find_class(self, module: str, name: str, /) -> Any:
        match module.replace("numpy.core.", "numpy._core."), name:  # renamed in NumPy 2
            case "numpy", "dtype":
                return _NumberType
            case ("numpy", "ndarray") | ("numpy._core.multiarray", "_reconstruct"):
                return _Array
            case "numpy._core.multiarray", "scalar":
                return lambda kind, raw: _numbers(raw, kind).item()
            case "numpy._core.numeric", "_frombuffer":
                return lambda raw, kind, *_: _viewed(raw, kind)
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _viewed(raw: bytes, kind: _NumberType) -> _Array:
    # Never a real array: the pickle could go on to call its `__setstate__`.
    array = _Array()
    array.__setstate__((kind, False, raw))
    return array


def read_numeric_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _Unpickler(file).load()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # a damaged pickle can raise almost anything
        raise InputError(f"{path.name} is not a pickle of numbers and arrays: {error}") from None

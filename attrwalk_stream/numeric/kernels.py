"""How kernels are compiled.

A kernel is a module-level function over arrays that never allocates. Helpers are inlined into the kernels that call
them. A hot kernel passes its arguments through `borrowed`, or counting references would cost more than its helpers do.
"""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, overload

from attrwalk_stream.numeric.kernel_cache import caching_only_in, kernel_folders

wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Casts an integer to 64 bits inside a kernel, so that a helper is compiled once and not for each width."""

MOST_THREADS = 8
_digest_of_module: dict[str, str] = {}


def thread_count() -> int:
    """Return the number of threads to use. No result depends on it.

    It is the number of available cores, capped by `OMP_NUM_THREADS` or, if that is not set, by `MOST_THREADS`.
    """
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(numba.config.NUMBA_NUM_THREADS, int(wanted) if wanted.isdigit() else MOST_THREADS), 1)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk."""
    return _compile(function, inline="never")


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that numba inlines into the kernels that call it, which lets it return a view."""
    return _compile(function, inline="always")


def _compile[Function: Callable[..., Any]](function: Function, inline: str) -> Function:
    jit = partial(numba.njit, nogil=True, error_model="numpy", inline=inline, forceinline=True)
    for folder in kernel_folders(Path(inspect.getfile(function)), _source_digest(function)):
        with suppress(RuntimeError), caching_only_in(folder):
            return jit(cache=True)(function)
    return jit(cache=False)(function)


def _source_digest(function: Callable[..., Any]) -> str:
    # numba watches only a kernel's own file, and would go on running an imported helper's or constant's old code.
    if function.__module__ not in _digest_of_module:
        imported = {v.py_func.__module__ for v in function.__globals__.values() if hasattr(v, "py_func")}
        constants = {name: _frozen(v) for name, v in function.__globals__.items() if not name.startswith("__")}
        digest = hashlib.sha256(Path(inspect.getfile(function)).read_bytes() + repr(constants).encode())
        digest.update(Path(__file__).read_bytes())  # this file sets the compile options
        for module in sorted(imported):
            digest.update(_digest_of_module[module].encode())
        _digest_of_module[function.__module__] = digest.hexdigest()[:12]
    return _digest_of_module[function.__module__]


def _frozen(value: object) -> object:
    """Return what numba would build into a kernel that uses this global, or None if it is no constant."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, int | float | str | tuple | np.generic | np.dtype):
        return value
    return getattr(value, "_fields", None) if isinstance(value, type) else None


@intrinsic  # type: ignore[untyped-decorator]
def _borrowed(_: Any, kind: Any) -> Any:
    def without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            owner = context.data_model_manager[kind].get_field_position("meminfo")
            return builder.insert_value(value, value.type.elements[owner](None), owner)
        for place, part in enumerate(kind if isinstance(kind, numba.types.BaseTuple) else ()):
            stripped = without_owners(context, builder, part, builder.extract_value(value, place))
            value = builder.insert_value(value, stripped, place)
        return value

    return kind(kind), lambda context, builder, _, values: without_owners(context, builder, kind, values[0])


def borrowed[Arrays](arrays: Arrays) -> Arrays:
    """Inside a kernel, return views of arrays (also within tuples) that numba does not reference-count.

    The caller keeps the arrays alive, so the kernel must not return the views.
    """
    return arrays


@overload(borrowed, jit_options={"forceinline": True})
def _compiled_borrowed(arrays):  # type: ignore[no-untyped-def]  # numba wants the same signature twice
    return lambda arrays: _borrowed(arrays)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__ in _digest_of_module:
            self.given = True
            logging.getLogger(__name__).info("Compiling kernels. This happens once per install.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@kernel
def ones(bits: np.uint64) -> int:
    """Return the number of set bits."""
    # The compiler knows this idiom, and makes it one instruction.
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return wide((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def scramble(value: int) -> np.uint64:
    """The SplitMix64 finaliser: 64 well-mixed bits from any integer."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(seed: int, counter: int) -> float:
    """Return the `counter`-th number in [0, 1) of the random sequence `seed`. There is no state to save."""
    return float(scramble(wide(scramble(seed)) + counter) >> np.uint64(11)) / 2.0**53

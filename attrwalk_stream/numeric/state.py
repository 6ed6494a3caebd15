"""Saves an object's state as named arrays, and reads it back by name and type, never by position."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, ClassVar

import numpy as np

from attrwalk_stream.numeric.arrays import Rows, zeros_in_own_pages

type Snapshot = dict[str, np.ndarray]

AS_NEW: Any = object()
"""In `STARTS`: the attribute keeps the value that a new object has."""


class StateError(ValueError):
    """The saved state does not fit the fields of this release."""


class LaterStateError(StateError):
    """A later release saved this state."""


class OutdatedError(StateError):
    """A learned section reads inputs that this release no longer has."""


def text_array(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


@dataclass(frozen=True)
class SavedState:
    """The part of a snapshot under one prefix. Arrays are removed as they are read, so leftovers can be reported."""

    arrays: Snapshot
    prefix: str = ""
    starts: dict[str, Any] = field(default_factory=dict)
    discarded: set[str] = field(default_factory=set)
    """The paths of the sections that could not be used, and whose objects kept their initial state."""

    def part(self, name: str) -> SavedState:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def has(self, name: str) -> bool:
        path = self.prefix + name
        return any(saved == path or saved.startswith(f"{path}.") for saved in self.arrays)

    def text(self, name: str) -> str:
        """Return a saved text, and leave it in place."""
        if self.prefix + name not in self.arrays:
            raise StateError(f"the field {self.prefix}{name} is missing")
        return self.arrays[self.prefix + name].tobytes().decode()

    def take(self, name: str, like: np.ndarray) -> np.ndarray:
        """Remove an array, and return it with the type and the fields of `like`."""
        path = self.prefix + name
        if path not in self.arrays or self.arrays[path].ndim != like.ndim:
            raise StateError(f"the field {path} is missing, or has another shape")
        saved = self.arrays.pop(path)
        if saved.dtype == like.dtype:
            return saved.view(like.dtype)  # restores the alignment flag, without which numba would compile again
        converted = zeros_in_own_pages(saved.shape, like.dtype)
        self._copy_by_name(saved, converted, path)
        return converted

    def start_of(self, path: str) -> Any:
        """Return the `STARTS` value of a field that the snapshot lacks."""
        for pattern, start in self.starts.items():
            if fnmatchcase(path, pattern):
                return start
        raise StateError(f"the field {path} is missing, and no start is stated for it")

    def discard(self) -> None:
        """Drop this part of the snapshot, so that its object keeps its initial state."""
        self.discarded.add(self.prefix.removesuffix("."))
        for path in [path for path in self.arrays if f"{path}.".startswith(self.prefix)]:
            del self.arrays[path]

    def require_all_read(self) -> None:
        for path in self.arrays:
            raise StateError(f"the field {path} is not known")

    def _copy_by_name(self, saved: np.ndarray, target: np.ndarray, path: str) -> None:
        saved_names, names = saved.dtype.names or (), target.dtype.names or ()
        if saved.shape != target.shape or bool(saved_names) != bool(names):
            raise StateError(f"the field {path} has another shape")
        for name in saved_names:
            if name not in names:
                raise StateError(f"the field {path}.{name} is not known")
        for name in names:
            if name in saved_names:
                self._copy_by_name(saved[name], target[name], f"{path}.{name}")
            else:
                target[name] = self.start_of(f"{path}.{name}")
        if not names:
            target[...] = saved
            if saved.dtype != target.dtype and not np.array_equal(saved, target, equal_nan=True):
                raise StateError(f"the field {path} holds {saved.dtype} values that {target.dtype} cannot")


class Stateful:
    """An object that can be saved. `SAVED` names the attributes that hold its state.

    Those names, and the field names of record arrays, are part of the store's format. A field that is added needs an
    entry in `STARTS`. A field that is renamed or removed needs a migration.
    """

    SAVED: ClassVar[tuple[str, ...]]
    STARTS: ClassVar[dict[str, Any]] = {}
    """The value of each field that older snapshots lack, by its dotted path from this object. `*` matches any text."""

    def snapshot(self, prefix: str = "") -> Snapshot:
        """Return the state as named arrays. They are views, valid until the object next changes."""
        arrays: Snapshot = {}
        for name in self.SAVED:
            value = getattr(self, name)
            if isinstance(value, Stateful):
                arrays |= value.snapshot(f"{prefix}{name}.")
            elif isinstance(value, Rows):
                arrays[prefix + name] = value.array
            else:
                arrays[prefix + name] = text_array(value) if isinstance(value, str) else np.asarray(value)
        return arrays

    def restore(self, saved: SavedState) -> None:
        """Fill a newly made object from its part of a snapshot."""
        starts = {saved.prefix + pattern: start for pattern, start in self.STARTS.items()}
        saved = replace(saved, starts=saved.starts | starts)
        for name in self.SAVED:
            if saved.has(name):
                self._restore_attribute(name, saved)
            elif saved.prefix + name not in saved.discarded:
                start = saved.start_of(saved.prefix + name)
                setattr(self, name, getattr(self, name) if start is AS_NEW else start)

    def _restore_attribute(self, name: str, saved: SavedState) -> None:
        value = getattr(self, name)
        if isinstance(value, Stateful):
            value.restore(saved.part(name))
        elif isinstance(value, Rows):
            rows = saved.take(name, value.array)
            if rows.shape[1:] != value.array.shape[1:]:
                raise StateError(f"the field {saved.prefix}{name} has another shape")
            value.replace(rows)
        elif isinstance(value, str):
            setattr(self, name, saved.take(name, text_array("")).tobytes().decode())
        elif isinstance(value, np.ndarray):
            setattr(self, name, saved.take(name, value))
        else:
            setattr(self, name, saved.take(name, np.asarray(value)).item())


class Learned(Stateful):
    """State that can be trained again. Increase `VERSION` whenever its fields change.

    A section of an earlier version is kept if it can be read by name. Otherwise it is discarded, and the object keeps
    its initial state.
    """

    VERSION: ClassVar[int] = 1

    def snapshot(self, prefix: str = "") -> Snapshot:
        return super().snapshot(prefix) | {f"{prefix}version": np.asarray(self.VERSION)}

    def restore(self, saved: SavedState) -> None:
        version = saved.take("version", np.asarray(1)).item() if saved.has("version") else 1
        if version > self.VERSION:
            raise LaterStateError(f"{saved.prefix}version is {version}, and this release reads up to {self.VERSION}")
        as_new = deepcopy(vars(self))
        try:
            self._restore_fields(saved)
            for path in saved.arrays:
                if path.startswith(saved.prefix):
                    raise StateError(f"the field {path} is not known")
        except StateError as error:
            if version == self.VERSION and not isinstance(error, OutdatedError):
                raise
            self.__dict__ = as_new
            saved.discard()

    def _restore_fields(self, saved: SavedState) -> None:
        super().restore(saved)

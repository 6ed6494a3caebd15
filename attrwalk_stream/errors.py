"""Errors that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches

REBUILD_ADVICE = "`attrwalk rebuild --into NEW` makes a new store from the same events under other settings"


class AttrwalkError(Exception):
    """Base class for errors caused by the input or the environment, as opposed to bugs."""


class InputError(AttrwalkError, ValueError):
    """A record, argument or setting cannot be used."""


class OneColumnError(InputError):
    """A table of nodes has nothing but ids."""


class GraphFileError(InputError):
    """A file holds a whole graph, in the given `form`, where events are wanted."""

    def __init__(self, source: str, form: str) -> None:
        super().__init__(source, form)
        self.form = form

    def __str__(self) -> str:
        return f"{self.args[0]} is {self.form}, not a list of events; `embed` and `--protocol static` read it"


class UnknownError(InputError):
    """There is no such node, role or report."""


class SourceError(AttrwalkError):
    """A file or broker cannot be read."""


class BrokerAwayError(SourceError):
    """No broker answers. This may be temporary."""


class StoreError(AttrwalkError):
    """The store is missing, busy or unusable."""


class WriterGoneError(StoreError):
    """The writer stopped before it answered, so the caller can try opening the store directly."""


def require_some(k: int) -> None:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}")


def suggestion(typed: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Return a "did you mean" clause with the closest known name, or an empty string if none is close."""
    nearest = get_close_matches(typed, list(known), n=1, cutoff=likeness)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""

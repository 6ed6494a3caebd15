"""Role embeddings and link prediction that stay current on a changing graph."""

from typing import TYPE_CHECKING, Any

from attrwalk_stream.errors import AttrwalkError

if TYPE_CHECKING:
    from attrwalk_stream.engine import Engine

__all__ = ["AttrwalkError", "Engine"]


def __getattr__(name: str) -> Any:
    # Importing the engine loads numba, which `attrwalk --help` should not wait for.
    if name == "Engine":
        from attrwalk_stream.engine import Engine

        return Engine
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

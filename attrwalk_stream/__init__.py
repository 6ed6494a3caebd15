"""Role embeddings and link prediction that stay current on a changing graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from attrwalk_stream.errors import AttrwalkError

if TYPE_CHECKING:
    from attrwalk_stream.engine import Engine
    from attrwalk_stream.evaluation.run import evaluate

__all__ = ["AttrwalkError", "Engine", "evaluate"]
_HOMES = {"Engine": "attrwalk_stream.engine", "evaluate": "attrwalk_stream.evaluation.run"}


def __getattr__(name: str) -> Any:
    # Importing the engine loads numba, which `attrwalk --help` should not wait for.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

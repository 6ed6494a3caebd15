"""Role embeddings and link prediction that stay current on a changing graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.system.cluster import on_ray

if TYPE_CHECKING:
    from attrwalk_stream.engine import Engine
    from attrwalk_stream.evaluation.run import evaluate
    from attrwalk_stream.static.role2vec import Role2Vec

__all__ = ["AttrwalkError", "Engine", "Role2Vec", "evaluate", "on_ray"]
_HOMES = {"Engine": "engine", "Role2Vec": "static.role2vec", "evaluate": "evaluation.run"}


def __getattr__(name: str) -> Any:
    # Importing the engine loads numba, which `attrwalk --help` should not wait for.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Options of the commands that work on a whole graph, and the graph and model that they select."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from attrwalk_stream.cli.options import Checking, MethodOptions, Reading, Switch, flags
from attrwalk_stream.errors import InputError

if TYPE_CHECKING:
    from attrwalk_stream.static.network import Network
    from attrwalk_stream.static.role2vec import Role2Vec

NodesOption = Annotated[Path | None, Parameter(help="A table of your own node attributes, with ids in a column node.")]
GraphArgument = Annotated[
    Path | None, Parameter(help="An edge list, a matrix, or a GraphML, GEXF, GML or Pajek file. Default: the store.")
]


@Parameter(name="*", group="Fitting to a graph")
@dataclass(frozen=True, kw_only=True)
class Fitting:
    directed: Switch = None
    """Walks follow the edges' direction, and φ reads the in- and out-degree."""
    tune: Switch = None
    """Choose φ and the walk by how well they predict hidden edges. It tries identity too, which is slow."""


@Parameter(name="*", group="Reading records")
@dataclass(frozen=True, kw_only=True)
class Kinds:
    bipartite: bool | None = None
    """Sources and destinations are nodes of two kinds, even where ids coincide."""
    kinds: str | None = None
    """Your names for the two kinds, such as user,item. It implies --bipartite. Default: src,dst."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    model: Path | None = None
    """Use the roles that `embed --save-model` saved, and fit nothing."""
    method: MethodOptions | None = None
    fitting: Fitting | None = None
    reading: Reading | None = None
    checking: Checking | None = None
    kinds: Kinds | None = None

    @property
    def settings(self) -> dict[str, Any]:
        from attrwalk_stream.settings import configured

        return configured(flags(self.method, self.reading, self.checking, self.kinds))[1]

    def network(self, path: Path, nodes: Path | None = None) -> Network:
        from attrwalk_stream.static.inputs import network_of

        return network_of(path, nodes, self.settings)

    def estimator(self) -> Role2Vec:
        from attrwalk_stream.settings import METHOD
        from attrwalk_stream.static.role2vec import Role2Vec

        if self.model and self._chooses_a_method:
            raise InputError("a saved model is not fitted again, so leave out the options that would shape it")
        if self.model:
            return Role2Vec.load(self.model)
        given = {name: value for name, value in self.settings.items() if name in METHOD} | flags(self.fitting)
        return Role2Vec(**{name: value for name, value in given.items() if value is not None})

    def source(self, graph: Path | None, store: str | None, nodes: Path | None) -> tuple[Any, Role2Vec | None]:
        """Return the graph or store that a task works on, and the model to use.

        The model is None for a store, which uses its own roles, unless attributes, a model or method options are given.
        """
        from attrwalk_stream.store.files import is_store

        path = graph_or_store(graph, store)
        if is_store(path) and not (nodes or self.model or self._chooses_a_method):
            return path, None
        return self.network(path, nodes), self.estimator()

    @property
    def _chooses_a_method(self) -> bool:
        return any(value is not None for value in flags(self.method, self.fitting).values())


def graph_or_store(graph: Path | None, store: str | None) -> Path:
    from attrwalk_stream.cli.options import store_folder
    from attrwalk_stream.store.files import is_store

    if graph and store:
        raise InputError("give a file or --store, not both")
    if not graph and not is_store(folder := store_folder(store)):
        raise InputError(f"there is no store in {folder}; give a file, or say where it is with --store")
    return graph or folder

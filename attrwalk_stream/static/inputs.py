"""Builds a `Network` from a file, a table, a store, a NetworkX graph or a SciPy matrix."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from attrwalk_stream.errors import GraphFileError, InputError
from attrwalk_stream.formats.files import written_batches
from attrwalk_stream.formats.node_tables import node_table
from attrwalk_stream.formats.opening import name_of
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.graph.events import DELETE, Events
from attrwalk_stream.runtime import tables
from attrwalk_stream.runtime.event_stream import load
from attrwalk_stream.runtime.handles import coordinator_of, is_engine_or_store
from attrwalk_stream.settings import Settings, StaticSettings, settings_for_store
from attrwalk_stream.static.network import Network, node_index
from attrwalk_stream.store.files import is_store

log = logging.getLogger(__name__)

MOST_MATRIX_NODES = 50_000_000
"""A tiny matrix file can declare a huge size, and every node costs memory."""


def network_of(graph: Any, node_attributes: Any = None, settings: Mapping[str, Any] | None = None) -> Network:
    """Return any supported graph as a `Network`. `settings` say how a file or a table is read."""
    network = _read(graph, settings or {})
    if not len(network):
        raise InputError(f"{network.name} has no nodes")
    return network if node_attributes is None else _with_attributes(network, node_attributes, settings or {})


def _for_reading(settings: Mapping[str, Any]) -> Settings:
    return settings_for_store(settings, {}, StaticSettings)


def _read(graph: Any, settings: Mapping[str, Any]) -> Network:
    if isinstance(graph, Network):
        return graph
    if is_engine_or_store(graph):
        return _of_store(graph, Path(graph).resolve().name if is_store(graph) else "the store")
    if scipy.sparse.issparse(graph):
        return _of_matrix(graph, "the matrix", 0, settings)
    if hasattr(graph, "is_directed"):
        return _of_networkx(graph, "the graph")
    if isinstance(graph, str | PathLike):
        try:
            return network_of_events(graph, settings)
        except GraphFileError as found:
            return _of_graph_file(graph, found.form, settings)
    if isinstance(graph, np.ndarray | list) and len(graph) and not isinstance(graph[0], Mapping):
        graph = pd.DataFrame(graph)
        if graph.shape[1] not in (2, 3) or graph.shape == (3, 3):
            raise InputError("an array must have rows of src, dst and perhaps weight; give a matrix as scipy.sparse")
        graph.columns = ["src", "dst", "weight"][: graph.shape[1]]
    return network_of_events(graph, settings)


def _of_graph_file(source: Any, form: str, settings: Mapping[str, Any]) -> Network:
    from attrwalk_stream.formats.graphs import read_graph

    graph, name = read_graph(source, form, _for_reading(settings)), Path(name_of(source)).name
    is_two_sided = scipy.sparse.issparse(graph) and graph.shape[0] != graph.shape[1]
    if (settings.get("bipartite") or settings.get("kinds")) and not is_two_sided:
        raise InputError(f"{name_of(source)} names each node once, so --bipartite is not for it")
    return _of_matrix(graph, name, 1, settings) if scipy.sparse.issparse(graph) else _of_networkx(graph, name)


def is_list_of_events(graph: Any, settings: Mapping[str, Any]) -> bool:
    """Return whether the graph is in a format that can hold timestamps."""
    if isinstance(graph, str | PathLike):
        try:
            next(written_batches(graph, _for_reading(settings), Purpose.GRAPH, is_quiet=True), None)
        except GraphFileError:
            return False
    return not (
        isinstance(graph, Network | np.ndarray) or scipy.sparse.issparse(graph) or hasattr(graph, "is_directed")
    )


def network_of_events(source: Any, settings: Mapping[str, Any]) -> Network:
    """Build a network from the events in a file, a table or a store's log."""
    stream = load(source, settings, Purpose.GRAPH)
    events, numbers = stream.events, stream.nodes.numbers
    if stream.bad_rows:
        log.warning("Leaving out %s bad rows", f"{stream.bad_rows:,}")
    own, index = stream.own.table(numbers).to_pandas(), node_index(stream.nodes.columns(numbers))
    clock = stream.clock if stream.has_times else None
    network = Network(stream.name, index, events, stream.settings.undirected, stream.frame.window, clock, own)
    named = events.take(events.op != DELETE)
    return network.only(np.union1d(named.src, named.dst)) if (events.op == DELETE).any() else network


def _of_store(source: Any, name: str) -> Network:
    with coordinator_of(source).reading() as view:
        graph = view.graph
        index = node_index(tables.named(view.pipeline, view.nodes, np.arange(len(graph))))
        own = view.own.table(graph.numbers.array).to_pandas()
        network = Network(name, index, graph.structure.arcs(), graph.pairs.undirected, own=own)
        return network.only(tables.shown_nodes(view.pipeline))


def _of_matrix(matrix: Any, name: str, first_id: int, settings: Mapping[str, Any]) -> Network:
    """Build a network from an adjacency matrix. A non-square matrix gives a bipartite graph."""
    if max(matrix.shape) > MOST_MATRIX_NODES or np.iscomplexobj(matrix):
        raise InputError(f"{name} must have real entries, and at most {MOST_MATRIX_NODES:,} rows and columns")
    matrix, (rows, columns) = scipy.sparse.csr_array(matrix, dtype=float), matrix.shape
    is_symmetric = rows == columns and not (matrix != matrix.T).nnz
    entries = (scipy.sparse.triu(matrix) if is_symmetric else matrix).tocoo()
    src, dst, weights = (part[entries.data != 0] for part in (entries.row, entries.col, entries.data))
    ids: dict[str, Any] = {"node": (first_id + np.arange(rows)).astype(str)}
    if rows != columns:
        ids = {"node": np.append(ids["node"], (first_id + np.arange(columns)).astype(str))}
        ids["kind"], dst = np.repeat(_for_reading(settings).kind_names, [rows, columns]), dst + rows
    return Network(name, node_index(ids), _edges(src, dst, weights, name), undirected=is_symmetric)


def _of_networkx(graph: Any, name: str) -> Network:
    places, index = {node: at for at, node in enumerate(graph)}, node_index({"node": list(map(str, graph))})
    if index.has_duplicates:
        raise InputError(f"ids are text, and two nodes of {name} both read {index[index.duplicated()][0]!r}")
    edges = [(places[src], places[dst], weight) for src, dst, weight in graph.edges(data="weight", default=1)]
    src, dst, weights = zip(*edges, strict=True) if edges else ((), (), ())
    events = _edges(np.array(src), np.array(dst), pd.to_numeric(np.array(weights, object), errors="coerce"), name)
    own = pd.DataFrame([attributes for _, attributes in graph.nodes(data=True)]).rename(columns=str)
    return Network(name, index, events, not graph.is_directed(), own=own, uses_own=False)


def _edges(src: np.ndarray, dst: np.ndarray, weights: np.ndarray, name: str) -> Events:
    if not np.isfinite(weights.astype(float)).all():
        raise InputError(f"{name} has a weight that is not a finite number")
    return Events.adding(src, dst, weight=weights)


def _with_attributes(network: Network, given: Any, settings: Mapping[str, Any]) -> Network:
    """Return the network with the given node attributes.

    A matrix must have a row for each node, in the graph's order. A table may add nodes that have no edges.
    """
    if scipy.sparse.issparse(given) or isinstance(given, np.ndarray):
        if given.ndim != 2 or given.shape[0] != len(network):
            raise InputError(
                f"a matrix of attributes needs a row for each of {len(network):,} nodes, not {given.shape}"
            )
        if isinstance(given, np.ndarray):
            return replace(network, own=pd.DataFrame(given).rename(columns=str), uses_own=True)
        return replace(network, own=pd.DataFrame(), wide=scipy.sparse.csr_array(given, dtype=float), uses_own=True)
    table = by_node(given, network.index, settings)
    if not table.index.isin(network.index).any():
        raise InputError(f"no id of the node attributes, such as {table.index[0]!r}, is a node of {network.name}")
    index = network.index.append(table.index.difference(network.index, sort=False))
    own = table.reindex(index).reset_index(drop=True)
    if network.uses_own:
        own = own.join(network.own.drop(columns=own.columns, errors="ignore"))
    return replace(network, index=index, own=own, uses_own=True)


def by_node(source: Any, index: pd.Index, settings: Mapping[str, Any], as_written: bool = False) -> pd.DataFrame:
    """Read a table of nodes, and index it by the same levels as `index`."""
    ids = index.get_level_values("node")
    table = node_table(source, set(ids), _for_reading(settings), as_written=as_written)
    if not len(table):
        raise InputError("the table of nodes has no rows")
    if index.nlevels > 1 and "kind" not in table:
        if (twice := table["node"][table["node"].isin(ids[ids.duplicated()])]).size:
            raise InputError(f"{twice.iloc[0]!r} is a node of several kinds; give the table a column 'kind'")
        table["kind"] = table["node"].map(dict(zip(ids, index.get_level_values("kind"), strict=True))).fillna("")
    table = table.set_index(list(index.names))
    if table.index.has_duplicates:
        raise InputError(f"the table of nodes has rows that differ for {table.index[table.index.duplicated()][0]!r}")
    return table

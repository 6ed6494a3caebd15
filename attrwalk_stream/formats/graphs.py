"""Reads files that hold a whole graph, with NetworkX and SciPy."""

import logging
import re
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.node_tables import file_table
from attrwalk_stream.formats.numbers import mark_shown, plain_numbers
from attrwalk_stream.formats.opening import files_of, name_of, opened
from attrwalk_stream.formats.text import whole_text
from attrwalk_stream.formats.values import texts_of
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)


def read_graph(source: Any, form: str, settings: Settings) -> Any:
    """Return a NetworkX graph, or for Matrix Market a SciPy array. `form` is that of a `GraphFileError`."""
    name, (address, *others) = name_of(source), files_of(source)
    if others:
        raise InputError(f"{name} holds several files, and one is {form}; name that one")
    log.info("Reading %s as %s", name, form)
    try:
        if form == "an adjacency matrix":
            return _adjacency(address, settings)
        with opened(address) as (file, _):
            data = file.read()
        if form in ("GraphML", "GEXF"):
            return _graphml(data) if form == "GraphML" else nx.read_gexf(BytesIO(data))
        lines = whole_text(data, settings.encoding, name).decode().split("\n")
        rows = [line for line in lines if line.strip() and not line.lstrip().startswith(("#", "%"))]
        if form == "Matrix Market":
            return _matrix(next(filter(str.strip, lines)), rows, name)
        return {"GML": _gml, "Pajek": _pajek}.get(form, _edge_list)(rows)
    except (SyntaxError, nx.NetworkXError, ValueError, LookupError, TypeError, OverflowError, MemoryError) as error:
        raise InputError(f"{name} is not valid as {form}: {error}") from None


def _graphml(data: bytes) -> Any:
    """NetworkX skips the graphs inside nodes, and leaves default values to its caller."""
    root = ElementTree.fromstring(data)
    top, *others = root.findall("{*}graph") or [root]
    if others:
        raise ValueError(f"it holds {1 + len(others)} graphs, and one is read at a time")
    for node in top.findall(".//{*}graph/.."):
        for inner in node.findall("{*}graph"):
            node.remove(inner)
            top.extend([*inner.findall("{*}node"), *inner.findall("{*}edge")])
    if not root.tag.startswith("{"):
        root.set("xmlns", nx.GraphMLReader.NS_GRAPHML)
    graph = nx.read_graphml(BytesIO(ElementTree.tostring(root)))
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        for *_, values in items:
            values |= graph.graph.get(f"{kind}_default", {}) | values
    return graph


def _gml(lines: list[str]) -> Any:
    """Labels are the ids, where every node has its own. Files repeat edges without saying `multigraph`."""
    text = "\n".join(lines)
    text = text if "multigraph" in text else re.sub(r"graph\s*\[", "graph [ multigraph 1", text, count=1)
    graph = nx.parse_gml(text, label=None)
    labels = nx.get_node_attributes(graph, "label")
    for *_, values in graph.edges(data=True):
        values.setdefault("weight", values.get("value", 1))
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _pajek(lines: list[str]) -> Any:
    """NetworkX needs a line for each vertex, and would merge those that share a label or misread lists."""
    start = next(at for at, line in enumerate(lines) if line.lower().startswith("*vertices"))
    count = int(lines[start].split()[1])
    if lines[start + 1].startswith("*") and count < 10**7:
        lines[start + 1 : start + 1] = [f"{node} {node}" for node in range(1, count + 1)]
    if any(re.match(r"(?i)\*(arcs|edges)list", line) for line in lines):
        raise ValueError("its lists of neighbours are not read; save it with *Arcs or *Edges")
    graph = nx.parse_pajek([*lines[:start], f"*vertices {count}", *lines[start + 1 :]])
    if len(graph) != count:
        raise ValueError(f"it promises {count:,} vertices, and names {len(graph):,} distinct ones")
    return graph


def _edge_list(lines: list[str]) -> Any:
    lines = [re.sub(r"np\.\w+\((.*?)\)", r"\1", line) for line in lines]  # as NumPy prints its numbers
    graph = nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)
    if graph.number_of_edges() < len(lines):
        raise ValueError(f"the line {next(line for line in lines if len(line.split()) < 2)[:60]!r} names no edge")
    return graph


def _adjacency(address: str, settings: Settings) -> Any:
    table = file_table(address, (), settings)[0]
    if len(table) != table.shape[1]:
        table = table.set_index(table.columns[0])
    else:
        table.index = table.columns = table.index if table.columns[1] == "column_2" else table.columns
    cells = texts_of(pd.Series(table.to_numpy().ravel()))
    weights = [float(text or 0) for text in plain_numbers(cells, settings.decimal or mark_shown(cells))[0].to_pylist()]
    table = pd.DataFrame(np.reshape(weights, table.shape), table.index.astype(str), table.columns.astype(str))
    return nx.from_pandas_adjacency(table, nx.Graph if np.array_equal(table, table.T) else nx.DiGraph)


def _matrix(banner: str, lines: list[str], name: str) -> Any:
    """Mirrors drop the size line, and write the banner with one %."""
    first = lines[0].split()
    could_be_size = len(first) == 3 and all(map(str.isdigit, first))
    if "coordinate" in banner.lower() and not (could_be_size and int(first[2]) == len(lines) - 1):
        ends = np.loadtxt(lines, np.int64, usecols=(0, 1), ndmin=2)
        if could_be_size and (ends <= ends[0]).all():
            raise ValueError(f"its size line promises {int(first[2]):,} entries, and it has {len(lines) - 1:,}")
        log.warning("%s has no size line, so its first line is read as an entry", name)
        lines = [f"{ends.max()} {ends.max()} {len(lines)}", *lines]
    text = "\n".join([re.sub(r"(?i).*MatrixMarket", "%%MatrixMarket", banner), *lines, ""])
    return scipy.sparse.coo_array(scipy.io.mmread(BytesIO(text.encode()), spmatrix=False))

"""Node search and details. The cost of the details depends on the node's neighbourhood, not on the graph's size."""

from itertools import combinations, islice, permutations

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import UnknownError
from attrwalk_stream.graph.pairs import Pairs, find_pair
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction.candidates import past_partners
from attrwalk_stream.queries.json_values import Values, records
from attrwalk_stream.roles.assignment import exact_roles
from attrwalk_stream.roles.role_history import UNTYPED
from attrwalk_stream.runtime import tables
from attrwalk_stream.runtime.view import View

SHOWN_NEIGHBOURS, MATCHES_RANKED = 24, 2_000


def index_of(view: View, node: str, kind: str | None) -> int:
    graph = view.graph
    [index] = graph.index_of(np.array([view.nodes.find(node, kind)])).tolist()
    if index == ABSENT or not graph.history.is_shown(np.array([index])):
        raise UnknownError(f"there is no node {node!r}")
    return index


def node_details(view: View, index: int) -> Values:
    pipeline, one = view.pipeline, np.array([index], np.int32)
    [about], others = _briefly(view, one), past_partners(pipeline.graph, index)[:SHOWN_NEIGHBOURS]
    partners = zip(_briefly(view, others), others.tolist(), strict=True)
    return about | {
        "attributes": records(tables.derived_attributes(pipeline, one))[0],
        "own": view.own.of(int(pipeline.graph.numbers.array[index])),
        "vector": tables.node_vectors(pipeline, one, np.array([about["role"]]))[0].tolist(),
        "history": _history(view, index),
        "directed": not view.graph.pairs.undirected,
        "neighbours": [
            brief | {"outgoing": _edge(view, index, other), "incoming": _edge(view, other, index)}
            for brief, other in partners
        ],
        "links": _links(view, others.tolist()),
    }


def _live_arc(pairs: Pairs, src: int, dst: int) -> np.void | None:
    if (pair := find_pair(pairs.index.table, src, dst)) == ABSENT:
        return None
    arc = pairs.arcs.array[2 * pair + (src > dst and not pairs.undirected)]
    return arc if arc["live"] else None


def _edge(view: View, src: int, dst: int) -> Values | None:
    """Return the weight and the last add's time of src→dst, or None if that direction is not live."""
    arc = _live_arc(view.graph.pairs, src, dst)
    if arc is None or view.clock is None:
        return None
    return {"weight": float(arc["weight"]), "ts": view.clock.text(int(arc["added_at"]))}


def _links(view: View, nodes: list[int]) -> list[list[int]]:
    """Return the live directions among `nodes`, as places in that list. An undirected edge is given once."""
    pairs = view.graph.pairs
    places = (combinations if pairs.undirected else permutations)(range(len(nodes)), 2)
    return [[src, dst] for src, dst in places if _live_arc(pairs, nodes[src], nodes[dst]) is not None]


def _briefly(view: View, nodes: np.ndarray) -> list[Values]:
    pipeline = view.pipeline
    columns = tables.named(pipeline, view.nodes, nodes)
    columns |= {"role": exact_roles(pipeline.graph, pipeline.model.phi, nodes)}
    return pa.table(columns | {"degree": pipeline.graph.structure.lists.degree[nodes]}).to_pylist()


def _history(view: View, index: int) -> list[Values]:
    stays, clock = view.pipeline.assignment.history.stays.array, view.clock
    return [
        {
            "role": int(stay["role"]),
            "since": clock.text(int(stay["since"])) if clock and stay["since"] > NEVER else None,
        }
        | {"by_refit": not stay["by_attributes"] and before != UNTYPED}
        for stay, before in (
            zip(stays[index], [*stays["role"][index, 1:].tolist(), 0], strict=True) if index < len(stays) else ()
        )
        if stay["role"] != UNTYPED
    ]


def numbers_like(nodes: NodeIndex, text: str) -> list[int]:
    """Return the numbers of nodes whose id is `text`, then of up to `MATCHES_RANKED` that contain it, ignoring case."""
    wanted = (text.strip() or text).casefold()
    holding = (number for number, node in enumerate(nodes.ids) if wanted in node.casefold()) if text else iter(())
    return [*(nodes.exactly(text, kind) for kind in nodes.kind_names), *islice(holding, MATCHES_RANKED)]


def search_results(view: View, numbers: list[int], text: str, k: int) -> list[Values]:
    """Return the top `k` matches: exact ids first, then by degree. If `text` is empty, the most active nodes."""
    pipeline, graph, ids = view.pipeline, view.graph, view.nodes.ids
    if not text:
        return _briefly(view, pipeline.shortlist.with_newcomers(graph, graph.affected.nodes)[:k].astype(np.int32))
    nodes = np.setdiff1d(graph.index_of(np.array(numbers, int)), ABSENT).astype(np.int32)
    nodes = nodes[graph.history.is_shown(nodes)]
    differs = [ids[number] != text for number in graph.numbers.array[nodes]]
    return _briefly(view, nodes[np.lexsort([-graph.structure.lists.degree[nodes], differs])[:k]])

"""One node, at a cost that follows its surroundings and not the graph."""

from itertools import islice

import numpy as np
import pyarrow as pa

from attrwalk_stream import tables
from attrwalk_stream.arrays import NEVER
from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import UnknownError
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.node_index import NO_KIND, NodeIndex
from attrwalk_stream.prediction.candidates import neighbours, past_partners
from attrwalk_stream.roles.assignment import exact_roles
from attrwalk_stream.roles.trails import UNTYPED
from attrwalk_stream.serving.values import Values, records

SHOWN_NEIGHBOURS, MATCHES_RANKED = 24, 2_000


def index_of(engine: Engine, node: str, kind: str | None) -> int:
    graph = engine.pipeline.graph
    [index] = graph.index_of(np.array([engine.intake.nodes.find(node, kind or NO_KIND)])).tolist()
    if index == ABSENT or not graph.history.is_shown(np.array([index])):
        raise UnknownError(f"there is no node {node!r}")
    return index


def of(engine: Engine, index: int) -> Values:
    pipeline, one = engine.pipeline, np.array([index], np.int32)
    [about], others = _briefly(engine, one), past_partners(pipeline.graph, index)[:SHOWN_NEIGHBOURS]
    among = [np.isin(others, neighbours(pipeline.graph, other)[0]) for other in others]
    return about | {
        "attributes": records(tables.derived_attributes(pipeline, one))[0],
        "own": engine.intake.own.of(int(pipeline.graph.numbers.array[index])),
        "vector": pipeline.model.roles.vectors[about["role"]].tolist(),
        "history": _history(engine, index),
        "neighbours": _briefly(engine, others),
        "links": np.argwhere(np.triu(among)).tolist() if among else [],
    }


def _briefly(engine: Engine, nodes: np.ndarray) -> list[Values]:
    pipeline = engine.pipeline
    columns = tables.named(pipeline, engine.intake.nodes, nodes)
    columns |= {"role": exact_roles(pipeline.graph, pipeline.model.phi, nodes)}
    return pa.table(columns | {"degree": pipeline.graph.structure.lists.degree[nodes]}).to_pylist()


def _history(engine: Engine, index: int) -> list[Values]:
    stays, clock = engine.pipeline.assignment.trails.stays.array, engine.intake.clock
    return [
        {
            "role": int(stay["role"]),
            "since": clock.text(int(stay["since"])) if clock and stay["since"] > NEVER else None,
        }
        | {"by_refit": not stay["is_own_doing"] and before != UNTYPED}
        for stay, before in (
            zip(stays[index], [*stays["role"][index, 1:].tolist(), 0], strict=True) if index < len(stays) else ()
        )
        if stay["role"] != UNTYPED
    ]


def numbers_like(nodes: NodeIndex, text: str) -> list[int]:
    """Of the id that is this text, and of some that hold it in any case."""
    wanted = (text.strip() or text).casefold()
    holding = (number for number, node in enumerate(nodes.ids) if wanted in node.casefold()) if text else iter(())
    return [*(nodes.exactly(text, kind) for kind in nodes.kind_names), *islice(holding, MATCHES_RANKED)]


def found(engine: Engine, numbers: list[int], text: str, k: int) -> list[Values]:
    """The exact id first, and then by degree. Without a text, the most active nodes."""
    pipeline, graph, ids = engine.pipeline, engine.pipeline.graph, engine.intake.nodes.ids
    if not text:
        return _briefly(engine, pipeline.shortlist.with_newcomers(graph, graph.affected.nodes)[:k].astype(np.int32))
    nodes = np.setdiff1d(graph.index_of(np.array(numbers, int)), ABSENT).astype(np.int32)
    nodes = nodes[graph.history.is_shown(nodes)]
    differs = [ids[number] != text for number in graph.numbers.array[nodes]]
    return _briefly(engine, nodes[np.lexsort([-graph.structure.lists.degree[nodes], differs])[:k]])

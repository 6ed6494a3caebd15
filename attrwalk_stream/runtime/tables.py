"""Builds the tables that users see in Python, in SQL and in exports."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from attrwalk_stream.graph.derived import structural_attributes
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.ingest.own_attributes import OwnAttributes
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.roles.assignment import exact_roles
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.runtime.view import View

MOST_OWN_COLUMNS, NODES_AT_ONCE, EDGES_AT_ONCE = 256, 2**16, 2**18


def shown_nodes(pipeline: Pipeline) -> np.ndarray:
    return np.flatnonzero(pipeline.graph.history.is_shown()).astype(np.int32)


def named(pipeline: Pipeline, nodes: NodeIndex, indices: np.ndarray, *names: str) -> dict[str, Any]:
    return nodes.columns(pipeline.graph.numbers.array[indices], *names)


def node_attributes(pipeline: Pipeline, nodes: NodeIndex, own: OwnAttributes) -> pa.Table:
    return pa.concat_tables(_node_attributes_in_parts(pipeline, nodes, own))


def _node_attributes_in_parts(pipeline: Pipeline, nodes: NodeIndex, own: OwnAttributes) -> Iterator[pa.Table]:
    shown = shown_nodes(pipeline)
    users, size = own.table(pipeline.graph.numbers.array[shown], MOST_OWN_COLUMNS), max(NODES_AT_ONCE, len(shown) // 16)
    for first in range(0, max(len(shown), 1), size):
        derived = derived_attributes(pipeline, some := shown[first : first + size])
        columns = named(pipeline, nodes, some) | dict(zip(derived.column_names, derived.columns, strict=True))
        for name, column in zip(users.column_names, users.columns, strict=True):
            is_taken = name.lower() in (*columns, "kind", "role", "")
            columns[f"own_{name}" if is_taken else name] = column[first : first + size]
        yield pa.table(columns)


def derived_attributes(pipeline: Pipeline, shown: np.ndarray) -> pa.Table:
    history, columns = pipeline.graph.history, {}
    for name, values in structural_attributes(pipeline.graph.structure, shown).items():
        columns[name] = pa.array(values, mask=values < 0 if values.dtype == np.int64 else None)
    records, activity = history.nodes.records.array, history.activity(shown)
    for side, name in enumerate(("sent", "received")):
        columns[name] = records[name]["count"][shown]
        elapsed = history.adds - records[name]["last_ordinal"][shown]
        columns[f"since_{name}"] = pa.array(elapsed, mask=columns[name] == 0)
        columns |= {f"{name}_{life}": activity[:, side, scale] for scale, life in enumerate(HALF_LIVES)}
    return pa.table(columns)


def node_roles(pipeline: Pipeline, nodes: NodeIndex) -> pa.Table:
    shown = shown_nodes(pipeline)
    return pa.table(named(pipeline, nodes, shown) | {"role": exact_roles(pipeline.graph, pipeline.model.phi, shown)})


def _vector_columns(vectors: np.ndarray) -> dict[str, np.ndarray]:
    return {f"dim_{dimension}": values for dimension, values in enumerate(vectors.T)}


def node_vectors(pipeline: Pipeline, nodes: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Return each node's vector: that of its role, plus its offset."""
    return pipeline.model.roles.vectors[roles] + pipeline.predictor.offsets.of(pipeline.graph, nodes)


def role_vectors(pipeline: Pipeline) -> pa.Table:
    roles = np.sort(pipeline.model.phi.ids)
    return pa.table({"role": roles} | _vector_columns(pipeline.model.roles.vectors[roles]))


def node_offsets(pipeline: Pipeline, nodes: NodeIndex) -> pa.Table:
    """Return the offsets of the nodes that have one."""
    some = np.flatnonzero(pipeline.graph.history.nodes.records.array["offset_row"])
    return pa.table(named(pipeline, nodes, some) | _vector_columns(pipeline.predictor.offsets.of(pipeline.graph, some)))


def node_embeddings(pipeline: Pipeline, nodes: NodeIndex) -> pa.Table:
    shown = shown_nodes(pipeline)
    roles = exact_roles(pipeline.graph, pipeline.model.phi, shown)
    return pa.table(named(pipeline, nodes, shown) | _vector_columns(node_vectors(pipeline, shown, roles)))


def edges(pipeline: Pipeline, nodes: NodeIndex, clock: Clock | None, first: int = 0, count: int = 2**61) -> pa.Table:
    """Return one row per live direction, for `count` node pairs starting at pair `first`.

    `mutual` says whether the reverse is live too. In an undirected store an edge has one row, and is always mutual.
    """
    pairs = pipeline.graph.pairs
    records = pairs.arcs.array
    arcs = 2 * first + np.flatnonzero(records["live"][2 * first :][: count * 2])
    src, dst = pairs.ends(arcs)
    columns = named(pipeline, nodes, src, "src", "src_kind") | named(pipeline, nodes, dst, "dst", "dst_kind")
    columns |= {"weight": records["weight"][arcs], "ts": (clock or Clock(dated=True)).column(records["added_at"][arcs])}
    return pa.table(columns | {"mutual": records["live"][arcs ^ 1] | pairs.undirected})


def live_accuracy(pipeline: Pipeline, clock: Clock | None) -> pa.Table:
    readings = pipeline.predictor.accuracy.readings
    columns = {name: readings[name].copy() for name in readings.dtype.names or ()}
    return pa.table(columns | {"ts": (clock or Clock(dated=True)).column(columns["ts"])})


def published(view: View, query: str | None = None) -> Iterator[tuple[str, pa.Table]]:
    """Yield (name, part) for the tables that `sql` can read, except for the dead letters.

    If `query` mentions any of them by name, only those are built. Tables are built one at a time, and large ones in
    parts, so that a checkpoint needs little memory.
    """
    pipeline, nodes, clock = view.pipeline, view.nodes, view.clock
    firsts = range(0, max(len(pipeline.graph.pairs), 1), EDGES_AT_ONCE)
    makers: dict[str, Callable[[], Iterable[pa.Table]]] = {
        "node_attributes": lambda: _node_attributes_in_parts(pipeline, nodes, view.own),
        "node_roles": lambda: [node_roles(pipeline, nodes)],
        "role_vectors": lambda: [role_vectors(pipeline)],
        "node_offsets": lambda: [node_offsets(pipeline, nodes)],
        "edges": lambda: (edges(pipeline, nodes, clock, first, EDGES_AT_ONCE) for first in firsts),
        "live_accuracy": lambda: [live_accuracy(pipeline, clock)],
    }
    meant = [name for name in makers if name in (query or "").lower()]
    return ((name, part) for name in meant or makers for part in makers[name]())


def summary(view: View) -> dict[str, Any]:
    """Return the part of `status` that describes the graph and the model."""
    pipeline = view.pipeline
    pairs, model, nodes = pipeline.graph.pairs, pipeline.model, len(pipeline.predictor.sampler.nodes.items)
    return {
        "nodes": nodes,
        "edges": pairs.total("edges"),
        "roles": (1 + len(view.own.labels) if pipeline.settings.label else len(model.phi)) if nodes else 0,
        "newest": view.clock.text(pairs.total("newest")) if view.clock and pairs.total("newest") > NEVER else None,
        "pairs": len(pairs),
        "scorer": "given" if not pipeline.predictor.learns else "trained" if model.scorer.is_trained else "rule",
        "scorers_trained": pipeline.scorers_trained,
        "scorers_turned_down": pipeline.scorers_turned_down,
        "accuracy": pipeline.predictor.accuracy.current(),
        "refits": model.phi.fits,
        "drift": pipeline.drift,
        "tokens": model.roles.tokens,
        **{name: pairs.total(name) for name in ("late", "expired", "absent_deletes")},
    }

"""Exports a store's log as tables of events that `run` can read back."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.graph.events import DELETE, SET
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.ingestor import held_records, stored_clock
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.settings import EVENT_FIELDS, NODE_FIELDS
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import named_events, optional_fields

log = logging.getLogger(__name__)


def warn_if_pruned(head: Head) -> None:
    if head.pruned_until is not None and (clock := stored_clock(head)):
        log.warning("Retention has pruned the log, so it lacks the events up to %s", clock.text(head.pruned_until))


def exported_events(store: Store, times_as_json: bool = False) -> Iterator[pa.Table]:
    """Yield the log in order of arrival, in parts that have the same columns. A node event has `node` and `attrs`."""
    if not store.head.events:
        raise InputError(f"the store in {store.folder} holds no events")
    warn_if_pruned(store.head)
    if held := len(held_records(store.head)):
        log.warning("Events that are held until others confirm their times are not in the log yet: %d", held)
    clock, used = stored_clock(store.head) or Clock(dated=True), optional_fields(store)
    for rows in named_events(store):
        is_node, ticks = flags(pc.equal(rows["op"], SET)), rows["ts"].to_numpy()
        times = (clock.json_column if times_as_json else clock.column)(np.where(ticks == NEVER, 0, ticks))
        of_edges = {name: rows[name] for name in ("src", "dst", *(("src_kind", "dst_kind") if "kind" in used else ()))}
        of_edges |= {"op": pc.if_else(pc.equal(rows["op"], DELETE), "delete", "add"), "weight": rows["weight"]}
        columns = {name: pc.if_else(is_node, None, column) for name, column in of_edges.items()}
        columns["ts"] = pc.if_else(ticks == NEVER, None, times)
        columns |= {name: rows[name] for name in used & {"id", "type"}}
        if "attrs" in used:
            of_nodes = {"node": rows["src"]} | ({"kind": rows["src_kind"]} if "kind" in used else {})
            columns |= {name: pc.if_else(is_node, column, None) for name, column in of_nodes.items()}
            columns["attrs"] = rows["attrs"]
        yield pa.table({name: columns[name] for name in (*EVENT_FIELDS, *NODE_FIELDS) if name in columns})

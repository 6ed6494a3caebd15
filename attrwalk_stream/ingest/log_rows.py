"""Converts between events and the rows of the store's log and dead letters."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from attrwalk_stream.graph.events import SET, TRAITS, Events
from attrwalk_stream.ingest.admission import Admitted
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.dead_letters import bytes_of
from attrwalk_stream.ingest.event_types import type_numbers
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.log import numbered_events


def log_rows(position: int, events: Events, admitted: Admitted) -> pa.Table:
    columns = {"position": position + np.arange(events.size), **events._asdict()}
    columns |= {name: admitted.events[name] for name in ("id", "attrs", "type")}
    is_node_event = events.op == SET
    columns["traits"] = (
        pa.array(events.traits.view(f"V{TRAITS.itemsize}").tolist(), mask=~is_node_event)
        if is_node_event.any()
        else pa.nulls(events.size, pa.binary())
    )
    return pa.table(columns | {f"fingerprint_{half}": admitted.fingerprints[:, half] for half in (0, 1)})


def dead_letter_rows(batch: Batch, rejected: pa.Table, serial: int, newest: int) -> pa.Table:
    columns = {name: rejected[name] for name in ("partition", "position", "raw", "arrived", "envelope")}
    columns |= {name: rejected[name] for name in ("src", "src_kind", "dst", "dst_kind")}
    columns |= {"serial": serial + np.arange(len(rejected)), "reason": rejected["problem"]}
    columns["raw"] = bytes_of(rejected, batch.clock)
    columns["source"] = rejected["topic"].fill_null(batch.source)
    return pa.table(columns | {"newest": np.full(len(rejected), newest)})


def logged_events(store: Store, start: int, stop: int, types: Sequence[str]) -> Iterator[Events]:
    """Yield the log's events from position `start` up to `stop`, with their types numbered by `types`."""
    for rows in numbered_events(store, start, stop):
        traits, given = np.zeros(len(rows), TRAITS), rows["traits"]
        traits[given.is_valid().to_numpy()] = np.frombuffer(b"".join(given.drop_null().to_pylist()), TRAITS)
        plain = {name: rows[name].to_numpy().copy() for name in Events._fields if name not in ("traits", "type")}
        yield Events(traits=traits, type=type_numbers(types, rows["type"]), **plain)

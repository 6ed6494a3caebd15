"""Builds the result records for Kafka. Each has a stable `key`, so consumers can recognise one that is resent."""

import base64

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.raw import TEXT
from attrwalk_stream.graph.events import ADD
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.runtime.pipeline import RoleChanges
from attrwalk_stream.runtime.view import View
from attrwalk_stream.store.commit import Changes, Origins


def _keys(store_id: str, *parts: pa.Array) -> pa.Array:
    texts = [part.cast(TEXT) for part in parts]
    return pc.binary_join_element_wise(pa.scalar(store_id, TEXT), *texts, pa.scalar(":", TEXT))


def _record_keys(store_id: str, origins: Origins | None, serials: pa.Array) -> pa.Array:
    """Key a topic's record by its id, since a restored store or a standby may merge partitions in another order."""
    by_serial = _keys(store_id, serials)
    return pc.coalesce(origins.event_ids.cast(TEXT), by_serial) if origins else by_serial


def for_topics(view: View, changes: Changes, features: pa.Table | None = None) -> list[tuple[str, pa.Table]]:
    """Return (stream name, rows) for each of a commit's results that has a topic configured."""
    store_id, wanted, found = changes.head.id, view.pipeline.settings.result_topics, []
    if "roles" in wanted and view.clock:
        found += [
            ("roles", role_changes(store_id, some, view.nodes, view.clock)) for some in view.pipeline.role_changes
        ]
    if "dead_letters" in wanted and len(changes.dead_letters):
        found.append(("dead_letters", dead_letters(store_id, changes.dead_letters, changes.origins)))
    if "surprises" in wanted and view.clock and len(changes.events):
        found.append(("surprises", surprises(store_id, changes.events, changes.origins, view.nodes, view.clock)))
    if "features" in wanted and view.clock and features is not None:
        adds, columns = _named_adds(store_id, changes.events, changes.origins, view.nodes, view.clock)
        columns |= {name: adds[name] for name in ("weight", "type")}
        found.append(("features", pa.table(columns | dict(zip(features.column_names, features.columns, strict=True)))))
    return found


def _named_adds(
    store_id: str, log: pa.Table, origins: Origins | None, nodes: NodeIndex, clock: Clock
) -> tuple[pa.Table, dict[str, pa.Array]]:
    """Return the adds among logged events, and the columns that name each in a result."""
    adds = log.append_column("key", _record_keys(store_id, origins, log["position"])).filter(pc.equal(log["op"], ADD))
    columns = {"key": adds["key"], "id": adds["id"]}
    for end in ("src", "dst"):
        columns |= nodes.columns(adds[end].to_numpy(), end, f"{end}_kind")
    return adds, columns | {"ts": clock.json_column(adds["ts"].to_numpy())}


def surprises(store_id: str, log: pa.Table, origins: Origins | None, nodes: NodeIndex, clock: Clock) -> pa.Table:
    adds, columns = _named_adds(store_id, log, origins, nodes, clock)
    return pa.table(columns | {"score": pc.power(2.0, pc.negate(adds["surprise"])), "surprise": adds["surprise"]})


def role_changes(store_id: str, changes: RoleChanges, nodes: NodeIndex, clock: Clock) -> pa.Table:
    count = len(changes.numbers)
    names = nodes.columns(changes.numbers)
    columns = {"key": _keys(f"{store_id}:step-{changes.step}", *reversed(names.values())), **names}
    columns |= {"from_role": pa.array(changes.before, mask=changes.before < 0), "to_role": changes.after}
    return pa.table(
        columns | {"events": np.full(count, changes.position), "ts": clock.json_column(np.full(count, changes.ts))}
    )


def dead_letters(store_id: str, rows: pa.Table, origins: Origins | None) -> pa.Table:
    raw = [base64.b64encode(data or b"").decode() for data in rows["raw"].to_pylist()]
    table = rows.select(["source", "partition", "position", "reason"]).append_column("raw_base64", pa.array(raw, TEXT))
    keys = _keys(f"{store_id}:dead", rows["serial"])
    return table.add_column(0, "key", pc.coalesce(_keys("dead", origins.dead_letter_ids), keys) if origins else keys)

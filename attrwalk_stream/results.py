"""The records that go back to Kafka. Each has a `key` that is the same whenever it is sent again."""

import base64

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.node_index import NodeIndex
from attrwalk_stream.pipeline import RoleChanges
from attrwalk_stream.sources.clock import Clock
from attrwalk_stream.sources.records import TEXT


def _keys(store_id: str, *parts: np.ndarray) -> pa.Array:
    texts = [pa.array(part).cast(TEXT) for part in parts]
    return pc.binary_join_element_wise(pa.scalar(store_id, TEXT), *texts, pa.scalar(":", TEXT))


def _times(clock: Clock, ticks: np.ndarray) -> pa.Array:
    return pc.strftime(clock.column(ticks), "%Y-%m-%dT%H:%M:%SZ") if clock.dated else clock.column(ticks)


def surprises(store_id: str, log: pa.Table, nodes: NodeIndex, clock: Clock) -> pa.Table:
    adds = log.filter(pc.invert(log["is_delete"]))
    columns = {"key": _keys(store_id, adds["position"].to_numpy()), "id": adds["id"]}
    for end in ("src", "dst"):
        columns |= nodes.columns(adds[end].to_numpy(), end, f"{end}_kind")
    columns |= {"ts": _times(clock, adds["ts"].to_numpy()), "score": pc.power(2.0, pc.negate(adds["surprise"]))}
    return pa.table(columns | {"surprise": adds["surprise"]})


def role_changes(store_id: str, changes: RoleChanges, nodes: NodeIndex, clock: Clock) -> pa.Table:
    count = len(changes.numbers)
    columns = {
        "key": _keys(store_id, np.full(count, f"step-{changes.step}"), np.arange(count)),
        **nodes.columns(changes.numbers),
    }
    columns |= {"from_role": pa.array(changes.before, mask=changes.before < 0), "to_role": changes.after}
    return pa.table(
        columns | {"events": np.full(count, changes.position), "ts": _times(clock, np.full(count, changes.ts))}
    )


def dead_letters(store_id: str, rows: pa.Table) -> pa.Table:
    raw = [base64.b64encode(data or b"").decode() for data in rows["raw"].to_pylist()]
    table = rows.select(["source", "partition", "position", "reason"]).append_column("raw_base64", pa.array(raw, TEXT))
    return table.add_column(0, "key", _keys(f"{store_id}:dead", rows["serial"].to_numpy()))

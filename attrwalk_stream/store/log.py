"""The event log and the nodes that it names."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from attrwalk_stream.graph.events import TRAITS, Events
from attrwalk_stream.sources.admission import Admitted
from attrwalk_stream.store.database import Store

REPLAYED_AT_ONCE = 500_000


def log_rows(position: int, events: Events, admitted: Admitted) -> pa.Table:
    columns = {"position": position + np.arange(events.size), **events._asdict(), "id": admitted.events["id"]}
    columns["traits"] = (
        pa.array(events.traits.view(f"V{TRAITS.itemsize}").tolist(), mask=~events.traits["is_given"])
        if events.traits["is_given"].any()
        else pa.nulls(events.size, pa.binary())
    )
    return pa.table(columns | {f"fingerprint_{half}": admitted.fingerprints[:, half] for half in (0, 1)})


def dead_letter_rows(source: str, rejected: pa.Table, serial: int, newest: int) -> pa.Table:
    columns = {name: rejected[name] for name in ("partition", "position", "raw", "arrived")}
    columns |= {"serial": serial + np.arange(len(rejected)), "reason": rejected["problem"]}
    return pa.table(columns | {"source": pa.repeat(source, len(rejected)), "newest": np.full(len(rejected), newest)})


def events_from(store: Store, position: int) -> Iterator[Events]:
    query = f"SELECT {', '.join(Events._fields)} FROM internal.log WHERE position BETWEEN ? AND ? ORDER BY position"
    for start in range(position, store.head.events, REPLAYED_AT_ONCE):
        rows = store.read(query, start, start + REPLAYED_AT_ONCE - 1)
        traits = np.zeros(len(rows), TRAITS)
        traits[rows["traits"].is_valid().to_numpy()] = np.frombuffer(
            b"".join(rows["traits"].drop_null().to_pylist()), TRAITS
        )
        yield Events._make([*(column.to_numpy().copy() for column in rows.drop_columns("traits").columns), traits])


def stored_nodes(store: Store) -> tuple[np.ndarray, list[str], list[str]]:
    """Numbers, ids and kinds."""
    rows = store.read("FROM internal.nodes")
    return rows["number"].to_numpy(), rows["id"].to_pylist(), rows["kind"].to_pylist()


def stored_fingerprints(store: Store) -> np.ndarray:
    rows = store.read("SELECT fingerprint_0, fingerprint_1 FROM internal.log WHERE id IS NOT NULL ORDER BY position")
    return np.stack([column.to_numpy() for column in rows.columns], axis=1)

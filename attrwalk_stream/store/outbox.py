"""Results that wait to be sent to Kafka. They are committed with the events that caused them."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from attrwalk_stream.store.database import Store

AT_ONCE = 20_000


def add(store: Store, stream: str, rows: pa.Table) -> None:
    """Queue each row as JSON, with its `key` column as the message key."""
    if len(rows):
        columns = f"nextval('internal.serial'), '{stream}', key, to_json(incoming)"
        store.execute_with(f"INSERT INTO internal.outbox SELECT {columns} FROM incoming", rows)


def copy_unsent(source: Store, target: Store) -> None:
    rows = source.read("SELECT stream, key, value FROM internal.outbox ORDER BY serial")
    with target.transaction(target.head):
        target.execute_with("INSERT INTO internal.outbox SELECT nextval('internal.serial'), * FROM incoming", rows)


def waiting(store: Store, streams: Mapping[str, object]) -> pa.Table:
    query = "FROM internal.outbox WHERE list_contains(?, stream) ORDER BY serial LIMIT ?"
    return store.read(query, list(streams), AT_ONCE)


def mark_sent(store: Store, rows: pa.Table) -> None:
    with store.transaction(store.head):
        remove(store, rows["serial"].to_pylist())


def remove(store: Store, serials: Sequence[int]) -> None:
    rows = pa.table({"serial": pa.array(serials, pa.int64())})
    store.execute_with("DELETE FROM internal.outbox WHERE serial IN (FROM incoming)", rows)

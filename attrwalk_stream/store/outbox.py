"""Results that wait to be sent to Kafka. They are committed with the events that caused them."""

from collections.abc import Mapping

import pyarrow as pa

from attrwalk_stream.store.database import Store

AT_ONCE = 20_000


def outbox_statement(stream: str) -> str:
    """Appends the table `incoming`: its column `key`, and the whole row as JSON."""
    columns = f"nextval('internal.serial'), '{stream}', key, to_json(incoming)"
    return f"INSERT INTO internal.outbox SELECT {columns} FROM incoming"


def waiting(store: Store, streams: Mapping[str, object]) -> pa.Table:
    query = "FROM internal.outbox WHERE list_contains(?, stream) ORDER BY serial LIMIT ?"
    return store.read(query, list(streams), AT_ONCE)


def mark_sent(store: Store, rows: pa.Table) -> None:
    with store.transaction(store.head):
        store.execute_with("DELETE FROM internal.outbox WHERE serial IN (FROM incoming)", rows.select(["serial"]))

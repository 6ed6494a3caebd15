"""Results that wait to be sent to Kafka. They are committed with the events that caused them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from attrwalk_stream.store.database import Store

AT_ONCE = 20_000
_RECORD_KEY = r"^(?:dead:)?([^:]+):(\d+):(\d+):(-?\d+)$"
"""The key of a result that a topic's record caused: topic id, partition, offset and leader epoch."""


class Sent(NamedTuple):
    """Another store has sent the results of a partition's records before this offset, up to this leader epoch."""

    topic_id: str
    partition: int
    offset: int
    epoch: int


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


def keep_unsent(store: Store, sent: Sequence[Sent]) -> None:
    """Keep only the results of topics' records, and of those only the ones that another store has not `sent`."""
    types = [pa.string(), pa.int64(), pa.int64(), pa.int64()]
    rows = pa.Table.from_pylist([one._asdict() for one in sent], pa.schema(zip(Sent._fields, types, strict=True)))
    statement = f"""
        DELETE FROM internal.outbox WHERE serial IN (
            SELECT serial
            FROM (SELECT serial, regexp_extract(key, '{_RECORD_KEY}', ['t', 'p', 'o', 'e']) AS k FROM internal.outbox
                WHERE stream <> 'roles')
            JOIN incoming ON k.t = topic_id AND try_cast(k.p AS BIGINT) = partition
            WHERE try_cast(k.o AS BIGINT) < "offset" AND try_cast(k.e AS BIGINT) <= epoch
        ) OR stream = 'roles' OR NOT regexp_matches(key, '{_RECORD_KEY}')
    """
    with store.transaction(store.head):
        store.execute_with(statement, rows)


def remove(store: Store, serials: Sequence[int]) -> None:
    rows = pa.table({"serial": pa.array(serials, pa.int64())})
    store.execute_with("DELETE FROM internal.outbox WHERE serial IN (FROM incoming)", rows)

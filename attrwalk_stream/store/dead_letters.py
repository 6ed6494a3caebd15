"""Bad records, kept with their bytes, their position and the reason."""

from collections.abc import Sequence

import pyarrow as pa

from attrwalk_stream.store.database import Store


def count(store: Store) -> int:
    return store.read("SELECT count(*) FROM dead_letters")[0][0].as_py()


def as_users_see_them(store: Store) -> pa.Table:
    return store.read("FROM dead_letters")


def in_order(store: Store) -> pa.Table:
    """Return whole rows, oldest first."""
    return store.read("FROM internal.dead_letters ORDER BY serial")


def latest(store: Store, limit: int) -> pa.Table:
    query = "SELECT source, partition, position, reason, raw FROM internal.dead_letters ORDER BY serial DESC LIMIT ?"
    return store.read(query, limit)


def commonest_reasons(store: Store, limit: int) -> pa.Table:
    return store.read("SELECT reason, count(*) AS count FROM dead_letters GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?", limit)


def remove_at(store: Store, source: str, position: int) -> int:
    """Remove the latest dead letter from a place in a source. Returns how many there were: one or none."""
    latest = "SELECT max(serial) FROM internal.dead_letters WHERE source = ? AND position = ?"
    statement = f"DELETE FROM internal.dead_letters WHERE serial = ({latest})"
    return store.connection.execute(statement, [source, position]).fetchall()[0][0]


def remove(store: Store, serials: Sequence[int]) -> None:
    if len(serials):
        rows = pa.table({"serial": pa.array(serials, pa.int64())})
        store.execute_with("DELETE FROM internal.dead_letters WHERE serial IN (FROM incoming)", rows)

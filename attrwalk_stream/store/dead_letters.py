"""Bad records, kept with their bytes, their position and the reason."""

import time
from collections.abc import Sequence

import pyarrow as pa

from attrwalk_stream.store.database import Store

KEPT_AT_LEAST_SECONDS = 7 * 86_400
"""By the wall clock, because a backfill passes the retention before anyone can have looked."""


def add(store: Store, rows: pa.Table) -> None:
    """Store dead letters. Those that come from another store keep the time at which it stored them."""
    if len(rows) and "stored_at" not in rows.column_names:
        rows = rows.append_column("stored_at", pa.repeat(int(time.time()), len(rows)))
    store.append("dead_letters", rows)


def prune(store: Store, ts: int) -> None:
    """Remove the dead letters that came up to the stream's time `ts`, and have been kept for long enough."""
    statement = "DELETE FROM internal.dead_letters WHERE newest <= ? AND stored_at <= ?"
    store.connection.execute(statement, [ts, int(time.time()) - KEPT_AT_LEAST_SECONDS])


def count(store: Store) -> int:
    return store.read("SELECT count(*) FROM dead_letters")[0][0].as_py()


def as_users_see_them(store: Store) -> pa.Table:
    return store.read("FROM dead_letters")


def in_order(store: Store) -> pa.Table:
    """Return whole rows, oldest first."""
    return store.read("FROM internal.dead_letters ORDER BY serial")


def with_unsent(store: Store) -> pa.Table:
    """Return each dead letter's bytes and known ends, with its `serial` and the `unsent` serial of its result.

    Either serial may be null, because a result can outlast a dead letter that was replayed or pruned.
    """
    query = """
        SELECT letter.serial, result.serial AS unsent, coalesce(letter.raw, result.raw) AS raw,
            src, src_kind, dst, dst_kind, envelope, coalesce(letter.source, result.source) AS source
        FROM internal.dead_letters AS letter
        FULL JOIN (
            SELECT serial, value ->> 'source' AS source, (value ->> 'partition')::INTEGER AS partition,
                (value ->> 'position')::BIGINT AS position, from_base64(value ->> 'raw_base64') AS raw
            FROM internal.outbox WHERE stream = 'dead_letters'
        ) AS result
        ON letter.source = result.source AND coalesce(letter.raw, '') = result.raw
            AND letter.partition IS NOT DISTINCT FROM result.partition
            AND letter.position IS NOT DISTINCT FROM result.position
    """
    return store.read(query)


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

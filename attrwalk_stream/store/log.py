"""The log: the accepted events in order, and the operations that users have asked for between them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.store.database import Store

READ_AT_ONCE = 500_000
_NAMED_EVENTS = """
    SELECT position, source.id AS src, nullif(source.kind, '') AS src_kind, target.id AS dst,
        nullif(target.kind, '') AS dst_kind, ts, op, weight, log.id, attrs, fingerprint_0, type
    FROM (FROM internal.log WHERE position >= ? AND position < ?) AS log
    JOIN internal.nodes AS source ON source.number = log.src
    JOIN internal.nodes AS target ON target.number = log.dst
    ANTI JOIN internal.operations AS forgotten ON forgotten.number = log.src
    ANTI JOIN internal.operations AS forgotten_too ON forgotten_too.number = log.dst
    ORDER BY position
"""
_PRUNED_ATTRIBUTES = """
    SELECT -1 AS position, id AS src, nullif(kind, '') AS src_kind, src AS dst, src_kind AS dst_kind, ts,
        2::UTINYINT AS op, 1::DOUBLE AS weight, NULL::VARCHAR AS id, attrs::VARCHAR AS attrs,
        0::BIGINT AS fingerprint_0, NULL::VARCHAR AS type
    FROM (
        SELECT number, ts, json_group_object(name, value::JSON) AS attrs
        FROM (FROM internal.own QUALIFY rowid = max(rowid) OVER (PARTITION BY number, name) ORDER BY rowid) AS own
        ANTI JOIN (FROM internal.log WHERE op = 2) AS log ON log.src = own.number AND log.ts = own.ts
        GROUP BY ALL
    )
    JOIN internal.nodes USING (number)
    ANTI JOIN internal.operations USING (number)
    ORDER BY ts, number
"""


class Operation(NamedTuple):
    revision: int
    position: int  # the number of events before it
    name: Literal["refit", "forget"]
    node: str | None = None  # the id that is being forgotten, until it has been erased
    number: int | None = None  # that node's number
    kind: str | None = None  # that node's kind; None stands for any


def add_operation(store: Store, operation: Operation) -> None:
    store.connection.execute("INSERT INTO internal.operations VALUES (?, ?, ?, ?, ?, ?)", list(operation))


def operations_after(store: Store, revision: int) -> list[Operation]:
    rows = store.read("FROM internal.operations WHERE revision > ? ORDER BY revision", revision)
    return [Operation(**row) for row in rows.to_pylist()]


def numbered_events(store: Store, start: int, stop: int) -> Iterator[pa.Table]:
    """Yield the events from position `start` up to `stop`, with their nodes as numbers."""
    query = """
        SELECT src, dst, ts, op, weight, traits, watermark, is_late, type FROM internal.log
        WHERE position >= ? AND position < ? ORDER BY position
    """
    for first in range(start, stop, READ_AT_ONCE):
        yield store.read(query, first, min(first + READ_AT_ONCE, stop))


def named_events(store: Store) -> Iterator[pa.Table]:
    """Yield the whole log with its nodes' ids and kinds, without the nodes that are being forgotten.

    Attributes whose node events were pruned still hold, so they come first, as node events at position -1.
    """
    if store.head.pruned_until is not None:
        yield store.read(_PRUNED_ATTRIBUTES)
    for first in range(0, store.head.events, READ_AT_ONCE):
        yield store.read(_NAMED_EVENTS, first, first + READ_AT_ONCE)


def optional_fields(store: Store) -> set[str]:
    """Return which of `id`, `kind`, `attrs` and `type` any of the `named_events` may have."""
    query = """
        SELECT count(id) > 0 AS id, count(attrs) > 0 OR EXISTS (FROM internal.own) AS attrs,
            EXISTS (FROM internal.nodes WHERE kind <> '') AS kind, count(type) > 0 AS type
        FROM internal.log
    """
    return {name for name, is_used in store.read(query).to_pylist()[0].items() if is_used}


def scored_adds(store: Store, start: int) -> pa.Table:
    """Return the adds from position `start` on, each with the surprise that it had on arrival."""
    query = """
        SELECT position, src, dst, ts, weight, surprise, earlier, shared FROM internal.log
        WHERE position >= ? AND op = 0 ORDER BY position
    """
    return store.read(query, start)


def listed_adds(store: Store, start: int, stop: int) -> pa.Table:
    """Return the adds from position `start` up to `stop` in order, with their nodes as numbers."""
    query = """
        SELECT src, dst, ts, id, weight, type FROM internal.log
        WHERE position >= ? AND position < ? AND op = 0 ORDER BY position
    """
    return store.read(query, start, stop)


def fingerprints(store: Store) -> np.ndarray:
    """Return the 128-bit fingerprint of each event that has an id, as two columns."""
    rows = store.read("SELECT fingerprint_0, fingerprint_1 FROM internal.log WHERE id IS NOT NULL ORDER BY position")
    return np.stack([column.to_numpy() for column in rows.columns], axis=1)


def node_numbers(store: Store) -> np.ndarray:
    """Return the numbers of the nodes that the log names."""
    return store.read("SELECT src FROM internal.log UNION SELECT dst FROM internal.log")[0].to_numpy()


def count_equal_events(store: Store, events: pa.Table) -> np.ndarray:
    """Return for each of the events how many in the log equal it. They have their nodes as numbers.

    A logged event without a type equals one of any, since it may have been read before its file's types were.
    """
    # Counting the log's side first keeps a row that is repeated n times from making n² pairs.
    query = """
        WITH stored AS (
            SELECT src, dst, ts, op, weight, coalesce(attrs, '') AS attrs, type AS logged_type
            FROM internal.log WHERE ts BETWEEN ? AND ?
        ), wanted AS (SELECT * REPLACE (coalesce(attrs, '') AS attrs) FROM incoming), copies AS (
            SELECT *, count(*) AS copies FROM stored
            SEMI JOIN wanted USING (src, dst, ts, op, weight, attrs) GROUP BY ALL
        )
        SELECT coalesce(sum(copies) FILTER (logged_type IS NULL OR logged_type = type), 0)::BIGINT
        FROM wanted LEFT JOIN copies USING (src, dst, ts, op, weight, attrs) GROUP BY place ORDER BY place
    """
    ts = events["ts"].to_numpy()
    store.connection.register("incoming", events.append_column("place", pa.array(np.arange(len(events)))))
    try:
        return store.read(query, int(ts.min()), int(ts.max()))[0].to_numpy()
    finally:
        store.connection.unregister("incoming")


def remove_event(store: Store, position: int) -> None:
    """Take an event out of the log, and close the gap."""
    store.connection.execute("DELETE FROM internal.log WHERE position = ?", [position])
    for table in ("log", "operations"):
        store.connection.execute(f"UPDATE internal.{table} SET position = position - 1 WHERE position > ?", [position])


def newest_and_count(store: Store) -> tuple[int, int]:
    """Return the latest time in the log, and how many events it still has."""
    [row] = store.read("SELECT coalesce(max(ts), ?) AS newest, count(*) AS events FROM internal.log", NEVER).to_pylist()
    return row["newest"], row["events"]

"""Erases data that is past the retention period or that names a forgotten node."""

from attrwalk_stream.store import dead_letters
from attrwalk_stream.store.database import Store


def erase_until(store: Store, ts: int) -> int:
    """Erase the events up to and including `ts`, and prune the dead letters. Returns the number of events erased."""
    dead_letters.prune(store, ts)
    return store.connection.execute("DELETE FROM internal.log WHERE ts <= ?", [ts]).fetchall()[0][0]


def mark_erased(store: Store) -> None:
    """Mark each logged `forget` as done, by clearing its node."""
    store.connection.execute("UPDATE internal.operations SET node = NULL, number = NULL, kind = NULL")


def erase_events(store: Store, number: int | None) -> int:
    """Erase the logged events that involve a node. Returns how many there were."""
    return store.connection.execute("DELETE FROM internal.log WHERE ? IN (src, dst)", [number]).fetchall()[0][0]


def erase_results(store: Store, node: str, kind: str | None) -> int:
    """Erase the unsent surprises and role changes of a node. Returns how many there were."""
    at_an_end = " OR ".join(
        f"((value ->> '{end}') = $1 AND ($2 IS NULL OR coalesce(value ->> '{its_kind}', '') = $2))"
        for end, its_kind in (("node", "kind"), ("src", "src_kind"), ("dst", "dst_kind"))
    )
    return store.connection.execute(f"DELETE FROM internal.outbox WHERE {at_an_end}", [node, kind]).fetchall()[0][0]


def attributes_with_value(store: Store, text: str) -> dict[str, int]:
    """Return, by attribute, how many nodes have `text` as its value or in its list, now or in the log."""
    query = """
        SELECT name, count(DISTINCT number) AS nodes
        FROM (
            SELECT number, name, value::JSON AS value FROM internal.own
            UNION ALL
            SELECT log.src, entry.key, entry.value
            FROM (FROM internal.log WHERE attrs IS NOT NULL) AS log, json_each(log.attrs) AS entry
        )
        WHERE list_has_any(list_append(value ->> '$[*]', value ->> '$'), [$1, $1 || '.0'])
        GROUP BY name ORDER BY name
    """
    return {row["name"]: row["nodes"] for row in store.read(query, text).to_pylist()}

"""Erases data that is past the retention period or that mentions a forgotten node."""

import json
import re

import pyarrow as pa

from attrwalk_stream.store import dead_letters
from attrwalk_stream.store.database import Store


def erase_until(store: Store, ts: int) -> int:
    """Erase the events up to and including `ts`, and prune the dead letters. Returns the number of events erased."""
    dead_letters.prune(store, ts)
    return store.connection.execute("DELETE FROM internal.log WHERE ts <= ?", [ts]).fetchall()[0][0]


def mark_erased(store: Store) -> None:
    """Mark each logged `forget` as done, by clearing its node."""
    store.connection.execute("UPDATE internal.operations SET node = NULL, number = NULL WHERE node IS NOT NULL")


def erase_events(store: Store, number: int | None) -> int:
    """Erase the logged events that involve a node. Returns how many there were."""
    return store.connection.execute("DELETE FROM internal.log WHERE ? IN (src, dst)", [number]).fetchall()[0][0]


def erase_records(store: Store, node: str) -> int:
    """Erase the dead letters and unsent results that mention a node. Returns the number of dead letters erased."""
    fields = "value ->> 'node', value ->> 'src', value ->> 'dst'"
    store.connection.execute(f"DELETE FROM internal.outbox WHERE ? IN ({fields})", [node])

    # A bad record has no parsed fields, so erase any that contains the id as a whole word.
    spellings = {node.encode(), *(json.dumps(node, ensure_ascii=plain)[1:-1].encode() for plain in (True, False))}
    whole_word = re.compile(rb"(?<![\w.@-])(%b)(?![\w.@-])" % b"|".join(map(re.escape, spellings)))
    erased = 0
    for table, raw in (("outbox", "from_base64(value ->> 'raw_base64')"), ("dead_letters", "raw")):
        rows = store.read(f"SELECT serial, {raw} AS text FROM internal.{table} WHERE text IS NOT NULL")
        naming = pa.array([bool(whole_word.search(text)) for text in rows["text"].to_pylist()], pa.bool_())
        serials = rows.filter(naming).select(["serial"])
        store.execute_with(f"DELETE FROM internal.{table} WHERE serial IN (FROM incoming)", serials)
        erased = len(serials)
    return erased

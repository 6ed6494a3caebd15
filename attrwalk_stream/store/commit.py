"""The changes that make up one commit, and writing them atomically."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from attrwalk_stream.store import dead_letters, log, outbox
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import Operation


def _no_rows() -> pa.Table:
    return pa.table({})


class Origins(NamedTuple):
    """Where a commit's records came from. Only a topic's record has an id, which is the same in every store."""

    event_ids: pa.ChunkedArray
    dead_letter_ids: pa.ChunkedArray
    offset: pa.ChunkedArray  # of each event: its offset, line or row


@dataclass
class Changes:
    head: Head
    """The new head, which includes the source positions."""
    events: pa.Table = field(default_factory=_no_rows)
    nodes: pa.Table = field(default_factory=_no_rows)
    own_attributes: pa.Table = field(default_factory=_no_rows)
    dead_letters: pa.Table = field(default_factory=_no_rows)
    replayed: Sequence[int] = ()
    """The serial numbers of the dead letters that the events replace."""
    results: list[tuple[str, pa.Table]] = field(default_factory=list)
    """(stream name, rows) to queue in the outbox."""
    operation: Operation | None = None
    origins: Origins | None = None


def commit(store: Store, changes: Changes) -> None:
    """Write all of the changes, or none."""
    with store.transaction(changes.head):
        store.append("nodes", changes.nodes)
        store.append("own", changes.own_attributes)
        dead_letters.add(store, changes.dead_letters)
        dead_letters.remove(store, changes.replayed)
        store.append("log", changes.events)
        for stream, rows in changes.results:
            outbox.add(store, stream, rows)
        if changes.operation:
            log.add_operation(store, changes.operation)

"""Takes back what was made of a file's last line, once that turns out to have been half written."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from attrwalk_stream.ingest.watermark import Limits, new_state, saved_state, take_in_all
from attrwalk_stream.store import dead_letters
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.log import named_events, numbered_events, remove_event


class HalfRow(NamedTuple):
    """Enough to find a row's event or dead letter again. It holds no id, which `forget` would have to erase."""

    source: str
    line: int
    was_bad: bool
    ts: int | None
    ends: str  # a hash

    @staticmethod
    def of(record: pa.Table, source: str) -> HalfRow:
        [row] = record.to_pylist()
        return HalfRow(source, row["position"], bool(row["problem"]), row["ts"], _hash(row["src"], row["dst"]))


def _hash(src: str | None, dst: str | None) -> str:
    return xxhash.xxh3_64_hexdigest(f"{src}\0{dst}".encode())


def take_back(store: Store, half: HalfRow, head: Head, limits: Limits) -> bool:
    """Inside a transaction, remove a row's dead letter or event, and update `head` to match.

    Returns whether the log has changed, so that the state must be computed from it again.
    """
    if removed := dead_letters.remove_at(store, half.source, half.line):
        head.dead_letters -= removed
        return False
    found = None
    for events in () if half.was_bad else named_events(store):
        events = events if half.ts is None else events.filter(pc.equal(events["ts"], half.ts))
        for position, src, dst in zip(*events.select(["position", "src", "dst"]).to_pydict().values(), strict=True):
            found = position if _hash(src, dst) == half.ends else found
    if found is None:
        return False
    remove_event(store, found)
    state = new_state({})
    for events in numbered_events(store, 0, head.events):
        take_in_all(state, events["ts"].to_numpy().copy(), limits)
    head.watermark = saved_state(state)
    head.events, head.checkpointed, head.checkpointed_revision = head.events - 1, None, 0
    return True

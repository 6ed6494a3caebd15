"""What each node and pair has done, readable both now and as it was before the newest timestamp.

A pair at time t is scored from strictly earlier events, yet events of one timestamp may come in
several batches and must show in the attributes at once. So the first change to a record within
a timestamp copies it to a journal, which is emptied when time moves on.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.arrays import NEVER, Rows, Stateful
from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.orbits import LOCAL_ORBITS
from attrwalk_stream.graph.tally import HALF_LIVES, TALLY, add_event, decayed
from attrwalk_stream.kernels import kernel, wide
from attrwalk_stream.keys import ABSENT

RECENT_PARTNERS = 16

NODE = np.dtype(
    [
        ("sent", TALLY),
        ("received", TALLY),
        ("first_beat", np.int64),
        ("partner_beats", np.int64, RECENT_PARTNERS),
        ("partners", np.int32, RECENT_PARTNERS),  # distinct, in either direction, latest first
        ("partner_count", np.int32),
        ("degree", np.int32),
        ("in_degree", np.int32),
        ("out_degree", np.int32),
        ("twin", np.int32),  # a record and its copy in the journal point at each other
        ("orbit_bins", np.uint8, len(LOCAL_ORBITS)),  # as of the node's last re-typing
    ],
    align=True,
)
PAIR = np.dtype([("upward", TALLY), ("downward", TALLY), ("twin", np.int32), ("live", np.uint8, 2)])
"""`upward` and `live[0]` are the direction from the lower node index to the higher."""

NOW = np.dtype([(name, np.int64) for name in ("first_ts", "newest", "beat", "adds")])


class Journaled(NamedTuple):
    records: np.ndarray
    journal: np.ndarray  # row 0 stays blank, and stands for anything unknown
    size: np.ndarray  # [1]: rows of the journal in use


class Past(NamedTuple):
    nodes: Journaled
    pairs: Journaled
    now: np.ndarray
    undirected: bool


@kernel
def _is_journaled(table: Journaled, index: int) -> bool:
    twin = table.records[index].twin
    return 0 < twin < table.size[0] and table.journal[twin].twin == index


@kernel
def read(table: Journaled, index: int, before_newest: bool) -> Any:
    if index == ABSENT:
        return table.journal[0]
    if before_newest and _is_journaled(table, index):
        return table.journal[table.records[index].twin]
    return table.records[index]


@kernel
def _edit(table: Journaled, index: int) -> Any:
    if not _is_journaled(table, index):
        row = table.size[0]
        table.journal[row] = table.records[index]
        table.journal[row].twin, table.records[index].twin = index, row
        table.size[0] += 1
    return table.records[index]


@kernel
def beat_at(past: Past, ts: int) -> int:
    """The beat of a time that is not before the newest."""
    return past.now[0].adds if ts > past.now[0].newest else past.now[0].beat


@kernel
def _note_partner(node: Any, partner: int, beat: int) -> None:
    at = 0
    while at < node.partner_count and node.partners[at] != partner:
        at += 1
    if at == node.partner_count and at < RECENT_PARTNERS:
        node.partner_count += 1
    else:
        at = min(at, RECENT_PARTNERS - 1)
        if node.partner_beats[at] > beat:
            return
    while at and node.partner_beats[at - 1] <= beat:
        node.partners[at], node.partner_beats[at] = node.partners[at - 1], node.partner_beats[at - 1]
        at -= 1
    node.partners[at], node.partner_beats[at] = partner, beat


@kernel
def _note_add(past: Past, src: int, dst: int, pair: int, ts: int) -> None:
    now = past.now[0]
    beat = now.beat
    if ts < now.newest:
        # A late event's beat is not kept anywhere: place it by the stream's average rate.
        share = (float(now.newest) - float(ts)) / max(float(now.newest) - float(now.first_ts), 1.0)
        beat -= int(now.beat * min(share, 1000.0))
    record = _edit(past.pairs, pair)
    for sender, receiver in ((src, dst), (dst, src)):
        for end, other in ((sender, receiver), (receiver, sender)):
            node = _edit(past.nodes, end)
            if node.sent.count + node.received.count == 0 or beat < node.first_beat:
                node.first_beat = beat
            if end != other:
                _note_partner(node, other, beat)
        add_event(past.nodes.records[sender].sent, ts, beat)
        add_event(past.nodes.records[receiver].received, ts, beat)
        add_event(record.downward if sender > receiver else record.upward, ts, beat)
        if not past.undirected or src == dst:
            break
    now.adds += 1


@kernel
def _note_change(past: Past, change: Any) -> None:
    pair = _edit(past.pairs, wide(change.pair))
    for src, dst in ((change.src, change.dst), (change.dst, change.src)):
        _edit(past.nodes, wide(src)).out_degree += change.sign
        _edit(past.nodes, wide(dst)).in_degree += change.sign
        pair.live[int(src > dst)] = change.sign > 0
        if not past.undirected:
            break
    if change.flips_edge:
        past.nodes.records[change.src].degree += change.sign
        past.nodes.records[change.dst].degree += change.sign


@kernel
def advance(past: Past, step: Step, start: int, stop: int, change: int) -> int:
    """Record events `start` to `stop` and their changes, of which `change` is the first.

    Returns the first change that is left.
    """
    events, now = step.events, past.now[0]
    for i in range(start, stop):
        if events.ts[i] > now.newest:
            if now.newest == NEVER:
                now.first_ts = events.ts[i]
            now.newest, now.beat = events.ts[i], now.adds
            past.nodes.size[0] = past.pairs.size[0] = 1
        if not events.is_delete[i]:
            src, dst, pair = wide(events.src[i]), wide(events.dst[i]), wide(step.pairs[i])
            _note_add(past, src, dst, pair, events.ts[i])
        while change < len(step.changes) and step.changes[change].event == i:
            _note_change(past, step.changes[change])
            change += 1
    return change


@kernel
def _set_orbit_bins(table: Journaled, nodes: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(nodes)):
        node = _edit(table, wide(nodes[row]))
        for column in range(bins.shape[1]):
            node.orbit_bins[column] = bins[row, column]


@kernel
def _read_activity(nodes: np.ndarray, beat: int, activity: np.ndarray) -> None:
    for i in range(len(nodes)):
        for scale in range(len(HALF_LIVES)):
            activity[i, 0, scale] = decayed(nodes[i].sent, scale, beat)
            activity[i, 1, scale] = decayed(nodes[i].received, scale, beat)


class JournaledRows(Stateful):
    SAVED = Journaled._fields

    def __init__(self, dtype: np.dtype) -> None:
        self.records = Rows(dtype)
        self.journal = Rows(dtype)
        self.journal.grow_to(1)
        self.size = np.ones(1, np.int64)

    @property
    def table(self) -> Journaled:
        return Journaled(self.records.array, self.journal.array, self.size)

    def make_room(self, records: int, edits: int) -> None:
        self.records.grow_to(records)
        self.journal.grow_to(min(self.size[0] + edits, records + 1))


class History(Stateful):
    SAVED = ("nodes", "pairs", "now")

    def __init__(self, undirected: bool) -> None:
        self.undirected = undirected
        self.nodes = JournaledRows(NODE)
        self.pairs = JournaledRows(PAIR)
        self.now = np.zeros(1, NOW)
        self.now["newest"] = NEVER

    @property
    def past(self) -> Past:
        return Past(self.nodes.table, self.pairs.table, self.now, self.undirected)

    @property
    def newest(self) -> int:
        return int(self.now["newest"][0])

    @property
    def adds(self) -> int:
        return int(self.now["adds"][0])

    def make_room(self, step: Step, nodes: int, pairs: int) -> None:
        """Prepare for `advance` over a step."""
        edits = step.events.size + len(step.changes)
        self.nodes.make_room(nodes, 2 * edits)
        self.pairs.make_room(pairs, edits)

    def set_orbit_bins(self, nodes: np.ndarray, bins: np.ndarray) -> None:
        self.nodes.make_room(len(self.nodes.records), len(nodes))
        _set_orbit_bins(self.nodes.table, nodes, bins)

    def activity(self) -> np.ndarray:
        """Decayed counts now: [node, sent or received, half-life]."""
        activity = np.empty((len(self.nodes.records), 2, len(HALF_LIVES)))
        _read_activity(self.nodes.records.array, self.adds, activity)
        return activity

    def has_added(self, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Whether each node was in an add. One that only deletes have named is never shown."""
        records = self.nodes.records.array
        return records["sent"]["count"][nodes] + records["received"]["count"][nodes] > 0

"""The activity of each node and pair, readable both as it is and as it was before the latest *moment*.

A moment is a run of events that arrive one after another with the same timestamp. An event is described from all
earlier moments. In a sorted stream those are the strictly earlier events, and in any stream they arrived before it.

An event behind the watermark starts no moment, and is recorded where its time belongs. But where many are behind, as
between producers whose clocks differ, arrival tells the order better than the times do, and only late ones are moved.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from attrwalk_stream.graph.derived import BESIDE
from attrwalk_stream.graph.event_details import ARC_DETAILS, NODE_DETAILS, note_details
from attrwalk_stream.graph.events import ADD, SET, TRAITS, Step
from attrwalk_stream.graph.journal import Journaled, JournaledRows, edit, read
from attrwalk_stream.graph.orbits import LOCAL_ORBITS
from attrwalk_stream.graph.renumbering import Kept, Renumbering
from attrwalk_stream.graph.running_shares import RECENCY, SHARES, update_shares
from attrwalk_stream.graph.sequences import Sequences, Tables, note_sequence
from attrwalk_stream.graph.tally import HALF_LIVES, TALLY, add_event, decayed, fading
from attrwalk_stream.numeric.arrays import NEVER, Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import kernel, scramble, wide
from attrwalk_stream.numeric.state import AS_NEW, Stateful

RECENT_PARTNERS = 16
SLOW_BINS = len(LOCAL_ORBITS) + len(BESIDE.names or ())
"""The number of attributes that need a scan of the neighbours, and whose bins are therefore cached."""
SERIES = ("sent", "received", "met")

NODE = np.dtype(
    [
        ("sent", TALLY),
        ("received", TALLY),
        ("met", TALLY),  # received events that were the first from their sender
        ("shares", SHARES),
        ("first_ordinal", np.int64),
        ("partner_ordinals", np.int64, RECENT_PARTNERS),
        ("partners", np.int32, RECENT_PARTNERS),  # distinct, in either direction, latest first
        ("partner_rarities", np.float32, RECENT_PARTNERS),  # falls with the partner's degree at the time
        ("partner_count", np.int32),
        ("degree", np.int32),
        ("in_degree", np.int32),
        ("out_degree", np.int32),
        ("twin", np.int32),
        ("offset_row", np.int32),  # in the offsets, whose row 0 stands for none
        ("slow_bins", np.uint8, SLOW_BINS),  # as of the node's last role assignment
        ("traits", TRAITS),
        ("details", NODE_DETAILS),
    ],
    align=True,
)
ARC = np.dtype(
    [("tally", TALLY), ("recency", RECENCY), ("twin", np.int32), ("live", np.bool_), ("details", ARC_DETAILS)]
)
"""One direction of a pair. Its record is created by its first add, since many pairs use only one direction."""

NOW = np.dtype(
    [
        ("first_ts", np.int64),
        ("moment", np.int64),  # the latest moment's time
        ("watermark", np.int64),
        ("ordinal", np.int64),  # the number of adds before the latest moment
        ("adds", np.int64),
        ("out_of_order", np.float64),  # the share of recent events that were behind the watermark
        ("moments", np.int64),  # how many have begun
        ("recent_adds", np.float64),  # the decayed count of all adds, as of `ordinal`
    ]
)
DESTINATIONS_KEPT, RECENT = 2**15, HALF_LIVES.index(1_000)
COMMON_DISORDER, EVENTS_REMEMBERED = 0.15, 256


class Past(NamedTuple):
    nodes: Journaled
    arcs: Journaled
    places: np.ndarray  # [pair, 2]: the rows in `arcs` of lower → higher node index and of the reverse, or ABSENT
    now: np.ndarray
    undirected: bool
    sequences: Tables
    destinations: np.ndarray  # of the latest adds, by their number modulo its length; shuffled within each moment


@kernel
def excludes_latest_moment(past: Past, ts: int) -> bool:
    """Whether a pair at `ts` is described without the latest moment: its own, or one that ran ahead of the stream."""
    now = past.now[0]
    return ts == now.moment or now.watermark <= ts < now.moment


@kernel
def arc_of(past: Past, pair: int, src: int, dst: int) -> int:
    return ABSENT if pair == ABSENT else wide(past.places[pair, int(src > dst)])


@kernel
def _note_partner(node: Any, partner: int, degree: int, ordinal: int) -> None:
    at = 0
    while at < node.partner_count and node.partners[at] != partner:
        at += 1
    if at == node.partner_count and at < RECENT_PARTNERS:
        node.partner_count += 1
    else:
        at = min(at, RECENT_PARTNERS - 1)
        if node.partner_ordinals[at] > ordinal:
            return
    while at and node.partner_ordinals[at - 1] <= ordinal:
        node.partners[at], node.partner_ordinals[at] = node.partners[at - 1], node.partner_ordinals[at - 1]
        node.partner_rarities[at] = node.partner_rarities[at - 1]
        at -= 1
    node.partners[at], node.partner_ordinals[at] = partner, ordinal
    node.partner_rarities[at] = 1.0 / math.sqrt(1 + degree)


@kernel
def _note_sent(sender: Any, receiver: Any, arc: Any, reverse: Any, ts: int, ordinal: int) -> None:
    add_event(sender.sent, ts, ordinal)
    add_event(receiver.received, ts, ordinal)
    if arc.tally.count == 0:
        add_event(receiver.met, ts, ordinal)
    update_shares(sender, receiver, arc, reverse)
    add_event(arc.tally, ts, ordinal)


@kernel
def _note_destination(past: Past, src: int, dst: int) -> None:
    now, bits = past.now[0], wide(scramble(past.now[0].adds) >> np.uint64(1))
    place = now.adds - (bits >> 1) % min(now.adds - now.ordinal + 1, DESTINATIONS_KEPT)
    past.destinations[now.adds % DESTINATIONS_KEPT] = past.destinations[place % DESTINATIONS_KEPT]
    past.destinations[place % DESTINATIONS_KEPT] = src if past.undirected and bits & 1 else dst


@kernel
def recent_adds(past: Past, ordinal: int) -> float:
    """Return all nodes' received events, decayed by the `RECENT` half-life, as of the moment's start or end."""
    added = ordinal - past.now[0].ordinal
    return (past.now[0].recent_adds + added * (1 + past.undirected)) * fading(added, RECENT)


@kernel
def _note_add(past: Past, step: Step, event: int, is_backdated: bool) -> None:
    events, now = step.events, past.now[0]
    src, dst, pair, ts = wide(events.src[event]), wide(events.dst[event]), wide(step.pairs[event]), events.ts[event]
    weight, event_type = events.weight[event], wide(events.type[event])
    ordinal = now.ordinal
    if is_backdated:
        # The ordinals of past times are not stored, so estimate a late event's from the stream's average rate.
        share = (float(now.watermark) - float(ts)) / max(float(now.watermark) - float(now.first_ts), 1.0)
        ordinal -= int(now.ordinal * min(share, 1000.0))
    for end, other in ((src, dst), (dst, src)):
        node = edit(past.nodes, end)
        if node.sent.count + node.received.count == 0 or ordinal < node.first_ordinal:
            node.first_ordinal = ordinal
        if end != other:
            if (end == src or past.undirected) and not (is_backdated or step.same_time_repeats[event]):
                note_sequence(past.sequences, node, other)
            _note_partner(node, other, wide(past.nodes.records[other].degree), ordinal)
    nodes, forward = past.nodes.records, edit(past.arcs, arc_of(past, pair, src, dst))
    _note_sent(nodes[src], nodes[dst], forward, read(past.arcs, arc_of(past, pair, dst, src), False), ts, ordinal)
    note_details(nodes[src].details, nodes[dst].details, forward.details, weight, event_type)
    if past.undirected and src != dst:
        backward = edit(past.arcs, arc_of(past, pair, dst, src))
        _note_sent(nodes[dst], nodes[src], backward, forward, ts, ordinal)
        note_details(nodes[dst].details, nodes[src].details, backward.details, weight, event_type)
    _note_destination(past, src, dst)
    now.adds += 1


@kernel
def _note_change(past: Past, change: Any) -> None:
    for src, dst in ((change.src, change.dst), (change.dst, change.src)):
        edit(past.nodes, wide(src)).out_degree += change.sign
        edit(past.nodes, wide(dst)).in_degree += change.sign
        edit(past.arcs, arc_of(past, wide(change.pair), wide(src), wide(dst))).live = change.sign > 0
        if not past.undirected:
            break
    if change.flips_edge:
        past.nodes.records[change.src].degree += change.sign
        past.nodes.records[change.dst].degree += change.sign


@kernel
def advance(past: Past, step: Step, start: int, stop: int, change: int) -> int:
    """Record the events from `start` up to `stop`, and their changes, which begin at index `change`.

    Returns the index of the first change that has not been recorded.
    """
    events, now = step.events, past.now[0]
    for i in range(start, stop):
        if now.watermark == NEVER and events.watermark[i] != NEVER:
            now.first_ts = events.watermark[i]
        now.watermark = events.watermark[i]
        is_behind = events.ts[i] < now.watermark
        now.out_of_order += (is_behind - now.out_of_order) / EVENTS_REMEMBERED
        is_backdated = events.is_late[i] or (is_behind and now.out_of_order < COMMON_DISORDER)
        if events.ts[i] != now.moment and not is_backdated:
            now.recent_adds = recent_adds(past, now.adds)
            now.moment, now.ordinal, now.moments = events.ts[i], now.adds, now.moments + 1
            past.nodes.size[0] = past.arcs.size[0] = 1
            past.sequences.heads.size[0] = past.sequences.buckets.size[0] = 1
        if events.op[i] == ADD:
            _note_add(past, step, i, is_backdated)
        elif events.op[i] == SET:
            edit(past.nodes, wide(events.src[i])).traits = events.traits[i]
        while change < len(step.changes) and step.changes[change].event == i:
            _note_change(past, step.changes[change])
            change += 1
    return change


@kernel
def _set_slow_bins(table: Journaled, nodes: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(nodes)):
        node = edit(table, wide(nodes[row]))
        for column in range(bins.shape[1]):
            node.slow_bins[column] = bins[row, column]


@kernel
def _read_activity(records: np.ndarray, nodes: np.ndarray, ordinal: int, activity: np.ndarray) -> None:
    for i in range(len(nodes)):
        node = records[nodes[i]]
        for series, tally in enumerate((node.sent, node.received, node.met)):
            for scale in range(len(HALF_LIVES)):
                activity[i, series, scale] = decayed(tally, scale, ordinal)


@kernel
def _read_pair_activity(past: Past, pairs: np.ndarray, activity: np.ndarray) -> None:
    for i in range(len(pairs)):
        for scale in range(len(HALF_LIVES)):
            for place in past.places[pairs[i]]:
                activity[i] += decayed(read(past.arcs, wide(place), False).tally, scale, past.now[0].adds)


@kernel
def _give_places(places: np.ndarray, step: Step, undirected: bool, count: int) -> int:
    events = step.events
    for i in range(len(events.src)):
        for downward in range(2):
            is_used = downward == (events.src[i] > events.dst[i]) or (undirected and events.src[i] != events.dst[i])
            if is_used and events.op[i] == ADD and places[step.pairs[i], downward] == ABSENT:
                places[step.pairs[i], downward], count = count, count + 1
    return count


@kernel
def _renumber_partners(records: np.ndarray, new: np.ndarray) -> None:
    for node in records:
        count, node.partner_count = node.partner_count, 0
        for rank in range(count):
            if new[node.partners[rank]] != ABSENT:
                at = node.partner_count
                node.partners[at], node.partner_ordinals[at] = new[node.partners[rank]], node.partner_ordinals[rank]
                node.partner_rarities[at] = node.partner_rarities[rank]
                node.partner_count += 1


class History(Stateful):
    SAVED = ("nodes", "arcs", "places", "now", "sequences", "destinations")
    STARTS: ClassVar = {
        **dict.fromkeys(("now.out_of_order", "now.moments", "now.recent_adds", "*.details", "*.offset_row"), 0),
        **dict.fromkeys(("sequences", "destinations"), AS_NEW),
    }

    def __init__(self, undirected: bool) -> None:
        self.undirected = undirected
        self.nodes = JournaledRows(NODE)
        self.arcs, self.places = JournaledRows(ARC), Rows(np.dtype((np.int32, 2)), blank=ABSENT)
        self.now = np.zeros(1, NOW)
        self.now["moment"] = self.now["watermark"] = NEVER
        self.sequences, self.destinations = Sequences(), np.full(DESTINATIONS_KEPT, ABSENT, np.int32)

    @property
    def past(self) -> Past:
        tables = self.nodes.table, self.arcs.table, self.places.array
        return Past(*tables, self.now, self.undirected, self.sequences.tables, self.destinations)

    @property
    def moment(self) -> int:
        return int(self.now["moment"][0])

    @property
    def watermark(self) -> int:
        return int(self.now["watermark"][0])

    @property
    def present(self) -> int:
        """The first time at which a pair is described from all events."""
        return max(self.moment, self.watermark) + 1

    @property
    def adds(self) -> int:
        return int(self.now["adds"][0])

    def make_room(self, step: Step, nodes: int, pairs: int) -> None:
        """Prepare for `advance` over a step."""
        edits = step.events.size + len(step.changes)
        self.nodes.make_room(nodes, 2 * edits)
        self.sequences.make_room(nodes, step.events.size * (1 + self.undirected))
        self.places.grow_to(pairs)
        self.arcs.make_room(_give_places(self.places.array, step, self.undirected, len(self.arcs.records)), 2 * edits)

    def renumber(self, kept: Renumbering) -> None:
        self.places.keep(kept.pairs.old)
        places, is_used = self.places.array, self.places.array != ABSENT
        self.arcs.keep(arcs := Kept.where(np.bincount(places[is_used], minlength=len(self.arcs.records)) > 0))
        places[is_used] = arcs.new[places[is_used]]
        self.nodes.keep(kept.nodes)
        for rows in (self.nodes.records, self.nodes.journal):
            _renumber_partners(rows.array, kept.nodes.new)
        self.sequences.keep(kept.nodes)
        self.destinations[:] = np.append(kept.nodes.new, ABSENT)[self.destinations]

    def set_slow_bins(self, nodes: np.ndarray, bins: np.ndarray) -> None:
        self.nodes.make_room(len(self.nodes.records), len(nodes))
        _set_slow_bins(self.nodes.table, nodes, bins)

    def activity(self, nodes: np.ndarray) -> np.ndarray:
        """Return the nodes' current decayed counts, shaped [node, SERIES, HALF_LIVES]."""
        activity = np.empty((len(nodes), len(SERIES), len(HALF_LIVES)))
        _read_activity(self.nodes.records.array, nodes, self.adds, activity)
        return activity

    def pair_activity(self, pairs: np.ndarray) -> np.ndarray:
        """Return each pair's current decayed counts, summed over both directions and all half-lives."""
        activity = np.zeros(len(pairs))
        _read_pair_activity(self.past, pairs, activity)
        return activity

    def is_shown(self, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Flag the nodes that were in an add or have attributes. Nodes named only by deletes are hidden from users."""
        records = self.nodes.records.array
        events = records["sent"]["count"][nodes] + records["received"]["count"][nodes]
        return (events > 0) | records["traits"]["is_given"][nodes]

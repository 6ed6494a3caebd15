"""Pattern features against brute force."""

import numpy as np
import pandas as pd
import pytest

from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import advance
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.patterns.features import PATTERN_FEATURES
from attrwalk_stream.patterns.recent_events import CAPACITY, MOST_READ, WINDOWS
from attrwalk_stream.patterns.tracker import PatternTracker


def table(rows):
    return pd.DataFrame(rows.view(np.float32).reshape(len(rows), -1), columns=PATTERN_FEATURES)


def tracked(src, dst, ts, weight=1, batch=7, rows=None):
    graph, tracker = Graph(False, np.arange(1)), PatternTracker()
    events = Events.adding(np.array(src), np.array(dst), np.array(ts), weight)
    for first in range(0, events.size, batch):
        step = graph.link(events.between(first, first + batch), np.zeros(1 + max(*src, *dst), np.int32), 0)
        tracker.observe(graph.history, step, 1, rows)
        advance(graph.history.past, step, 0, step.events.size, 0)
    return tracker


def described(*columns, **options):
    tracked(*columns, **options, rows=(rows := []))
    return table(np.concatenate(rows))


def asked(tracker, src, dst, ts):
    return table(tracker.describe(np.array([src]), np.array([dst]), np.array([ts]), 1)).iloc[0]


def paths(events, route, after, goal):
    """Yield the number of events of each simple path in time from the route's end to `goal`."""
    for src, dst, ts, *_ in events:
        if src == route[-1] and ts > after and dst not in route:
            yield from [len(route)] if dst == goal else paths(events, [*route, dst], ts, goal)


def by_brute_force(events, src, dst):
    lengths = [] if src == dst else list(paths(events, [dst], -1, src))
    counts = {f"cycles_{length}": lengths.count(length - 1) for length in range(2, 7)}
    for end, node in (("src", src), ("dst", dst)):
        for side, at in (("sent", 0), ("received", 1)):
            own = [event for event in events if event[at] == node]
            counts[f"{end}_{side}_events"], counts[f"{end}_{side}_partners"] = len(own), len({e[1 - at] for e in own})
            counts[f"{end}_{side}_weight"], counts[f"{end}_{side}_strangers"] = (sum(e[i] for e in own) for i in (3, 4))
    counts["forward_events"], counts["backward_events"] = (
        sum(event[:2] == pair for event in events) for pair in ((src, dst), (dst, src))
    )
    payers = {event[0] for event in events if event[1] == src} - {src, dst}
    middles = {a[1] for a in events for b in events if a[0] in payers - {a[1]} and b[:2] == (a[1], dst) and a[2] < b[2]}
    return counts | {"scatter_gather": len(middles - {src, dst}) * (src != dst)}


@pytest.mark.parametrize("seed", range(3))
def test_cycles_fans_and_scatter_gather_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    src, dst, weight = rng.integers(12, size=(3, 110)).tolist()
    ts = np.cumsum(rng.choice([0, 600, 3_600, 86_400, 864_000], 110, p=[0.2, 0.45, 0.2, 0.11, 0.04])).tolist()
    is_stranger = ~pd.Series(map(frozenset, zip(src, dst, strict=True))).duplicated()
    events, found = list(zip(src, dst, ts, weight, is_stranger, strict=True)), described(src, dst, ts, np.array(weight))
    assert not found.filter(like="capped").to_numpy().any()
    for window, seconds in WINDOWS.items():
        expected = pd.DataFrame(
            by_brute_force([event for event in events if 0 < now - event[2] <= seconds], a, b)
            for a, b, now, *_ in events
        ).add_suffix(f"_{window}")
        pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)
    assert expected[["cycles_3_30d", "cycles_5_30d", "scatter_gather_30d"]].any().all()
    pd.testing.assert_frame_equal(found, described(src, dst, ts, np.array(weight), batch=1))


def test_only_what_was_received_before_is_passed_on():
    sends, receipts = (
        [(0, 1, 10, 500), (0, 2, 30, 95), (0, 2, 50, 40)],
        [(3, 0, 20, 100), (3, 0, 40, 10), (4, 0, 50, 70)],
    )
    src, dst, ts, weight = zip(*sorted(sends + receipts, key=lambda event: event[2]), strict=True)
    row = asked(tracked(src, dst, ts, np.array(weight)), 0, 4, 60)
    assert row[["src_passed_on_1h", "src_forwards_1h", "src_received_weight_1h"]].tolist() == [110, 1, 180]


def test_a_hub_says_that_its_bound_was_reached_and_its_bursts_still_count_all():
    tracker = tracked([0, *range(2, 301)], [1] * 300, range(300), batch=300)
    row = asked(tracker, 0, 1, 300)
    assert row[["dst_received_partners_1h", "dst_received_events_ever"]].tolist() == [MOST_READ, 300]
    assert row[["src_capped", "dst_capped", "scatter_gather_capped"]].tolist() == [0, 1, 1]
    assert asked(tracker, 1, 0, 300)["cycles_capped"] == 1
    assert asked(tracker, 0, 1, 300 + WINDOWS["30d"])["dst_capped"] == 0


def test_a_full_ring_drops_its_oldest_events_and_says_so():
    src, dst = [0, *[2] * (CAPACITY - 2), 0, 0], [1, *[3] * (CAPACITY - 2), 1, 4]
    tracker = tracked(src, dst, range(CAPACITY + 1), batch=2**18)
    assert asked(tracker, 0, 1, CAPACITY + 1)[["src_sent_events_30d", "src_capped"]].tolist() == [2, 1]
    tracker.keep(Kept.where(np.array([True, True, False, True, True])))
    assert tracker.events.array["ends"].tolist() == [[0, 1], [0, 3]]
    assert asked(tracker, 0, 3, CAPACITY + 1)[["src_sent_events_30d", "forward_events_1h"]].tolist() == [2, 1]

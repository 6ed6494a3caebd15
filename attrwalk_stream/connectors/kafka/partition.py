"""How far one partition has been read, and whether its leader's log still goes on from there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from kafka import TopicPartition

from attrwalk_stream.connectors.kafka.cluster import Cluster, Leader
from attrwalk_stream.connectors.kafka.epochs import Span, continuation, extended
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import BrokerAwayError

type MeetGap = Callable[[str, str], None]
"""Takes the cause of a gap and where reading could go on. It raises unless the gap is accepted."""


@dataclass
class Partition:
    topic: Topic
    number: int
    offset: int = 0  # the first that no batch has included
    read: list[Span] = field(default_factory=list)  # the epochs of the records before `offset`
    starts_at_earliest: bool = False
    fetched: int = 0  # the next offset to fetch
    waiting: list[Span] = field(default_factory=list)  # the epochs of the records from `offset` up to `fetched`
    end: int | None = None  # None until its leader has been asked
    leader: Leader | None = None  # the one whose log was found to go on from `offset`

    @property
    def name(self) -> TopicPartition:
        return TopicPartition(self.topic.name, self.number)

    @property
    def lag(self) -> int:
        return max((self.end or 0) - self.offset, 0)

    @property
    def has_backlog(self) -> bool:
        return self.fetched < (self.end or 0)

    def advance(self, offset: int) -> None:
        """Note that batches have included the records before `offset`."""
        passed = [span._replace(end=min(span.end, offset)) for span in self.waiting if span.start < offset]
        self.waiting = [span._replace(start=max(span.start, offset)) for span in self.waiting if span.end > offset]
        self.offset, self.read = offset, extended(self.read, passed)

    def resume(self, cluster: Cluster, leader: Leader, earliest: int, end: int, meet_gap: MeetGap) -> None:
        """Find where to go on in a new leader's log, and forget what was fetched from the old one."""
        place = f"partition {self.number} of {self.topic}"
        if self.read and 0 <= leader.epoch < self.read[-1].epoch:
            raise BrokerAwayError(f"the brokers name a leader for {place} that is older than records read from it")
        offset, read, found = earliest if self.starts_at_earliest else self.offset, self.read, None
        if read and leader.epoch >= 0:
            found = continuation(read, offset, partial(cluster.end_of_epoch, self.name, leader))
        if found and found.is_truncated:
            cause = (
                f"the log of {place} was truncated at offset {found.offset}, as after an unclean leader election, "
                f"and this store has read up to {offset}"
            )
            meet_gap(cause, "the first record that it has not read")
            offset, read = found.offset, found.spans
        elif found:
            offset = max(found.offset, min(earliest, offset))
        elif offset > end:
            cause = f"the log of {place} was truncated: it ends at offset {end}, and this store has read up to {offset}"
            meet_gap(cause, "its end")
            offset, read = end, []
        if offset < earliest:
            cause = (
                f"{self.topic} no longer has offset {offset} of partition {self.number}, where this store stopped: "
                "the records were lost to retention"
            )
            meet_gap(cause, "its earliest records")
            offset = earliest
        self.offset = self.fetched = offset
        self.read, self.waiting, self.starts_at_earliest = read, [], False
        self.leader, self.end = leader, end if self.end is None else min(self.end, end)

"""Fetches the records of topics from where a store stopped, through changes of leader."""

import logging
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from attrwalk_stream.connectors.kafka.clients import CONNECT_TIMEOUT_MS, open_client
from attrwalk_stream.connectors.kafka.cluster import Cluster, Description, Leader
from attrwalk_stream.connectors.kafka.epochs import Span, spans_of
from attrwalk_stream.connectors.kafka.partition import Partition
from attrwalk_stream.connectors.kafka.topic import Topic, described, offsets_by
from attrwalk_stream.errors import BrokerAwayError, SourceError
from attrwalk_stream.ingest.batch import Positions

log = logging.getLogger(__name__)

POLL_MS = 100


class Fetcher:
    """Fetched records may be used only once `check` has passed after the fetch, without resuming their partition."""

    def __init__(self, topics: Sequence[Topic], positions: Positions, accept_gap: bool) -> None:
        self._topics, self._servers = {topic.name: topic for topic in topics}, topics[0].servers
        self.descriptions, self._accept_gap = described(topics), accept_gap
        self.partitions: dict[TopicPartition, Partition] = {}
        self.needs_check = True
        self._cluster = Cluster(self._servers)
        self._consumer: Any = None
        for name, about in self.descriptions.items():
            self._restore(self._topics[name], about, positions.get(about.key, {}))

    def close(self) -> None:
        self._cluster.close()
        self._close_consumer()

    def position(self, topic: str) -> dict[str, Any]:
        """Return what a store must save to go on after the batches so far."""
        own = {str(name.partition): one for name, one in self.partitions.items() if name.topic == topic}
        return {
            "topic_id": self.descriptions[topic].id,
            "offsets": {number: one.offset for number, one in own.items()},
            "epochs": {number: list(map(list, one.read)) for number, one in own.items() if one.read},
        }

    def check(self, forget: Callable[[TopicPartition], None], with_new_partitions: bool) -> None:
        """Make sure that the topics and their leaders are the ones that were fetched from.

        A partition with another leader is resumed, after `forget` has been called with its name.
        """
        self.needs_check = True
        leaders = self._leaders(with_new_partitions)
        changed = [one for name, one in self.partitions.items() if one.leader != leaders[name]]
        if changed or self._consumer is None:
            self._close_consumer()  # it may hold records of the old leader, which a seek does not discard
            consumer = self._open_consumer()
            try:
                names = [one.name for one in changed]
                earliest, ends = (offsets_by(by, names) for by in (consumer.beginning_offsets, consumer.end_offsets))
                for one in changed:
                    forget(name := one.name)
                    one.leader = None
                    meet_gap = partial(_meet_gap, self._accept_gap and one.end is None)
                    one.resume(self._cluster, leaders[name], earliest[name], ends[name], meet_gap)
            except BaseException:
                consumer.close(timeout_ms=CONNECT_TIMEOUT_MS)
                raise
            for name, one in self.partitions.items():
                consumer.seek(name, one.fetched)
            self._consumer = consumer
        self.needs_check = False

    def refresh_ends(self) -> None:
        for name, end in offsets_by(self._consumer.end_offsets, list(self.partitions)).items():
            self.partitions[name].end = end

    def poll(self, wanted: Collection[TopicPartition], wait: bool, most: int) -> dict[TopicPartition, list]:
        """Return the next records of the `wanted` partitions, and move their `fetched` offsets."""
        for name in self.partitions:
            (self._consumer.resume if name in wanted else self._consumer.pause)(name)
        try:
            fetched = self._consumer.poll(POLL_MS * wait, max_records=most)
        except OffsetOutOfRangeError as error:
            return self._doubt(error.args[0])
        except LogTruncationError as error:
            return self._doubt(error.divergent_offsets)
        for name, records in fetched.items():
            one, self.needs_check = self.partitions[name], True
            one.fetched = records[-1].offset + 1
            one.waiting += spans_of(records)
            if one.leader and 0 <= one.leader.epoch < records[-1].leader_epoch:
                self._doubt([name])  # the cluster's metadata may not show the new leader yet
        try:
            for name in wanted:  # transaction markers take up offsets too
                one, position = self.partitions[name], self._consumer.position(name, timeout_ms=0)
                if position is not None and position > one.fetched:
                    one.fetched, self.needs_check = position, True
        except LogTruncationError as error:
            self._doubt(error.divergent_offsets)
        return fetched

    def _doubt(self, names: Collection[TopicPartition]) -> dict[TopicPartition, list]:
        """Have the next `check` resume these partitions, which also finds the cause of any gap."""
        for name in names:
            self.partitions[name].leader, self.needs_check = None, True
        return {}

    def _restore(self, topic: Topic, about: Description, stored: dict[str, Any]) -> None:
        if _are_different(stored.get("topic_id"), about.id):
            _meet_gap(self._accept_gap, _created_again(topic), "its earliest records")
            stored = {}
        offsets, epochs = stored.get("offsets", {}), stored.get("epochs", {})
        for number in sorted({*about.leaders, *map(int, offsets)}):
            read = [Span(*span) for span in epochs.get(str(number), ())]
            # After the first reading a new partition starts at 0, so that a loss to retention is noticed.
            one = Partition(topic, number, offsets.get(str(number), 0), read, starts_at_earliest=not offsets)
            self.partitions[one.name] = one

    def _leaders(self, with_new_partitions: bool) -> dict[TopicPartition, Leader]:
        found, leaders = self._cluster.describe(self._topics), {}
        for name, topic in self._topics.items():
            if name not in found:
                raise BrokerAwayError(f"{topic} is not there at the moment")
            if _are_different(found[name].id, self.descriptions[name].id):
                _meet_gap(False, _created_again(topic), "its earliest records")
            for number in found[name].leaders if with_new_partitions else ():
                self.partitions.setdefault(TopicPartition(name, number), Partition(topic, number))
        for place, one in self.partitions.items():
            if (leader := found[place.topic].leaders.get(one.number)) is None:
                raise BrokerAwayError(f"partition {one.number} of {one.topic} has no leader")
            leaders[place] = leader
        return leaders

    def _open_consumer(self) -> Any:
        consumer = open_client(
            KafkaConsumer,
            self._servers,
            enable_auto_commit=False,
            auto_offset_reset="none",  # the other policies skip lost offsets silently
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            fetch_max_wait_ms=POLL_MS,
            metadata_max_age_ms=10_000,
            metrics_enabled=False,
        )
        consumer.assign(list(self.partitions))
        return consumer

    def _close_consumer(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            consumer.close(timeout_ms=CONNECT_TIMEOUT_MS)


def _are_different(one_id: str | None, other_id: str) -> bool:
    return bool(one_id and other_id and one_id != other_id)


def _created_again(topic: Topic) -> str:
    return f"{topic} was deleted and created again since this store read it"


def _meet_gap(is_accepted: bool, cause: str, way_on: str) -> None:
    if not is_accepted:
        raise SourceError(
            f"{cause}; run once with --accept-gap to go on from {way_on}; "
            "to leave this store as it is, do that in a new one from `attrwalk rebuild --into NEW`"
        )
    log.warning("%s; going on from %s", cause, way_on)

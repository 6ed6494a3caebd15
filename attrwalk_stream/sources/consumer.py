"""A Kafka topic as a source. Positions come from the store, never from a consumer group."""

import logging
from itertools import chain
from time import monotonic

import numpy as np
import pyarrow as pa
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaConnectionError, KafkaTimeoutError, OffsetOutOfRangeError

from attrwalk_stream.errors import SourceError
from attrwalk_stream.settings import Settings
from attrwalk_stream.sources.base import Batch, Positions
from attrwalk_stream.sources.clock import MAX_TICKS, NANOSECONDS_IN, Clock
from attrwalk_stream.sources.json_records import JsonReader
from attrwalk_stream.sources.merge import Merger
from attrwalk_stream.sources.records import checked
from attrwalk_stream.sources.topic import CONNECT_TIMEOUT_MS, Topic

log = logging.getLogger(__name__)

POLL_MS = 100
GATHER_SECONDS = 0.3
REFRESH_SECONDS = 2.0
STALL_SECONDS = 30.0


class KafkaSource:
    def __init__(
        self, topic: Topic, settings: Settings, clock: Clock | None, positions: Positions, until_caught_up: bool
    ) -> None:
        self._topic, self._settings, self._clock, self._until_caught_up = topic, settings, clock, until_caught_up
        cluster, self._topic_id = topic.identify()
        self._key = f"kafka:{cluster}/{topic.name}"
        stored = positions.get(self._key, {"topic_id": self._topic_id, "offsets": {}})
        if stored["topic_id"] != self._topic_id:
            raise SourceError(f"{topic} was deleted and created again since this store read it; use a new store")
        self._stored = stored["offsets"]
        self._fetched: dict[int, int] = {}  # by partition: the next offset to fetch
        self._ends: dict[int, int] = {}
        self._merger, self._reader = Merger(), JsonReader(settings.fields)
        self._refreshed = self._advanced = monotonic()
        with topic.explaining_errors():
            self._consumer = KafkaConsumer(
                **topic.connection,
                enable_auto_commit=False,
                auto_offset_reset="none",  # the others skip lost offsets in silence
                isolation_level="read_committed",
                allow_auto_create_topics=False,
                fetch_max_wait_ms=POLL_MS,
                metadata_max_age_ms=10_000,
                metrics_enabled=False,
            )
            self._refresh()
        log.info("Reading %s: %d partitions, %s records behind", topic, len(self._ends), f"{self._lag():,}")

    @property
    def remaining(self) -> int | None:
        return self._lag() if self._until_caught_up else None

    def next_batch(self) -> Batch:
        with self._topic.explaining_errors():
            if not self._until_caught_up and monotonic() - self._refreshed > REFRESH_SECONDS:
                try:
                    self._refresh()
                except (KafkaTimeoutError, KafkaConnectionError):
                    log.warning("No Kafka broker answers at %s; still trying", self._topic.servers)
            self._gather()
        records = self._merger.take(self._settings.batch_size, self._with_backlog())
        offsets = {str(partition): offset for partition, offset in self._offsets().items()}
        position = {self._key: {"topic_id": self._topic_id, "offsets": offsets}}
        is_last = self._until_caught_up and self._lag() == 0
        return Batch(records, self._clock, str(self._topic), position, is_stream=True, is_last=is_last)

    def close(self) -> None:
        self._consumer.close(timeout_ms=CONNECT_TIMEOUT_MS)

    def _offsets(self) -> dict[int, int]:
        """By partition, the first offset that no batch has covered."""
        merger = self._merger
        return {p: merger.first_offset(p) if merger.waiting(p) else at for p, at in self._fetched.items()}

    def _lag(self) -> int:
        return sum(max(self._ends[partition] - offset, 0) for partition, offset in self._offsets().items())

    def _with_backlog(self) -> list[int]:
        return [partition for partition, offset in self._fetched.items() if offset < self._ends[partition]]

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic.name, number)

    def _refresh(self) -> None:
        """Learn where each partition ends, and take on new ones."""
        numbers = set(self._fetched) | self._consumer.partitions_for_topic(self._topic.name)
        partitions = [self._partition(number) for number in sorted(numbers)]
        if not partitions:
            raise SourceError(f"{self._topic} has no partitions yet")
        ends = self._consumer.end_offsets(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
        self._ends = {partition.partition: offset for partition, offset in ends.items()}
        if len(partitions) > len(self._fetched):
            earliest = self._consumer.beginning_offsets(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
            self._consumer.assign(partitions)
            for partition in partitions:
                start = self._stored.get(str(partition.partition), earliest[partition])
                if partition.partition not in self._fetched and not earliest[partition] <= start <= ends[partition]:
                    raise self._lost(partition.partition, start)
                self._consumer.seek(partition, self._fetched.setdefault(partition.partition, start))
        self._refreshed = monotonic()

    def _gather(self) -> None:
        """Fetch until there is a batch, nothing more is known to be there, or a moment has passed."""
        deadline, size = monotonic() + GATHER_SECONDS, self._settings.batch_size
        while True:
            backlog = self._with_backlog()
            share = max(size // max(len(backlog), 1), 2)
            hungry = [p for p in self._fetched if self._merger.waiting(p) < share]
            hungry = [p for p in hungry if p in backlog or not self._until_caught_up]
            if not hungry:
                self._advanced = monotonic()
                return
            self._poll(hungry, wait=bool(set(hungry) & set(backlog)) or len(hungry) == len(self._fetched))
            if monotonic() > deadline or not set(hungry) & set(self._with_backlog()):
                return

    def _poll(self, wanted: list[int], wait: bool) -> None:
        for number in self._fetched:
            (self._consumer.resume if number in wanted else self._consumer.pause)(self._partition(number))
        try:
            fetched = self._consumer.poll(POLL_MS * wait, max_records=max(self._settings.batch_size, 1_000))
        except OffsetOutOfRangeError as error:
            partition, offset = next(iter(error.args[0].items()))
            raise self._lost(partition.partition, offset) from None
        self._decode(fetched)

        # Transaction markers use up offsets, so only the consumer knows how far it has come.
        before = dict(self._fetched)
        for number in wanted:
            self._fetched[number] = self._consumer.position(self._partition(number), CONNECT_TIMEOUT_MS)
        if self._fetched != before or not self._with_backlog():
            self._advanced = monotonic()
        elif monotonic() - self._advanced > STALL_SECONDS:
            stalled = f"{self._topic} is {self._lag():,} records behind, but gave none for {STALL_SECONDS:.0f} s"
            if self._until_caught_up:
                raise SourceError(stalled)
            log.warning("%s", stalled)
            self._advanced = monotonic()

    def _decode(self, fetched: dict[TopicPartition, list]) -> None:
        records = list(chain.from_iterable(fetched.values()))
        if not records:
            return
        sent_ms = np.array([record.timestamp for record in records])
        untimed = (sent_ms < 0) | (sent_ms > MAX_TICKS / NANOSECONDS_IN["ms"])
        raw = self._reader.read(
            [record.value for record in records],
            partition=[record.partition for record in records],
            position=[record.offset for record in records],
            arrived=pa.array(sent_ms * NANOSECONDS_IN["ms"], mask=untimed),
        )
        events, self._clock = checked(raw, self._settings, self._clock, is_stream=True)
        for partition, own in fetched.items():
            self._merger.add(partition.partition, events[: len(own)])
            events = events[len(own) :]

    def _lost(self, partition: int, offset: int) -> SourceError:
        return SourceError(
            f"{self._topic} no longer has offset {offset} of partition {partition}, where this store stopped; "
            "the records were lost to retention, so use a new store"
        )

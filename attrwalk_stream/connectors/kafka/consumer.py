"""A Kafka topic as a source. Positions come from the store, and a consumer group only mirrors them."""

import logging
import time
from itertools import chain
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import OffsetOutOfRangeError

from attrwalk_stream.connectors.kafka.group_offsets import GroupOffsets
from attrwalk_stream.connectors.kafka.merge import LOOKAHEAD, Merger
from attrwalk_stream.connectors.kafka.topic import CONNECT_TIMEOUT_MS, Topic
from attrwalk_stream.errors import BrokerAwayError, SourceError
from attrwalk_stream.formats.epochs import NANOSECONDS_IN
from attrwalk_stream.formats.json_records import JsonReader
from attrwalk_stream.ingest.batch import Batch, Positions
from attrwalk_stream.ingest.clock import MAX_TICKS, Clock
from attrwalk_stream.ingest.records import CHECKED, stream_events
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)

POLL_MS = 100
GATHER_SECONDS = 0.3
REFRESH_SECONDS = 2.0
STALL_SECONDS = 30.0
WAY_ON = (
    "run once with --accept-gap to go on from its earliest records; "
    "to leave this store as it is, do that in a new one from `attrwalk rebuild --into NEW`"
)


class KafkaSource:
    skipped_as_read = 0

    def __init__(
        self, topic: Topic, settings: Settings, clock: Clock | None, positions: Positions, until_caught_up: bool
    ) -> None:
        self._topic, self._settings, self._clock, self._until_caught_up = topic, settings, clock, until_caught_up
        self._key, self._topic_id = topic.identify()
        stored = positions.get(self._key, {"topic_id": self._topic_id, "offsets": {}})
        self._stored = stored["offsets"]
        if stored["topic_id"] != self._topic_id:
            self._meet_gap(self._created_again)
            self._stored = {}
        self._fetched: dict[int, int] = {}  # by partition: the next offset to fetch
        self._ends: dict[int, int] = {}
        self._merger, self._reader = Merger(), JsonReader(settings.fields)
        self._refreshed = self._advanced = monotonic()
        self._admin, self._group_offsets = topic.admin(), GroupOffsets(topic, settings.group)
        self._is_unchecked = self._is_away = self._is_stalled = False
        self._away_since = 0.0
        with topic.explaining_errors():
            self._consumer = KafkaConsumer(
                **topic.connection,
                enable_auto_commit=False,
                auto_offset_reset="none",  # the other policies skip lost offsets silently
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
        try:
            with self._topic.explaining_errors():
                if not self._until_caught_up and monotonic() - self._refreshed > REFRESH_SECONDS:
                    self._refresh()
                self._gather()
                self._require_same_topic()
        except BrokerAwayError as error:
            return self._wait_for_the_broker(error)
        if self._is_away and self._refreshed > self._away_since:
            log.info("The broker is back")
            self._is_away = False
        records = self._merger.take(self._settings.batch_size, self._with_backlog())
        offsets = {str(partition): offset for partition, offset in self._offsets().items()}
        position = {self._key: {"topic_id": self._topic_id, "offsets": offsets}}
        is_last = self._until_caught_up and self._lag() == 0
        return self._batch(records, positions=position, is_last=is_last)

    def committed(self, batch: Batch) -> None:
        if batch.positions:
            self._group_offsets.show(batch.positions[self._key]["offsets"])

    def stop(self) -> bool:
        return False

    def close(self) -> None:
        self._group_offsets.close()
        self._admin.close()
        self._consumer.close(timeout_ms=CONNECT_TIMEOUT_MS)

    def _batch(self, records: pa.Table, **about: Any) -> Batch:
        is_stalled = self._is_stalled or self._is_away
        return Batch(
            records,
            self._clock,
            str(self._topic),
            is_stream=True,
            lag=self._lag(),
            is_stalled=is_stalled,
            origin=str(self._topic_id),
            **about,
        )

    def _wait_for_the_broker(self, error: BrokerAwayError) -> Batch:
        if self._until_caught_up and monotonic() - self._advanced > STALL_SECONDS:
            raise error
        if not self._is_away:
            log.warning("%s; still trying", error)
        self._is_away, self._away_since = True, monotonic()
        time.sleep(GATHER_SECONDS)
        return self._batch(CHECKED.empty_table())

    def _require_same_topic(self) -> None:
        """Check the topic's id after each fetch, because offsets alone do not reveal that it was recreated."""
        if self._is_unchecked:
            topic_id = self._topic.id_by(self._admin)
            if topic_id is None:
                raise BrokerAwayError(f"{self._topic} is not there at the moment")
            if topic_id != self._topic_id:
                raise SourceError(f"{self._created_again}; {WAY_ON}")
            self._is_unchecked = False

    @property
    def _created_again(self) -> str:
        return f"{self._topic} was deleted and created again since this store read it"

    def _meet_gap(self, cause: str) -> None:
        if not self._settings.accept_gap:
            raise SourceError(f"{cause}; {WAY_ON}")
        log.warning("%s; going on from its earliest records", cause)

    def _offsets(self) -> dict[int, int]:
        """Return, for each partition, the first offset that no batch has included yet."""
        merger = self._merger
        return {p: merger.first_offset(p) if merger.waiting(p) else at for p, at in self._fetched.items()}

    def _lag(self) -> int:
        return sum(max(self._ends[partition] - offset, 0) for partition, offset in self._offsets().items())

    def _with_backlog(self) -> list[int]:
        return [partition for partition, offset in self._fetched.items() if offset < self._ends[partition]]

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic.name, number)

    def _refresh(self) -> None:
        """Refresh each partition's end offset, and start reading any new partitions."""
        numbers = set(self._fetched) | self._consumer.partitions_for_topic(self._topic.name)
        partitions = [self._partition(number) for number in sorted(numbers)]
        if not partitions:
            raise SourceError(f"{self._topic} has no partitions yet")
        self._is_unchecked = True
        self._require_same_topic()
        ends = self._consumer.end_offsets(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
        self._ends = {partition.partition: offset for partition, offset in ends.items()}
        if len(partitions) > len(self._fetched):
            earliest = self._consumer.beginning_offsets(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
            self._consumer.assign(partitions)
            is_first_reading = not self._stored and not self._fetched  # after that, a new partition starts at 0
            for partition in partitions:
                start = self._stored.get(str(partition.partition), earliest[partition] if is_first_reading else 0)
                if partition.partition not in self._fetched and not earliest[partition] <= start <= ends[partition]:
                    self._meet_gap(self._lost(partition.partition, start))
                    start = earliest[partition]
                self._consumer.seek(partition, self._fetched.setdefault(partition.partition, start))
        self._refreshed = monotonic()

    def _gather(self) -> None:
        """Fetch until a batch is buffered, the known backlog is exhausted, or `GATHER_SECONDS` have passed."""
        deadline, size = monotonic() + GATHER_SECONDS, self._settings.batch_size
        while True:
            backlog = self._with_backlog()
            share = max(size // max(len(backlog), 1), LOOKAHEAD + 1)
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
            self._is_unchecked = True
            self._require_same_topic()
            raise SourceError(f"{self._lost(partition.partition, offset)}; {WAY_ON}") from None
        for partition, records in fetched.items():
            self._fetched[partition.partition], self._is_unchecked = records[-1].offset + 1, True
        self._decode(fetched)

        # Transaction markers take up offsets, so ask the consumer for its position.
        before = dict(self._fetched)
        for number in wanted:
            position = self._consumer.position(self._partition(number), CONNECT_TIMEOUT_MS)
            self._fetched[number] = before[number] if position is None else position
        if fetched or self._fetched != before or not self._with_backlog():
            self._advanced, self._is_stalled = monotonic(), False
        elif monotonic() - self._advanced > STALL_SECONDS and not self._is_stalled:
            stalled = f"{self._topic} is {self._lag():,} records behind, but gave none for {STALL_SECONDS:.0f} s"
            if self._until_caught_up:
                raise SourceError(stalled)
            log.warning("%s", stalled)
            self._is_stalled = True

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
        events, self._clock = stream_events(raw, self._settings, self._clock)
        for partition, own in fetched.items():
            self._merger.add(partition.partition, events[: len(own)])
            events = events[len(own) :]

    def _lost(self, partition: int, offset: int) -> str:
        return (
            f"{self._topic} no longer has offset {offset} of partition {partition}, where this store stopped: "
            "the records were lost to retention"
        )

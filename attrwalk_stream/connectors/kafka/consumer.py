"""Kafka topics as one source, merged by time. Positions come from the store, and a consumer group only mirrors them."""

import logging
import time
from collections.abc import Sequence
from time import monotonic
from typing import Any

import pyarrow as pa
from kafka import TopicPartition

from attrwalk_stream.connectors.kafka.clients import explaining_errors
from attrwalk_stream.connectors.kafka.fetcher import Fetcher
from attrwalk_stream.connectors.kafka.group_offsets import GroupOffsets
from attrwalk_stream.connectors.kafka.merge import LOOKAHEAD, Merger
from attrwalk_stream.connectors.kafka.record_columns import columns_of
from attrwalk_stream.connectors.kafka.topic import Topic, address_of
from attrwalk_stream.errors import BrokerAwayError, SourceError, suggestion
from attrwalk_stream.ingest.batch import Batch, Positions
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import CHECKED
from attrwalk_stream.ingest.topic_records import TopicReader
from attrwalk_stream.settings import Settings

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.3
REFRESH_SECONDS = 2.0
STALL_SECONDS = 30.0


class KafkaSource:
    skipped_as_read = 0

    def __init__(
        self,
        topics: Sequence[Topic],
        settings: Settings,
        clock: Clock | None,
        positions: Positions,
        until_caught_up: bool,
    ) -> None:
        self._servers, self._address = topics[0].servers, address_of(topics)
        self._settings, self._clock, self._until_caught_up = settings, clock, until_caught_up
        self._fetcher = Fetcher(topics, positions, settings.accept_gap)
        self._partitions = self._fetcher.partitions
        self._keys = {name: about.key for name, about in self._fetcher.descriptions.items()}
        self._reader, self._merger = TopicReader(settings, positions, self._keys.values()), Merger[TopicPartition]()
        self._undecoded: dict[TopicPartition, list] = {}  # they wait here while the schema registry is away
        self._group_offsets = GroupOffsets(topics[0], None if settings.standby else settings.group)
        self._refreshed = self._advanced = monotonic()
        self._is_stalled, self._awaited = False, ""
        try:
            with explaining_errors(self._servers, self._address):
                self._check()
        except BrokerAwayError:
            pass  # the first batch waits, and says for what
        except BaseException:
            self.close()
            raise
        log.info("Reading %s: %d partitions, %s records behind", self._address, len(self._partitions), f"{self._lag:,}")
        self._warn_of_surprises(positions)

    @property
    def remaining(self) -> int | None:
        return self._lag if self._until_caught_up else None

    def next_batch(self) -> Batch:
        try:
            with explaining_errors(self._servers, self._address):
                self._decode()
                is_due = not self._until_caught_up and monotonic() - self._refreshed > REFRESH_SECONDS
                if is_due or self._awaited or self._fetcher.needs_check:
                    self._check()
                if is_due:
                    self._fetcher.refresh_ends()
                    self._refreshed = monotonic()
                self._gather()
                if self._fetcher.needs_check:
                    self._check()
        except BrokerAwayError as error:
            return self._wait(error)
        if self._awaited:
            log.info("Reading %s again", self._address)
            self._awaited = ""
        records = self._merger.take(self._settings.batch_size, self._with_backlog())
        for name, partition in self._partitions.items():
            partition.advance(self._merger.first_offset(name) if self._merger.waiting(name) else partition.fetched)
        positions = {key: self._fetcher.position(name) | self._reader.saved(name) for name, key in self._keys.items()}
        return self._batch(records, positions=positions, is_last=self._until_caught_up and self._lag == 0)

    def committed(self, batch: Batch) -> None:
        if batch.positions:
            self._group_offsets.show(
                {
                    (name, int(number)): (offset, "")
                    for name, key in self._keys.items()
                    for number, offset in batch.positions[key]["offsets"].items()
                }
            )

    def stop(self) -> bool:
        return False

    def close(self) -> None:
        self._group_offsets.close()
        self._fetcher.close()
        self._reader.close()

    @property
    def _lag(self) -> int:
        return sum(partition.lag for partition in self._partitions.values())

    def _with_backlog(self) -> list[TopicPartition]:
        return [name for name, partition in self._partitions.items() if partition.has_backlog]

    def _batch(self, records: pa.Table, **about: Any) -> Batch:
        is_stalled = self._is_stalled or bool(self._awaited)
        return Batch(records, self._clock, self._address, is_stream=True, lag=self._lag, is_stalled=is_stalled, **about)

    def _wait(self, error: BrokerAwayError) -> Batch:
        if self._until_caught_up and monotonic() - self._advanced > STALL_SECONDS:
            raise error
        if self._awaited != str(error):
            log.warning("%s; still trying", error)
        self._awaited = str(error)
        time.sleep(GATHER_SECONDS)
        return self._batch(CHECKED.empty_table())

    def _check(self) -> None:
        self._fetcher.check(self._merger.drop, with_new_partitions=not self._until_caught_up)

    def _gather(self) -> None:
        """Fetch until a batch is buffered, the known backlog is exhausted, or `GATHER_SECONDS` have passed."""
        deadline, size = monotonic() + GATHER_SECONDS, self._settings.batch_size
        while True:
            backlog = set(self._with_backlog())
            share = max(size // max(len(backlog), 1), LOOKAHEAD + 1)
            hungry = {name for name in self._partitions if self._merger.waiting(name) < share}
            hungry = hungry & backlog if self._until_caught_up else hungry
            if not hungry:
                self._advanced = monotonic()
                return
            self._poll(hungry, wait=bool(hungry & backlog) or len(hungry) == len(self._partitions))
            if monotonic() > deadline or not hungry & set(self._with_backlog()):
                return

    def _poll(self, wanted: set[TopicPartition], wait: bool) -> None:
        before = [partition.fetched for partition in self._partitions.values()]
        self._undecoded = self._fetcher.poll(wanted, wait, max(self._settings.batch_size, 1_000))
        if before != [partition.fetched for partition in self._partitions.values()] or not self._with_backlog():
            self._advanced, self._is_stalled = monotonic(), False
        elif monotonic() - self._advanced > STALL_SECONDS and not self._is_stalled:
            stalled = f"{self._address} is {self._lag:,} records behind, but gave none for {STALL_SECONDS:.0f} s"
            if self._until_caught_up:
                raise SourceError(stalled)
            log.warning("%s", stalled)
            self._is_stalled = True
        self._decode()

    def _decode(self) -> None:
        for topic in sorted({name.topic for name in self._undecoded}):
            names = [name for name in self._undecoded if name.topic == topic]
            records = [record for name in names for record in self._undecoded[name]]
            messages, origin = columns_of(records, Topic(self._servers, topic), self._fetcher.descriptions[topic].id)
            events, self._clock = self._reader.read(topic, messages, origin, self._clock)
            for name in names:
                count = len(self._undecoded.pop(name))
                self._merger.add(name, events[:count])
                events = events[count:]

    def _warn_of_surprises(self, positions: Positions) -> None:
        for name in self._settings.topics.keys() - self._keys.keys():
            log.warning("The settings name the topic %r, which is not read%s", name, suggestion(name, self._keys))
        for name in (name for name, key in self._keys.items() if key not in positions):
            if any(key.startswith("kafka:") for key in positions):
                log.warning(
                    "The topic %r is new to this store. Its records from long before the watermark count as late, "
                    "and are not learned from; a new store merges all topics by time from their start.",
                    name,
                )

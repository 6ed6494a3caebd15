"""Sends results to one topic, within the size of message that the topic takes."""

import logging
from collections import deque
from collections.abc import Iterable
from time import monotonic
from typing import Any

from kafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from attrwalk_stream.connectors.kafka.producer import BATCH_BYTES, CONFIRM_SECONDS, open_producer
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.connectors.kafka.truncation import cut_short
from attrwalk_stream.errors import SourceError

log = logging.getLogger(__name__)

USUAL_LIMIT, HIGHEST_LIMIT = 2**20, 2**24
FRAMING_BYTES = 100
"""The most that Kafka adds to a lone record's key and value."""
BATCHES_UNCONFIRMED = 16
LIMIT_HOLDS_SECONDS = 60


class ResultProducer:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._producer: Any = None
        self._limit, self._opened_at = USUAL_LIMIT, 0.0

    def send(self, records: list[tuple[bytes, bytes]]) -> None:
        """Send keys and JSON values, and return once the broker has confirmed them. Some may be sent twice."""
        has_large = any(len(value) > self._room_beside(key) for key, value in records)
        if has_large and monotonic() > self._opened_at + LIMIT_HOLDS_SECONDS:
            self.close()  # the topic's limit may have been raised
        try:
            with self._topic.explaining_errors():
                if self._producer is None:
                    self._open(self._topic.most_bytes() or USUAL_LIMIT)
                while not self._were_taken(self._fitted(records)):
                    # The limit was lowered, or this client may not read it.
                    stated = self._topic.most_bytes() or HIGHEST_LIMIT
                    self._open(stated if stated < self._limit else self._limit // 2)
        except SourceError:
            self.close()  # a producer that has failed may stay failed
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            try:
                producer.close(timeout=0)
            except KafkaError:  # with records unconfirmed, kafka-python raises before it stops its thread
                producer._sender.force_close()

    def _open(self, limit: int) -> None:
        self.close()
        self._limit, self._opened_at = min(limit, HIGHEST_LIMIT), monotonic()
        # The limit applies to a whole batch, not only to each record in it.
        sizes = {"batch_size": min(self._limit, BATCH_BYTES), "max_request_size": max(self._limit, USUAL_LIMIT)}
        self._producer = open_producer(self._topic, linger_ms=5, **sizes)

    def _room_beside(self, key: bytes) -> int:
        return self._limit - FRAMING_BYTES - len(key)

    def _fitted(self, records: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        """Cut short the records that are too large, and leave out those of which nothing fits."""
        fitted = []
        for key, value in records:
            room = self._room_beside(key)
            if short := value if len(value) <= room else cut_short(value, room):
                fitted.append((key, short))
        if left_out := len(records) - len(fitted):
            log.warning("Results left out, as not even a key fits max.message.bytes of %s: %d", self._topic, left_out)
        return fitted

    def _were_taken(self, records: Iterable[tuple[bytes, bytes]]) -> bool:
        """Send records and await their confirmation. Returns False if the broker refuses one for its size."""
        # Only so much is sent ahead that each record is confirmed in time, however small the batches are.
        room = BATCHES_UNCONFIRMED * min(self._limit, BATCH_BYTES)
        waiting: deque[tuple[Any, int]] = deque()
        try:
            for key, value in records:
                waiting.append((self._producer.send(self._topic.name, value, key), len(value)))
                room -= len(value)
                while room < 0:
                    receipt, size = waiting.popleft()
                    receipt.get(timeout=CONFIRM_SECONDS)
                    room += size
            for receipt, _ in waiting:  # not flush(), which fails when a batch is split
                receipt.get(timeout=CONFIRM_SECONDS)
        except MessageSizeTooLargeError, RecordListTooLargeError:
            return False
        return True

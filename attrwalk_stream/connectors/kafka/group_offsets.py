"""Mirrors offsets to a consumer group, for others to read. This is write-only and never blocks ingest."""

import logging
import threading
from contextlib import closing

from kafka import OffsetAndMetadata, TopicPartition

from attrwalk_stream.connectors.kafka.clients import explaining_errors
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import SourceError

type Offsets = dict[tuple[str, int], tuple[int, str]]
"""By topic and partition: an offset, and the metadata that goes with it."""

log = logging.getLogger(__name__)

EVERY_SECONDS, MOST_SECONDS = 1.0, 60.0
LAST_TRY_SECONDS = 5.0
FAILURES_BEFORE_WARNING = 3
"""Warn only after this many failures, because a new cluster refuses the first attempts while it sets up groups."""


class GroupOffsets:
    def __init__(self, topic: Topic, group: str | None) -> None:
        """The group is on the brokers of the given topic."""
        self._topic, self._group = topic, group
        self._offsets: Offsets = {}
        self._failures = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def show(self, offsets: Offsets) -> None:
        self._offsets = offsets
        if self._group and not self._thread.ident:
            log.info("Mirroring offsets to the consumer group %s", self._group)
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join(LAST_TRY_SECONDS)

    def _run(self) -> None:
        while True:
            try:
                return self._follow()
            except SourceError as error:
                self._failures += 1
                if self._failures == FAILURES_BEFORE_WARNING:
                    log.warning("The group %s is behind the store, which loses nothing: %s", self._group, error)
                if self._closing.wait(min(EVERY_SECONDS * self._failures, MOST_SECONDS)):
                    return None

    def _follow(self) -> None:
        shown: Offsets = {}
        with explaining_errors(self._topic.servers, f"the group {self._group}"), closing(self._topic.admin()) as admin:
            while shown != self._offsets or not self._closing.is_set():
                if (offsets := self._offsets) != shown:
                    wanted = {TopicPartition(*place): OffsetAndMetadata(*at, -1) for place, at in offsets.items()}
                    for outcome in admin.alter_group_offsets(self._group, wanted).values():
                        if outcome.errno:
                            raise outcome()
                    shown, self._failures = offsets, 0
                self._closing.wait(EVERY_SECONDS)

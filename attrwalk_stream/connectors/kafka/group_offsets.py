"""Mirrors the store's offsets to a consumer group for lag monitors. This is write-only and never blocks ingest."""

import logging
import threading
from contextlib import closing

from kafka import OffsetAndMetadata, TopicPartition

from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import SourceError

log = logging.getLogger(__name__)

EVERY_SECONDS = 1.0
LAST_TRY_SECONDS = 5.0
FAILURES_BEFORE_WARNING = 3
"""Warn only after this many failures, because a new cluster refuses the first attempts while it sets up groups."""


class GroupOffsets:
    def __init__(self, topic: Topic, group: str | None) -> None:
        self._topic, self._group = topic, group
        self._offsets: dict[str, int] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def show(self, offsets: dict[str, int]) -> None:
        self._offsets = offsets
        if self._group and not self._thread.ident:
            log.info("Mirroring offsets to the consumer group %s", self._group)
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join(LAST_TRY_SECONDS)

    def _run(self) -> None:
        failures = 0
        while True:
            try:
                return self._follow()
            except SourceError as error:
                if (failures := failures + 1) == FAILURES_BEFORE_WARNING:
                    log.warning("The group %s is behind the store, which loses nothing: %s", self._group, error)
                if self._closing.wait(EVERY_SECONDS):
                    return None

    def _follow(self) -> None:
        shown: dict[str, int] = {}
        with self._topic.explaining_errors(), closing(self._topic.admin()) as admin:
            while shown != self._offsets or not self._closing.is_set():
                if (offsets := self._offsets) != shown:
                    wanted = {
                        TopicPartition(self._topic.name, int(p)): OffsetAndMetadata(at, "", -1)
                        for p, at in offsets.items()
                    }
                    for outcome in admin.alter_group_offsets(self._group, wanted).values():
                        if outcome.errno:
                            raise outcome()
                    shown = offsets
                self._closing.wait(EVERY_SECONDS)

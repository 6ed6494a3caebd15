"""Tells a standby which records' results are on their topics, through a consumer group that both know by name."""

import logging
import threading
from collections.abc import Iterable
from contextlib import closing

import pyarrow as pa

from attrwalk_stream.connectors.kafka.clients import explaining_errors
from attrwalk_stream.connectors.kafka.group_offsets import EVERY_SECONDS, FAILURES_BEFORE_WARNING, MOST_SECONDS, Offsets
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import SourceError
from attrwalk_stream.ingest.batch import Positions
from attrwalk_stream.ingest.topic_records import topic_name
from attrwalk_stream.store.outbox import Sent

log = logging.getLogger(__name__)

FIRST_LOOK_SECONDS = 1.0


def sent_group(result_topics: Iterable[Topic]) -> str:
    return "attrwalk-sent-" + ".".join(sorted({topic.name for topic in result_topics}))


def sent_offsets(positions: Positions, held: pa.Table) -> Offsets:
    """Return the offsets before which all results have been sent, given that the outbox is empty.

    The metadata is the topic's id and the latest leader epoch, since offsets may be used again.
    """
    first_held: dict[tuple[str, int], int] = {}
    for row in held.select(["topic", "partition", "position"]).drop_null().to_pylist():
        first_held.setdefault((topic_name(row["topic"]), row["partition"]), row["position"])
    offsets: Offsets = {}
    for key, position in positions.items():
        for number, offset in position["offsets"].items():
            place, spans = (topic_name(key), int(number)), position["epochs"].get(number)
            metadata = f"{position['topic_id'] or place[0]}:{spans[-1][0] if spans else -1}"
            offsets[place] = min(offset, first_held.get(place, offset)), metadata
    return offsets


class SentOffsetsReader:
    """Follows the group on a thread of its own, so that it never holds up ingest."""

    def __init__(self, topic: Topic, group: str) -> None:
        """The group is on the brokers of the given topic."""
        self._topic, self._group = topic, group
        self.sent: list[Sent] = []
        self._failures = 0
        self._closing = threading.Event()
        self._has_looked = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()
        self._has_looked.wait(FIRST_LOOK_SECONDS)  # so that a short run drops what was sent too

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._follow()
            except SourceError as error:
                self._failures += 1
                if self._failures == FAILURES_BEFORE_WARNING:
                    log.warning("The standby keeps all results, as it cannot see which were sent: %s", error)
                self._closing.wait(min(EVERY_SECONDS * self._failures, MOST_SECONDS))

    def _follow(self) -> None:
        with explaining_errors(self._topic.servers, f"the group {self._group}"), closing(self._topic.admin()) as admin:
            while not self._closing.is_set():
                sent = []
                for place, at in admin.list_group_offsets(self._group)[self._group].items():
                    topic_id, _, epoch = (at.metadata or "").rpartition(":")
                    if topic_id and epoch.removeprefix("-").isdecimal():  # or something else has written it
                        sent.append(Sent(topic_id, place.partition, at.offset, int(epoch)))
                self.sent, self._failures = sent, 0
                self._has_looked.set()
                self._closing.wait(EVERY_SECONDS)

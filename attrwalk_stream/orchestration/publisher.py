"""Sends the store's outbox to Kafka. A record leaves the outbox only once a broker has confirmed it."""

from attrwalk_stream.connectors.kafka.group_offsets import GroupOffsets
from attrwalk_stream.connectors.kafka.result_producer import ResultProducer
from attrwalk_stream.connectors.kafka.sent_offsets import sent_group, sent_offsets
from attrwalk_stream.connectors.kafka.topic import Topic, topics_at
from attrwalk_stream.errors import InputError
from attrwalk_stream.ingest.batch import Positions
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.store import outbox

PARTITIONS = 3


def result_topics(names: dict[str, str], source: str) -> dict[str, Topic]:
    """Return the topic for each result stream. A bare name means a topic on the source's brokers."""
    own = topics_at(source) if source.startswith("kafka:") else []
    topics = {}
    for stream, name in names.items():
        if "://" not in name and not own:
            raise InputError(f"the source is no topic, so write {name!r} as kafka://HOST:PORT/{name}")
        topics[stream] = Topic.parse(f"kafka://{own[0].servers}/{name}" if own and "://" not in name else name)
        if topics[stream] in own:
            raise InputError(f"results cannot go to {topics[stream]}, which they would then be read from")
    return topics


class Publisher:
    def __init__(self, coordinator: Coordinator, topics: dict[str, Topic], source: str = "") -> None:
        self._coordinator, self._topics = coordinator, topics
        self._producers = {stream: ResultProducer(topic) for stream, topic in topics.items()}
        self._drained_at = -1
        is_shown = topics and source.startswith("kafka:")
        self._sent = GroupOffsets(topics_at(source)[0], sent_group(topics.values())) if is_shown else None
        for topic in topics.values():
            topic.create_if_missing(PARTITIONS)

    def drain(self, positions: Positions | None = None) -> None:
        """Send all that waits, and then tell any standby that the results up to these `positions` are sent."""
        coordinator = self._coordinator
        while self._topics and self._drained_at != coordinator.version:
            with coordinator.lock:
                rows, version = outbox.waiting(coordinator.store, self._topics), coordinator.version
            for stream, producer in self._producers.items():
                own = [row for row in rows.to_pylist() if row["stream"] == stream]
                if own:
                    producer.send([(row["key"].encode(), row["value"].encode()) for row in own])
            with coordinator.lock:
                if len(rows):
                    outbox.mark_sent(coordinator.store, rows)
            self._drained_at = version if len(rows) < outbox.AT_ONCE else -1
        if self._sent and positions:
            with coordinator.lock:
                if self._drained_at == coordinator.version:
                    self._sent.show(sent_offsets(positions, coordinator.ingestor.held))

    def close(self) -> None:
        if self._sent:
            self._sent.close()
        for producer in self._producers.values():
            producer.close()

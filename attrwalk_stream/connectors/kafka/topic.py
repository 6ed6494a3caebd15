"""Parses Kafka addresses, and looks up and creates topics."""

import logging
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import LeaderNotAvailableError, TopicAlreadyExistsError

from attrwalk_stream.connectors.kafka.clients import CONNECT_TIMEOUT_MS, explaining_errors, open_client
from attrwalk_stream.connectors.kafka.cluster import Cluster, Description
from attrwalk_stream.errors import InputError, SourceError, suggestion

log = logging.getLogger(__name__)

_NAME = r"[\w.-]{1,249}"


@dataclass(frozen=True)
class Topic:
    servers: str
    name: str

    @staticmethod
    def parse(address: str) -> Topic:
        topic, *others = topics_at(address)
        if others:
            raise InputError(f"{address} names several topics, where one is needed")
        return topic

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    def explaining_errors(self) -> AbstractContextManager[None]:
        return explaining_errors(self.servers, str(self))

    def admin(self) -> Any:
        with self.explaining_errors():
            return open_client(KafkaAdminClient, self.servers, request_timeout_ms=CONNECT_TIMEOUT_MS)

    def identify(self) -> tuple[str, str]:
        """Return the key under which a store saves this topic's offsets, and the topic's id."""
        about = described([self])[self.name]
        return about.key, about.id

    def present_end(self) -> tuple[str, dict[int, int]]:
        """Return the topic's key, and the offset after each partition's last committed record."""
        about = described([self])[self.name]
        with (
            self.explaining_errors(),
            closing(open_client(KafkaConsumer, self.servers, isolation_level="read_committed")) as consumer,
        ):
            ends = offsets_by(consumer.end_offsets, [TopicPartition(self.name, number) for number in about.leaders])
        return about.key, {partition.partition: end for partition, end in ends.items()}

    def most_bytes(self) -> int | None:
        """Return the topic's `max.message.bytes`, or None if this client may not read it."""
        name = "max.message.bytes"
        with self.explaining_errors(), closing(self.admin()) as admin:
            found = admin.describe_configs([ConfigResource("topic", self.name, [name])], config_filter="all")
        about = found.get("topic", {}).get(self.name, {}).get(name)
        return int(about["value"]) if about else None

    def create_if_missing(self, partitions: int) -> None:
        with closing(Cluster(self.servers)) as cluster:
            if cluster.describe([self.name]):
                return
        with self.explaining_errors(), closing(self.admin()) as admin:
            try:
                admin.create_topics({self.name: {"num_partitions": partitions}}, wait_for_metadata=True)
            except TopicAlreadyExistsError:
                return
            log.info("Created topic %r with %d partitions", self.name, partitions)


def topics_at(address: str) -> list[Topic]:
    """Return the topics of an address such as kafka://HOST:PORT,HOST:PORT/A,B."""
    match = re.fullmatch(rf"kafka://([^/@\s]+)/({_NAME}(?:,{_NAME})*)", address, re.ASCII)
    ports = re.findall(r":([^:,\]]*)(?:,|$)", match[1]) if match else []
    if not match or not all(port.isdigit() and 0 < int(port) < 65_536 for port in ports):
        raise InputError("a Kafka address must have the form kafka://HOST:PORT/TOPIC")
    if len(set(names := match[2].split(","))) < len(names):
        raise InputError(f"{address} names a topic twice")
    return [Topic(match[1], name) for name in names]


def address_of(topics: Sequence[Topic]) -> str:
    return f"kafka://{topics[0].servers}/{','.join(topic.name for topic in topics)}"


def described(topics: Sequence[Topic]) -> dict[str, Description]:
    """Describe topics of one cluster, by name. Raises `SourceError` if one is missing."""
    with closing(Cluster(topics[0].servers)) as cluster:
        found = cluster.describe(topic.name for topic in topics)
        for topic in topics:
            if topic.name not in found:
                nearest = suggestion(topic.name, set(cluster.topic_names()) - {topic.name})
                raise SourceError(f"there is no topic {topic.name!r} at {topic.servers}{nearest}")
    return found


def offsets_by(look_up: Any, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """Call a consumer's `beginning_offsets` or `end_offsets`."""
    try:
        return look_up(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
    except KeyError:  # kafka-python's answer to a partition without a leader
        raise LeaderNotAvailableError from None

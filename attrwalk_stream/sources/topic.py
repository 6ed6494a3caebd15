"""Kafka addresses, and finding out whether a topic is there."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError

from attrwalk_stream.errors import InputError, SourceError, suggestion

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_MS = 5_000


@dataclass(frozen=True)
class Topic:
    servers: str
    name: str

    @staticmethod
    def parse(address: str) -> "Topic":
        match = re.fullmatch(r"kafka://([^/@\s]+)/([\w.-]{1,249})", address, re.ASCII)
        ports = re.findall(r":([^:,\]]*)(?:,|$)", match[1]) if match else []
        if not match or not all(port.isdigit() and 0 < int(port) < 65_536 for port in ports):
            raise InputError("a Kafka address must have the form kafka://HOST:PORT/TOPIC")
        return Topic(match[1], match[2])

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    @property
    def connection(self) -> dict[str, Any]:
        return {"bootstrap_servers": self.servers.split(","), "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS}

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaTimeoutError:
            raise SourceError(f"no Kafka broker answers at {self.servers}") from None
        except KafkaError as error:
            raise SourceError(f"{self}: {error}") from None

    def identify(self) -> tuple[str, str]:
        """The ids of the cluster and of the topic, which hold whatever address reaches them."""
        with self.explaining_errors(), closing(KafkaAdminClient(**self.connection)) as admin:
            topics = admin.list_topics()
            if self.name not in topics:
                raise SourceError(f"there is no topic {self.name!r} at {self.servers}{suggestion(self.name, topics)}")
            return admin.describe_cluster()["cluster_id"], str(admin.describe_topics([self.name])[0].get("topic_id"))

    def create_if_missing(self, partitions: int) -> None:
        with self.explaining_errors(), closing(KafkaAdminClient(**self.connection)) as admin:
            if self.name in admin.list_topics():
                return
            try:
                admin.create_topics({self.name: {"num_partitions": partitions}}, wait_for_metadata=True)
            except TopicAlreadyExistsError:
                return
            log.info("Created topic %r with %d partitions", self.name, partitions)

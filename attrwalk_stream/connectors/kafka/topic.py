"""Parses Kafka addresses, and looks up and creates topics."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    KafkaError,
    RetriableError,
    SaslAuthenticationFailedError,
    TopicAlreadyExistsError,
)

from attrwalk_stream.connectors.kafka.security import PREFIX, security_options
from attrwalk_stream.errors import BrokerAwayError, InputError, SourceError, suggestion

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_MS = 5_000
_RECONNECTING = {"reconnect_backoff_max_ms": 1_000}


@dataclass(frozen=True)
class Topic:
    servers: str
    name: str

    @staticmethod
    def parse(address: str) -> Topic:
        match = re.fullmatch(r"kafka://([^/@\s]+)/([\w.-]{1,249})", address, re.ASCII)
        ports = re.findall(r":([^:,\]]*)(?:,|$)", match[1]) if match else []
        if not match or not all(port.isdigit() and 0 < int(port) < 65_536 for port in ports):
            raise InputError("a Kafka address must have the form kafka://HOST:PORT/TOPIC")
        return Topic(match[1], match[2])

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    @property
    def connection(self) -> dict[str, Any]:
        return (
            {"bootstrap_servers": self.servers.split(","), "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS}
            | _RECONNECTING
            | security_options()
        )

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except SaslAuthenticationFailedError:
            raise SourceError(f"{self.servers} refused the login; check {PREFIX}USERNAME and _PASSWORD") from None
        except RetriableError:
            secured = security_options()["security_protocol"] != "PLAINTEXT"
            doubt = f", or it does not accept the TLS and login of {PREFIX}*" if secured else ""
            raise BrokerAwayError(f"no Kafka broker answers at {self.servers}{doubt}") from None
        except ssl.SSLError as error:
            raise SourceError(f"TLS for {self.servers} cannot be set up: {error.reason or error}") from None
        except KafkaError as error:
            raise SourceError(f"{self}: {error}") from None

    def admin(self) -> Any:
        with self.explaining_errors():
            return KafkaAdminClient(**self.connection, request_timeout_ms=CONNECT_TIMEOUT_MS)

    def identify(self) -> tuple[str, str]:
        """Return the key under which a store saves this topic's offsets, and the topic's id.

        Neither depends on the address used to reach the cluster.
        """
        with self.explaining_errors(), closing(self.admin()) as admin:
            topics = admin.list_topics()
            if self.name not in topics:
                raise SourceError(f"there is no topic {self.name!r} at {self.servers}{suggestion(self.name, topics)}")
            return f"kafka:{admin.describe_cluster()['cluster_id']}/{self.name}", self.id_by(admin) or ""

    def id_by(self, admin: Any) -> str | None:
        """Return the topic's id, or None if the broker does not know the topic."""
        [about] = admin.describe_topics([self.name])
        return None if about["error_code"] else str(about.get("topic_id"))

    def present_end(self) -> tuple[str, dict[int, int]]:
        """Return the topic's key, and the offset after each partition's last committed record."""
        key = self.identify()[0]
        with (
            self.explaining_errors(),
            closing(KafkaConsumer(**self.connection, isolation_level="read_committed")) as consumer,
        ):
            partitions = [TopicPartition(self.name, number) for number in consumer.partitions_for_topic(self.name)]
            ends = consumer.end_offsets(partitions, timeout_ms=CONNECT_TIMEOUT_MS)
        return key, {partition.partition: end for partition, end in ends.items()}

    def most_bytes(self) -> int | None:
        """Return the topic's `max.message.bytes`, or None if this client may not read it."""
        name = "max.message.bytes"
        with self.explaining_errors(), closing(self.admin()) as admin:
            found = admin.describe_configs([ConfigResource("topic", self.name, [name])], config_filter="all")
        about = found.get("topic", {}).get(self.name, {}).get(name)
        return int(about["value"]) if about else None

    def create_if_missing(self, partitions: int) -> None:
        with self.explaining_errors(), closing(self.admin()) as admin:
            if self.name in admin.list_topics():
                return
            try:
                admin.create_topics({self.name: {"num_partitions": partitions}}, wait_for_metadata=True)
            except TopicAlreadyExistsError:
                return
            log.info("Created topic %r with %d partitions", self.name, partitions)

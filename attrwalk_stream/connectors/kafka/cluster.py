"""Asks a cluster about its topics, leaders and leader epochs.

The admin client has no call for leader epochs, and its `describe_cluster` fails before Kafka 3.7. So this module, and
no other, sends requests through that client's private connection manager.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.protocol.consumer import OffsetForLeaderEpochRequest
from kafka.protocol.metadata import MetadataRequest

from attrwalk_stream.connectors.kafka.clients import CONNECT_TIMEOUT_MS, explaining_errors, open_client
from attrwalk_stream.errors import SourceError


class Leader(NamedTuple):
    broker: int
    epoch: int  # it rises with each election; negative where the broker has no epochs


class Description(NamedTuple):
    key: str  # under which a store saves the topic's offsets; it does not depend on the brokers' addresses
    id: str  # empty where the broker gives topics no ids
    leaders: dict[int, Leader | None]  # by partition


class Cluster:
    def __init__(self, servers: str) -> None:
        self._servers = servers
        self._admin: Any = None

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin is not None:
            admin.close()

    def describe(self, names: Iterable[str]) -> dict[str, Description]:
        """Describe those of the topics that exist. Raises `SourceError` if access to one is denied."""
        topics = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        answer, found = self._ask(lambda: MetadataRequest(topics=topics, allow_auto_topic_creation=False)), {}
        for topic in answer.to_dict()["topics"]:
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if issubclass(error, errors.AuthorizationError):
                raise SourceError(
                    f"access to the topic {name!r} at {self._servers} is denied; "
                    "ask for ACLs that allow Describe, and Read or Write"
                )
            if error is errors.NoError:
                leaders = {about["partition_index"]: _leader(about) for about in topic["partitions"]}
                found[name] = Description(
                    f"kafka:{answer.cluster_id}/{name}", str(topic.get("topic_id") or ""), leaders
                )
        return found

    def topic_names(self) -> list[str]:
        return [topic.name for topic in self._ask(lambda: MetadataRequest(topics=None)).topics]

    def end_of_epoch(self, partition: TopicPartition, leader: Leader, epoch: int) -> tuple[int, int] | None:
        """Return the leader's latest epoch up to the given one, and the offset at which it ends. None if unknown."""
        topic = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
        asked = topic.OffsetForLeaderPartition(
            partition=partition.partition, current_leader_epoch=leader.epoch, leader_epoch=epoch
        )
        topics = [(partition.topic, [asked])]
        answer = self._ask(lambda: OffsetForLeaderEpochRequest(replica_id=-1, topics=topics), leader.broker)
        [found] = answer.topics[0].partitions
        if found.error_code:
            raise errors.for_code(found.error_code)()
        return (found.leader_epoch, found.end_offset) if found.end_offset >= 0 else None

    def _ask(self, request: Callable[[], Any], broker: int | None = None) -> Any:
        async def send() -> Any:
            manager = self._admin._manager
            return await manager.wait_for(manager.send(request(), node_id=broker), CONNECT_TIMEOUT_MS)

        with explaining_errors(self._servers, self._servers):
            if self._admin is not None:
                try:
                    return self._admin._manager.run(send)
                except errors.RetriableError, errors.UnknownBrokerIdError:
                    self.close()  # the brokers that this client knows may all have moved
            self._admin = open_client(KafkaAdminClient, self._servers)
            try:
                return self._admin._manager.run(send)
            except errors.KafkaTimeoutError:  # it chose a broker that hangs, and now prefers the others
                return self._admin._manager.run(send)
            except errors.UnknownBrokerIdError:
                raise errors.LeaderNotAvailableError from None


def _leader(partition: dict[str, Any]) -> Leader | None:
    return Leader(partition["leader_id"], partition.get("leader_epoch", -1)) if partition["leader_id"] >= 0 else None

"""What a standby does in place of publishing: it keeps the results that the publishing store has not sent yet."""

from time import monotonic

from attrwalk_stream.connectors.kafka.sent_offsets import SentOffsetsReader, sent_group
from attrwalk_stream.connectors.kafka.topic import Topic, topics_at
from attrwalk_stream.ingest.batch import Positions
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.store import outbox

TRIM_SECONDS, WORK_PER_TRIM = 2.0, 20
"""Where results have piled up, trimming is spaced so that it takes at most a twentieth of the time."""


class Standby:
    def __init__(self, coordinator: Coordinator, topics: dict[str, Topic], source: str) -> None:
        self._coordinator = coordinator
        self._reader = SentOffsetsReader(topics_at(source)[0], sent_group(topics.values())) if topics else None
        self._trimmed: object = None
        self._next_trim = 0.0

    def drain(self, positions: Positions) -> None:
        if (started := monotonic()) >= self._next_trim:
            self._trim()
            self._next_trim = monotonic() + max(TRIM_SECONDS, WORK_PER_TRIM * (monotonic() - started))

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _trim(self) -> None:
        coordinator = self._coordinator
        if self._reader and (state := (coordinator.version, sent := self._reader.sent)) != self._trimmed:
            with coordinator.lock:
                outbox.keep_unsent(coordinator.store, sent)
            self._trimmed = state

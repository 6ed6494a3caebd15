"""Reads each topic's records under that topic's own settings."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.epochs import PLAUSIBLE_DATES
from attrwalk_stream.formats.messages import MessageReader, Messages
from attrwalk_stream.formats.raw import TEXT, blank_as_null, whole, with_columns
from attrwalk_stream.ingest.batch import Positions
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import stream_events
from attrwalk_stream.ingest.wrong_times import with_other_units_refused
from attrwalk_stream.settings import Settings, TimeUnit


def topic_name(address: str) -> str:
    """Return the name in a topic's address, or in the key of its position."""
    return address.rpartition("/")[2]


class TopicReader:
    """Where a store has several topics, each has its own time unit, which is detected once and saved."""

    def __init__(self, settings: Settings, positions: Positions, keys: Collection[str] = ()) -> None:
        """`keys` are those of the topics that are about to be read."""
        stored = {key: position for key, position in positions.items() if key.startswith("kafka:")}
        self._settings, self._has_several = settings, len({*stored, *keys}) > 1
        # A topic that was read alone has the store's unit.
        self._follow_store = {topic_name(key) for key, position in stored.items() if "time_unit" not in position}
        self._units: dict[str, TimeUnit | None] = {topic_name(key): at.get("time_unit") for key, at in stored.items()}
        self._readers: dict[str, MessageReader] = {}
        self._framed = None
        if settings.schema_registry:
            from attrwalk_stream.formats.registry.framing import FramedDecoder  # its libraries are slow to import

            self._framed = FramedDecoder(settings.schema_registry)

    def close(self) -> None:
        if self._framed:
            self._framed.close()

    def saved(self, topic: str) -> dict[str, Any]:
        """Return what must be saved with a topic's position."""
        return {"time_unit": self._units.get(topic)} if self._has_own_unit(topic) else {}

    def read(
        self, topic: str, messages: Messages, origin: dict[str, Any], clock: Clock | None
    ) -> tuple[pa.Table, Clock | None]:
        """Return `CHECKED` records, and the store's clock after them."""
        settings, own = self._settings.for_topic(topic), self._settings.topics.get(topic)
        if topic not in self._readers:
            self._readers[topic] = MessageReader(settings, self._framed)
        raw = self._readers[topic].read(messages, **origin)
        if own and own.type:
            raw = with_columns(raw, type=pc.coalesce(blank_as_null(whole(raw["type"])), pa.scalar(own.type, TEXT)))
        if not self._has_own_unit(topic) or clock == Clock(dated=False):
            return stream_events(raw, settings, clock)
        unit = settings.time_unit or self._units.get(topic)
        records, reading = stream_events(raw, settings, Clock(True, unit) if clock or unit else None)
        if clock and clock.unit and reading == Clock(True) and records["problem"].null_count < len(records):
            return stream_events(raw, settings, clock)  # numbers that show no unit have the store's
        self._units[topic] = reading.unit if reading else None
        records = with_other_units_refused(records, reading, int(PLAUSIBLE_DATES[0]))
        return records, clock if clock and clock.unit else reading

    def _has_own_unit(self, topic: str) -> bool:
        own = self._settings.topics.get(topic)
        is_detected = self._units.get(topic) or (self._has_several and topic not in self._follow_store)
        return bool((own and own.time_unit) or is_detected)

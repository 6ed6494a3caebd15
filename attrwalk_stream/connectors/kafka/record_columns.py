"""Turns kafka-python's records into columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.formats.epochs import NANOSECONDS_IN
from attrwalk_stream.formats.messages import Messages
from attrwalk_stream.ingest.clock import MAX_TICKS


def columns_of(records: Sequence[Any], topic: Topic, topic_id: str) -> tuple[Messages, dict[str, Any]]:
    """Return the contents of a topic's records, and the columns of a `RAW` table that say where they are from."""
    columns = dict(zip(records[0]._fields, zip(*records, strict=True), strict=True))
    sent_ms = np.array(columns["timestamp"])
    untimed = (sent_ms < 0) | (sent_ms > MAX_TICKS / NANOSECONDS_IN["ms"])
    partitions, offsets = pa.array(columns["partition"], pa.int32()), pa.array(columns["offset"], pa.int64())
    numbers = (partitions, offsets, pa.array(columns["leader_epoch"], pa.int32()))
    origin = {
        "partition": partitions,
        "position": offsets,
        "arrived": pa.array(sent_ms * NANOSECONDS_IN["ms"], mask=untimed),
        "topic": pa.repeat(str(topic), len(records)),
        "record_id": pc.binary_join_element_wise(topic_id or topic.name, *(n.cast(pa.string()) for n in numbers), ":"),
    }
    return Messages(columns["value"], columns["key"], columns["headers"]), origin

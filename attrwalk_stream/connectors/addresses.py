"""Opens the source at an address: a path or URL, `-` or `kafka://…`."""

from pathlib import Path

import pyarrow as pa

from attrwalk_stream.connectors.files.source import FileSource
from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.topic import described, topics_at
from attrwalk_stream.connectors.read_ahead import ReadAhead
from attrwalk_stream.connectors.source import Source
from attrwalk_stream.connectors.stdin import StdinSource
from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.opening import files_of, is_remote
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.settings import Settings

STDIN = "-"


def require_source(address: str) -> None:
    """Fail early if the source does not exist, before a store is created or Prefect is started."""
    if address.startswith("kafka:"):
        described(topics_at(address))
    elif "://" in address and not is_remote(address):
        raise InputError(
            "a source is a file, a folder, an https:// or s3:// address, - for standard input, or kafka://HOST:PORT/TOPIC"
        )
    elif address != STDIN:
        files_of(address)


def open_source(address: str, settings: Settings, progress: Progress, until_caught_up: bool) -> Source:
    if address.startswith("kafka:"):
        topics = topics_at(address)
        return ReadAhead(KafkaSource(topics, settings, progress.clock, progress.positions, until_caught_up))
    if address == STDIN:
        return StdinSource(settings, progress.clock)
    source = FileSource(Path(address), settings, progress)
    pa.default_memory_pool().release_unused()  # or Arrow keeps its parse buffers, several times the events' size
    return source

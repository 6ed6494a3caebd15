"""The interface that every source has."""

from typing import Protocol

from attrwalk_stream.ingest.batch import Batch


class Source(Protocol):
    @property
    def remaining(self) -> int | None:
        """The number of records left to read, or None if the source has no known end."""

    def next_batch(self) -> Batch:
        """Return the next records in order. An idle stream returns an empty batch after a short wait."""

    def committed(self, batch: Batch) -> None:
        """Called once the store has durably committed this batch."""

    def close(self) -> None: ...

"""The interface that every source has."""

from typing import Protocol

from attrwalk_stream.ingest.batch import Batch


class Source(Protocol):
    @property
    def skipped_as_read(self) -> int:
        """The number of records that are left out, because the store has read them from this source before."""

    @property
    def remaining(self) -> int | None:
        """The number of records left to read, or None if the source has no known end."""

    def next_batch(self) -> Batch:
        """Return the next records in order. An idle stream returns an empty batch after a short wait."""

    def committed(self, batch: Batch) -> None:
        """Called once the store has durably committed this batch."""

    def stop(self) -> bool:
        """Take no more input. Returns whether batches are still to come, of records that could not be read again."""

    def close(self) -> None: ...

"""The interface that every source has."""

from typing import Protocol

from attrwalk_stream.ingest.batch import Batch


class Source(Protocol):
    @property
    def remaining(self) -> int | None:
        """Records still to come, where the source has an end that it knows."""

    def next_batch(self) -> Batch:
        """The next records in order. An idle stream returns an empty batch within a moment."""

    def committed(self, batch: Batch) -> None:
        """The store has this batch for good."""

    def close(self) -> None: ...

"""Prefetches the next batch of a backlog while the current one is being processed."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

from attrwalk_stream.connectors.source import Source
from attrwalk_stream.ingest.batch import Batch


class ReadAhead:
    """Wraps a source with prefetching. The source must be replayable, because closing drops a prefetched batch."""

    def __init__(self, source: Source) -> None:
        self._source, self.skipped_as_read = source, source.skipped_as_read
        self._next: Future[Batch] | None = None
        self.remaining = source.remaining
        self._opened = ExitStack()
        self._opened.enter_context(closing(source))
        self._reader = self._opened.enter_context(ThreadPoolExecutor(1))

    def next_batch(self) -> Batch:
        batch, self._next = self._next.result() if self._next else self._source.next_batch(), None
        self.remaining = self._source.remaining
        if batch.lag and not batch.is_last:  # without a backlog, a prefetched batch would only go stale
            self._next = self._reader.submit(self._source.next_batch)
        return batch

    def committed(self, batch: Batch) -> None:
        self._source.committed(batch)

    def stop(self) -> bool:
        return False

    def close(self) -> None:
        self._opened.close()

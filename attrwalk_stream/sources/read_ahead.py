"""Reads the next batches of a backlog while the last one is being computed."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

from attrwalk_stream.sources.base import Batch, Source
from attrwalk_stream.threads import tuned_for_reading_ahead

MOST_BATCHES, MOST_BYTES = 8, 2**26
"""Several, so that reading can use the core that a long learning step leaves idle."""


class ReadAhead:
    """Only for a source that can be read again, since batches that were read ahead are dropped at a stop."""

    def __init__(self, source: Source) -> None:
        self._source, self._reader, self.remaining = source, ThreadPoolExecutor(1), source.remaining
        self._ahead: deque[Future[Batch]] = deque()
        self._opened = ExitStack()
        self._opened.enter_context(closing(source))
        self._opened.enter_context(tuned_for_reading_ahead())
        self._opened.callback(self._reader.shutdown, cancel_futures=True)

    def next_batch(self) -> Batch:
        batch = self._ahead.popleft().result() if self._ahead else self._source.next_batch()
        self.remaining = None if self.remaining is None else batch.lag
        # Without a backlog, it would only make the next batch older.
        if batch.lag and len(batch.records) and not batch.is_last:
            wanted = min(batch.lag // len(batch.records), MOST_BYTES // batch.records.nbytes, MOST_BATCHES)
            while len(self._ahead) < max(wanted, 1):
                self._ahead.append(self._reader.submit(self._source.next_batch))
        return batch

    def committed(self, batch: Batch) -> None:
        self._source.committed(batch)

    def close(self) -> None:
        self._opened.close()

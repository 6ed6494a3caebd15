"""Standard input as a source. Lines are ingested in order of arrival."""

import os
import queue
import select
import sys
import threading

from attrwalk_stream.formats.lines import LineReader
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES, concatenated, raw_table
from attrwalk_stream.formats.records import RecordReader
from attrwalk_stream.formats.text import LineCutter
from attrwalk_stream.ingest.batch import STANDARD_INPUT, Batch
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.records import CHECKED, stream_events
from attrwalk_stream.settings import Settings

IDLE_SECONDS = 0.2
CHUNK_BYTES, END = 65_536, b""
CUT_OFF = "the run was stopped before the end of this line"


class StdinSource:
    remaining, skipped_as_read = None, 0

    def __init__(self, settings: Settings, clock: Clock | None) -> None:
        self._settings, self._clock = settings, clock
        self._reader = LineReader(RecordReader(settings, Purpose.EVENTS, STANDARD_INPUT), is_stream=True)
        self._chunks: queue.Queue[bytes] = queue.Queue(maxsize=16)
        self._cutter = LineCutter(settings.encoding, STANDARD_INPUT)
        self._records = CHECKED.empty_table()
        self._ended = self._was_cut_off = False
        self._stopping = threading.Event()
        threading.Thread(target=self._pump, args=[sys.stdin.fileno()], daemon=True).start()

    def next_batch(self) -> Batch:
        if not len(self._records) and not self._ended:
            raw = self._reader.read(self._lines())
            if self._ended and (half_line := self._cutter.lines(b"", is_last=True)):
                raw = concatenated([raw, raw_table(1, {"problem": [CUT_OFF], "raw": [half_line.removesuffix(b"\n")]})])
            self._records, self._clock = stream_events(raw, self._settings, self._clock)
        size = self._settings.batch_size
        batch, self._records = self._records[:size], self._records[size:]
        return Batch(batch, self._clock, STANDARD_INPUT, is_stream=True, is_last=self._ended and not len(self._records))

    def committed(self, batch: Batch) -> None:
        pass

    def stop(self) -> bool:
        self._stopping.set()
        return True

    def close(self) -> None:
        pass

    def _pump(self, descriptor: int) -> None:
        # Read the raw descriptor, because a thread blocked in sys.stdin would hold its lock at exit.
        def pass_on(size: int) -> bytes | None:
            """Return the bytes that were read: none at the end of the input, and None if they are slow to come."""
            chunk = os.read(descriptor, size) if select.select([descriptor], [], [], IDLE_SECONDS)[0] else None
            if chunk:
                self._chunks.put(chunk)
            return chunk

        while not self._stopping.is_set():
            if pass_on(CHUNK_BYTES) == END:
                return self._chunks.put(END)
        # What is still in a pipe would be lost with it, and the last line should be whole.
        chunk = pass_on(CHUNK_BYTES)
        for _ in range(MAX_RECORD_BYTES):
            if not chunk or chunk.endswith(b"\n"):
                break
            chunk = pass_on(1)
        self._was_cut_off = chunk != END
        return self._chunks.put(END)

    def _lines(self) -> bytes:
        """Return the complete lines that have arrived, waiting up to `IDLE_SECONDS` for input."""
        try:
            chunks = [self._chunks.get(timeout=IDLE_SECONDS)]
        except queue.Empty:
            return b""
        chunks += [self._chunks.get() for _ in range(self._chunks.qsize())]
        self._ended = chunks[-1] == END
        return self._cutter.lines(b"".join(chunks), is_last=self._ended and not self._was_cut_off)

"""Stops a stream that has given nothing but bad records, which usually means that a setting is wrong.

A stream that has had a good record goes on through any amount of junk, which becomes dead letters.
"""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import SourceError
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.records import are_bad
from attrwalk_stream.ingest.topic_records import topic_name
from attrwalk_stream.store.head import Head

ENOUGH_TO_JUDGE, ENOUGH_AT_THE_END = 20, 5


def _sources(batch: Batch, rows: pa.ChunkedArray) -> list[str]:
    """Return the topics that the flagged rows are from, or the batch's source if it is no topic."""
    return [topic or batch.source for topic in batch.records["topic"].filter(rows).unique().to_pylist()]


def proven_topics(batch: Batch, head: Head) -> list[str]:
    """Return the position keys of the topics that have given a good record, as of this batch."""
    if not batch.is_stream:
        return head.proven_topics
    names = set(map(topic_name, _sources(batch, batch.records["problem"].is_null())))
    return sorted({*head.proven_topics, *(key for key in batch.positions if topic_name(key) in names)})


class FailingStream:
    """Judges each topic on its own, since each may have its own settings."""

    def __init__(self) -> None:
        self._reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._proven: set[str] = set()

    def check(self, batch: Batch, head: Head) -> None:
        """Raise `SourceError` if enough records have come from a topic or a pipe, and all were bad."""
        problems = batch.records["problem"]
        self._proven.update(map(topic_name, _sources(batch, problems.is_null())))
        self._proven.update(map(topic_name, batch.positions.keys() & head.proven_topics))
        is_bad = pa.array(are_bad(batch.records))
        for source in _sources(batch, is_bad):
            if topic_name(source) not in self._proven:
                is_own = pc.equal(batch.records["topic"].fill_null(batch.source), source)
                self._reasons[source].update(problems.filter(pc.and_(is_bad, is_own)).to_pylist())
        enough = ENOUGH_TO_JUDGE if not batch.is_last else ENOUGH_AT_THE_END if head.settings else 1
        for source, reasons in self._reasons.items():
            if topic_name(source) not in self._proven and reasons.total() >= enough:
                raise SourceError(
                    f"every record from {source} is bad: {reasons.most_common(1)[0][0]}; "
                    "correct the settings, or go on with --skip-bad"
                )

"""Stops a stream that has given nothing but bad records, which usually means that a setting is wrong.

A stream that has had a good record goes on through any amount of junk, which becomes dead letters.
"""

from collections import Counter

from attrwalk_stream.errors import SourceError
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.records import are_bad
from attrwalk_stream.store.head import Head

ENOUGH_TO_JUDGE, ENOUGH_AT_THE_END = 20, 5


def proven_topics(batch: Batch, head: Head) -> list[str]:
    """Return the position keys of the topics that have given a good record, as of this batch."""
    is_proof = batch.is_stream and batch.records["problem"].null_count
    return sorted({*head.proven_topics, *batch.positions}) if is_proof else head.proven_topics


class FailingStream:
    def __init__(self) -> None:
        self._reasons: Counter[str] = Counter()
        self._has_had_good_records = False

    def check(self, batch: Batch, head: Head) -> None:
        """Raise `SourceError` if enough records have come, and all were bad."""
        problems = batch.records["problem"]
        self._has_had_good_records |= bool(problems.null_count or set(batch.positions) & set(head.proven_topics))
        if self._has_had_good_records:
            return
        self._reasons.update(problems.filter(are_bad(batch.records)).to_pylist())
        enough = ENOUGH_TO_JUDGE if not batch.is_last else ENOUGH_AT_THE_END if head.settings else 1
        if self._reasons.total() >= enough:
            raise SourceError(
                f"every record from {batch.source} is bad: {self._reasons.most_common(1)[0][0]}; "
                "correct the settings, or go on with --skip-bad"
            )

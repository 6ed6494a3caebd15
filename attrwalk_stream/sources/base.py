"""The interface that every source has."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from attrwalk_stream.sources.clock import Clock

Positions = dict[str, Any]
"""How far each source has been read: JSON values, under keys that the source chooses."""


@dataclass(frozen=True)
class Batch:
    records: pa.Table  # of records.CHECKED; a bad record is a row with a `problem`
    clock: Clock | None  # as settled by these records
    source: str
    positions: Positions = field(default_factory=dict)  # to be committed with the records
    is_stream: bool = False
    is_last: bool = False


class Source(Protocol):
    @property
    def remaining(self) -> int | None:
        """Records still to come, where the source has an end that it knows."""

    def next_batch(self) -> Batch:
        """The next records in order. An idle stream returns an empty batch within a moment."""

    def close(self) -> None: ...

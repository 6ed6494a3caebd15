"""The interface that every source has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from attrwalk_stream.sources.clock import Clock

type Positions = dict[str, Any]
"""How far each source has been read: JSON values, under keys that the source chooses."""


@dataclass(frozen=True)
class Batch:
    records: pa.Table  # of records.CHECKED; a bad record is a row with a `problem`
    clock: Clock | None  # as settled by these records
    source: str
    positions: Positions = field(default_factory=dict)  # to be committed with the records
    is_stream: bool = False
    is_last: bool = False
    lag: int = 0  # records that are known to wait behind it
    is_stalled: bool = False
    replayed: Sequence[int] = ()  # the dead letters that it replaces


class Source(Protocol):
    @property
    def remaining(self) -> int | None:
        """Records still to come, where the source has an end that it knows."""

    def next_batch(self) -> Batch:
        """The next records in order. An idle stream returns an empty batch within a moment."""

    def committed(self, batch: Batch) -> None:
        """The store has this batch for good."""

    def close(self) -> None: ...

"""The product in one object: events go in, and attributes, roles, embeddings and predicted links come out."""

import logging
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import tables
from attrwalk_stream.errors import InputError, StoreError
from attrwalk_stream.intake import Intake
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.node_index import NO_KIND, NodeIndex
from attrwalk_stream.pipeline import Pipeline
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.recommend import recommend
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.frames import read_frame
from attrwalk_stream.sources.records import checked, refuse_bad, time_order
from attrwalk_stream.stopwatch import Stopwatch
from attrwalk_stream.store.checkpoint import read_checkpoint, write_checkpoint
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.log import events_from

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
WORK_PER_CHECKPOINT = 10
"""On a large graph, checkpoints are spaced so that they take at most a tenth of the time."""


class Engine:
    """Keeps a graph's roles and link predictions current. Use it from one thread at a time.

    >>> with Engine.open() as engine:
    ...     engine.ingest({"src": ["a", "b", "a"], "dst": ["b", "c", "b"]})
    ...     engine.recommend("a", k=1)["node"].tolist()
    ['b']
    """

    def __init__(self, store: Store, given: dict[str, Any]) -> None:
        self.settings = settings_for_store(given, store.head.settings)
        self.stopwatch = Stopwatch()
        self.intake = Intake(store, self.settings)
        self.pipeline = Pipeline(self.settings, self.stopwatch)
        if store.head.checkpointed:
            self.pipeline.restore(read_checkpoint(store))
        for events in events_from(store, self.pipeline.position):
            self.pipeline.apply(events, self.intake.nodes.kinds.array, self.intake.window, self._ticks_per_second)
        self._store = store
        self._refusal = "" if store.writing else "was opened read-only"
        self._torn = False
        self._next_checkpoint = monotonic() + CHECKPOINT_SECONDS

    @classmethod
    def open(cls, store: str | PathLike[str] | None = None, *, read_only: bool = False, **settings: Any) -> Self:
        """Open or create the store in a folder. Without one, the engine lives in memory.

        A store remembers the settings that shaped it. A `read_only` engine loads the store and lets it go.
        """
        settings_for_store(settings, {})  # a typo must not leave a folder behind
        opened = Store(None if store is None else Path(store), writing=not read_only)
        try:
            engine = cls(opened, settings)
        except BaseException:
            opened.close()
            raise
        if read_only:
            opened.close()
        return engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write a checkpoint and release the store. The engine still answers questions."""
        try:
            self.checkpoint()
        finally:
            self._refusal = self._refusal or "is closed"
            self._store.close()

    def ingest(self, events: Any, *, sort: bool = True) -> None:
        """Apply and commit a table of events, in order of time unless `sort` is off.

        A bad row raises `InputError` before anything changes, unless the `skip_bad` setting is on.
        """
        with self.stopwatch.stage("read"):
            raw = read_frame(events, self.settings.fields, "the table of events")
            records, clock = checked(raw, self.settings, self.intake.clock, is_stream=False)
            if not self.settings.skip_bad:
                refuse_bad(records, "row")
        self.consume(Batch(records.take(time_order(records)) if sort else records, clock, "Engine.ingest"))
        if self.checkpoint_is_due:
            self.checkpoint()

    def consume(self, batch: Batch) -> None:
        """One micro-batch: admit its events, run them through the stages, and commit."""
        self._require_whole()
        if self._refusal:
            raise StoreError(f"this engine {self._refusal}")
        self.intake.check(batch)
        if not self.intake.would_change(batch):
            return
        # Until the commit, memory is ahead of the store. If this is interrupted, only the store counts.
        self._torn = True
        with self.stopwatch.stage("admit"):
            taken = self.intake.take(batch, self.pipeline.graph.history.newest)
        self.pipeline.apply(taken.events, self.intake.nodes.kinds.array, self.intake.window, self._ticks_per_second)
        with self.stopwatch.stage("commit"):
            taken.head.summary = tables.summary(self.pipeline, self.intake.clock, len(self.intake.held))
            self._store.commit(taken.head, taken.rows)
        self._torn = False

    @property
    def checkpoint_is_due(self) -> bool:
        return monotonic() >= self._next_checkpoint

    def checkpoint(self) -> None:
        """Save the state, so that opening the store need not replay the log, and refresh its tables."""
        started, head = monotonic(), self._store.head
        if self._store.folder and not self._refusal and not self._torn and head.checkpointed != head.events:
            with self.stopwatch.stage("checkpoint"):
                write_checkpoint(self._store, self.pipeline.snapshot(), self.published_tables())
        self._next_checkpoint = monotonic() + max(CHECKPOINT_SECONDS, WORK_PER_CHECKPOINT * (monotonic() - started))

    def score(self, pairs: Any) -> np.ndarray:
        """How likely each src→dst is to be a next event, in (0, 1). Unknown nodes are allowed.

        A pair with a `ts` is scored from strictly earlier events, and one without from all of them.
        """
        return self.score_records(read_frame(pairs, self.settings.fields, "the table of pairs"), "row")

    def score_records(self, raw: pa.Table, place: str) -> np.ndarray:
        """`score` for records that a reader has produced. `place` is what their positions count."""
        self._require_whole()
        pairs, clock = checked(raw, self.settings, self.intake.clock, is_stream=False, is_query=True)
        refuse_bad(pairs, place)
        newest = self.pipeline.graph.history.newest
        ts = pairs["ts"].fill_null(newest + 1).to_numpy().copy()
        if clock and (ts < newest).any():
            row = int(np.argmax(ts < newest))
            raise InputError(
                f"{place} {pairs['position'][row]}: ts {clock.text(ts[row])} is before the newest event, "
                f"{clock.text(newest)}, and the past cannot be scored"
            )
        src, dst = (
            self.intake.nodes.look_up(pairs[end].combine_chunks(), pairs[f"{end}_kind"].combine_chunks())
            for end in ("src", "dst")
        )
        return self.pipeline.score(Queries(src, dst, ts), self._ticks_per_second)

    def recommend(self, node: str | int, k: int = 10, *, kind: str | None = None) -> pd.DataFrame:
        """The `k` likeliest next partners of a node, best first, as columns `node` and `score`."""
        self._require_whole()
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        nodes, graph = self.intake.nodes, self.pipeline.graph
        index = nodes.find(str(node), kind or NO_KIND)
        if index == ABSENT:
            log.warning("Node %r has no events yet, so these are the links of any newcomer", str(node))
            kind_number = nodes.kind_names.index(kind) if kind in nodes.kind_names else None
        else:
            kind_number = int(nodes.kinds.array[index])
        best, scores = recommend(graph, self.pipeline.predictor, index, kind_number, k, self._ticks_per_second)
        return pa.table(nodes.columns(best) | {"score": scores}).to_pandas()

    def attributes(self) -> pd.DataFrame:
        """Exact orbit counts, degrees and decayed activity, by node."""
        return _by_node(tables.node_attributes(*self._state))

    def roles(self) -> pd.DataFrame:
        """Each node's `role`: φ of its attributes as they are now."""
        return _by_node(tables.node_roles(*self._state))

    def embeddings(self) -> pd.DataFrame:
        """Each node's vector, which is its role's. The frame is a copy."""
        return _by_node(tables.node_embeddings(*self._state))

    def edges(self) -> pd.DataFrame:
        """The live edges, with their weights and the times of their last adds."""
        return tables.edges(*self._state, self.intake.clock).to_pandas()

    def status(self) -> dict[str, Any]:
        """Counts as of the last commit."""
        return self._store.status()

    def published_tables(self) -> dict[str, pa.Table]:
        return tables.published(*self._state, self.intake.clock)

    @property
    def _state(self) -> tuple[Pipeline, NodeIndex]:
        self._require_whole()
        return self.pipeline, self.intake.nodes

    @property
    def _ticks_per_second(self) -> int:
        return self.intake.clock.ticks_per_second if self.intake.clock else 1

    def _require_whole(self) -> None:
        if self._torn:
            raise StoreError("a batch was interrupted; open the store again to go on from its last commit")


def _by_node(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas().set_index(["kind", "node"] if "kind" in table.column_names else "node")

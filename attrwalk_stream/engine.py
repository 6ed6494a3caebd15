"""The product in one object: events go in, and attributes, roles, embeddings and predicted links come out."""

from functools import partial
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import tables
from attrwalk_stream.advisor import Advisor, Wish
from attrwalk_stream.errors import InputError, StoreError
from attrwalk_stream.intake import Intake
from attrwalk_stream.model_file import SavedModel
from attrwalk_stream.node_index import NodeIndex
from attrwalk_stream.pipeline import Pipeline
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.frames import frame_batch, read_frame
from attrwalk_stream.sources.pair_files import with_either_names
from attrwalk_stream.sources.records import checked, refuse_bad
from attrwalk_stream.stopwatch import Stopwatch
from attrwalk_stream.store.checkpoint import read_checkpoint, write_checkpoint
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.log import events_from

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

    def __init__(self, store: Store, given: dict[str, Any], model: SavedModel | None = None) -> None:
        model = _model_for(store, model)
        self.settings = settings_for_store(model.settings_with(given) if model else given, store.head.settings)
        self.stopwatch = Stopwatch()
        self.intake = Intake(store, self.settings)
        self.pipeline = Pipeline(self.settings, self.stopwatch, model.model if model else None)
        if store.head.checkpointed:
            self.pipeline.restore(read_checkpoint(store))
        for events in events_from(store, self.pipeline.position):
            self.pipeline.apply(events, self.intake.frame)
        self._store = store
        self._refusal = "" if store.writing else "was opened read-only"
        self._torn = False
        self._last_advisor: Advisor | None = None
        self._next_checkpoint = monotonic() + CHECKPOINT_SECONDS

    @classmethod
    def open(
        cls,
        store: str | PathLike[str] | None = None,
        *,
        read_only: bool = False,
        model: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> Self:
        """Open or create the store in a folder. Without one, the engine lives in memory.

        A store remembers the settings that shaped it. A `read_only` engine loads the store and lets it go.
        A new store that is given a saved `model` keeps it, and never trains.
        """
        given = SavedModel.read(Path(model)) if model else None
        settings_for_store(given.settings_with(settings) if given else settings, {})  # before a folder is made
        opened = Store(None if store is None else Path(store), writing=not read_only)
        try:
            engine = cls(opened, settings, given)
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
            batch = frame_batch(events, self.settings, self.intake.clock, sort=sort)
        self.consume(batch)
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
        self.pipeline.apply(taken.events, self.intake.frame)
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
        read = partial(read_frame, pairs, source="the table of pairs")
        return self.score_records(with_either_names(read, self.settings.fields), "row")

    def score_records(self, raw: pa.Table, place: str) -> np.ndarray:
        """`score` for records that a reader has produced. `place` is what their positions count."""
        self._require_whole()
        by_side = self.settings.bipartite and "src" in self.intake.nodes.kind_names  # unless the events named kinds
        settings = self.settings.model_copy(update={"bipartite": by_side, "ops": {}})
        pairs, clock = checked(raw, settings, self.intake.clock, is_stream=False, is_query=True)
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
        return self.pipeline.score(Queries(src, dst, ts), self.intake.frame.ticks_per_second)

    def recommend(
        self, node: str | int, k: int = 10, *, kind: str | None = None, new_only: bool = False, explain: bool = False
    ) -> pd.DataFrame:
        """The `k` likeliest next partners of a node, best first, as columns `node` and `score`.

        `new_only` leaves out those that it has a live link to, and `explain` adds a column of `reasons`.
        """
        return self._advisor.for_node(str(node), kind, Wish(k, new_only, explain)).to_pandas()

    def recommend_all(self, k: int = 10, *, new_only: bool = False, explain: bool = False) -> pd.DataFrame:
        """`recommend` for every node, as columns `src`, `rank`, `dst` and `score`."""
        return self._advisor.for_all(Wish(k, new_only, explain)).to_pandas()

    def save_model(self, path: str | PathLike[str]) -> None:
        """Save φ, the role vectors and the scorer, which name no node and so fit any network."""
        SavedModel.of(self._state[0].model, self.settings).write(Path(path))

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
    def _advisor(self) -> Advisor:
        pipeline, nodes = self._state
        if self._last_advisor is None or self._last_advisor.position != pipeline.position:
            self._last_advisor = Advisor(pipeline, nodes, self.intake.frame.ticks_per_second)
        return self._last_advisor

    def _require_whole(self) -> None:
        if self._torn:
            raise StoreError("a batch was interrupted; open the store again to go on from its last commit")


def _model_for(store: Store, given: SavedModel | None) -> SavedModel | None:
    """The saved model that a store runs on, if any. Only a store without events can take one."""
    if given and store.writing and not store.head.events:
        store.keep_model(given.packed())
    kept = store.kept_model()
    model = SavedModel.unpacked(kept, f"the model in {store.folder}") if kept else None
    if given and not (model and given.equals(model)):
        raise StoreError(f"{store.folder} already has a model of its own; a saved one needs a new store")
    return model


def _by_node(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas().set_index(["kind", "node"] if "kind" in table.column_names else "node")

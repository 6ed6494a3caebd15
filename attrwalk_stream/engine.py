"""The product in one object: events go in, and attributes, roles, embeddings and predicted links come out."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import tables
from attrwalk_stream.advisor import Advisor, Wish
from attrwalk_stream.errors import StoreError, UnknownOperationError, WriterGoneError
from attrwalk_stream.keeper import Keeper
from attrwalk_stream.model_file import SavedModel
from attrwalk_stream.node_index import NO_KIND, NodeIndex
from attrwalk_stream.pipeline import Pipeline, run_directly
from attrwalk_stream.roles.columns import chosen_columns
from attrwalk_stream.settings import SHAPING, settings_for_store
from attrwalk_stream.sources.base import Batch
from attrwalk_stream.sources.frames import frame_batch, read_frame
from attrwalk_stream.sources.pair_files import with_either_names
from attrwalk_stream.sources.records import CHECKED
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.channel import Listener
from attrwalk_stream.store.database import Store, require_store

log = logging.getLogger(__name__)

NEWCOMER = "Node %r has no events yet, so these are the links of any newcomer"


class Engine:
    """Keeps a graph's roles and link predictions current. Any thread may use it; they take turns.

    >>> with Engine.open() as engine:
    ...     engine.ingest({"src": ["a", "b", "a"], "dst": ["b", "c", "b"]})
    ...     engine.recommend("a", k=1)["node"].tolist()
    ['b']
    """

    def __init__(self, store: Store, given: dict[str, Any], model: SavedModel | None = None) -> None:
        self.keeper = keeper = Keeper(store, given, model)
        self.settings, self.intake, self.pipeline = keeper.settings, keeper.intake, keeper.pipeline
        self.turn = threading.RLock()
        self.source_status: dict[str, Any] = {}
        """What whoever feeds the engine knows of the source."""
        self.more_operations: dict[str, Callable[..., Any]] = {}
        """That other processes may ask for, from layers above this one."""
        self._advisor: tuple[int, Advisor] | None = None
        self._opened = ExitStack()

    @classmethod
    def open(
        cls,
        store: str | PathLike[str] | None = None,
        *,
        read_only: bool = False,
        model: str | PathLike[str] | None = None,
        is_brief: bool = False,
        **settings: Any,
    ) -> Self:
        """Open or create the store in a folder. Without one, the engine lives in memory.

        A store remembers the settings that shaped it. A `read_only` engine loads it as of one commit, and lets
        it go. A new store that is given a saved `model` keeps it, and never trains. Another writer waits for
        one that `is_brief`, and is refused by any other.
        """
        given, folder = SavedModel.read(Path(model)) if model else None, None if store is None else Path(store)
        if not (folder and folder.exists()):  # a typo must not leave a folder behind
            chosen_columns(settings_for_store(given.settings_with(settings) if given else settings, {}))
        if read_only and folder:
            with snapshot(folder) as opened:
                return cls(opened, settings, given)
        with ExitStack() as stack:
            engine = cls(stack.enter_context(Store(folder, writing=not read_only, is_brief=is_brief)), settings, given)
            if folder:
                listener = Listener(engine.perform)
                stack.callback(listener.close)
                engine.keeper.store.lock.announce(listener.port, listener.token)
            engine._opened = stack.pop_all()
        return engine

    @classmethod
    @contextmanager
    def for_one_operation(cls, folder: Path, *, writing: bool) -> Iterator[Self]:
        """Open an existing store, or raise `StoreBusyError` if it has a writer, which should be asked instead."""
        require_store(folder)
        with Store(folder, writing=False) as store:
            reader = None if writing else cls(store, {})
            topics: dict[str, Any] = store.head.result_topics
        with reader or cls.open(folder, is_brief=True, **topics) as engine:
            yield engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write a checkpoint and release the store. The engine still answers questions."""
        with self.turn, self._opened:
            try:
                self.checkpoint()
            finally:
                self.keeper.refusal = self.keeper.refusal or "is closed"

    def ingest(self, events: Any, *, sort: bool = True) -> None:
        """Apply and commit a table of events, in order of time unless `sort` is off.

        A bad row raises `InputError` before anything changes, unless the `skip_bad` setting is on.
        """
        with self.turn:
            with self.keeper.stopwatch.stage("read"):
                batch = frame_batch(events, self.settings, self.intake.clock, sort=sort)
            self.consume(batch)
            if self.keeper.checkpoint_is_due:
                self.checkpoint()

    def set_attributes(self, nodes: Any, *, ahead_of: Batch | None = None) -> int:
        """Give nodes attributes of your own, from a file or a table by node. Returns how many nodes changed.

        A batch that they are `ahead_of` shows which ids and kinds there will be.
        """
        with self.turn:
            news = self.intake.attribute_events(nodes, ahead_of.records if ahead_of else CHECKED.empty_table())
            self.consume(news)
            return len(news.records)

    def consume(self, batch: Batch) -> None:
        with self.turn:
            self.keeper.consume(batch)

    def checkpoint(self) -> None:
        """Save the state, so that opening the store need not replay the log, and refresh its tables."""
        with self.turn:
            self.keeper.checkpoint()

    def score(self, pairs: Any) -> np.ndarray:
        """How likely each src→dst is to be a next event, in (0, 1). Unknown nodes are allowed.

        A pair with a `ts` is scored from strictly earlier events, and one without from all of them.
        """
        raw = with_either_names(partial(read_frame, pairs, source="the table of pairs"), self.settings.fields)
        with self.advising() as advisor:
            return advisor.score(raw, "row")

    def recommend(
        self, node: str | int, k: int = 10, *, kind: str | None = None, new_only: bool = False, explain: bool = False
    ) -> pd.DataFrame:
        """The `k` likeliest next partners of a node, best first, as columns `node` and `score`.

        `new_only` leaves out those that it has a live link to, and `explain` adds a column of `reasons`.
        """
        best, is_known = self._recommend(str(node), kind, [k, new_only, explain])
        if not is_known:
            log.warning(NEWCOMER, str(node))
        return best.to_pandas()

    def recommend_all(
        self, k: int = 10, *, kind: str | None = None, new_only: bool = False, explain: bool = False
    ) -> pd.DataFrame:
        """`recommend` for all nodes, or all of a kind, as `node`, `rank`, `partner` and `score`."""
        with self.advising() as advisor:
            return advisor.for_all(kind, Wish(k, new_only, explain)).to_pandas()

    def attributes(self) -> pd.DataFrame:
        """Exact orbit and motif counts, degrees, decayed activity and the user's own attributes, by node."""
        return self._by_node(partial(tables.node_attributes, own=self.intake.own))

    def roles(self) -> pd.DataFrame:
        """Each node's `role`: φ of its attributes as they are now."""
        return self._by_node(tables.node_roles)

    def embeddings(self) -> pd.DataFrame:
        """Each node's vector, which is its role's. The frame is a copy."""
        return self._by_node(tables.node_embeddings)

    def edges(self) -> pd.DataFrame:
        """The live edges, with their weights and the times of their last adds."""
        with self.reading():
            return tables.edges(self.pipeline, self.intake.nodes, self.intake.clock).to_pandas()

    def status(self) -> dict[str, Any]:
        """Counts as of the last commit. It never waits for a batch."""
        return self.keeper.store.status() | self.source_status

    def note_source(self, name: str, state: str, lag: int) -> None:
        """For the status, from whoever feeds the engine."""
        times = {"heard": time.time(), "stage_seconds": dict(self.keeper.stopwatch.seconds)}
        self.source_status = {"reading": name, "source": state, "lag": lag} | times

    def save_model(self, path: str | PathLike[str]) -> None:
        """Save φ, the role vectors and the scorer, which name no node and so fit any network."""
        with self.reading():
            SavedModel.of(self.pipeline.model, self.settings, self.intake.nodes.ids).write(Path(path))

    def refit(self) -> dict[str, Any]:
        """Refit φ and retrain the scorer now, and not only when that is next due. Returns the status."""
        with self.turn:
            scheduled, self.pipeline.run_task = self.pipeline.run_task, run_directly  # this may be another's thread
            try:
                self.keeper.refit()
            finally:
                self.pipeline.run_task = scheduled
            return self.status()

    def forget(self, node: str | int, *, kind: str | None = None) -> int:
        """Erase a node from the graph, the history, the log and the file. Returns how many events named it."""
        with self.turn:
            return self.keeper.forget(str(node), kind or NO_KIND)

    def replay(self, **settings: Any) -> int:
        """Ingest the dead letters that are good under corrected settings. Returns how many were."""
        with self.turn:
            own = self.settings.model_dump(exclude_unset=True)
            return self.keeper.replay(
                settings_for_store(own | settings, self.settings.model_dump(include=set(SHAPING)))
            )

    def compact(self) -> dict[str, Any]:
        """Write a checkpoint, and give the file's free space back. Returns the status."""
        with self.turn:
            self.keeper.compact()
            return self.status()

    def perform(self, name: str, arguments: dict[str, Any]) -> Any:
        """Do what another process asks. The answer is plain values and Arrow tables."""
        operations: dict[str, Callable[..., Any]] = {
            "status": self.status,
            "recommend": self._recommend,
            "score": self._score,
            "tables": self._tables,
            "backup": lambda folder: self.keeper.store.copy_to(Path(folder)),
            **{change.__name__: change for change in (self.refit, self.forget, self.replay, self.compact)},
            **self.more_operations,
        }
        if name not in operations:
            raise UnknownOperationError(f"the store's writer does not know the operation {name}")
        try:
            return operations[name](**arguments)
        except StoreError:
            if self.keeper.refusal == "is closed":
                raise WriterGoneError from None
            raise

    def _recommend(self, node: str, kind: str | None, wish: list[Any]) -> tuple[pa.Table, bool]:
        with self.advising() as advisor:
            return advisor.for_node(node, kind, Wish(*wish))

    def _score(self, pairs: pa.Table, place: str) -> tuple[pa.Table, list[str]]:
        """The scores, and the ids that have no events."""
        with self.advising() as advisor:
            ids = [*pairs["src"].unique().to_pylist(), *pairs["dst"].unique().to_pylist()]
            return pa.table({"score": advisor.score(pairs, place)}), self.intake.nodes.unknown(ids)

    def _tables(self, query: str) -> dict[str, pa.Table]:
        with self.reading():
            parts = groupby(tables.published(self.pipeline, self.intake, query), itemgetter(0))
            found = {name: pa.concat_tables(table for _, table in some) for name, some in parts}
            return found | (
                {"dead_letters": self.keeper.store.read("FROM dead_letters")} if "dead_letters" in query.lower() else {}
            )

    def _by_node(self, make: Callable[[Pipeline, NodeIndex], pa.Table]) -> pd.DataFrame:
        with self.reading():
            table = make(self.pipeline, self.intake.nodes)
        return table.to_pandas().set_index(["kind", "node"] if "kind" in table.column_names else "node")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """While it lasts, all answers are as of one commit."""
        with self.turn:
            self.keeper.require_whole()
            yield

    @contextmanager
    def advising(self) -> Iterator[Advisor]:
        """`reading`, with what scores and recommends."""
        with self.reading():
            if self._advisor is None or self._advisor[0] != self.keeper.version:
                self._advisor = self.keeper.version, Advisor(self.pipeline, self.intake)
            yield self._advisor[1]

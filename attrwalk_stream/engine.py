"""The main API: events go in, and attributes, roles, embeddings and predicted links come out."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream.queries.answers import Answers
from attrwalk_stream.queries.conditions import conditions_of, ids_of
from attrwalk_stream.queries.dispatch import open_writer
from attrwalk_stream.queries.links import newcomer_warning
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.handles import Handle
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.settings import Settings
from attrwalk_stream.store.database import Store

log = logging.getLogger(__name__)


class Engine(Handle):
    """Keeps a graph's roles and link predictions current. Any thread may use it; calls wait for each other.

    >>> with Engine.open() as engine:
    ...     engine.ingest({"src": ["a", "b", "a"], "dst": ["b", "c", "b"]})
    ...     engine.recommend("a", k=1)["node"].tolist()
    ['b']
    """

    def __init__(self, answers: Answers) -> None:
        super().__init__(answers.coordinator)
        self._answers = answers

    @classmethod
    def open(
        cls,
        store: str | PathLike[str] | None = None,
        *,
        read_only: bool = False,
        model: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> Self:
        """Open or create the store in a folder. Without a folder, the engine lives in memory.

        A store remembers the settings that determine its graph and model. A `read_only` engine loads the store as of
        one commit, and then releases its lock. A new store that is given a saved `model` keeps it, and never trains.
        """
        folder = None if store is None else Path(store)
        if not read_only:
            return cls(open_writer(folder, settings | {"model": model}))
        if folder is None:
            return cls(Answers(Coordinator(Store(None, writing=False), settings)))
        return cls(Answers(Coordinator.read(folder, settings, SavedModel.read(Path(model)) if model else None)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write a checkpoint and release the store. Queries still work afterwards."""
        self._coordinator.close()

    @property
    def settings(self) -> Settings:
        return self._coordinator.settings

    def ingest(self, events: Any, *, sort: bool = True) -> None:
        """Apply and commit a table of events, in order of time unless `sort` is off.

        A bad row raises `InputError` before anything changes, unless the `skip_bad` setting is on.
        """
        self._coordinator.ingest(events, sort=sort)

    def set_attributes(self, nodes: Any) -> int:
        """Set your own node attributes from a file or table with a row per node. Returns how many nodes changed."""
        return self._coordinator.set_attributes(nodes)

    def score(self, pairs: Any) -> np.ndarray:
        """Score how likely each src→dst pair is to be a next event, in (0, 1). Unknown nodes are allowed.

        A pair with a `ts` is scored point-in-time, from strictly earlier events. One without is scored from all events.
        """
        return self._answers.score(pairs)["scores"]["score"].to_numpy().copy()

    def features(self, events: Any, *, ingest: bool = False) -> pd.DataFrame:
        """Return the `f_*` columns of `attrwalk features` that each row of a table would have as the next event.

        With `ingest`, the events are ingested too, so each also follows the table's earlier ones. The result then has
        a whole row for each add, in order of time.
        """
        if not ingest:
            return self._answers.features(events)["results"].to_pandas()
        return self._answers.ingest_with_features(events).to_pandas()

    def recommend(
        self,
        node: str | int,
        k: int = 10,
        *,
        kind: str | None = None,
        new_only: bool = False,
        exclude: Iterable[str | int] | str | int | None = None,
        where: Mapping[str, Any] | None = None,
        type: str | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Return the `k` likeliest next partners of a node, best first, as columns `node` and `score`.

        `new_only` leaves out those that it has linked to in the retained history, and `exclude` the given ids. `where`
        keeps those whose own attributes have the given values, as in `{"year": 1995, "genres": ["Comedy", "Drama"]}`,
        where a list means any of its values. `type` ranks for an event of that type, such as "purchase". `explain` adds
        a column of `reasons`.
        """
        filters = {"new_only": new_only, "exclude": ids_of(exclude), "where": conditions_of(where), "type": type}
        answer = self._answers.recommend(str(node), kind, k=k, explain=explain, **filters)
        if not answer["known"]:
            log.warning(newcomer_warning(answer))
        return answer["results"].to_pandas()

    def recommend_all(
        self,
        k: int = 10,
        *,
        kind: str | None = None,
        new_only: bool = False,
        exclude: Iterable[str | int] | str | int | None = None,
        where: Mapping[str, Any] | None = None,
        type: str | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Run `recommend` for all nodes, or all of one kind. Returns columns `node`, `rank`, `partner` and `score`."""
        filters = {"new_only": new_only, "exclude": ids_of(exclude), "where": conditions_of(where), "type": type}
        return self._answers.recommend_all(kind, k=k, explain=explain, **filters).to_pandas()

    def attributes(self) -> pd.DataFrame:
        """Return exact orbit and motif counts, degrees, decayed activity and your own attributes, by node."""
        return _by_node(self._answers.attributes())

    def roles(self) -> pd.DataFrame:
        """Return each node's `role`, which is φ applied to its current attributes."""
        return _by_node(self._answers.node_roles())

    def embeddings(self) -> pd.DataFrame:
        """Return each node's embedding, which is the vector of its role. The frame is a copy."""
        return _by_node(self._answers.embeddings())

    def edges(self) -> pd.DataFrame:
        """Return a row for each live direction of an edge, with its weight and the time of its last add."""
        return self._answers.edges().to_pandas()

    def status(self) -> dict[str, Any]:
        """Return the counts as of the last commit, without waiting for a batch."""
        return self._answers.status()

    def save_model(self, path: str | PathLike[str]) -> None:
        """Save φ, the role vectors and the scorer. They refer to no node, so they can be used on any network."""
        self._answers.save_model(Path(path))

    def checkpoint(self) -> None:
        """Save the state now, so that opening the store need not replay the log."""
        self._coordinator.checkpoint()

    def refit(self) -> dict[str, Any]:
        """Refit φ and retrain the scorer immediately, ahead of schedule. Returns the status."""
        return self._coordinator.refit()

    def forget(self, node: str | int, *, kind: str | None = None) -> int:
        """Erase a node from the graph, the history, the log and the file. Returns how many events involved it.

        If its id remains elsewhere, such as in another node's attribute, a warning is logged.
        """
        erased = self._coordinator.forget(str(node), kind)
        if erased["note"]:
            log.warning("The node is erased. %s", erased["note"])
        return erased["events"]

    def replay(self, **settings: Any) -> int:
        """Ingest the dead letters that are valid under corrected settings. Returns how many were valid."""
        return self._coordinator.replay(**settings)

    def compact(self) -> dict[str, Any]:
        """Write a checkpoint and reclaim the file's free space. Returns the status."""
        return self._coordinator.compact()


def _by_node(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas().set_index(["kind", "node"] if "kind" in table.column_names else "node")

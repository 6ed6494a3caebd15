"""All queries on a loaded store. The Python API, the commands, HTTP and the writer's socket all use them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from attrwalk_stream.connectors.files.pairs import with_either_names
from attrwalk_stream.formats.frames import read_frame
from attrwalk_stream.formats.other_columns import other_columns_of_frame
from attrwalk_stream.queries import nodes
from attrwalk_stream.queries.json_values import Values, records
from attrwalk_stream.queries.links import LinkPredictions, RecommendOptions
from attrwalk_stream.runtime import tables
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.runtime.view import View
from attrwalk_stream.store import dead_letters

if TYPE_CHECKING:
    from attrwalk_stream.queries.survey import Surveys

SHOWN_READINGS, SHOWN_LETTERS, SHOWN_BYTES = 500, 20, 300


class Answers:
    """Thread-safe queries. An answer holds plain values and Arrow tables, exact as of the commit that it names."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self._links: tuple[int, LinkPredictions] | None = None
        self._letters: Values | None = None

    def keep_what_needs_the_store(self) -> None:
        """Cache everything that is read from the store's file, so that queries still work after it is closed."""
        with self.coordinator.reading() as view:
            self._letters = _dead_letters(view)
        self._surveys.latest()

    def status(self) -> Values:
        return self.coordinator.status()

    def recommend(self, node: str, kind: str | None, **options: Any) -> Values:
        """Return a node's likeliest next links. `options` are the fields of `RecommendOptions`."""
        with self._predicting() as (view, links):
            [answer] = links.for_nodes([node], kind, RecommendOptions(**options))
            return view.stamp | answer

    def recommend_many(self, nodes: Sequence[str], kind: str | None, **options: Any) -> Values:
        with self._predicting() as (view, links):
            return view.stamp | {"lists": links.for_nodes(nodes, kind, RecommendOptions(**options))}

    def recommend_all(self, kind: str | None, **options: Any) -> pa.Table:
        with self._predicting() as (_, links):
            return links.for_all(kind, RecommendOptions(**options))

    def score(self, pairs: Any) -> Values:
        """Score a user's table of pairs."""
        read = partial(read_frame, pairs, source="the table of pairs")
        return self.score_records(with_either_names(read, self.coordinator.settings), "row")

    def score_records(self, raw: pa.Table, place: str, list_unknown: bool = False) -> Values:
        """Score a `RAW` table of pairs. `place` labels their positions in error messages, such as "row"."""
        with self._predicting() as (view, links):
            answer = view.stamp | {"scores": pa.table({"score": links.score(raw, place)})}
            if list_unknown:
                ids = [*raw["src"].unique().to_pylist(), *raw["dst"].unique().to_pylist()]
                answer["unknown"] = view.nodes.unknown(ids)
            return answer

    def features(self, pairs: Any) -> Values:
        """Return the features that each of a user's pairs would have as the next event."""
        raw = with_either_names(partial(read_frame, pairs, source="the table of pairs"), self.coordinator.settings)
        with self._predicting() as (view, links):
            return view.stamp | {"results": links.features(raw, "row")}

    def ingest_with_features(self, events: Any) -> pa.Table:
        """Ingest a user's table, and return the whole row of each add that this applies."""
        with self.coordinator.lock:
            held = self.coordinator.ingestor.held
            described = self.coordinator.ingest(events, with_features=True)
        if described is None:
            return pa.table({})
        others = other_columns_of_frame(events, self.coordinator.settings)
        # Events that a stream left held may be released now. They are no rows of this table.
        is_foreign = np.isin(described.positions, held["position"].to_numpy())
        if is_foreign.any() and (clock := self.coordinator.ingestor.clock):
            is_foreign &= np.isin(described.ends["ts"].to_numpy(), clock.column(held["ts"].to_numpy()).to_numpy())
        return described.rows(others.take(pa.array(described.positions - 1, mask=is_foreign)))

    def attributes(self) -> pa.Table:
        with self.coordinator.reading() as view:
            return tables.node_attributes(view.pipeline, view.nodes, view.own)

    def node_roles(self) -> pa.Table:
        with self.coordinator.reading() as view:
            return tables.node_roles(view.pipeline, view.nodes)

    def embeddings(self) -> pa.Table:
        with self.coordinator.reading() as view:
            return tables.node_embeddings(view.pipeline, view.nodes)

    def edges(self) -> pa.Table:
        with self.coordinator.reading() as view:
            return tables.edges(view.pipeline, view.nodes, view.clock)

    def sql_tables(self, query: str) -> dict[str, pa.Table]:
        """Return the tables that a user's query may read, by name."""
        with self.coordinator.reading() as view:
            parts = groupby(tables.published(view, query), itemgetter(0))
            found = {name: pa.concat_tables(table for _, table in some) for name, some in parts}
            if "dead_letters" in query.lower():
                found["dead_letters"] = dead_letters.as_users_see_them(view.store)
            return found

    def save_model(self, path: Path) -> None:
        with self.coordinator.reading() as view:
            SavedModel.of(view.pipeline.model, self.coordinator.settings, view.nodes.ids, view.store.head.types).write(
                path
            )

    def stream(self) -> Values:
        """Return live accuracy over time, and the latest dead letters."""
        with self.coordinator.reading() as view:
            accuracy = tables.live_accuracy(view.pipeline, view.clock)
            rows = np.unique(np.linspace(0, len(accuracy) - 1, min(len(accuracy), SHOWN_READINGS)).astype(int))
            return view.stamp | {"accuracy": records(accuracy.take(rows))} | (self._letters or _dead_letters(view))

    def search(self, text: str, k: int) -> Values:
        numbers = nodes.numbers_like(self.coordinator.ingestor.nodes, text)  # a full scan, so done outside the lock
        with self.coordinator.reading() as view:
            return view.stamp | {"results": nodes.search_results(view, numbers, text, k)}

    def node(self, node: str, kind: str | None) -> Values:
        with self.coordinator.reading() as view:
            return view.stamp | nodes.node_details(view, nodes.index_of(view, node, kind))

    def similar(self, node: str, kind: str | None, k: int) -> Values:
        with self.coordinator.reading() as view:
            nodes.index_of(view, node, kind)  # reject an unknown node before taking a survey
        return self._surveys.similar(node, kind, k)

    def roles(self) -> Values:
        return self._surveys.roles()

    def members(self, role: int, k: int) -> Values:
        return self._surveys.members(role, k)

    def anomalies(
        self, k: int | None, type: str | None, last: str | None, threshold: float | None, budget: int | None
    ) -> Values:
        return self._surveys.anomalies(k, type, last, threshold, budget)

    @cached_property
    def _surveys(self) -> Surveys:
        from attrwalk_stream.queries.survey import Surveys  # loads scikit-learn, which other queries do not need

        return Surveys(self.coordinator)

    @contextmanager
    def _predicting(self) -> Iterator[tuple[View, LinkPredictions]]:
        with self.coordinator.reading() as view:
            if self._links is None or self._links[0] != self.coordinator.version:
                self._links = self.coordinator.version, LinkPredictions(view)
            yield view, self._links[1]


def _dead_letters(view: View) -> Values:
    latest = [
        row | {"raw": (row["raw"] or b"")[:SHOWN_BYTES].decode("utf-8", "backslashreplace")}
        for row in dead_letters.latest(view.store, SHOWN_LETTERS).to_pylist()
    ]
    return {"reasons": dead_letters.commonest_reasons(view.store, SHOWN_LETTERS).to_pylist(), "dead_letters": latest}

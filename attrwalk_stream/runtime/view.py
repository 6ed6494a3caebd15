"""A store's state as of one commit, for code that only reads."""

from dataclasses import dataclass

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.ingest.own_attributes import OwnAttributes
from attrwalk_stream.runtime.pipeline import Pipeline
from attrwalk_stream.store.database import Store


@dataclass(frozen=True)
class View:
    """A read-only view, valid only inside the `Coordinator.reading` block that yielded it."""

    pipeline: Pipeline
    nodes: NodeIndex
    own: OwnAttributes
    clock: Clock | None
    store: Store

    @property
    def graph(self) -> Graph:
        return self.pipeline.graph

    @property
    def ticks_per_second(self) -> int:
        return self.clock.ticks_per_second if self.clock else 1

    @property
    def stamp(self) -> dict[str, int]:
        """The `commit` and `revision` that identify this state. Answers include them."""
        return {"commit": self.store.head.events, "revision": self.store.head.revision}

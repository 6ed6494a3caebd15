"""A graph with its user-supplied node ids and attributes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from attrwalk_stream.graph.derived import structural_attributes
from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.ingest.clock import Clock


@dataclass(frozen=True)
class Network:
    name: str
    index: pd.Index
    """Ids as text, or (kind, node) where there are kinds."""
    events: Events
    undirected: bool
    window: int = 0
    clock: Clock | None = None
    """None if the events have no times."""
    own: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The user's attributes, with a row for each node if there are any."""
    wide: Any = None
    """Further user-supplied attributes, as a SciPy sparse matrix."""
    uses_own: bool = True
    """Whether X includes the user's attributes by default. False for those that came with a NetworkX graph."""

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def structure(self) -> Structure:
        return Structure.after(self.events, len(self), self.undirected, self.window)

    @cached_property
    def attributes(self) -> dict[str, np.ndarray]:
        return structural_attributes(self.structure)

    def with_events(self, events: Events) -> Network:
        """The same nodes with other edges."""
        return replace(self, events=events)

    def only(self, nodes: np.ndarray) -> Network:
        """Return the subgraph induced by `nodes`, which must be in ascending order."""
        places = np.full(len(self), -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        events = self.events._replace(src=places[self.events.src], dst=places[self.events.dst])
        own, wide = self.own.iloc[nodes] if len(self.own) else self.own, None if self.wide is None else self.wide[nodes]
        events = events.take((events.src >= 0) & (events.dst >= 0))
        return replace(self, index=self.index[nodes], events=events, own=own.reset_index(drop=True), wide=wide)


def side_by_side(networks: list[Network]) -> Network:
    """Return the disjoint union of the networks. Ids may repeat."""
    firsts = np.cumsum([0, *map(len, networks)])
    parts = []
    for first, network in zip(firsts.tolist(), networks, strict=False):
        arcs = network.structure.arcs()
        parts.append(arcs._replace(src=arcs.src + first, dst=arcs.dst + first))
    own = pd.concat([network.own.reindex(range(len(network))) for network in networks], ignore_index=True)
    events, undirected = Events.joined(parts), all(network.undirected for network in networks)
    uses_own = all(network.uses_own for network in networks)
    index = networks[0].index.append([network.index for network in networks[1:]])
    wides = [network.wide for network in networks]
    wide = None if any(part is None for part in wides) else scipy.sparse.vstack(wides, format="csr")
    return Network("the graphs", index, events, undirected, own=own, wide=wide, uses_own=uses_own)


def node_index(columns: dict[str, Any]) -> pd.Index:
    """Build a node index from a `node` column and an optional `kind` column."""
    ids = pd.Index(columns["node"], dtype="str", name="node")
    return (
        pd.MultiIndex.from_arrays([pd.Index(columns["kind"], dtype="str", name="kind"), ids])
        if "kind" in columns
        else ids
    )

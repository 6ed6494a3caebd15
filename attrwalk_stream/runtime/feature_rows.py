"""Puts the ids, the time and the other columns of each event beside its features."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.ingest.clock import Clock
from attrwalk_stream.ingest.node_index import NodeIndex
from attrwalk_stream.prediction.event_features import PREFIX


class Described(NamedTuple):
    """Some adds and their features."""

    ends: pa.Table  # of `named_ends`
    positions: np.ndarray  # of each one's record in its source
    features: pa.Table

    def rows(self, others: pa.Table) -> pa.Table:
        """Return the whole rows, given each add's other columns. A name that is taken gets `own_` in front."""
        columns = dict(zip(self.ends.column_names, self.ends.columns, strict=True))
        for name, column in zip(others.column_names, others.columns, strict=True):
            if name not in ("src_kind", "dst_kind") or name not in columns:
                while name in columns or name.startswith(PREFIX):
                    name = f"own_{name}"
                columns[name] = column
        return pa.table([*columns.values(), *self.features.columns], [*columns, *self.features.column_names])


def named_ends(adds: pa.Table, nodes: NodeIndex, clock: Clock | None) -> pa.Table:
    """Return `src`, `dst`, `ts` and any kinds of logged events, as users see them."""
    src, dst = (nodes.columns(adds[end].to_numpy(), end, f"{end}_kind") for end in ("src", "dst"))
    ts = (clock or Clock(dated=False)).column(adds["ts"].to_numpy())
    return pa.table({"src": src.pop("src"), "dst": dst.pop("dst"), "ts": ts} | src | dst)

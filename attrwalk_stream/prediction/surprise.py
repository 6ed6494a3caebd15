"""How unlikely each event was just before it happened, with two facts that help to say why."""

import numpy as np
import pyarrow as pa

from attrwalk_stream.graph.events import Events
from attrwalk_stream.prediction.features import PairFeatures, Queries
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.predictor import Asked

COLUMNS = ("surprise", "earlier", "shared")
"""−log₂ of the score; the pair's earlier events in its busier direction; its shared recent partners."""


def of_each(events: Events) -> Asked:
    """Ask about every add, as of its arrival."""
    rows = np.flatnonzero(events.is_add)
    return Asked(Queries.of(events.src[rows], events.dst[rows], events.ts[rows]), rows, judge)


def judge(model: Model, pairs: PairFeatures, roles: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
    earlier = np.maximum(pairs.column("forward_count"), pairs.column("backward_count"))
    return np.column_stack([model.scorer(model.features(pairs, roles)), earlier, pairs.column("paths_two_count")])


def columns(asked: Asked, answers: np.ndarray, events: int) -> dict[str, pa.Array]:
    """Return `COLUMNS` with one value per event, null for the events that were not scored."""
    table = np.full((events, len(COLUMNS)), np.nan)
    table[asked.before] = answers[:, : len(COLUMNS)] if len(answers) else np.nan
    table[:, 0] = -np.log2(table[:, 0])
    return {name: pa.array(values, from_pandas=True) for name, values in zip(COLUMNS, table.T, strict=True)}

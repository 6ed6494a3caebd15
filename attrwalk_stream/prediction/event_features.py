"""The row that users get for an event: chosen history features, graphlets, roles, the link score and patterns.

The names are public, and the manual defines each. The scorer's own features may change without changing them.
"""

from itertools import product

import numpy as np
import pyarrow as pa

from attrwalk_stream.graph.orbits import LOCAL_ORBITS
from attrwalk_stream.graph.tally import HALF_LIVES
from attrwalk_stream.patterns.bursts import STRANGERS, anomaly_scores
from attrwalk_stream.patterns.features import PATTERN_FEATURES
from attrwalk_stream.prediction import surprise
from attrwalk_stream.prediction.features import HISTORY_FEATURES, PairFeatures
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.predictor import Asked
from attrwalk_stream.roles.columns import NAMES

PREFIX = "f_"
ENDS = ("src", "dst")
_SERIES = (*map("_".join, product(ENDS, ("sent", "received"))), "forward", "backward")
HISTORY = [
    *map("_".join, product(ENDS, ("degree", "in_degree", "age", "replying"))),
    *("src_out_degree", "src_loyalty", "dst_attraction", "forward_count", "backward_count"),
    *map("_".join, product(_SERIES, ("time_since", *(f"decayed_{life}" for life in HALF_LIVES)))),
    *("paths_two_count", "paths_three_count"),
]
_ORBITS = [f"orbit_{orbit}" for orbit in LOCAL_ORBITS[1:]]  # orbit 0 is the degree
STRUCTURE = list(map("_".join, product(ENDS, ("role", *_ORBITS))))
FEATURES = [PREFIX + name for name in ("anomaly", "link_score", *STRUCTURE, *HISTORY, *PATTERN_FEATURES)]

_LEAST_IN_BIN = np.ceil(2 ** (np.arange(256) / 2) - 1)
_HISTORY_COLUMNS = [HISTORY_FEATURES.index(name) for name in HISTORY]
_JUDGED = len(surprise.COLUMNS)


def with_features(asked: Asked) -> Asked:
    """Extend `surprise.of_each`: each answer gets the `STRUCTURE` and `HISTORY` columns after its own."""
    return asked._replace(judge=_judge, averaged=slice(_JUDGED))


def _judge(model: Model, pairs: PairFeatures) -> np.ndarray:
    roles, read = model.roles_of(pairs), model.columns.tolist()
    columns = [surprise.judge(model, pairs, roles)]
    for role, bins in zip(roles, (pairs.src_bins, pairs.dst_bins), strict=True):
        columns.append(role)
        for column in map(NAMES.index, _ORBITS):
            columns.append(_LEAST_IN_BIN[bins[:, read.index(column)]] if column in read else np.full(len(role), np.nan))
    return np.column_stack([*columns, pairs.history[:, _HISTORY_COLUMNS]])


def feature_table(answers: np.ndarray, patterns: np.ndarray) -> pa.Table:
    """Join the answers to `with_features` and the rows of `PATTERNS` into `FEATURES`. What is unknown is null."""
    answers = answers.reshape(len(patterns), _JUDGED + len(STRUCTURE) + len(HISTORY))
    score, earlier, bursts = answers[:, 0], answers[:, 1], patterns["ends"]["bursts"].copy()
    bursts[earlier > 0, :, STRANGERS] = 0
    anomaly = anomaly_scores(-np.log2(score), bursts[:, 0], bursts[:, 1])
    numbers = patterns.view(np.float32).reshape(len(patterns), len(PATTERN_FEATURES))
    columns = np.empty((len(FEATURES), len(patterns)), np.float32)
    columns[0], columns[1] = anomaly, score
    columns[2 : -len(PATTERN_FEATURES)], columns[-len(PATTERN_FEATURES) :] = answers[:, _JUDGED:].T, numbers.T
    return pa.table([pa.array(column, from_pandas=True) for column in columns], FEATURES)

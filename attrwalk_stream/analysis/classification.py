"""Labels nodes from a few labelled ones: of the same graph, of the same nodes later on, or of another network."""

import logging
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.cases import likeness_to_cases
from attrwalk_stream.analysis.node_profiles import NodeProfiles, fitted_to, of_network, profiles_of
from attrwalk_stream.errors import InputError, OneColumnError
from attrwalk_stream.static.inputs import by_node, network_of
from attrwalk_stream.static.logistic import STRENGTHS, trained_classifier
from attrwalk_stream.static.matrix import log_scale
from attrwalk_stream.static.own_columns import as_text
from attrwalk_stream.static.role2vec import Role2Vec

log = logging.getLogger(__name__)

STRENGTHS_ABROAD = STRENGTHS[:3]
"""Only strong regularisation for another graph: cross-validation would pick fine distinctions that do not transfer."""
MOST_CLASSES, CASE = 1_000, "case"
ALWAYS_READ = ("neighbour_mean_degree", "weighted_degree")


def classify(
    graph: Any,
    labels: Any,
    target: Any = None,
    *,
    model: Role2Vec | None = None,
    node_attributes: Any = None,
    target_attributes: Any = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Return a `label` and its `confidence` for each node of `graph`, or of `target` if there is one.

    `labels` is a file, table, Series or mapping by node of `graph`. Those nodes keep their labels, and are `given`.
    `encoding` is the text encoding of a labels file.

    If the labels are all of one class, or are only a list of nodes, those are confirmed cases. The result then ranks
    the other nodes, the most like them first.
    """
    if target is None:
        taught = asked = profiles_of(graph, model, node_attributes)
    else:
        network = network_of(graph, node_attributes)
        fitted = fitted_to(network, model)
        taught, asked = (of_network(one, fitted) for one in (network, network_of(target, target_attributes)))
    known = _known_labels(labels, taught.index, encoding)
    places = taught.index.get_indexer(known.index)
    if as_text(known).nunique() == 1:
        scores = likeness_to_cases(taught, places, None if target is None else asked)
        order = np.argsort(-scores, kind="stable")
        if target is not None:
            return asked.names(order).assign(label=known.iloc[0], confidence=scores[order])
        order = order[~np.isin(order, places)]
        return asked.names(order).assign(label=known.iloc[0], confidence=scores[order], given=False)
    ours, theirs = (_views(profiles, in_its_graph=target is not None) for profiles in (taught, asked))
    classes, chances = _chances([view[places] for view in ours], as_text(known).to_numpy(str), theirs, target is None)
    as_given = known.groupby(as_text(known).to_numpy(str)).first()[classes].to_numpy()
    found = {"label": as_given[chances.argmax(axis=1)], "confidence": chances.max(axis=1).astype(float)}
    if target is None:
        found["given"] = np.isin(np.arange(len(chances)), places)
        found["label"][places], found["confidence"][places] = known, 1.0
    return asked.names(slice(None)).assign(**found)


def _chances(
    taught: list[np.ndarray], labels: np.ndarray, asked: list[np.ndarray], is_at_home: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and each node's class probabilities.

    A classifier on all features is averaged geometrically with one on the degree alone. It is used by itself if a class
    is too small to cross-validate, or if it is clearly better and predicts on the graph that it was trained on.
    """
    on_all = trained_classifier(taught[0], labels, STRENGTHS if is_at_home else STRENGTHS_ABROAD)
    on_degree, chances = trained_classifier(taught[1], labels), on_all.predict_proba(asked[0])
    merits: list[Any] = [
        model.scores_.mean(axis=0).max() if hasattr(model, "scores_") else None for model in (on_all, on_degree)
    ]
    if merits[0] is not None and (not is_at_home or (merits[0] - merits[1]) * np.sqrt(len(labels)) < 1):
        chances = np.sqrt(chances * on_degree.predict_proba(asked[1])) + 1e-12
    return on_all.classes_, chances / chances.sum(axis=1, keepdims=True)


def _views(profiles: NodeProfiles, in_its_graph: bool) -> list[np.ndarray]:
    """Return two feature matrices: the role vector with the attributes, and the degree alone.

    The attributes tell the members of one role apart.
    """
    columns = np.hstack([profiles.x, log_scale(profiles.facts[list(ALWAYS_READ)].to_numpy())]).astype(float)
    vectors = scaled(profiles.vectors[profiles.roles], in_its_graph) / np.sqrt(profiles.vectors.shape[1])
    everything = [vectors, scaled(columns, True), *([] if in_its_graph else [scaled(columns, False)])]
    return [np.hstack(everything), scaled(np.log1p(profiles.facts[["degree"]].to_numpy()), in_its_graph)]


def scaled(columns: np.ndarray, in_its_graph: bool) -> np.ndarray:
    """Standardise the columns, or with `in_its_graph` their ranks, which transfer between graphs of different sizes."""
    if in_its_graph:
        return (pd.DataFrame(columns).rank().to_numpy() - (len(columns) + 1) / 2) * np.sqrt(12) / len(columns)
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-6)


def _known_labels(labels: Any, index: pd.Index, encoding: str | None) -> pd.Series:
    if isinstance(labels, list | set | tuple) and all(map(pd.api.types.is_scalar, labels)):
        labels = dict.fromkeys(labels, CASE)
    try:
        table = by_node(labels, index, {"encoding": encoding}, as_written=True)
    except OneColumnError:
        table = _listed_cases(labels, index, encoding)
    is_text = isinstance(labels, str | PathLike) and Path(labels).suffix.lower() in (".csv", ".txt")
    if is_text and not table.index.isin(index).any():  # the spaces within ids may have been taken for separators
        with suppress(InputError, ValueError):
            listed = _listed_cases(labels, index, encoding)
            table = listed if listed.index.isin(index).any() else table
    table = table if len(table.columns) else table.assign(label=CASE)
    named = [name for name in table if name.lower() in ("label", "class")] or list(table)
    if len(named) != 1:
        raise InputError(f"the labels need one column beside the node, or one called label, and have {list(table)}")
    known = table[named[0]].dropna().convert_dtypes()
    if len(strangers := known.index.difference(index)):
        log.warning("%d labelled ids, such as %r, are no nodes of the graph", len(strangers), strangers[0])
    known = known[known.index.isin(index)]
    if not len(known):
        raise InputError("no node of the graph has a label; the ids must be spelled as they are in its events")
    if (count := as_text(known).nunique()) > MOST_CLASSES:
        raise InputError(f"the graph's labelled nodes must be of 1 to {MOST_CLASSES:,} classes, and are of {count:,}")
    return known


def _listed_cases(file: Any, index: pd.Index, encoding: str | None) -> pd.DataFrame:
    """Read a file with an id on each line, and perhaps a header."""
    ids = pd.read_csv(file, header=None, usecols=[0], dtype=str, keep_default_na=False, encoding=encoding)[0]
    has_header = len(ids) > 1 and ids[0] not in index.get_level_values("node")
    return by_node(dict.fromkeys(ids[int(has_header) :], CASE), index, {})

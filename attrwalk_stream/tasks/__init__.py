"""Analysis tasks built on roles. Each takes a store, an `Engine`, or a graph in any form that `Role2Vec` accepts.

On a graph, a task fits `Role2Vec` to it, or uses the one given as `model`. On a store, it uses the store's own roles.
"""

from attrwalk_stream.analysis.alignment import match
from attrwalk_stream.analysis.anomalies import anomalies
from attrwalk_stream.analysis.classification import classify
from attrwalk_stream.analysis.comparison import compare, graph_vectors, windows
from attrwalk_stream.analysis.discovery import roles, similar
from attrwalk_stream.analysis.features import features

__all__ = ["anomalies", "classify", "compare", "features", "graph_vectors", "match", "roles", "similar", "windows"]

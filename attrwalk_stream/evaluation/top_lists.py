"""Top-10 lists just before given events, from the product's recommender and from the baselines, and their metrics."""

from collections.abc import Callable, Iterator
from itertools import batched, groupby
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.evaluation.interactions import Interactions, Matrix
from attrwalk_stream.evaluation.recommenders import Family, Score
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction.filters import NO_NODES
from attrwalk_stream.prediction.recommend import Filters, Requester
from attrwalk_stream.runtime.event_stream import Stream
from attrwalk_stream.runtime.pipeline import Pipeline

K = 10
WINDOWS = (30, 100, 1_000, 10_000, 100_000)
SCORES_AT_ONCE = 2**22


class Choice(NamedTuple):
    """A baseline with one choice of its parameters."""

    name: str
    parameters: dict[str, Any]
    decay: float


class Served(NamedTuple):
    lists: np.ndarray  # [event, K]
    candidate_recall: float  # the share of the events whose destination was among the nodes that were scored


def gains(lists: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    """Return each event's hit and NDCG. `lists` is [event, K], padded with ABSENT, and `true` the destinations."""
    found = lists == true[:, None]
    return {"hits@10": found.any(axis=1).astype(float), "ndcg@10": found @ (1 / np.log2(2 + np.arange(K)))}


def mean_ndcg(lists: np.ndarray, true: np.ndarray) -> float:
    return float(gains(lists, true)["ndcg@10"].mean())


def _padded(nodes: np.ndarray) -> np.ndarray:
    return np.append(nodes, np.full(K, ABSENT))[:K]


def served(stream: Stream, pipeline: Pipeline, events: np.ndarray, advance: Callable[[int], None]) -> Served:
    """Return the product's list of new links for each event's source, from strictly earlier timestamps."""
    lists, among_candidates, filters = [], 0, Filters(new_only=True, excluded=NO_NODES, matches=None)
    for before, same_time in groupby(events, lambda event: np.searchsorted(stream.events.ts, stream.events.ts[event])):
        earlier = stream.events.between(pipeline.position, int(before))
        pipeline.apply(earlier, stream.frame)
        advance(earlier.size)
        graph, asked = pipeline.graph, stream.events.take(np.array(list(same_time)))
        sources = asked.src
        requesters = list(
            map(Requester, graph.index_of(sources).tolist(), stream.frame.kinds[sources].tolist(), strict=True)
        )
        found = pipeline.recommender(stream.frame.ticks_per_second).best(requesters, K, filters)
        for best, true in zip(found, graph.index_of(asked.dst), strict=True):
            lists.append(_padded(graph.numbers.array[best.nodes]))
            among_candidates += int(true in best.candidates)
    return Served(np.array(lists), among_candidates / len(events))


class BaselineLists:
    """The baselines' lists for some events. The events are cut into `refits` runs, with a fit before each run."""

    def __init__(self, interactions: Interactions, events: np.ndarray, refits: int, seed: int) -> None:
        self._interactions, self._seed = interactions, seed
        self._requests = [interactions.request(event) for event in events.tolist()]
        self._runs = np.array_split(np.arange(len(events)), min(refits, len(events)))

    def popular(self, window: int) -> np.ndarray:
        """Return the lists of the most frequent destinations among the latest `window` links."""
        lists = []
        for request in self._requests:
            nodes = self._interactions.most_popular(request.before, window)
            lists.append(_padded(nodes[self._interactions.allowed(request, nodes)][:K]))
        return np.array(lists)

    def fitted(self, family: Family, choices: list[Choice], fallback: np.ndarray) -> np.ndarray:
        """Return the lists [choice, event, K]. Where too few items score above 0, `fallback`'s lists fill them up."""
        lists = np.empty((len(choices), len(self._requests), K), np.int32)
        for rows, matrix in self._matrices():
            kept = matrix.of_most_popular(family.most_items(matrix.links.shape[0]))
            for parameters, alike in groupby(enumerate(choices), lambda numbered: numbered[1].parameters):
                score = family.fit(kept.links, self._seed, **parameters)
                for number, choice in alike:
                    for row, best in zip(rows, self._best(rows, kept, score, choice.decay), strict=True):
                        lists[number, row] = _padded(np.append(best, [n for n in fallback[row] if n not in best]))
        return lists

    def tuned(self, family: Family, fallback: np.ndarray, true: np.ndarray) -> list[Choice]:
        """Return for each of the family's baselines the choice with the best NDCG on the destinations `true`."""
        choices = [
            Choice(name, parameters, decay)
            for parameters in family.parameters
            for name, decays in family.decays.items()
            for decay in decays
        ]
        outcomes = [mean_ndcg(lists, true) for lists in self.fitted(family, choices, fallback)]
        best_first = [choices[number] for number in np.argsort(np.negative(outcomes), kind="stable")]
        return [next(choice for choice in best_first if choice.name == name) for name in family.decays]

    def best_window(self, true: np.ndarray) -> int:
        """Return the window of recent popularity with the best NDCG on the destinations `true`."""
        return max(WINDOWS, key=lambda window: mean_ndcg(self.popular(window), true))

    def shut_out(self, family: Family, true: np.ndarray) -> float:
        """Return the share of the destinations `true` that the family's bound on items kept out of its fits."""
        dropped = ((rows, m.items[family.most_items(m.links.shape[0]) :]) for rows, m in self._matrices())
        return sum(int(np.isin(true[rows], items).sum()) for rows, items in dropped) / len(true)

    def _matrices(self) -> Iterator[tuple[np.ndarray, Matrix]]:
        return ((rows, self._interactions.matrix(self._requests[rows[0]].before)) for rows in self._runs)

    def _best(self, rows: np.ndarray, matrix: Matrix, score: Score, decay: float) -> Iterator[np.ndarray]:
        for some in batched(rows, max(SCORES_AT_ONCE // len(matrix.items), 1), strict=False):
            requests = [self._requests[row] for row in some]
            for request, scores in zip(requests, score(matrix.histories(requests, decay)), strict=True):
                columns = np.flatnonzero((scores > 0) & self._interactions.allowed(request, matrix.items))
                if len(columns) > K:
                    columns = columns[scores[columns] >= np.partition(scores[columns], -K)[-K]]
                yield matrix.items[columns[np.argsort(-scores[columns], kind="stable")[:K]]]

"""Runs gensim's Skip-Gram on the caller's weight arrays. A token is a row index."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from attrwalk_stream.errors import AttrwalkError

NEGATIVES = 5


@dataclass(frozen=True)
class Effort:
    walks_per_role: int
    length: int
    context: int
    """How many steps apart two roles still count as neighbours."""


@dataclass(frozen=True)
class _OnePass:
    """Wraps a generator, which gensim refuses because it might need a second pass."""

    sentences: Iterable[list[int]]

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.sentences)


def untrained(counts: np.ndarray, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Small random vectors, and zeros for the tokens that never occur."""
    return (rng.uniform(-1, 1, (len(counts), dimensions)) / dimensions * (counts > 0)[:, None]).astype(np.float32)


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _word2vec() -> Any:
    try:
        from gensim.models import Word2Vec  # takes a second to import, and read-only commands do not need it
    except ImportError as error:
        raise AttrwalkError(
            f"Skip-Gram needs gensim ({error}): run `pip install ./infra/gensim` in a clone of attrwalk-stream, "
            "which needs a C++ compiler, or take gensim from conda-forge"
        ) from None
    return Word2Vec


def skip_gram(
    inputs: np.ndarray,
    contexts: np.ndarray,
    counts: np.ndarray,
    sentences: Iterable[list[int]],
    size: int,
    frozen: np.ndarray | None = None,
    **options: Any,
) -> int:
    """Train the weights in place by one pass over about `size` tokens. Return the number of tokens trained on.

    Negative samples are drawn by `counts`. The `frozen` rows of `inputs` are not updated. `options` go to gensim.
    """
    # One worker, since two are not reproducible. By default no subsampling, which would drop most tokens of few roles.
    options = {"negative": NEGATIVES, "sample": 0} | options
    model = _word2vec()(vector_size=inputs.shape[1], sg=1, workers=1, **options)
    model.wv.index_to_key = list(range(len(inputs)))
    model.wv.key_to_index = {token: token for token in model.wv.index_to_key}
    model.wv.expandos["count"] = counts
    model.wv.vectors = inputs
    if model.sample:
        shares = np.maximum(counts, 1) / (model.sample * counts.sum())
        model.wv.expandos["sample_int"] = (np.minimum((np.sqrt(shares) + 1) / shares, 1) * (2**32 - 1)).astype(
            np.uint32
        )
    if frozen is not None:
        model.wv.vectors_lockf = (~frozen).astype(np.float32)
    if model.hs:
        model.create_binary_tree()
        model.syn1 = contexts
    else:
        running = np.cumsum(counts.astype(float) ** model.ns_exponent)  # `make_cum_table` loops in Python
        model.cum_table = (running / running[-1] * (2**31 - 1)).round().astype(np.uint32)
        model.syn1neg = contexts
    model._raw_word_count = lambda job: sum(map(len, job))  # gensim's own is slower than training a short sentence
    trained, given = model.train(_OnePass(sentences), total_words=size, epochs=1)
    if trained != given and not model.sample:
        raise RuntimeError(f"gensim trained on {trained} of {given} tokens")
    return trained

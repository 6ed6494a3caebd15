"""Asks where a source's first ids leave in doubt which of them name the same node."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.column_names import ITEMS, words_of
from attrwalk_stream.formats.numbers import matches
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.formats.spelling import POINT_ZERO
from attrwalk_stream.settings import Settings

type Others = Sequence[tuple[str, list[str]]]
"""The name and the first values of each column that holds no ids."""

log = logging.getLogger(__name__)

STARS = {str(halves / 2).removesuffix(end) for halves in range(1, 11) for end in ("", ".0")}
ENOUGH_ROWS, ENOUGH_PAIRS = 20, 200


def require_one_spelling(first: pa.Array, second: pa.Array, settings: Settings, source: str) -> None:
    """Ask about ids such as 2.0, which pandas writes in a column that has had a gap. Warn of ids that look alike."""
    if settings.ids:
        return
    ids = pa.concat_arrays([first, second]).drop_null()
    distinct = ids.unique()
    if len((looks := pc.utf8_trim_whitespace(pc.utf8_normalize(distinct, "NFKC"))).unique()) < len(distinct):
        look = looks[int(pd.Index(looks).duplicated().argmax())]
        one, other, *_ = distinct.filter(pc.equal(looks, look)).to_pylist()
        log.warning("%s: ids are kept exactly, so %a and %a are two nodes", source, one, other)
    if rounded := distinct.filter(matches(distinct, r"^\d[.,]\d+E\+\d\d$")):
        log.warning("%s: a spreadsheet has rounded ids such as %s, which may have merged nodes", source, rounded[0])
    require_no_point_zero(first, second, source)


def require_no_point_zero(first: pa.Array, second: pa.Array, source: str) -> None:
    ids = pa.concat_arrays([first, second]).drop_null()
    floats = ids.filter(flags(pc.ends_with(ids, ".0")))
    floats = floats.filter(matches(floats, POINT_ZERO))
    twins = floats.filter(pc.is_in(pc.utf8_slice_codeunits(floats, 0, -2), ids))
    is_one_column = len(floats) in (len(first), len(second)) and matches(ids, r"^-?\d+(\.0)?$").all()
    if len(twins) or (is_one_column and 0 < len(floats) < len(ids)):
        written = (twins or floats)[0].as_py()
        raise InputError(
            f"{source} has ids both like {written!r} and like {written[:-2]!r}; "
            "give --ids integer if those are one node, or --ids text if they are two"
        )


def require_known_kinds(
    src: pa.Array, dst: pa.Array, names: Sequence[str], others: Others, is_declared: bool, source: str
) -> None:
    """Ask if sources and destinations may be two kinds of node that share ids."""
    overlap = bool(pc.any(pc.is_in(src, dst)).as_py())
    are_numbers = bool(len(src)) and all(matches(end.unique(), r"^\d{1,15}$").all() for end in (src, dst))
    are_items = {bool(words_of(name) & ITEMS) for name in names} == {False, True}
    if is_declared:
        cause = "says that it is bipartite"
    elif are_items and (overlap or (are_numbers and len(src) > ENOUGH_ROWS)):
        cause = f"has ids of one form in {names[0]!r} and {names[1]!r}"
    elif not (overlap and are_numbers):
        return
    else:
        pairs = pd.DataFrame({"src": src.cast(pa.int64()), "dst": dst.cast(pa.int64())}).drop_duplicates()
        is_like_ratings = len(pairs) > 0.9 * len(src) and (len(pairs) > 50 or pairs["src"].value_counts().min() > 1)
        if any(_are_ratings(name, values, is_like_ratings) for name, values in others):
            cause = "looks like ratings, and both of its columns of ids are numbers"
        elif _are_numbered_apart(*pairs.to_numpy().T):
            cause = "seems to number its sources and its destinations apart"
        else:
            return
    raise InputError(f"{source} {cause}, so one id may name two nodes; give --bipartite or --no-bipartite")


def _are_ratings(name: str, values: list[str], may_be_unnamed: bool) -> bool:
    """Up to five stars, and either called so or mostly good ones. Counts and weights are mostly low."""
    stars = [value.replace(",", ".") for value in values if value]
    if not stars or not set(stars) <= STARS or "weight" in words_of(name):
        return False
    numbers = np.array(stars, float)
    is_sorted = (np.diff(numbers) >= 0).all()  # as times are
    are_good = len(stars) >= 5 and numbers.max() == 5 and len(set(numbers)) > 2 and numbers.mean() > 3.25
    return bool(words_of(name) & {"rating", "stars"} or (may_be_unnamed and are_good and not is_sorted))


def _are_numbered_apart(src: np.ndarray, dst: np.ndarray) -> bool:
    """Return whether one end of these distinct pairs has a smaller set of ids, and equal ids meet only by chance.

    Among nodes of one kind, self loops are absent or common, answers are common, or edges run one way by number.
    """
    top = int(min(src.max(), dst.max()))
    is_shared = np.maximum(src, dst) <= top
    if len(src) < ENOUGH_PAIRS or top > len(src) or max(src.min(), dst.min()) > top / 5:
        return False
    sent, received = (np.bincount(end[end <= top], minlength=top + 1) for end in (src, dst))
    loops, by_chance = (src == dst).sum(), float(sent @ received) / len(src)
    fewer, more = sorted((np.unique_counts(end).counts for end in (src, dst)), key=len)
    low = src if src.max() == top else dst
    ends_sooner = top < 0.8 * max(src.max(), dst.max()) and len(np.unique(low)) > 0.8 * top
    is_closed_set = len(fewer) < 0.7 * len(more) and (fewer == 1).mean() < 0.15 and loops >= 5
    a, b = src[is_shared & (src != dst)], dst[is_shared & (src != dst)]
    answered = np.isin(a * (top + 1) + b, b * (top + 1) + a).sum()
    is_chance = (loops > by_chance / 5 or by_chance < 3) and loops <= 2 * by_chance + 3
    runs_both_ways = len(a) >= 20 and 0.1 < (a < b).mean() < 0.9
    return bool((ends_sooner or is_closed_set) and is_chance and answered <= 2 * by_chance**2 + 4 and runs_both_ways)

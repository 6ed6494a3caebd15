"""Which named column holds which field of an event."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from attrwalk_stream.errors import InputError, suggestion
from attrwalk_stream.settings import NODE_FIELDS

_SYNONYMS = {
    "src": "source from u sender srcid sourceid fromid fromnodeid node1 user userid id.origh",
    "dst": "target to i v dest destination receiver recipient dstid targetid toid tonodeid node2 item itemid id.resph",
    "ts": "time timestamp date datetime t eventtime createdat",
    "op": "operation",
    "weight": "w",
    "id": "eventid",
    "src_kind": "",
    "dst_kind": "",
    "type": "eventtype",
}
_LAST_RESORT = {"src": "customer customerid visitor visitorid", "dst": "product productid movieid sku"}
"""These may also be further columns, beside one that has a usual name, unless both are there."""
ITEMS = {"item", "itemid", "product", "productid", "movie", "movieid", "sku", "film", "book", "song", "track", "artist"}
ITEMS |= {"article", "video", "game", "course", "forum", "business", "venue"}
TIME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "unix", "unixtime", "epoch", "when", "at", "created"}
TIME_WORDS |= {"day", "year", "clicked", "viewed", "sent"}
SRC_WORDS = {"src", "source", "from", "sender", "payer", "orig", "origin", "caller", "buyer", "user", "customer"}
SRC_WORDS |= {"follower", "parent", "citing"}
DST_WORDS = {"dst", "target", "to", "receiver", "recipient", "payee", "dest", "destination", "callee", "seller"}
DST_WORDS |= {"followee", "followed", "following", "child", "cited", *ITEMS}
_NAME_OF_IDS = r"(?i:^(name|user|item|account|vertex)$|[\s_-]id$)|[a-z]I[Dd]$"
_REPEAT = r"\.\d+$"


class FieldPaths(NamedTuple):
    """Where a field is: `after.id|before.id` takes the first that has a value, and `note?` may be left out.

    `none` is nowhere.
    """

    paths: tuple[str, ...]
    required: bool

    @staticmethod
    def parse(text: str) -> FieldPaths:
        if text == "none":
            return FieldPaths((), required=False)
        return FieldPaths(tuple(path.strip() for path in text.removesuffix("?").split("|")), not text.endswith("?"))


def plain_name(name: str) -> str:
    return re.sub(r"[\s_#%-]", "", name.lower())


def words_of(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def distinct_names(names: Sequence[str]) -> list[str]:
    """Name a second `Account` `Account.1`, as pandas does, so that --fields can choose it."""
    return [f"{name}.{n}" if name and (n := names[:at].count(name)) else name for at, name in enumerate(names)]


def _candidates(names: Sequence[str], field: str, renamed: Mapping[str, str]) -> list[int]:
    spellings = {ours: {text.lower(), *FieldPaths.parse(text.lower()).paths} for ours, text in renamed.items()}
    if field in renamed:
        return [at for at, name in enumerate(names) if name.strip().lower() in spellings[field]]
    taken = set().union(*spellings.values())
    bases = [base if (base := re.sub(_REPEAT, "", name)) in names else name for name in names]
    free = {at: plain_name(bases[at]) for at, name in enumerate(names) if name.strip().lower() not in taken}
    usual, unusual = _SYNONYMS[field], _LAST_RESORT.get(field, "")
    are_a_pair = all(set(free.values()) & set(some.split()) for some in _LAST_RESORT.values())
    ranks = plain_name(field), f"{usual} {unusual}" if are_a_pair else usual, unusual
    return next(filter(None, ([at for at, name in free.items() if name in rank.split()] for rank in ranks)), [])


def field_read_from(name: str, names: Sequence[str], renamed: Mapping[str, str]) -> str | None:
    """Return the field of an event that the column `name` is read as, if any."""
    return next((field for field in _SYNONYMS if names.index(name) in _candidates(names, field, renamed)), None)


def is_header(names: Sequence[str], renamed: Mapping[str, str]) -> bool:
    return all(_candidates(names, field, renamed) for field in ("src", "dst"))


def are_like_names(names: Sequence[str]) -> bool:
    """Return whether some of these are named as a source and a destination are, or as ids are."""
    words = [words_of(name) for name in names if not re.search(r"\d", name)]
    has_ends = any(a & SRC_WORDS and b & DST_WORDS for a, b in permutations(words, 2))
    return has_ends or sum("id" in some for some in words) > 1 or any(map(_is_a_fields_name, names))


def _is_a_fields_name(name: str) -> bool:
    """Single letters do not count, since they are as likely ids."""
    plain = plain_name(name)
    return len(plain) > 1 and any(plain in (field, *others.split()) for field, others in _SYNONYMS.items())


def field_columns(names: Sequence[str], renamed: Mapping[str, str], source: str) -> dict[str, int]:
    """Return the column of each field that has one. `renamed` is the user's mapping, and outranks the usual names."""
    columns = {}
    for field in _SYNONYMS:
        found = _candidates(names, field, renamed)
        if len(found) > 1 and field == "type" and field not in renamed:  # not worth stopping for
            found = [at for at in found if names[at] == field] or found[:1]
        if len(found) > 1:
            rivals = " and ".join(repr(names[at]) for at in found)
            raise InputError(f"{source}: {rivals} could each be {field}; choose with --fields {field}=NAME")
        if found:
            columns[field] = found[0]
        elif field in renamed and FieldPaths.parse(wanted := renamed[field]).required:
            raise InputError(
                f"{source} has no column {wanted!r}{suggestion(wanted, names)}, only {', '.join(map(repr, names))}; "
                f"name it with --fields {field}=NAME"
            )
    return columns


def node_fields(names: Collection[str]) -> dict[str, str]:
    """Return how `node`, `kind` and `attrs` are spelled among the names, in any case. Lower case comes first."""
    return {field: name for field in NODE_FIELDS for name in sorted(names) if name.lower() == field}


def node_column(names: Sequence[str], is_first_enough: bool = True) -> str | None:
    """Return the column of a table of nodes whose name says that it holds their ids."""
    plain = {plain_name(name): name for name in reversed(names)}
    wanted = [plain[name] for name in ("node", "nodeid", "id") if name in plain]
    wanted += [name for name in names[:1] if is_first_enough and re.search(_NAME_OF_IDS, name)]
    return wanted[0] if wanted else None

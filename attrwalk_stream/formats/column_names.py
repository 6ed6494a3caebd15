"""Which named column holds which field of an event."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrwalk_stream.errors import InputError, suggestion

_SYNONYMS = {
    "src": "source from u sender srcid sourceid fromid fromnodeid node1 user userid",
    "dst": "target to i v dest destination receiver recipient dstid targetid toid tonodeid node2 item itemid",
    "ts": "time timestamp date datetime t eventtime createdat",
    "op": "operation",
    "weight": "w",
    "id": "eventid",
    "src_kind": "",
    "dst_kind": "",
}
_LAST_RESORT = {"src": "customer customerid visitor visitorid", "dst": "product productid movieid sku"}
"""These may also be further columns, beside one that has a usual name, unless both are there."""
ITEMS = ("item", "itemid", *_LAST_RESORT["dst"].split())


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


def _candidates(names: Sequence[str], field: str, renamed: Mapping[str, str]) -> list[int]:
    spellings = {ours: {text.lower(), *FieldPaths.parse(text.lower()).paths} for ours, text in renamed.items()}
    if field in renamed:
        return [at for at, name in enumerate(names) if name.strip().lower() in spellings[field]]
    taken = set().union(*spellings.values())
    free = {at: plain_name(name) for at, name in enumerate(names) if name.strip().lower() not in taken}
    usual, unusual = _SYNONYMS[field], _LAST_RESORT.get(field, "")
    are_a_pair = all(set(free.values()) & set(some.split()) for some in _LAST_RESORT.values())
    ranks = plain_name(field), f"{usual} {unusual}" if are_a_pair else usual, unusual
    return next(filter(None, ([at for at, name in free.items() if name in rank.split()] for rank in ranks)), [])


def is_header(names: Sequence[str], renamed: Mapping[str, str]) -> bool:
    return all(_candidates(names, field, renamed) for field in ("src", "dst"))


def is_a_fields_name(name: str) -> bool:
    """Single letters do not count, since they are as likely ids."""
    plain = plain_name(name)
    return len(plain) > 1 and any(plain in (field, *others.split()) for field, others in _SYNONYMS.items())


def field_columns(names: Sequence[str], renamed: Mapping[str, str], source: str) -> dict[str, int]:
    """Each field's column. `renamed` is the user's own mapping, and outranks the usual names."""
    columns = {}
    for field in _SYNONYMS:
        found = _candidates(names, field, renamed)
        if len(found) > 1:
            rivals = " and ".join(repr(names[at]) for at in found)
            raise InputError(f"{source}: {rivals} could each be {field}; choose with --fields {field}=NAME")
        if found:
            columns[field] = found[0]
        elif field in ("src", "dst") or (field in renamed and FieldPaths.parse(renamed[field]).required):
            raise InputError(
                f"{source} has no column {(wanted := renamed.get(field, field))!r}{suggestion(wanted, names)}, "
                f"only {', '.join(map(repr, names))}; "
                f"name it with --fields {field}=NAME"
            )
    return columns

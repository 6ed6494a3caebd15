"""Decides which column holds which field of an event, by names and by values, or says what must be given."""

import logging
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

from attrwalk_stream.errors import GraphFileError, InputError
from attrwalk_stream.formats.cells import is_date, is_number, is_time, is_time_of_day
from attrwalk_stream.formats.column_names import (
    DST_WORDS,
    SRC_WORDS,
    TIME_WORDS,
    field_columns,
    is_header,
    node_fields,
    words_of,
)
from attrwalk_stream.formats.dates import is_written_date
from attrwalk_stream.formats.numbers import NUMBER
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.settings import EVENT_FIELDS, Settings

log = logging.getLogger(__name__)

type Samples = Sequence[list[str]]
"""The first rows by column, with an empty text for an empty cell."""

MIDNIGHT = r"[T ]0?0:00(:00(\.0+)?)?$"
"""Spreadsheets may write a day as its midnight."""
AMOUNT_WORDS = {"amount", "weight", "rating", "value"}
_BY_POSITION = {2: ("src", "dst"), 3: ("src", "dst", "ts"), 4: ("src", "dst", "weight", "ts")}
_USE_COLUMNS = "name the columns in order with --columns, such as"


class Columns(NamedTuple):
    fields: dict[str, int]  # also `node`, `kind` and `attrs`, where rows may be node events
    time_of_day: int | None = None  # where `ts` holds only the day
    is_by_name: bool = False

    def described(self, names: Sequence[str] | None, *, keeps_others: bool = False) -> str:
        if not (names and self.is_by_name):
            by_place = {at: field for field, at in self.fields.items()}
            return f"columns {','.join(by_place.get(at, '_') for at in range(max(by_place) + 1))} by position"
        places = self.fields if self.time_of_day is None else self.fields | {"its time of day": self.time_of_day}
        used = ", ".join(field if names[at] == field else f"{names[at]!r} as {field}" for field, at in places.items())
        others = ", ".join(repr(name) for at, name in enumerate(names) if at not in places.values() and name)
        return f"columns {used}" + (f", {'keeping' if keeps_others else 'ignoring'} {others}" if others else "")


def find_columns(
    names: list[str] | None, samples: Samples, konect: str | None, settings: Settings, purpose: Purpose, source: str
) -> Columns:
    """`konect` is the kind of weights that a KONECT banner declares."""
    if len(samples) < len(settings.columns or "12"):
        wanted = f"--columns names {len(settings.columns)}" if settings.columns else "needs 2 (see --delimiter)"
        raise InputError(f"{source} has {len(samples)} column{'s' * (len(samples) != 1)}, but {wanted}")
    if settings.columns:
        return _in_order(settings.columns)
    if _is_adjacency_matrix(names, samples):
        raise GraphFileError(source, "an adjacency matrix")
    values = [list(filter(None, sample)) for sample in samples]
    shown = names or [sample[0] for sample in samples if sample]
    clocks = [at for at, name in enumerate(shown) if "time" in words_of(name) and _all(is_time_of_day, values[at])]
    usable = ["" if at in clocks else name for at, name in enumerate(shown)]
    fields = field_columns(usable, settings.fields, source) if names or settings.fields else {}
    if names and {"node", "attrs"} <= (of_nodes := node_fields(names)).keys():
        fields |= {field: names.index(name) for field, name in of_nodes.items()}
    elif not names or (settings.header and not {"src", "dst"} <= fields.keys()):
        return _by_position(samples, konect, settings, purpose, source)
    elif not {"src", "dst"} <= fields.keys():
        raise InputError(
            f"{source}: the header {', '.join(map(repr, names[:12]))} is not known; name its columns, as in "
            + _likeliest_option(names, values, fields)
            + (", or give --no-header if it is an event" if settings.header is None else "")
        )
    if "ts" not in fields and "ts" not in settings.fields and purpose != Purpose.PAIRS:
        free = {at: samples[at] for at in range(len(shown)) if at not in fields.values() and values[at]}
        sure, possible = _times_among(shown, free)
        if len(sure) == len(possible) == 1:
            fields["ts"] = sure[0]
        elif (possible or (settings.date_format and free)) and purpose != Purpose.GRAPH:
            listed = " or ".join(repr(shown[at]) for at in possible or free)
            raise InputError(f"{source}: {listed} may be the time; say so with --fields ts=NAME, or else ts=none")
    times = values[fields["ts"]] if "ts" in fields else []
    if not (settings.date_format or settings.time_unit) and _all(_is_serial_day, times):
        log.warning(
            "%s: the times are read as numbers; if they are a spreadsheet's days, add --date-format serial", source
        )
    return Columns(fields, clocks[0] if clocks and _all(_is_day, times) else None, is_by_name=True)


def _all(holds: Callable[[str], bool], values: list[str]) -> bool:
    return bool(values) and all(map(holds, values))


def _is_serial_day(text: str) -> bool:
    return bool(re.fullmatch(r"[34]\d{4}([.,]\d+)?", text))  # 1982 to 2036


def _is_day(text: str) -> bool:
    return is_written_date(text) and ":" not in re.sub(MIDNIGHT, "", text)


def _in_order(names: Sequence[str]) -> Columns:
    return Columns({name: at for at, name in enumerate(names) if name in EVENT_FIELDS})


def _times_among(names: Sequence[str], samples: dict[int, list[str]]) -> tuple[list[int], list[int]]:
    """Return the columns whose name and values both say that they hold times, and all those that might."""
    sure, possible = [], []
    for at, sample in samples.items():
        words, values = words_of(names[at]), list(filter(None, sample))
        is_named = bool(words & TIME_WORDS) and "id" not in words
        is_sorted_epoch = "id" not in words and len(set(values)) > 2 and sorted(values) in (values, values[::-1])
        holds = is_time if is_named else is_date if is_sorted_epoch else is_written_date
        possible += [at] * (2 * sum(map(holds, values)) > len(sample))
        sure += [at] * (is_named and all(map(is_date, sample)))
    return sure, possible


def _likeliest_option(names: list[str], values: Samples, known: dict[str, int]) -> str:
    """Return the option that reads a header which is not known in the likeliest way."""
    sure, possible = _times_among(names, dict(enumerate(values[: len(names)])))
    times = [known["ts"]] if "ts" in known else sure or possible
    words, distinct = list(map(words_of, names)), list(map(set, values))
    amounts = [at for at, some in enumerate(words) if some & AMOUNT_WORDS and _all(is_number, values[at])]
    others = [at for at in range(len(names)) if names[at] and at not in (*times, *amounts, *possible)][:50]

    def likelihood(ends: tuple[int, ...]) -> tuple[int, ...]:
        src, dst = ends
        hints = bool(words[src] & SRC_WORDS) + bool(words[dst] & DST_WORDS)
        shared, sizes = len(distinct[src] & distinct[dst]), len(distinct[src]) + len(distinct[dst])
        return names[dst] == f"{names[src]}.1", hints, shared, sizes * (hints == 2), -src - dst, -src

    if len(others) < 2:
        return "--fields src=NAME,dst=NAME"
    src, dst = max(permutations(others, 2), key=likelihood)
    chosen = {"src": src, "dst": dst} | {field: some[0] for field, some in (("ts", times), ("weight", amounts)) if some}
    if any(re.search(r"^$|[,|?]", names[at]) for at in chosen.values()):
        return "--header --" + Columns(chosen).described(None).removesuffix(" by position")
    return "--fields " + shlex.quote(",".join(f"{field}={names[at]}" for field, at in chosen.items()))


def _is_adjacency_matrix(names: list[str] | None, samples: Samples) -> bool:
    count = len(samples[0])
    if names and count > 1 and samples[0] == names[1 : count + 1]:
        return all(map(is_number, filter(None, samples[-1])))
    if names and is_header(names, {}):
        return False
    is_square = count > 2 and count == min(len(samples), 1_000) and all(_all(is_number, some) for some in samples[:20])
    return is_square and all(re.fullmatch(r"0(\.0*)?(e\+00)?", samples[at][at]) for at in range(count))


def _by_position(samples: Samples, konect: str | None, settings: Settings, purpose: Purpose, source: str) -> Columns:
    if not samples[0]:
        return _in_order(_BY_POSITION.get(len(samples), _BY_POSITION[2]))
    width = max(2, *(at + 1 for at, sample in enumerate(samples) if any(sample)))  # less empty ones at the end
    names, is_time_first = _BY_POSITION.get(width), width > 2 and _starts_with_time(samples[:width])
    if names is None:
        time = next((at for at in range(2, width) if all(map(is_date, samples[at]))), 2)
        fields = {"ts": 0, "src": 1, "dst": 2} if is_time_first else {"src": 0, "dst": 1, "ts": time}
        example = ",".join({at: field for field, at in fields.items()}.get(at, "_") for at in range(width))
        raise InputError(f"{source} has {width} columns and no known header; {_USE_COLUMNS} {example} (_ skips one)")
    fourth = "" if width < 4 else ",weight" if all(map(is_number, filter(None, samples[3]))) else ",_"
    if is_time_first:
        raise InputError(f"{source}: the first column looks like the time; {_USE_COLUMNS} ts,src,dst{fourth}")
    if width > 2 and all(map(is_date, samples[1])) and not any(map(is_time, samples[0] + samples[2])):
        raise InputError(f"{source}: the second column looks like the time; {_USE_COLUMNS} src,ts,dst{fourth}")
    are_dates = width > 2 and all(map(is_date, samples[2]))
    if width == 4 and are_dates and all(map(is_time_of_day, samples[3])):
        return _in_order(_BY_POSITION[3])._replace(time_of_day=3)
    if width == 4 and are_dates and not all(map(is_date, samples[3])):
        raise InputError(f"{source}: the third column looks like the time; {_USE_COLUMNS} src,dst,ts{fourth}")
    if width == 3 and len(samples[2]) > 1 and not re.search(r"\d", "".join(samples[2])):
        raise InputError(f"{source}: the third column holds no times; {_USE_COLUMNS} src,dst,_ (_ skips one)")
    if konect == "dynamic" and width > 2:
        return _in_order(("src", "dst", "op", "ts")[:width])
    is_graph = purpose == Purpose.GRAPH
    is_weight = (is_graph and settings.weighted) or ((is_graph or bool(konect)) and not are_dates)
    return _in_order(("src", "dst", "weight") if width == 3 and is_weight else names)


def _starts_with_time(samples: Samples) -> bool:
    first, second, third, last = (samples[at] for at in (0, 1, 2, -1))
    if not all(map(is_time, first)) or any(map(is_date, last)):
        return False
    if all(map(is_date, first)) and not all(map(is_date, second)):
        return True
    if all(sum(map(is_time, column)) < len(first) / 2 for column in (second, third)):
        return True
    if len(samples) > 4:
        return all(map(str.isdigit, first)) and list(map(int, first)) == sorted(map(int, first))
    # Small numbers throughout: the time is the column that only rises, and that is unlike the two columns of ids.
    if len(first) < 3 or not all(re.match(NUMBER, text) for text in first + second + third + last):
        return False
    times, src, dst, final = ([float(text) for text in column] for column in (first, second, third, last))
    first_rises, last_rises = (all(a <= b for a, b in pairwise(column)) for column in (times, final))
    shared_with_first, shared_with_third = (len(set(src) & set(column)) for column in (times, dst))
    ids_follow = len(first) >= 20 and shared_with_third > max(4 * shared_with_first, len(set(src)) / 2)
    are_alike = max(src) < 4 * max(dst) and max(dst) < 4 * max(src) and len(set(dst)) > 2 and not shared_with_first
    stands_apart = min(times) > 3 * max(src + dst) or (shared_with_third > 0 and max(times) * 3 < min(src + dst))
    return first_rises and (ids_follow or (are_alike and stands_apart)) and (len(samples) > 3 or not last_rises)

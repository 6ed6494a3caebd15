"""What a file's named columns mean, by their names and a sample of their values. For text and Parquet alike."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import day_of, is_date, is_time, is_time_of_day, is_written_date
from attrwalk_stream.formats.column_names import ITEMS, field_columns, plain_name
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.settings import Settings

SAMPLE_ROWS, ENOUGH_IDS = 1_000, 20
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "unix", "unixtime", "epoch", "when", "at", "created"}
_TIME_WORDS |= {"day", "year", "clicked", "viewed", "sent"}


class Columns(NamedTuple):
    fields: dict[str, int]
    time_of_day: int | None = None  # where `ts` holds only the day

    def described(self, names: Sequence[str]) -> str:
        places = self.fields if self.time_of_day is None else self.fields | {"its time of day": self.time_of_day}
        used = ", ".join(field if names[at] == field else f"{names[at]!r} as {field}" for field, at in places.items())
        ignored = [repr(name) for at, name in enumerate(names) if at not in places.values() and name]
        return f"columns {used}" + (f"; ignoring {', '.join(ignored)}" if ignored else "")


def named_columns(
    names: Sequence[str], samples: Sequence[list[str]], settings: Settings, purpose: Purpose, source: str
) -> Columns:
    """`samples` are by column, with an empty text for an empty cell."""
    values = [list(filter(None, sample)) for sample in samples]
    clocks = [
        at
        for at, name in enumerate(names)
        if "time" in _words(name) and values[at] and all(map(is_time_of_day, values[at]))
    ]
    fields = field_columns(["" if at in clocks else name for at, name in enumerate(names)], settings.fields, source)
    if "ts" not in fields and "ts" not in settings.fields and purpose != Purpose.PAIRS:
        free = {at: samples[at] for at in range(len(names)) if at not in fields.values() and values[at]}
        fields |= _time_among(names, free, purpose == Purpose.GRAPH, source)

    src, dst = fields["src"], fields["dst"]
    if plain_name(names[dst]) in ITEMS and "dst_kind" not in fields and _may_coincide(values[src], values[dst]):
        require_bipartite_setting(
            f"{source} has ids of one form in {names[src]!r} and {names[dst]!r}", settings, purpose
        )
    has_days = "ts" in fields and all(is_written_date(day) and ":" not in day_of(day) for day in values[fields["ts"]])
    return Columns(fields, clocks[0] if clocks and has_days else None)


def with_time_of_day(days: Sequence[str | None], times: Sequence[str | None]) -> list[str]:
    return [f"{day_of(day)} {time or ''}".strip() if day else "" for day, time in zip(days, times, strict=True)]


def require_bipartite_setting(cause: str, settings: Settings, purpose: Purpose) -> None:
    if purpose.decides_kinds and "bipartite" not in settings.model_fields_set:
        raise InputError(f"{cause}, so one id may name two nodes; give --bipartite or --no-bipartite")


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _time_among(names: Sequence[str], samples: dict[int, list[str]], is_optional: bool, source: str) -> dict[str, int]:
    """A column is the time if its name and its values both say so, and no other might be."""
    sure, possible = [], []
    for at, sample in samples.items():
        words, values = _words(names[at]), list(filter(None, sample))
        is_named = bool(words & _TIME_WORDS) and "id" not in words
        is_sorted_epoch = "id" not in words and len(set(values)) > 2 and sorted(values) in (values, values[::-1])
        holds = is_time if is_named else is_date if is_sorted_epoch else is_written_date
        possible += [at] * (2 * sum(map(holds, values)) > len(sample))
        sure += [at] * (is_named and all(map(is_date, sample)))
    if len(sure) == len(possible) == 1:
        return {"ts": sure[0]}
    if possible and not is_optional:
        listed = " or ".join(repr(names[at]) for at in possible)
        raise InputError(f"{source}: {listed} may be the time; say so with --fields ts=NAME, or else ts=none")
    return {}


def _may_coincide(first: list[str], second: list[str]) -> bool:
    return bool(set(first) & set(second)) or (len(first) > ENOUGH_IDS and all(map(str.isdigit, first + second)))

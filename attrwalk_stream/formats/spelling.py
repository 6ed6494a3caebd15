"""Rewrites times and weights that came as text into numbers, timestamps or ISO 8601."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats import dates, numbers
from attrwalk_stream.formats.raw import (
    TEXT,
    TYPED_FIELDS,
    Problems,
    blank_as_null,
    ends_and_bytes,
    flags,
    whole,
    with_columns,
)
from attrwalk_stream.settings import Settings

POINT_ZERO = r"^(-?\d+)\.0$"
_COMPACT = r"^(\d{4})(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?)?$"


@dataclass
class Speller:
    """Spells the `RAW` tables of one source plainly. A value that can be read in two ways is a problem.

    In a file, the first batch that shows what such values mean settles it, and `all_batches` is searched for one. A
    stream has none: there the answer would depend on where batches are cut.
    """

    settings: Settings
    all_batches: Callable[[], Iterable[pa.Table]] | None
    _answers: dict[object, str | None] = field(default_factory=dict)

    def __call__(self, raw: pa.Table) -> pa.Table:
        problems, columns = Problems(whole(raw["problem"])), {}
        if self.settings.ids == "integer":
            columns = {end: pc.replace_substring_regex(raw[end], POINT_ZERO, r"\1") for end in ("src", "dst")}
        has_format = self.settings.date_format or self.settings.date_order == "ymd"
        for name in (name for name in TYPED_FIELDS if raw[name].null_count < len(raw)):
            column = whole(raw[name])
            if name == "ts" and has_format and not pa.types.is_timestamp(column.type):
                column = self._formatted(blank_as_null(column.cast(TEXT)), problems)
            columns[name] = self._plain(name, blank_as_null(column), problems) if column.type == TEXT else column
        return with_columns(raw, **columns, problem=problems.column())

    def _formatted(self, text: pa.Array, problems: Problems) -> pa.Array:
        if not (form := self.settings.date_format):
            return pc.replace_substring_regex(
                pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6"), " ?:+$", ""
            )
        times = dates.by_format(text, [form, "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d"])  # a workbook's true dates come as these
        problems.note(np.isnat(times) & flags(text.is_valid()), "ts {} does not fit --date-format", text)
        return pa.array(times, from_pandas=True)

    def _plain(self, name: str, text: pa.Array, problems: Problems) -> pa.Array:
        letters = ends_and_bytes(text)[1]
        if letters.max(initial=0) <= ord("9") and (typed := _cast(text, pa.int64())):  # Arrow would read 0x10 too
            return typed
        if name == "ts" and (typed := _cast(text, pa.timestamp("us")) or _cast(text, pa.timestamp("us", "UTC"))):
            return typed.cast(pa.timestamp("us"))
        written, typed = text, _cast(text, pa.float64())
        if name == "ts" and not typed:
            spelled = pc.if_else(
                numbers.matches(text, dates.ISO_DATE + r"[T ]\d\d:[\d:.]+(Z|[+-][\d:]+)?$"), None, text
            )
            shown = partial(self._shown, name, dates.order_shown, text)
            times, doubtful = dates.spelled_dates(spelled, self.settings.date_order, shown)
            problems.note(doubtful, "ts {} " + dates.DOUBT, written)
            if np.isnat(times).sum() == text.null_count:
                return pa.array(times, from_pandas=True)
            text = pc.coalesce(pa.array(times, from_pandas=True).cast(TEXT), text)
        has_marks = ((letters == ord(".")) | (letters == ord(","))).any()
        mark = self.settings.decimal or (self._shown(name, numbers.mark_shown, written) if has_marks else None)
        if typed and mark in (".", None) and pc.max(pc.abs(typed)).as_py() < 2**53:  # nanoseconds outgrow a float
            return typed
        text, doubtful = numbers.plain_numbers(text, mark)
        problems.note(doubtful, name + " {} " + numbers.DOUBT, written)
        return text

    def _shown(self, name: str, show: Callable[[pa.Array], str | None], text: pa.Array) -> str | None:
        if self.all_batches and (name, show) not in self._answers:
            others = (whole(raw[name]) for raw in self.all_batches() if raw[name].type == TEXT)
            self._answers[name, show] = next(filter(None, map(show, chain([text], others))), None)
        return self._answers.get((name, show))


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        text[:100].cast(kind)  # a cast that fails is slow
        return text.cast(kind)
    return None


def plainly_spelled(raw: pa.Table, settings: Settings, *, is_stream: bool) -> pa.Table:
    """Spell a table that is all of its source, or a stream's next records."""
    return Speller(settings, None if is_stream else list)(raw)

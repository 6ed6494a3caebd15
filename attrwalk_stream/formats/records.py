"""Turns the `Cells` of any format into raw records. A source's first cells decide what its columns mean."""

import logging
import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.cells import SAMPLE_ROWS, Cells
from attrwalk_stream.formats.column_names import distinct_names
from attrwalk_stream.formats.columns import MIDNIGHT, Columns, find_columns
from attrwalk_stream.formats.ids import Others, require_known_kinds, require_one_spelling
from attrwalk_stream.formats.node_events import with_node_rows
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import TEXT, blank_as_null, ends_and_bytes, flags, raw_table, whole
from attrwalk_stream.formats.spelling import POINT_ZERO
from attrwalk_stream.formats.values import field_of, texts_of, with_unusable
from attrwalk_stream.settings import NODE_FIELDS, Settings

log = logging.getLogger(__name__)

_KONECT_BANNER = re.compile(r"[%#] ?(?P<form>sym|asym|bip) (?P<weights>\w+)\s*")


class RecordReader:
    """Makes `RAW` tables of one source's cells. Unless it `is_quiet`, it logs how it reads them."""

    def __init__(self, settings: Settings, purpose: Purpose, source: str, *, is_quiet: bool = False) -> None:
        self.settings, self.purpose, self.source, self._is_quiet = settings, purpose, source, is_quiet
        self.columns: Columns | None = None
        self._has_signs = False

    def read(self, cells: Cells) -> pa.Table:
        if not len(cells.origin["position"]):
            return raw_table(0, {})
        if self.columns:
            return self._raw(cells, self.columns)
        banner = _KONECT_BANNER.fullmatch(cells.banner)
        form, weights = banner.groups() if banner else (None, None)
        is_good = flags(cells.origin["problem"][:SAMPLE_ROWS].is_null()) if "problem" in cells.origin else None
        texts = [pc.utf8_trim_whitespace(texts_of(column[:SAMPLE_ROWS])) for column in cells.columns]
        samples = [(text if is_good is None else text.filter(is_good)).to_pylist() for text in texts]
        names = cells.names and distinct_names(cells.names)
        by_name = self.settings.model_copy(update={"columns": None, "header": False})
        settings = by_name if cells.layout is None else self.settings
        self.columns = columns = find_columns(names, samples, weights, settings, self.purpose, self.source)
        self._has_signs = weights == "dynamic"
        raw = self._raw(cells, columns)
        named = list(zip(chain(names or (), repeat("")), samples, strict=False))
        ends = [columns.fields[end] for end in ("src", "dst") if end in columns.fields]
        others = [column for at, column in enumerate(named) if at not in ends]
        self.require_clear_ids(raw, [named[at][0] for at in ends], others, is_bipartite=form == "bip")
        is_directed = form == "sym" and not (self.settings.undirected or self.purpose == Purpose.GRAPH)
        remark = ", as directed, though it says sym (see --undirected)" * is_directed
        self.tell(columns.described(names) + (cells.layout or "") + remark)
        return raw

    def tell(self, reading: str) -> None:
        if not self._is_quiet:
            log.info("Reading %s as %s", self.source, reading)

    def require_clear_ids(
        self, raw: pa.Table, names: Sequence[str], others: Others, is_bipartite: bool = False
    ) -> None:
        """Ask about a source's first records if their ids may not be what they seem."""
        src, dst = whole(raw["src"]), whole(raw["dst"])
        require_one_spelling(src, dst, self.settings, self.source)
        is_settled = "bipartite" in self.settings.model_fields_set or raw["dst_kind"].null_count < len(raw)
        if self.purpose.decides_kinds and not is_settled:
            is_edge = flags(raw["attrs"].is_null()) & flags(raw["problem"].is_null())
            is_edge &= flags(src.is_valid()) & flags(dst.is_valid())
            src, dst = src.filter(is_edge), dst.filter(is_edge)
            if self.settings.ids == "integer":
                src, dst = (pc.replace_substring_regex(end, POINT_ZERO, r"\1") for end in (src, dst))
            require_known_kinds(src, dst, names, others, is_bipartite, self.source)

    def _raw(self, cells: Cells, columns: Columns) -> pa.Table:
        count = len(cells.origin["position"])
        found: dict[str, Any] = {"problem": pa.nulls(count, TEXT)} | cells.origin
        for field, at in columns.fields.items():
            if field not in NODE_FIELDS:
                column, unusable = field_of(cells.columns[at], field)
                if field in ("ts", "weight", "op") and column.type == TEXT and (ends_and_bytes(column)[1] == 32).any():
                    column = pc.ascii_trim_whitespace(column)
                found |= {field: column, "problem": with_unusable(found["problem"], unusable, field)}
        if columns.time_of_day is not None:
            days = blank_as_null(pc.replace_substring_regex(texts_of(found["ts"]), MIDNIGHT, ""))
            joined = pc.binary_join_element_wise(
                days, texts_of(cells.columns[columns.time_of_day]), pa.scalar(" ", TEXT)
            )
            found["ts"] = pc.ascii_trim_whitespace(joined)
        if self._has_signs and "op" in found:
            signs = pc.index_in(found["op"], pa.array(["1", "+1", "-1"], TEXT))
            found["op"] = pc.coalesce(pa.array(["add", "add", "delete"], TEXT).take(signs), found["op"])
        if given := {name: cells.columns[at] for name, at in columns.fields.items() if name in NODE_FIELDS}:
            found = with_node_rows(found, given)
        return raw_table(count, found)

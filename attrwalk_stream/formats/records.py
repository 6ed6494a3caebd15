"""Turns the batches of any format into raw records. A source's first batch decides what its columns or keys mean."""

import logging
import re
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import SAMPLE_ROWS, Cells, Objects
from attrwalk_stream.formats.column_names import FieldPaths, distinct_names, is_header, node_fields
from attrwalk_stream.formats.columns import MIDNIGHT, Columns, find_columns
from attrwalk_stream.formats.ids import Others, require_known_kinds, require_one_spelling
from attrwalk_stream.formats.json_records import JsonReader, parsed
from attrwalk_stream.formats.node_events import flat, with_node_rows
from attrwalk_stream.formats.purpose import Purpose
from attrwalk_stream.formats.raw import TEXT, Problems, blank_as_null, ends_and_bytes, flags, raw_table, whole
from attrwalk_stream.formats.spelling import POINT_ZERO
from attrwalk_stream.formats.values import field_of, texts_of
from attrwalk_stream.settings import NODE_FIELDS, Settings

log = logging.getLogger(__name__)

_NAMING = ("src", "dst", "ts")
_KONECT_BANNER = re.compile(r"[%#] ?(?P<form>sym|asym|bip) (?P<weights>\w+)\s*")


class RecordReader:
    """Makes `RAW` tables of one source's batches. Unless it `is_quiet`, it logs how it reads them."""

    def __init__(self, settings: Settings, purpose: Purpose, source: str, *, is_quiet: bool = False) -> None:
        self.settings, self.purpose, self.source, self._is_quiet = settings, purpose, source, is_quiet
        self.columns: Columns | None = None
        self._json: JsonReader | None = None
        self._has_signs = False

    def read(self, batch: Cells | Objects | None) -> pa.Table:
        if isinstance(batch, Objects):
            return self._json.read(batch.values, position=batch.positions) if self._json else self._first_objects(batch)
        if not batch or not len(batch.origin["position"]):
            return raw_table(0, {})
        return self._raw(batch, self.columns) if self.columns else self._first_cells(batch)

    def other_columns(self, batch: Cells | Objects) -> dict[str, Any]:
        """Return the columns of a batch that has been read, other than its `src`, `dst` and `ts`, by name."""
        if isinstance(batch, Objects):
            objects = [dict(flat(found)) for found in parsed(batch.values)[0]]
            read = {path for field in _NAMING if self._json for path in self._json.paths_of(field)}
            keys = dict.fromkeys(key for found in objects for key in found if key not in read)
            return {key: [found.get(key) for found in objects] for key in keys}
        fields = {at: field for field, at in self.columns.fields.items()} if self.columns else {}
        names = chain(distinct_names(batch.names or []), repeat(""))
        return {
            name or fields.get(at, f"column_{at + 1}"): column
            for at, (column, name) in enumerate(zip(batch.columns, names, strict=False))
            if fields.get(at) not in _NAMING
        }

    def weight_name(self, batch: Cells | Objects) -> str | None:
        """Return which of a batch's `other_columns` holds the weights, if it is a batch of cells."""
        at = self.columns.fields.get("weight") if self.columns else None
        if at is None or isinstance(batch, Objects):
            return None
        return dict(enumerate(distinct_names(batch.names or []))).get(at) or "weight"

    def _first_cells(self, cells: Cells) -> pa.Table:
        banner = _KONECT_BANNER.fullmatch(cells.banner)
        form, weights = banner.groups() if banner else (None, None)
        is_good = flags(cells.origin["problem"][:SAMPLE_ROWS].is_null()) if "problem" in cells.origin else None
        texts = [pc.utf8_trim_whitespace(texts_of(column[:SAMPLE_ROWS])) for column in cells.columns]
        samples = [(text if is_good is None else text.filter(is_good)).to_pylist() for text in texts]
        names = cells.names and distinct_names(cells.names)
        settings = self._by_name(self.settings.fields) if cells.layout is None else self.settings
        self.columns = columns = find_columns(names, samples, weights, settings, self.purpose, self.source)
        self._has_signs = weights == "dynamic"
        raw = self._raw(cells, columns)
        named = list(zip(chain(names or (), repeat("")), samples, strict=False))
        ends = [columns.fields[end] for end in ("src", "dst") if end in columns.fields]
        others = [column for at, column in enumerate(named) if at not in ends]
        self._require_clear_ids(raw, [named[at][0] for at in ends], others, is_bipartite=form == "bip")
        is_directed = form == "sym" and not (self.settings.undirected or self.purpose == Purpose.GRAPH)
        remark = ", as directed, though it says sym (see --undirected)" * is_directed
        self._tell(self._described(columns, names) + (cells.layout or "") + remark)
        return raw

    def _first_objects(self, batch: Objects) -> pa.Table:
        """Judge a file's keys as a header's names are. On a stream, they must be the standard ones or be mapped."""
        records = [found for found in parsed(batch.values[:SAMPLE_ROWS])[0] if found]
        if len(records) == 1 and not batch.is_stream and isinstance(records[0].get("0"), dict):
            raise InputError(f"{self.source} is pandas' JSON by index; write it with orient='records'")
        fields, reading = self.settings.fields, batch.form
        of_nodes = {} if batch.is_stream else node_fields(set().union(*records))
        node = of_nodes.get("node")
        objects = [dict(flat(found)) for found in records if node not in found or is_header(list(found), fields)]
        keys = list(dict.fromkeys(key for found in objects for key in found))[:200]
        samples = [texts_of([found.get(key) for found in objects]).to_pylist() for key in keys]
        known = {*keys, *fields}
        is_complete = {"src", "dst"} <= known and known & {"ts", "timestamp", "time"}
        if len(keys) > 1 and not (is_complete or batch.is_stream or "node" in fields):
            present = {name: [p for p in FieldPaths.parse(text).paths if p in keys] for name, text in fields.items()}
            chosen = {name: paths[0] if paths else fields[name] for name, paths in present.items()}
            columns = find_columns(keys, samples, None, self._by_name(chosen), self.purpose, self.source)
            # Node events may give their time and id under the standard keys.
            rest = {name: "" if name in ("src", "dst") else f"|{name}?" for name in columns.fields}
            found = {name: keys[at] + rest[name] for name, at in columns.fields.items()}
            fields, reading = found | fields, f"{batch.form} with the {self._described(columns, keys)}"
        self._json = JsonReader(of_nodes | fields, self.settings.ops)
        raw, ends = self.read(batch), [fields.get(end, end) for end in ("src", "dst")]
        self._require_clear_ids(raw, ends, [pair for pair in zip(keys, samples, strict=True) if pair[0] not in ends])
        self._tell(reading)
        return raw

    def _by_name(self, fields: dict[str, str]) -> Settings:
        """Return the settings for columns that always have names, and that no position stands for."""
        return self.settings.model_copy(update={"fields": fields, "columns": None, "header": False})

    def _described(self, columns: Columns, names: list[str] | None) -> str:
        return columns.described(names, keeps_others=self.purpose == Purpose.FEATURES)

    def _tell(self, reading: str) -> None:
        if not self._is_quiet:
            log.info("Reading %s as %s", self.source, reading)

    def _require_clear_ids(self, raw: pa.Table, names: list[str], others: Others, is_bipartite: bool = False) -> None:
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
        found, problems = dict(cells.origin), Problems(cells.origin.get("problem", pa.nulls(count, TEXT)))
        for field, at in columns.fields.items():
            if field not in NODE_FIELDS:
                found[field] = column = field_of(cells.columns[at], field, problems)
                if field in ("ts", "weight", "op") and column.type == TEXT and (ends_and_bytes(column)[1] == 32).any():
                    found[field] = pc.ascii_trim_whitespace(column)
        if columns.time_of_day is not None:
            days = blank_as_null(pc.replace_substring_regex(texts_of(found["ts"]), MIDNIGHT, ""))
            clocks = texts_of(cells.columns[columns.time_of_day])
            found["ts"] = pc.ascii_trim_whitespace(pc.binary_join_element_wise(days, clocks, pa.scalar(" ", TEXT)))
        if self._has_signs and "op" in found:
            signs = pc.index_in(found["op"], pa.array(["1", "+1", "-1"], TEXT))
            found["op"] = pc.coalesce(pa.array(["add", "add", "delete"], TEXT).take(signs), found["op"])
        if given := {name: cells.columns[at] for name, at in columns.fields.items() if name in NODE_FIELDS}:
            found = with_node_rows(found, given, problems)
        return raw_table(count, found | {"problem": problems.column()})

"""Reads delimited text, for events and for tables of nodes. Every line is a row, a problem, a comment or blank."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.cells import SAMPLE_ROWS, Cells, is_time
from attrwalk_stream.formats.dialect import BLANKS, NAMES, Dialect, find_dialect
from attrwalk_stream.formats.header import Header, Nodes, Row, find_header
from attrwalk_stream.formats.numbers import matches
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES, TEXT, TOO_LARGE, Problems, flags, whole
from attrwalk_stream.formats.text import NOT_TEXT, decoded, not_text
from attrwalk_stream.settings import Settings

COMMENT_MARKS = ("#", "%")
_PLAIN_COMMENT = re.compile(r"\s*[#%]($|[\s#%])")
_QUOTED = re.compile(r'(?<![^\n\t,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\n\t,;|])')
_COMMENTED_HEADER = re.compile(r"(?i)^\s*[#%]+(fields:?\s)?")  # Zeek and W3C logs say `#fields`


class DelimitedReader:
    """Turns successive blocks of lines into `Cells`. The first rows decide the dialect and the header."""

    def __init__(self, settings: Settings, source: str, nodes: Nodes = None, *, is_stream: bool = False) -> None:
        self._settings, self._source, self._nodes = settings, source, nodes
        self._marks = () if settings.comments is False else COMMENT_MARKS
        self._dialect, self._header, self._header_line, self._banner = Dialect(""), Header(None, 0, 0), b"", ""
        self._open_record, self._is_stream = b"", is_stream

    def read(self, block: bytes, first_line: int, may_go_on: bool) -> Cells | None:
        """Return the block's rows, or None if there has been none yet. A last row that `may_go_on` is held back."""
        first_line -= self._open_record.count(b"\n")
        block, start = self._open_record + block, 0
        if not self._header.width:
            if not self._find_layout(block):
                return None
            start = self._header.start
        letters = np.frombuffer(block, np.uint8)
        ends = np.concatenate([[0], np.flatnonzero(letters == ord("\n")) + 1])
        records, lines, is_unpaired = self._records(block, ends, start, may_go_on)
        problems = Problems(pa.nulls(len(records), TEXT))
        is_long = pc.binary_length(records).to_numpy() > MAX_RECORD_BYTES
        for row in np.flatnonzero(is_long):
            is_long[row] = len(decoded(records[row].as_py())) > MAX_RECORD_BYTES + 1
        problems.note(is_long, TOO_LARGE)
        if b"\0" in block or (not block.isascii() and NOT_TEXT.search(decoded(block))):
            is_odd = [bool(NOT_TEXT.search(decoded(record))) for record in records.to_pylist()]
            problems.note(np.array(is_odd, bool), f"it {not_text(self._settings.encoding)}")
        problems.note(is_unpaired, "its quotes do not pair up")
        starts = ends[lines] + (letters[ends[lines]] == ord('"')) if b'"' in block else ends[lines]
        is_row = ~self._are_no_rows(block, records, letters[starts], problems)
        columns = self._columns(records, is_row & ~problems.bad, problems)
        origin = [pa.array(lines + first_line), problems.column(), pc.binary_slice(records, 0, -1)]
        if not is_row.all():
            columns, origin = ([column.filter(is_row) for column in some] for some in (columns, origin))
        layout = f", separated by {NAMES.get(self._dialect.delimiter, repr(self._dialect.delimiter))}"
        named = dict(zip(("position", "problem", "raw"), origin, strict=True))
        return Cells(self._header.names, columns, named, layout + self._header.remark, self._banner)

    def _find_layout(self, block: bytes) -> bool:
        *first, rest = block.split(b"\n", SAMPLE_ROWS)
        text = _QUOTED.sub(
            lambda field: field[0].replace("\n", "\f"), b"\n".join(first).decode(errors="replace").replace("\f", " ")
        )
        # A record stands at its last line, so that the rows start right below a header with line breaks.
        lines = [x for line in text.split("\n") for x in (*[""] * line.count("\f"), line.replace("\f", " "))]
        lines = [line[:MAX_RECORD_BYTES] for line in lines]
        self._banner = self._banner or "".join(lines[:1])
        data = {at: line for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith(self._marks)}
        if not data:
            marked = [line for line in lines if line.strip() and not _PLAIN_COMMENT.match(line)]
            if rest or (len(marked) > 1 and self._settings.comments is None and not marked[0].startswith("#separator")):
                raise InputError(f"{self._source} starts with nothing but comments; if they are ids, use --no-comments")
            return False
        if len(data[at := min(data)]) == MAX_RECORD_BYTES and len(data) == 1:
            raise InputError(f"{self._source}, line {at + 1}: {TOO_LARGE}")
        self._dialect = dialect = find_dialect(list(data.values()), self._settings, self._nodes, self._source)
        rows = {at: row for at, row in zip(data, dialect.rows(list(data.values())), strict=True) if any(row)}
        if not rows:
            return False
        top, *others = rows.values()
        if others and all(len(row) == len(top) + 1 for row in others) and all(x[0] == '"' for x in data.values()):
            top.insert(0, "")  # R quotes the rows' names, and gives their column none
        comments = dialect.rows([_COMMENTED_HEADER.sub("", line) for line in lines[: min(rows)]])
        self._header = find_header(rows, dict(enumerate(comments)), self._settings, self._nodes, self._source)
        self._header_line = first[self._header.start - 1] + b"\n" if self._header.names else b""
        return True

    def _records(
        self, block: bytes, ends: np.ndarray, start: int, may_go_on: bool
    ) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Return the records from line `start` on, the line at which each starts, and whose quotes do not pair up."""
        lines, stop = np.arange(start, len(ends) - 1), len(ends) - 1
        is_unpaired, self._open_record = np.zeros(len(lines), bool), b""
        if self._dialect.is_quoted and b'"' in block and not _is_plainly_quoted(block, ends, self._dialect.delimiter):
            record, is_start = re.compile(self._dialect.record.encode()), np.ones(len(lines), bool)
            is_unpaired = ~matches(_between(block, ends[start:]), f"^{self._dialect.record}$")
            for row in np.flatnonzero(is_unpaired).tolist():  # in a file, a quoted field may go on in the next lines
                at = ends[start + row]
                if self._is_stream or not is_start[row] or block.startswith((b"#", b"%"), at):
                    continue
                if found := record.match(block, at, at + MAX_RECORD_BYTES):
                    is_unpaired[row], is_start[row + 1 : row + found[0].count(b"\n")] = False, False
                elif may_go_on and len(block) - at < MAX_RECORD_BYTES:
                    self._open_record, stop, is_start[row:] = block[at:], start + row, False
            lines, is_unpaired = lines[is_start], is_unpaired[is_start]
        return _between(block, ends[np.append(lines, stop)]), lines, is_unpaired

    def _are_no_rows(self, block: bytes, records: pa.Array, first_bytes: np.ndarray, problems: Problems) -> np.ndarray:
        """Flag blank rows, rules of dashes, comments, and the header where files that were joined repeat it."""
        blanks, is_no_row = f' \t\n"{self._dialect.delimiter}', np.zeros(len(records), bool)
        if len(rows := np.flatnonzero(np.any([first_bytes == mark for mark in f"{blanks}#%-".encode()], axis=0))):
            is_no_row[rows] = matches(some := records.take(rows), "^[{0}]*(---[-+{0}]*)?$".format(re.escape(blanks)))
            rows = rows[matches(some, "^[ \t]*[#%]") & bool(self._marks)]
        lines = [record.decode(errors="replace")[:-1][:MAX_RECORD_BYTES] for record in records.take(rows).to_pylist()]
        doubtful = {mark: np.zeros(len(records), bool) for mark in COMMENT_MARKS}
        for row, line, fields in zip(rows, lines, self._dialect.rows(lines) if lines else (), strict=True):
            is_no_row[row] = self._settings.comments or self._is_comment(line, fields)
            doubtful[line.lstrip()[0]][row] = True
        for mark, marked in doubtful.items():
            problems.note(
                marked & ~is_no_row, f"{mark} may start a comment or an id; choose with --comments or --no-comments"
            )
        if self._header_line and self._header_line in block:
            is_no_row |= flags(pc.equal(records, pa.scalar(self._header_line, records.type)))
        return is_no_row

    def _is_comment(self, line: str, fields: Row) -> bool:
        """A marked line is a comment, unless it could as well be a row whose id starts with the mark."""
        if len(fields) != self._header.width or line.startswith(("#close\t", "#open\t", "#path\t")):
            return len(line) < MAX_RECORD_BYTES
        has_a_time = self._dialect.delimiter != BLANKS and any(is_time(cell.strip()) for cell in fields[2:])
        return bool(_PLAIN_COMMENT.match(line)) and not has_a_time

    def _columns(self, records: pa.Array, is_good: np.ndarray, problems: Problems) -> list[pa.Array]:
        """Return the fields by column, with nulls in the other rows. A row may have more fields if those are empty."""
        width, good = self._header.width, np.flatnonzero(is_good)
        places, parts = np.full(len(records), -1), [pa.table([pa.nulls(0, TEXT)] * width, list(map(str, range(width))))]
        for rows, table in self._dialect.split(records if is_good.all() else records.take(good), width):
            if len(table) == len(records) and table.num_columns == width:
                return list(map(whole, table.columns))
            is_bad = np.zeros(len(records), bool)
            is_bad[good[rows]] = (count := table.num_columns) < width
            for extra in table.columns[width:]:
                is_bad[good[rows]] |= flags(pc.not_equal(extra, ""))
            problems.note(is_bad, f"it has {count} column{'s' * (count > 1)}, where the others have {width}")
            if count >= width:
                places[good[rows]] = np.arange(len(rows)) + sum(map(len, parts))
                parts.append(table.select(range(width)))
        return list(
            map(whole, pa.concat_tables(parts).take(pa.array(places, mask=(places < 0) | problems.bad)).columns)
        )


def _is_plainly_quoted(block: bytes, ends: np.ndarray, delimiter: str) -> bool:
    """Return whether quotes only ever enclose a whole field within a line. This is far faster than a line's pattern."""
    letters = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    outside = np.concatenate([letters[quotes[::2] - 1], letters[quotes[1::2] + 1]])
    return bool(
        ((outside == ord(delimiter)) | (outside == ord("\n"))).all() and not (quotes.searchsorted(ends) & 1).any()
    )


def _between(block: bytes, ends: np.ndarray) -> pa.Array:
    """Return the pieces of a block, without a copy."""
    return pa.Array.from_buffers(pa.large_binary(), len(ends) - 1, [None, pa.py_buffer(ends), pa.py_buffer(block)])

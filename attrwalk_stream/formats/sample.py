"""The first lines of a delimited text, split into fields, and the search for a header among them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from attrwalk_stream.formats.delimiters import COMMENT_MARKS, LINES_ABOVE_HEADER, try_split

type Row = list[str]


@dataclass(frozen=True)
class Sample:
    lines: Sequence[str]
    delimiter: str
    rows: dict[int, Row]
    """By line, from 0. Comments and blank lines are left out."""

    @cached_property
    def width(self) -> int:
        """The commonest number of fields."""
        return Counter(map(len, self.rows.values())).most_common(1)[0][0]

    def names(self, line: int) -> Row:
        """Return the fields of a line that may be commented out."""
        return try_split(self.lines[line].lstrip(COMMENT_MARKS), self.delimiter)

    def below(self, line: int | None) -> list[Row]:
        return [row for at, row in self.rows.items() if line is None or at > line]

    def first_whole_row(self) -> tuple[int, Row]:
        """Return the first row that is no title, and its line."""
        whole = [(at, row) for at, row in self.rows.items() if len(row) == self.width]
        return next((found for found in whole[:LINES_ABOVE_HEADER] if sum(map(bool, found[1])) > 1), whole[0])

    def find_header(self, is_header: Callable[[Row], bool], is_data: Callable[[Row, int], bool]) -> int | None:
        """Return the line of a header that is known by its names.

        It may be commented out, or stand below a title, but never below a row that `is_data` under that header's line.
        """
        for line, names in list(self.rows.items())[:LINES_ABOVE_HEADER]:
            if is_header(names) and not any(is_data(row, line) for at, row in self.rows.items() if at < line):
                return line
        comments = {line: self.names(line) for line in range(min(self.rows))}
        return max(
            (at for at, names in comments.items() if len(names) == self.width and is_header(names)), default=None
        )

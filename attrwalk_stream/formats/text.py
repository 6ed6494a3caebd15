"""From bytes to blocks of lines. Bytes that do not fit the encoding survive, so that their line can be named."""

import codecs
import re
from collections.abc import Iterator
from io import IncrementalNewlineDecoder
from typing import IO

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.raw import MAX_RECORD_BYTES

BYTES_AT_ONCE = 2_500_000
KEEP_BAD_BYTES = "surrogateescape"
NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_MARK = "\N{BYTE ORDER MARK}"


def not_text(encoding: str) -> str:
    others = " or ".join(name for name in ("utf-8", "cp1252", "utf-16") if name != encoding.lower())
    return f"is not {encoding.upper()} text; name its encoding with --encoding, such as {others}"


def decoded(data: bytes) -> str:
    return data.decode("utf-8", KEEP_BAD_BYTES)


class LineCutter:
    """Turns bytes that arrive in any pieces into whole lines of UTF-8, each ending in a line feed.

    A line that passes the `limit` is given at once, cut just past it, and the rest of it is never kept.
    """

    def __init__(self, encoding: str, source: str, limit: int = MAX_RECORD_BYTES) -> None:
        self._decoder = IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(KEEP_BAD_BYTES), True)
        self._refusal, self._limit = f"{source} {not_text(encoding)}", limit
        self._unfinished, self._is_past_limit = "", False

    def lines(self, data: bytes, *, is_last: bool) -> bytes:
        try:
            text = self._unfinished + self._decoder.decode(data, is_last)
        except UnicodeError:
            raise InputError(self._refusal) from None
        if self._is_past_limit:
            _, end, text = text.partition("\n")
            self._is_past_limit = not end
        cut = text.rfind("\n") + 1
        text, self._unfinished = text[:cut], text[cut:]
        if len(self._unfinished) > self._limit or (is_last and self._unfinished):
            text, self._unfinished, self._is_past_limit = f"{text}{self._unfinished[: self._limit + 2]}\n", "", True
        # Files that were joined have a byte order mark at the start of each.
        return text.removeprefix(_MARK).replace(f"\n{_MARK}", "\n").encode("utf-8", KEEP_BAD_BYTES)


def whole_text(data: bytes, encoding: str, source: str) -> bytes:
    """Return a text as UTF-8, however long its lines are."""
    return LineCutter(encoding, source, limit=2**62).lines(data, is_last=True)


def blocks_of_lines(file: IO[bytes], encoding: str, source: str, start: bytes = b"") -> Iterator[tuple[bytes, bool]]:
    """Yield a file's lines in blocks, and whether each is the last. `start` is what has been read of it already."""
    cutter, data = LineCutter(encoding, source), start or file.read(BYTES_AT_ONCE)
    while data:
        following = file.read(BYTES_AT_ONCE)
        yield cutter.lines(data, is_last=not following), not following
        data = following

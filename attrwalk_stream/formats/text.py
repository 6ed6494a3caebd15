"""From bytes to lines. Bytes that do not fit the encoding survive, so that their line can be named and kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import IO

from attrwalk_stream.errors import InputError

CHARACTERS_AT_ONCE = 500_000
KEEP_BAD_BYTES = "surrogateescape"
_MARK = "\N{BYTE ORDER MARK}"
NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def not_text(encoding: str) -> str:
    others = " or ".join(name for name in ("utf-8", "cp1252", "utf-16") if name != encoding.lower())
    return f"is not {encoding.upper()} text; name its encoding with --encoding, such as {others}"


def split_lines(text: str) -> list[str]:
    """Split text into lines, without byte order marks. Files that were joined have one at the start of each."""
    return text.removeprefix(_MARK).replace(f"\n{_MARK}", "\n").split("\n")


def decoded(data: bytes) -> str:
    return data.decode("utf-8", KEEP_BAD_BYTES)


def encoded(line: str) -> bytes:
    return line.encode("utf-8", KEEP_BAD_BYTES)


@contextmanager
def explaining_errors(encoding: str, source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{source} {not_text(encoding)}") from None


@contextmanager
def as_text(file: IO[bytes], encoding: str, source: str) -> Iterator[IO[str]]:
    with explaining_errors(encoding, source):
        yield TextIOWrapper(file, encoding, KEEP_BAD_BYTES)


def runs_of_lines(file: IO[bytes], encoding: str, source: str) -> Iterator[list[str]]:
    with as_text(file, encoding, source) as text:
        while run := text.read(CHARACTERS_AT_ONCE) + text.readline():
            if run.count('"') % 2:  # a quoted field goes on past the cut
                run += text.read()
            yield split_lines(run.removesuffix("\n"))

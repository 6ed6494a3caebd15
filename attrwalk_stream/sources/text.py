"""From bytes to lines. Bytes that do not fit the encoding survive, so that their line can be named and kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import IO

from attrwalk_stream.errors import InputError

CHARACTERS_AT_ONCE = 500_000
KEEP_BAD_BYTES = "surrogateescape"
NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NAME_THE_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"


def decoded(data: bytes) -> str:
    return data.decode("utf-8", KEEP_BAD_BYTES)


def encoded(line: str) -> bytes:
    return line.encode("utf-8", KEEP_BAD_BYTES)


@contextmanager
def explaining_errors(encoding: str, source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{source} is not {encoding.upper()} text; {NAME_THE_ENCODING}") from None


@contextmanager
def as_text(file: IO[bytes], encoding: str, source: str) -> Iterator[IO[str]]:
    with explaining_errors(encoding, source):
        yield TextIOWrapper(file, encoding, KEEP_BAD_BYTES)


def runs_of_lines(file: IO[bytes], encoding: str, source: str) -> Iterator[list[str]]:
    with as_text(file, encoding, source) as text:
        while run := text.read(CHARACTERS_AT_ONCE) + text.readline():
            if run.count('"') % 2:  # a quoted field goes on past the cut
                run += text.read()
            yield run.removeprefix("\N{BYTE ORDER MARK}").removesuffix("\n").split("\n")

"""Matrix Market's coordinate format, also as mirrors hold it: without its size line."""

import logging
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.files import opened
from attrwalk_stream.formats.layout import MATRIX_BANNER

log = logging.getLogger(__name__)


def is_matrix_market(path: Path) -> bool:
    with opened(path) as file:
        return file.read(64).decode("utf-8-sig", "replace").startswith(MATRIX_BANNER)


def read_matrix(path: Path) -> Any:
    """A SciPy sparse array."""
    with opened(path) as file:
        banner, *lines = file.read().decode("utf-8-sig", "replace").splitlines()
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("%")]
    try:
        if "coordinate" in banner.lower() and (size := _missing_size_line(lines)):
            log.warning("%s has no size line, so its first line is read as an entry", path)
            lines.insert(0, size)
        return scipy.sparse.coo_array(
            scipy.io.mmread(BytesIO("\n".join([banner, *lines, ""]).encode()), spmatrix=False)
        )
    except (ValueError, IndexError, OverflowError, MemoryError) as error:
        raise InputError(f"{path} is not a valid Matrix Market file: {error}") from None


def _missing_size_line(lines: list[str]) -> str | None:
    first = lines[0].split()
    could_be = len(first) == 3 and all(map(str.isdigit, first))
    if could_be and int(first[2]) == len(lines) - 1:
        return None
    ends = np.loadtxt(lines, np.int64, usecols=(0, 1), ndmin=2)
    if could_be and (ends <= ends[0]).all():
        raise ValueError(f"its size line promises {int(first[2]):,} entries, and it has {len(lines) - 1:,}")
    return f"{ends.max()} {ends.max()} {len(lines)}"

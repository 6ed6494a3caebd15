"""Writes tables as files."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from attrwalk_stream.errors import InputError
from attrwalk_stream.formats.safe_csv import write_csv
from attrwalk_stream.system.atomic_write import atomic_write, require_place_for
from attrwalk_stream.system.plurals import count_of

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def write_table(table: pa.Table, path: Path) -> None:
    writers = {".csv": write_csv, ".parquet": pyarrow.parquet.write_table}
    require_place_for(path, *writers)
    try:
        with atomic_write(path) as file:
            writers[path.suffix.lower()](table, file)
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    log.info("Wrote %s to %s", count_of(len(table), "row"), path)


def write_word2vec(vectors: pd.DataFrame, path: Path) -> None:
    """Write vectors in word2vec's text format. If nodes have kinds, each word is `kind:id`."""
    words = [":".join(node) if isinstance(node, tuple) else node for node in vectors.index]
    if spaced := next((word for word in words if word.split() != [word]), None):
        raise InputError(f"word2vec's format cannot hold the id {spaced!r}, which has a space; write .csv or .parquet")
    rows, places = np.unique(vectors.to_numpy(), axis=0, return_inverse=True)
    texts = [" ".join(map(str, row)) for row in rows]
    with atomic_write(path) as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        file.writelines(f"{word} {texts[place]}\n".encode() for word, place in zip(words, places.tolist(), strict=True))
    log.info("Wrote %s to %s", count_of(len(words), "row"), path)


def write_latex(rows: list[dict[str, str]], path: Path) -> None:
    """Write rows as a LaTeX table, which needs the booktabs package."""
    import pandas as pd

    alignment = "l" + "r" * (len(rows[0]) - 1)
    text = pd.DataFrame(rows).to_latex(index=False, escape=True, na_rep="", column_format=alignment)
    with atomic_write(path) as file:
        file.write(text.replace("±", r"$\pm$").encode())
    log.info("Wrote the table to %s", path)

"""The `features` command, which writes its rows part by part, so that they need not fit in memory."""

import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

from attrwalk_stream.cli.graph_options import graph_or_store
from attrwalk_stream.cli.options import Checking, ModelOption, OutputOption, Reading, Shaping, StoreOption, flags
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.atomic_write import atomic_write, require_place_for
from attrwalk_stream.system.plurals import count_of

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)


def features(
    file: Path | None = None,
    /,
    *,
    output: OutputOption = None,
    store: StoreOption = None,
    model: ModelOption = None,
    shaping: Shaping | None = None,
    reading: Reading | None = None,
    checking: Checking | None = None,
) -> None:
    """Give a row for each add, with its own columns and point-in-time features to train a model on.

    Example: `attrwalk features payments.csv -o features.parquet`

    Parameters
    ----------
    file
        Any file that `run` reads. Default: the store's event log.
    """
    from attrwalk_stream.analysis.features import feature_parts
    from attrwalk_stream.settings import configured

    require_place_for(output, ".csv", ".parquet")
    if not output and sys.stdout.isatty():
        raise InputError("the rows are too wide for a terminal; write them with -o FILE.parquet, or into a pipe")
    found = feature_parts(graph_or_store(file, store), configured(flags(shaping, reading, checking))[1], model)
    write = _write_parquet if output and output.suffix.lower() == ".parquet" else _write_csv
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as sink:
        count = write((part.rows for part in found), sink)
    if output:
        log.info("Wrote %s to %s", count_of(count, "row"), output)


def _write_parquet(parts: Iterator[pa.Table], file: IO[bytes]) -> int:
    import pyarrow.parquet

    first, count = next(parts), 0
    with pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=["src", "dst"]) as writer:
        for part in chain([first], parts):
            writer.write_table(part)
            count += len(part)
    return count


def _write_csv(parts: Iterator[pa.Table], file: IO[bytes]) -> int:
    from attrwalk_stream.formats.safe_csv import write_csv

    count = 0
    for part in parts:
        write_csv(part, file, with_header=not count)
        count += len(part)
    return count

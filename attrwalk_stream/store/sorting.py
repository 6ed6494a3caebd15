"""Sorts more rows than fit in memory."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from attrwalk_stream.errors import SourceError
from attrwalk_stream.store.files import CONFIG, connect

MEMORY_LIMIT, ROWS_AT_ONCE = "200MB", 2**16


def sorted_rows(rows: pa.RecordBatchReader, order: str) -> Iterator[pa.Table]:
    """Yield the rows in an SQL `order`, in parts. What does not fit in memory goes to the temporary folder."""
    with TemporaryDirectory(prefix="attrwalk-") as folder:
        limits = {"memory_limit": MEMORY_LIMIT, "temp_directory": folder, "threads": 1}
        try:
            with connect(":memory:", CONFIG | limits) as connection:
                for part in connection.from_arrow(rows).order(order).to_arrow_reader(ROWS_AT_ONCE):
                    yield pa.Table.from_batches([part]).cast(rows.schema)
        except (duckdb.Error, OSError) as error:
            raise SourceError(f"the rows cannot be sorted in {folder}: {str(error).partition('\n')[0]}") from None

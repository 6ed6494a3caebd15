"""Tables as JSON values."""

from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

type Values = dict[str, Any]


def records(table: pa.Table | pd.DataFrame) -> list[Values]:
    """Return a table's rows as JSON values, in the same form as the commands' `--json` output."""
    table = pa.Table.from_pandas(table, preserve_index=False) if isinstance(table, pd.DataFrame) else table
    return msgspec.json.decode(msgspec.json.encode(table.to_pylist(), enc_hook=str))

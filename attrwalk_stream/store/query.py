"""Users' SQL, which can read the store and nothing else."""

from collections.abc import Mapping

import duckdb
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.store.database import Store


def run_query(store: Store, query: str, fresher: Mapping[str, pa.Table]) -> pa.Table:
    """Run one SELECT on a store opened for reading. Tables in `fresher` stand in for the stored ones."""
    connection = store.connection
    for name, table in fresher.items():
        connection.register(name, table)
    connection.execute("SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
    try:
        statements = connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("sql only reads: give one SELECT statement")
        return connection.sql(statements[0]).to_arrow_table()
    except duckdb.Error as error:
        raise InputError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None

"""Users' SQL, which can read the store and nothing else."""

from collections.abc import Mapping

import duckdb
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import Connection, connect

EXPORTS = {
    "attributes": "FROM node_attributes",
    "roles": "FROM node_roles",
    "embeddings": """
        WITH placed AS (SELECT *, row_number() OVER () AS place FROM node_roles), terms AS (
            FROM placed JOIN role_vectors USING (role) UNION ALL BY NAME FROM placed NATURAL JOIN node_offsets
        )
        SELECT any_value(COLUMNS('^(node|kind)$')), sum(COLUMNS('^dim_'))::FLOAT
        FROM terms GROUP BY place ORDER BY place
    """,
    "edges": "FROM edges",
    "dead-letters": "FROM dead_letters",
}
"""The query behind each table that `export` writes."""


def run_on_store(store: Store, query: str) -> pa.Table:
    """Run one SELECT on a store that is open for reading."""
    return _run(store.connection, query)


def run_on_tables(tables: Mapping[str, pa.Table], query: str) -> pa.Table:
    """Run one SELECT that sees only these tables."""
    with connect(":memory:") as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return _run(connection, query)


def _run(connection: Connection, query: str) -> pa.Table:
    connection.execute("SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
    try:
        statements = connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("sql only reads: give one SELECT statement")
        return connection.sql(statements[0]).to_arrow_table()
    except duckdb.Error as error:
        raise InputError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None

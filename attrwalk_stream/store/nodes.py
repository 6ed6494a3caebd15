"""The nodes' ids, and the attributes that users have given them."""

import pyarrow as pa

from attrwalk_stream.store.database import Store


def stored_nodes(store: Store) -> pa.Table:
    """Return each node's `number`, `kind` and `id`."""
    return store.read("FROM internal.nodes")


def stored_attributes(store: Store) -> pa.Table:
    """Return the changes to nodes' attributes, oldest first."""
    return store.read("FROM internal.own ORDER BY rowid")


def replace_nodes(store: Store, nodes: pa.Table, attributes: pa.Table) -> None:
    store.execute_with("CREATE OR REPLACE TABLE internal.nodes AS FROM incoming", nodes)
    store.execute_with("CREATE OR REPLACE TABLE internal.own AS FROM incoming", attributes)

"""The saved model that a store was given in place of training its own."""

from attrwalk_stream.store.database import Store


def keep_model(store: Store, data: bytes) -> None:
    with store.transaction(store.head):
        store.connection.execute("DELETE FROM internal.given_model")
        store.connection.execute("INSERT INTO internal.given_model VALUES (?)", [data])


def kept_model(store: Store) -> bytes | None:
    return next(iter(store.read("FROM internal.given_model")["data"].to_pylist()), None)

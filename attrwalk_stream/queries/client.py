"""Runs requests on a store's folder: in this process if the store is idle, and otherwise through its writer."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrwalk_stream.store.access import directly_or_by_asking, snapshot
from attrwalk_stream.store.database import Store

if TYPE_CHECKING:
    import pyarrow as pa


def perform(folder: Path, name: str, **arguments: Any) -> Any:
    """Run one of the reads or operations that `dispatch` supports, and return its result."""

    def directly() -> Any:
        from attrwalk_stream.queries.dispatch import OPERATIONS, dispatch, open_writer

        with Store(folder, writing=False) as store:
            if name not in OPERATIONS:
                return _read(store, name, arguments)
            topics = store.head.result_topics  # the last run's, so that this operation queues its results too
        answers = open_writer(folder, topics, is_brief=True)
        with closing(answers.coordinator):
            return dispatch(answers, name, arguments)

    return directly_or_by_asking(directly, name, **arguments)


def perform_on_a_snapshot(folder: Path, name: str, **arguments: Any) -> Any:
    """Run a long read on a snapshot in this process, so that it does not block the writer."""
    with snapshot(folder) as store:
        return _read(store, name, arguments)


def run_sql(folder: Path, query: str) -> pa.Table:
    """Run a user's SQL in this process. A writer only supplies the tables, so a slow query does not block it."""
    from attrwalk_stream.store.user_sql import run_on_store, run_on_tables

    def directly() -> pa.Table | dict[str, pa.Table]:
        with Store(folder, writing=False) as store:
            # After a killed run or a migration, the stored tables are out of date.
            return (
                run_on_store(store, query)
                if store.head.is_checkpointed
                else _read(store, "sql_tables", {"query": query})
            )

    found = directly_or_by_asking(directly, "sql_tables", query=query)
    return run_on_tables(found, query) if isinstance(found, dict) else found


def _read(store: Store, name: str, arguments: dict[str, Any]) -> Any:
    # Imported late because they load numba, which is not needed to ask the writer or to run SQL.
    from attrwalk_stream.queries.answers import Answers
    from attrwalk_stream.queries.dispatch import dispatch
    from attrwalk_stream.runtime.coordinator import Coordinator

    return dispatch(Answers(Coordinator(store, {})), name, arguments)

"""Opening a store, and writing to it in transactions."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import msgspec

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.lock import StoreLock

if TYPE_CHECKING:  # importing it takes longer than `status` takes to answer
    import pyarrow as pa

FORMAT = 1
FILE_NAME = "store.duckdb"
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "checkpoint_threshold": "256MB",
    "allocator_background_threads": True,  # gives a checkpoint's memory back
}
_SCHEMA = """
    CREATE SCHEMA internal;
    CREATE TABLE internal.head (format INTEGER, head VARCHAR);
    CREATE TABLE internal.nodes (index INTEGER, kind VARCHAR, id VARCHAR);
    CREATE TABLE internal.log (
        position BIGINT, src INTEGER, dst INTEGER, ts BIGINT, is_delete BOOLEAN, weight DOUBLE,
        id VARCHAR, fingerprint_0 BIGINT, fingerprint_1 BIGINT
    );
    CREATE TABLE internal.given_model (data BLOB);
    CREATE TABLE dead_letters (source VARCHAR, partition INTEGER, position BIGINT, reason VARCHAR, raw BLOB);
"""


def _first_line(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(_SCHEMA)
    connection.execute("INSERT INTO internal.head VALUES (?, '{}')", [FORMAT])


class Store:
    """Without a folder, it lives in memory."""

    def __init__(self, folder: Path | None, *, writing: bool) -> None:
        self.folder, self.writing = folder, writing
        if folder and not writing and not (folder / FILE_NAME).exists():
            raise StoreError(f"there is no store in {folder}; `attrwalk run` makes one, and --store says where")
        with self.explaining_errors("opened"), ExitStack() as opened:
            if folder is None:
                self.connection = opened.enter_context(duckdb.connect(config=_CONFIG))
                _create(self.connection)
            else:
                folder.mkdir(parents=True, exist_ok=True)
                opened.callback(StoreLock(folder, writing).release)
                path = _database_in(folder)
                self.connection = opened.enter_context(duckdb.connect(path, read_only=not writing, config=_CONFIG))
            self.head = self._read_head()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.explaining_errors("closed"):
            self._opened.close()

    def status(self) -> dict[str, Any]:
        files = self.folder.glob(f"{FILE_NAME}*") if self.folder else []
        return self.head.status() | {"store_bytes": sum(path.stat().st_size for path in files if path.is_file())}

    def read(self, query: str, *parameters: object) -> "pa.Table":
        with self.explaining_errors("read"):
            return self.connection.sql(query, params=parameters).to_arrow_table()

    def keep_model(self, data: bytes) -> None:
        with self.transaction(self.head):
            self.connection.execute("DELETE FROM internal.given_model")
            self.connection.execute("INSERT INTO internal.given_model VALUES (?)", [data])

    def kept_model(self) -> bytes | None:
        return next(iter(self.read("FROM internal.given_model")["data"].to_pylist()), None)

    def commit(self, head: Head, appended: Mapping[str, "pa.Table"]) -> None:
        """Append rows to tables, and move the head with its source positions: all of it or none."""
        with self.transaction(head):
            for table, rows in appended.items():
                if len(rows):
                    self.execute_with(f"INSERT INTO {table} BY NAME FROM incoming", rows)

    @contextmanager
    def transaction(self, head: Head) -> Iterator[None]:
        with self.explaining_errors("written"):
            self.connection.begin()
            try:
                yield
                self.connection.execute("UPDATE internal.head SET head = ?", [msgspec.json.encode(head).decode()])
            except BaseException:
                self.connection.rollback()
                raise
            self.connection.commit()
        self.head = head

    def execute_with(self, statement: str, incoming: "pa.Table") -> None:
        self.connection.register("incoming", incoming)
        self.connection.execute(statement)
        self.connection.unregister("incoming")

    @contextmanager
    def explaining_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError, msgspec.DecodeError) as error:
            place = self.folder or "memory"
            raise StoreError(f"the store in {place} cannot be {action}: {_first_line(error)}") from None

    def _read_head(self) -> Head:
        [(version, head)] = self.connection.execute("SELECT format, head FROM internal.head").fetchall()
        if version != FORMAT:
            raise StoreError(f"{self.folder} has store format {version}, and this version reads {FORMAT}; upgrade")
        return msgspec.json.decode(head, type=Head)


def _database_in(folder: Path) -> Path:
    path = folder.resolve() / FILE_NAME
    if not path.exists():
        # Made aside and renamed, so that a crash cannot leave half a store.
        draft = path.with_name("draft.duckdb")
        for leftover in folder.glob(f"{draft.name}*"):
            leftover.unlink()
        with duckdb.connect(draft, config=_CONFIG) as connection:
            _create(connection)
        draft.rename(path)
    return path

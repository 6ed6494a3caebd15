"""Opening a store, and writing to it in transactions."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import msgspec

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.lock import StoreLock, Writer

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
# Each thread would keep buffers of its own.
_WRITING: dict[str, Any] = _CONFIG | {
    "threads": 1,
    "allocator_flush_threshold": "8MB",
    "write_buffer_row_group_count": 1,
}
_LITTLE = "160MB"
_SCHEMA = """
    CREATE SCHEMA internal;
    CREATE TABLE internal.head (format INTEGER, head VARCHAR);
    CREATE TABLE internal.nodes (number INTEGER, kind VARCHAR, id VARCHAR);
    CREATE TABLE internal.log (
        position BIGINT, src INTEGER, dst INTEGER, ts BIGINT, is_delete BOOLEAN, weight DOUBLE,
        id VARCHAR, fingerprint_0 BIGINT, fingerprint_1 BIGINT, traits BLOB,
        surprise FLOAT, earlier INTEGER, shared INTEGER
    );
    CREATE TABLE internal.own (number INTEGER, name VARCHAR, ts BIGINT, value VARCHAR);
    CREATE TABLE internal.given_model (data BLOB);
    CREATE SEQUENCE internal.serial;
    CREATE TABLE internal.outbox (serial BIGINT, stream VARCHAR, key VARCHAR, value VARCHAR);
    CREATE TABLE internal.dead_letters (
        serial BIGINT, source VARCHAR, partition INTEGER, position BIGINT, reason VARCHAR, raw BLOB,
        arrived BIGINT, newest BIGINT
    );
    CREATE VIEW dead_letters AS SELECT source, partition, position, reason, raw FROM internal.dead_letters;
"""


def _first_line(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _connect(path: Path | str, config: dict[str, Any], read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only, config=config)
    return connection.execute("SET enable_progress_bar = false")  # it would be drawn on standard output


def _create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(_SCHEMA)
    connection.execute("INSERT INTO internal.head VALUES (?, ?)", [FORMAT, msgspec.json.encode(Head()).decode()])


class Store:
    """Without a folder, it lives in memory."""

    def __init__(self, folder: Path | None, *, writing: bool, is_brief: bool = False) -> None:
        self.folder, self.writing = folder, writing
        self.copying = threading.Lock()
        """Held during a copy, whose open transaction would make DuckDB's own checkpoint fail."""
        if folder and not writing:
            require_store(folder)
        with self.explaining_errors("opened"), ExitStack() as opened:
            if folder is None:
                self.connection = _connect(":memory:", _CONFIG)
                _create(self.connection)
            else:
                folder.mkdir(parents=True, exist_ok=True)
                self.lock = StoreLock(folder, Writer(is_brief=is_brief) if writing else None)
                opened.callback(self.lock.release)
                self._path = _database_in(folder)
                if writing:
                    # What a killed writer spilled may name nodes that are forgotten later.
                    shutil.rmtree(f"{self._path}.tmp", ignore_errors=True)
                    # A writer would fold the journal into a file that it may then refuse.
                    with duckdb.connect(self._path, read_only=True, config=_CONFIG) as self.connection:
                        self._read_head()
                config = _WRITING if writing else _CONFIG
                self.connection = _connect(self._path, config, read_only=not writing)
            opened.callback(lambda: self.connection.close())
            self.head = self._read_head()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.copying, self.explaining_errors("closed"):
            self._opened.close()

    def status(self) -> dict[str, Any]:
        return self.head.status() | {"store_bytes": sum(size for size, _ in file_marks(self.folder))}

    def read(self, query: str, *parameters: object) -> pa.Table:
        with self.explaining_errors("read"):
            return self.connection.sql(query, params=parameters).to_arrow_table()

    def keep_model(self, data: bytes) -> None:
        with self.transaction(self.head):
            self.connection.execute("DELETE FROM internal.given_model")
            self.connection.execute("INSERT INTO internal.given_model VALUES (?)", [data])

    def kept_model(self) -> bytes | None:
        return next(iter(self.read("FROM internal.given_model")["data"].to_pylist()), None)

    def commit(self, head: Head, statements: Sequence[tuple[str, pa.Table]]) -> None:
        """Run each statement on its table `incoming`, and move the head with its source positions: all or none."""
        with self.transaction(head):
            for statement, rows in statements:
                if len(rows):
                    self.execute_with(statement, rows)

    def fold_journal(self) -> None:
        """DuckDB's own checkpoint, which frees the blocks of what was replaced or deleted."""
        with self.explaining_errors("written"):
            self.connection.execute("CHECKPOINT")

    def copy_to(self, folder: Path) -> dict[str, Any]:
        """Make another store that equals this one as of one commit. Any thread may call it while commits go on."""
        with self.copying, self.explaining_errors(f"copied to {folder}"):
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise StoreError(f"{folder} is not empty; a backup needs a new folder")
            folder.mkdir(parents=True, exist_ok=True)
            self._copied_into(folder).rename(folder / FILE_NAME)
        with Store(folder, writing=False) as copy:
            return copy.status()

    def compact(self) -> None:
        """Write the file anew, which gives free space back and leaves nothing of what was deleted."""
        if self.folder:
            with self.copying, self.explaining_errors("compacted"):
                draft = self._copied_into(self.folder)
                self.connection.close()
                draft.replace(self._path)
                self.connection = _connect(self._path, _WRITING)

    def _copied_into(self, folder: Path) -> Path:
        draft = _fresh_draft(folder)
        with self.connection.cursor() as cursor:
            cursor.execute(f"ATTACH {duckdb.ConstantExpression(str(draft))} AS draft (READ_WRITE)")
            try:
                cursor.execute(f"COPY FROM DATABASE {self._path.stem} TO draft")
            finally:
                cursor.execute("DETACH draft")
        return draft

    @contextmanager
    def transaction(self, head: Head) -> Iterator[None]:
        with self.explaining_errors("written"):
            self.connection.begin()
            try:
                yield
                self.connection.execute("UPDATE internal.head SET head = ?", [msgspec.json.encode(head).decode()])
            except BaseException:
                with suppress(duckdb.Error):  # after a full disk, DuckDB refuses even this
                    self.connection.rollback()
                raise
            self.connection.commit()
        self.head = head

    @contextmanager
    def caching_little(self) -> Iterator[None]:
        """DuckDB would keep every block that passes. Only small rows are sure to fit the limit."""
        self.connection.execute(f"SET memory_limit = '{_LITTLE}'")
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # in a transaction that has failed
                self.connection.execute("RESET memory_limit")

    def drop_cache(self) -> None:
        with self.caching_little():
            pass

    def execute_with(self, statement: str, incoming: pa.Table | pa.RecordBatchReader) -> None:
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


def file_marks(folder: Path | None) -> list[tuple[int, int]]:
    """The size and time of the file, and of its journal, which comes and goes."""
    marks = []
    for name in (FILE_NAME, f"{FILE_NAME}.wal"):
        with suppress(FileNotFoundError):
            marks += [((about := (folder / name).stat()).st_size, about.st_mtime_ns)] if folder else []
    return marks


def require_store(folder: Path) -> None:
    if not (folder / FILE_NAME).exists():
        raise StoreError(f"there is no store in {folder}; `attrwalk run` makes one, and --store says where")


def _fresh_draft(folder: Path) -> Path:
    """A file is made aside and renamed, so that a crash cannot leave half a store."""
    for leftover in folder.glob("draft.duckdb*"):
        leftover.unlink()
    return folder.resolve() / "draft.duckdb"


def _database_in(folder: Path) -> Path:
    path = folder.resolve() / FILE_NAME
    if not path.exists():
        draft = _fresh_draft(folder)
        with duckdb.connect(draft, config=_CONFIG) as connection:
            _create(connection)
        draft.rename(path)
    return path

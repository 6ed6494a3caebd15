"""Opens a store, and writes to it in transactions."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import duckdb
import msgspec

from attrwalk_stream.errors import StoreError
from attrwalk_stream.store import files, readers
from attrwalk_stream.store.files import CONFIG, FILE_NAME, WRITING, Connection, connect
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.lock import StoreLock, Writer, writers_kept_out
from attrwalk_stream.store.migrations import format_of, migrate_store
from attrwalk_stream.store.schema import FORMAT, SCHEMA

if TYPE_CHECKING:  # importing it takes longer than `status` takes to answer
    import pyarrow as pa

log = logging.getLogger(__name__)

_LITTLE_MEMORY = "160MB"


def _first_line(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _create(connection: Connection) -> None:
    connection.execute(SCHEMA)
    connection.execute("INSERT INTO internal.head VALUES (?, ?)", [FORMAT, msgspec.json.encode(Head()).decode()])


class Store:
    """An open store. Without a folder, it lives in memory. Only modules of this package run SQL on it."""

    def __init__(self, folder: Path | None, *, writing: bool, is_brief: bool = False) -> None:
        self.folder, self.writing = folder, writing
        self.copying = threading.Lock()
        """Held during a copy, because the copy's open transaction would make DuckDB's own checkpoint fail."""
        if folder and not writing:
            files.require_store(folder)
        with self.explaining_errors("opened"), ExitStack() as opened:
            if folder is None:
                self.connection = connect(":memory:")
                _create(self.connection)
            elif writing:
                self._open_for_writing(folder, Writer(format=FORMAT, is_brief=is_brief), opened)
            else:
                self._open_for_reading(folder, opened)
            opened.callback(lambda: self.connection.close())
            [(head,)] = self.connection.execute("SELECT head FROM internal.head").fetchall()
            self.head = msgspec.json.decode(head, type=Head)
            self._opened = opened.pop_all()

    def _open_for_writing(self, folder: Path, writer: Writer, opened: ExitStack) -> None:
        if "?" in str(folder.resolve()):  # DuckDB takes it for a URL's query, and misplaces its write-ahead log
            raise StoreError(f"a store's path cannot hold a question mark, as {folder.resolve()} does")
        folder.mkdir(parents=True, exist_ok=True)
        self.lock = StoreLock(folder, writer)
        opened.callback(self.lock.release)
        with readers.turn_in_this_process(folder):
            self._make_current(folder)
        files.remove_leftovers(folder)
        self._path = folder.resolve() / FILE_NAME
        self._reconnect()

    def _make_current(self, folder: Path) -> None:
        """Create the database, or take it over from its readers and migrate it if it has an earlier format."""
        if not files.is_store(folder):
            with files.replacing_file(folder) as temporary, connect(temporary) as connection:
                _create(connection)
            return
        readers.leave_readers_behind(folder)
        if (number := format_of(folder)) < FORMAT:
            log.info("Upgrading %s from store format %d to %d", folder, number, FORMAT)
            with self.explaining_errors("upgraded, and is left as it was"):
                migrate_store(folder, number)

    def _open_for_reading(self, folder: Path, opened: ExitStack) -> None:
        """Open the database, or a migrated copy of it, because a reader writes nothing in the store's folder."""
        opened.enter_context(readers.turn_in_this_process(folder))
        with ExitStack() as opening:
            opening.enter_context(writers_kept_out(folder))
            if (number := format_of(folder)) == FORMAT:
                opened.enter_context(readers.pinned(folder))
            else:
                copy = Path(opened.enter_context(TemporaryDirectory(prefix="attrwalk-")))
                with self.explaining_errors(f"upgraded in the temporary folder {copy.parent}"):
                    files.copy_files(folder, copy)
                    opening.close()
                    migrate_store(folder := copy, number)
            spill = ""  # without a temporary folder, a query must fit in memory
            with suppress(OSError):
                spill = opened.enter_context(TemporaryDirectory(prefix="attrwalk-"))
            self._path = folder.resolve() / FILE_NAME
            self.connection = connect(self._path, CONFIG | {"temp_directory": spill}, read_only=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.copying, self.explaining_errors("closed"):
            self._opened.close()

    def status(self) -> dict[str, Any]:
        return self.head.status() | {"store_bytes": sum(size for size, _ in files.file_marks(self.folder))}

    def read(self, query: str, *parameters: object) -> pa.Table:
        with self.explaining_errors("read"):
            return self.connection.sql(query, params=parameters).to_arrow_table()

    def fold_journal(self) -> None:
        """Run DuckDB's own checkpoint, which frees the blocks of what was replaced or deleted."""
        with self.explaining_errors("written"):
            self.connection.execute("CHECKPOINT")

    def copy_to(self, folder: Path) -> dict[str, Any]:
        """Copy the store, as of one commit, to a new folder. Returns the copy's status.

        Any thread may call it, and commits continue during the copy.
        """
        with self.copying, self.explaining_errors(f"copied to {folder}"):
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise StoreError(f"{folder} is not empty; a backup needs a new folder")
            folder.mkdir(parents=True, exist_ok=True)
            with files.replacing_file(folder) as temporary:
                self._copy_into(temporary)
        with Store(folder, writing=False) as copy:
            return copy.status()

    def compact(self) -> None:
        """Rewrite the database file, which reclaims free space and leaves no trace of deleted data."""
        if self.folder:
            with (
                self.copying,
                self.explaining_errors("compacted"),
                ExitStack() as afterwards,
                files.replacing_file(self.folder) as temporary,
            ):
                self._copy_into(temporary)
                self.connection.close()
                afterwards.callback(self._reconnect)
        if self.head.needs_compaction:
            with self.transaction(msgspec.structs.replace(self.head, needs_compaction=False)):
                pass

    def _reconnect(self) -> None:
        self.connection = connect(self._path, WRITING)

    def _copy_into(self, temporary: Path) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(f"ATTACH {duckdb.ConstantExpression(str(temporary))} AS draft (READ_WRITE)")
            try:
                cursor.execute(f"COPY FROM DATABASE {self._path.stem} TO draft")
            finally:
                cursor.execute("DETACH draft")

    @contextmanager
    def transaction(self, head: Head) -> Iterator[None]:
        """Commit the body's writes and the new head atomically."""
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
        """Lower DuckDB's memory limit, so that it does not cache every block. Only small rows are sure to fit."""
        self.connection.execute(f"SET memory_limit = '{_LITTLE_MEMORY}'")
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # this fails inside an aborted transaction
                self.connection.execute("RESET memory_limit")

    def drop_cache(self) -> None:
        with self.caching_little():
            pass

    def append(self, table: str, rows: pa.Table) -> None:
        """Add rows to one of the internal tables, by their column names."""
        if len(rows):
            self.execute_with(f"INSERT INTO internal.{table} BY NAME FROM incoming", rows)

    def execute_with(self, statement: str, incoming: pa.Table | pa.RecordBatchReader) -> None:
        """Run a statement that reads the table `incoming`."""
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

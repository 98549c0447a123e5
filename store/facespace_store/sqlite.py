"""The store in one private file, owned by one server."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DBAPIError

from facespace.errors import (
    CorruptDataError,
    FacespaceError,
    NotReadyError,
    StorageFullError,
    UnavailableError,
)
from facespace_store.pages import MOST_PAGES, logged_pages, wipe_gaps
from facespace_store.store import Store, StoreReader, Transaction

FILE_NAME = "facespace.db"
_CHECKPOINT_BYTES = 16 << 20
_PRAGMAS = f"""
    PRAGMA busy_timeout = 250;
    PRAGMA page_size = 8192;  -- Holds a 256-number feature row without an overflow page.
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- On macOS a plain fsync leaves the data in the drive's cache.
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA max_page_count = {MOST_PAGES};
"""


class SqliteReader(StoreReader):
    def __init__(self, path: Path, mode: str = "ro") -> None:
        self._path = path.absolute()
        self._engine = create_engine(
            URL.create("sqlite", database=self._path.as_uri(), query={"mode": mode, "uri": "true"}),
            connect_args={"isolation_level": None},
            pool_size=8,
            max_overflow=-1,  # The server's quotas bound the connections.
            hide_parameters=True,  # Errors must not quote names or pixels.
        )

    def __reduce__(self) -> tuple[type[SqliteReader], tuple[Path]]:
        return SqliteReader, (self._path,)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with _plain_errors(), self._engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db


class SqliteStore(SqliteReader, Store):
    """Many readers and one writer, which also makes every checkpoint.

    Up to SQLite 3.51.2, a write that overlaps a checkpoint on another connection can corrupt the
    file, so both go through one connection behind one lock.

    Each page that a checkpoint moves has its gaps wiped. So that no other program's checkpoint
    moves one unseen, a reader is kept open at the start of the log, except during our own.
    """

    kind = "sqlite"
    shared = False

    def __init__(self, directory: Path) -> None:
        super().__init__(directory / FILE_NAME, "rw")
        self._log = directory / f"{FILE_NAME}-wal"
        self._writing = threading.RLock()
        self._checkpoint_at = _CHECKPOINT_BYTES
        self._scrubbed = True
        self._unwiped: set[int] = set()
        with ExitStack() as stack, _plain_errors():
            stack.enter_context(_owning(directory))
            self._path.touch(0o600)  # The log and its index inherit the mode.
            # Closed last: closing any descriptor of a file drops this process's locks on it.
            self._file = stack.enter_context(self._path.open("r+b", buffering=0))
            stack.callback(self._engine.dispose)
            event.listen(self._engine, "connect", lambda driver, _: driver.executescript(_PRAGMAS))
            self._writer = stack.enter_context(self._engine.connect())
            self._log_holder = stack.enter_context(self._engine.connect())
            self._hold_log()
            self._resources = stack.pop_all()

    @contextmanager
    def write(self, *galleries: str) -> Iterator[Transaction]:
        with self._writing:
            try:
                with _plain_errors(), self._writer.begin():
                    self._writer.exec_driver_sql("BEGIN IMMEDIATE")
                    yield self._writer
            except StorageFullError:
                self._checkpoint()  # The log's space may be all that the next write needs.
                raise
            if self._log.stat().st_size > self._checkpoint_at:
                self._checkpoint()

    @contextmanager
    def erase(self, *galleries: str) -> Iterator[Transaction]:
        with self._writing:
            with self.write() as db:
                yield db
                self._scrubbed = False
            self.scrub()

    def scrub(self) -> bool:
        with self._writing:
            self._scrubbed = self._checkpoint()
            return self._scrubbed

    @property
    def scrubbed(self) -> bool:
        return self._scrubbed

    def close(self) -> None:
        self.scrub()
        with self._writing:
            self._resources.close()

    def _checkpoint(self) -> bool:
        """Move the log into the file, wipe the pages that moved, and empty the log.

        False if a reader was in the way. False too if another program wrote while the log was not
        held: its pages are unknown, so the next checkpoint wipes them all.
        """
        emptied = False
        # What was committed is safe in the log, so a full disk only postpones this.
        with suppress(FacespaceError, OSError), _plain_errors():
            version = self._pragma("data_version")  # Changes when another program commits.
            self._unwiped |= logged_pages(self._log)
            self._log_holder.rollback()
            try:
                if not self._pragma("wal_checkpoint(FULL)") and self._wipe(version):
                    emptied = not self._pragma("wal_checkpoint(TRUNCATE)")
            finally:
                self._hold_log()
                if self._pragma("data_version") != version:
                    self._unwiped.update(range(1, self._pragma("page_count") + 1))
                    emptied = False
        self._checkpoint_at = self._log.stat().st_size + _CHECKPOINT_BYTES
        return emptied

    def _wipe(self, version: int) -> bool:
        """With the write lock held and nothing new in the log, no program can change the file."""
        with self._writer.begin():
            self._writer.exec_driver_sql("BEGIN IMMEDIATE")
            if self._writer.exec_driver_sql("PRAGMA data_version").scalar() != version:
                return False
            wipe_gaps(self._file, self._unwiped)
            self._unwiped.clear()
        self._pragma("shrink_memory")  # Or cached pages would bring their gaps back.
        return True

    def _hold_log(self) -> None:
        self._log_holder.exec_driver_sql("BEGIN")
        self._log_holder.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()

    def _pragma(self, text: str) -> int:
        """Its first value, or 0. For a checkpoint, that says whether something was in the way."""
        with self._writer.begin():
            result = self._writer.exec_driver_sql(f"PRAGMA {text}")
            return int(result.scalar_one()) if result.returns_rows else 0


@contextmanager
def _owning(directory: Path) -> Iterator[None]:
    lock = FileLock(directory / "lock", blocking=False, mode=0o600, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise NotReadyError(
            f"A server is already using {directory}. Stop it first, or choose another --data."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        match getattr(error.orig, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise StorageFullError(
                    f"The server's disk is full or failing ({error.orig}), so nothing was changed. "
                    "Free some space and try again."
                ) from None
            case sqlite3.SQLITE_BUSY:
                raise UnavailableError(
                    "Another program has locked the database file. Close it and try again."
                ) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise CorruptDataError(
                    f"{FILE_NAME} is damaged ({error.orig}). Restore a backup into a new directory."
                ) from None
        raise

"""The store in a PostgreSQL database, shared by any number of servers."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import URL, Engine, LargeBinary, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError, OperationalError, TimeoutError

from facespace.errors import InvalidInputError, NotReadyError, StorageFullError, UnavailableError
from facespace_store.store import Store, Transaction

_DISK_FULL, _UNTRANSLATABLE_CHARACTER = "53100", "22P05"
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",  # Or an SQL_ASCII database would give bytes for text.
}
_KEPT_OPEN = 3  # Connections, in each of the two pools.
_BINARY = 1
# A replica that freezes in the middle of a write must not hold its gallery for ever.
_IDLE_TIMEOUT = func.set_config("idle_in_transaction_session_timeout", "60s", True)
_NOT_ANSWERING = "The database is not answering. Try again."


class PostgresqlStore(Store):
    """Nothing outlives a transaction on a connection, so it also works behind PgBouncer."""

    kind = "postgresql"
    shared = True

    def __init__(self, url: URL) -> None:
        self._url = url
        # One transaction may open another, so only the server's quotas bound their number.
        self._writes = _engine(url, "READ COMMITTED", max_overflow=-1)
        self._reads = self._writes.execution_options(isolation_level="REPEATABLE READ")
        # A single query is over sooner than a new connection could be opened.
        self._autocommits = _engine(url, "AUTOCOMMIT", max_overflow=0)

    def __reduce__(self) -> tuple[type[PostgresqlStore], tuple[URL]]:
        return PostgresqlStore, (self._url,)

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(self._reads)

    def autocommit_read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(self._autocommits)

    @contextmanager
    def write(self, *galleries: str) -> Iterator[Transaction]:
        with self._transaction(self._writes) as db:
            # A lock on the name rather than the row, because the gallery may not exist yet.
            for lock in sorted(zlib.crc32(name.encode()) for name in galleries):
                db.execute(select(_IDLE_TIMEOUT, func.pg_advisory_xact_lock(lock)))
            yield db

    def close(self) -> None:
        for engine in (self._writes, self._autocommits):
            engine.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Transaction]:
        try:
            with engine.begin() as db:
                yield db
        except TimeoutError:
            raise UnavailableError(_NOT_ANSWERING) from None
        except DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            if state == _DISK_FULL:
                raise StorageFullError(
                    "The database's disk is full, so nothing was changed. "
                    "Free some space and try again."
                ) from None
            if state == _UNTRANSLATABLE_CHARACTER:
                raise InvalidInputError(
                    "The text holds a character that the database's encoding lacks. "
                    "Leave it out, or restore a backup into a UTF8 database."
                ) from None
            if error.connection_invalidated:
                self.close()  # The other pool's connections died with this one.
            elif not isinstance(error, OperationalError):
                raise
            raise UnavailableError(_NOT_ANSWERING) from error.orig


def _engine(url: URL, isolation_level: str, max_overflow: int) -> Engine:
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_DEFAULTS | dict(url.query)),
            connect_args={"prepare_threshold": None},
            isolation_level=isolation_level,
            pool_size=_KEPT_OPEN,
            max_overflow=max_overflow,
            pool_timeout=10,
            hide_parameters=True,
        )
    except ImportError:
        raise NotReadyError(
            'PostgreSQL needs a driver. Install it with: pip install "psycopg[binary]"'
        ) from None

    event.listen(engine, "before_cursor_execute", _read_bytes_as_binary, named=True)
    return engine


def _read_bytes_as_binary(cursor: Any, context: Any, **_: object) -> None:
    """As text they would take twice their size, and PostgreSQL cannot send over 1 GB."""
    columns = getattr(context.invoked_statement, "selected_columns", ())
    if any(isinstance(column.type, LargeBinary) for column in columns):
        cursor.format = _BINARY

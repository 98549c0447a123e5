"""The store in a PostgreSQL database, shared by any number of servers."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import URL, Engine, create_engine, func, select
from sqlalchemy.exc import DBAPIError, OperationalError

from facespace.errors import NotReadyError, StorageFullError, UnavailableError
from facespace_store.store import ENGINE_OPTIONS, Store, Transaction

_DISK_FULL = "53100"
_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
# A replica that freezes in the middle of a write must not hold its gallery for ever.
_LET_GO = func.set_config("idle_in_transaction_session_timeout", "60s", True)


class PostgresqlStore(Store):
    kind = "postgresql"
    shared = True

    def __init__(self, url: URL) -> None:
        self._url = url
        url = url.set(drivername="postgresql+psycopg", query=_TIMEOUTS | dict(url.query))
        try:
            # A pool for each kind of use, so that none pays a round trip to change its settings.
            self._reads, self._writes, self._autocommits = (
                create_engine(url, isolation_level=level, **ENGINE_OPTIONS)
                for level in ("REPEATABLE READ", "READ COMMITTED", "AUTOCOMMIT")
            )
        except ImportError:
            raise NotReadyError(
                'PostgreSQL needs a driver. Install it with: pip install "psycopg[binary]"'
            ) from None

    def __reduce__(self) -> tuple[type["PostgresqlStore"], tuple[URL]]:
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
                db.execute(select(_LET_GO, func.pg_advisory_xact_lock(lock)))
            yield db

    def close(self) -> None:
        for engine in (self._reads, self._writes, self._autocommits):
            engine.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Transaction]:
        try:
            with engine.begin() as db:
                yield db
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) == _DISK_FULL:
                raise StorageFullError(
                    "The database's disk is full, so nothing was changed. "
                    "Free some space and try again."
                ) from None
            if error.connection_invalidated:
                self.close()  # The other pools' connections died with this one.
            elif not isinstance(error, OperationalError):
                raise
            raise UnavailableError("The database is not answering. Try again.") from error.orig

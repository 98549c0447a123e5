"""Transactions, whichever database is behind them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, select

from facespace.errors import UnavailableError

Transaction = Connection


class StoreReader(ABC):
    """Can be sent to another process, where it opens the same database for reading."""

    @abstractmethod
    def read(self) -> AbstractContextManager[Transaction]:
        """A view of one moment, which waits for no writer."""


class Store(StoreReader):
    kind: ClassVar[str]
    shared: ClassVar[bool]  # Whether other servers may be writing to it.

    @abstractmethod
    def write(self, *galleries: str) -> AbstractContextManager[Transaction]:
        """A durable transaction that excludes other writers to these galleries.

        The empty name stands for what is outside any gallery: the keys and the schema.
        """

    def autocommit_read(self) -> AbstractContextManager[Transaction]:
        """The cheapest way to run one query."""
        return self.read()

    def is_reachable(self) -> bool:
        try:
            with self.autocommit_read() as db:
                db.execute(select(1))
        except UnavailableError:
            return False
        return True

    def erase(self, *galleries: str) -> AbstractContextManager[Transaction]:
        """A `write` that deletes something secret, followed by a `scrub`."""
        return self.write(*galleries)

    def scrub(self) -> bool:
        """Clear deleted data out of the files. False if a reader is in the way for now."""
        return True

    @property
    def scrubbed(self) -> bool:
        """Whether the files are clear of everything that was erased."""
        return True

    @abstractmethod
    def close(self) -> None: ...


def insert_with_id(db: Transaction, table: Table, values: dict[str, Any]) -> int:
    """Not by RETURNING, which SQLite has only from 3.35."""
    primary_key = db.execute(table.insert(), values).inserted_primary_key
    assert primary_key is not None
    return int(primary_key[0])


def chunks[T](values: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """Pieces of `values`; by default, as many as one statement can safely bind."""
    return (values[start : start + size] for start in range(0, len(values), size))


def batches(
    db: Transaction,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int],
    size: int = 8192,
    after: int = 0,
) -> Iterator[Sequence[Any]]:
    """The rows of `query` by ascending `key`, which is its first column, as the driver's tuples.

    For a million rows, making SQLAlchemy's own takes several times as long as reading them.
    """
    page = query.where(key > bindparam("after")).order_by(key).limit(size)
    while True:
        with db.execute(page, {"after": after}) as result:
            rows = result.cursor.fetchall()
        if rows:
            yield rows
        if len(rows) < size:
            return
        after = rows[-1][0]

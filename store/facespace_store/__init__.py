"""The database: one schema and one set of queries, on SQLite or PostgreSQL.

`open_store` gives a `Store`, which hands out transactions. Each other module holds the queries of
one kind of row, as functions of a transaction.
"""

from facespace_store.opening import open_store
from facespace_store.store import Store, StoreReader, Transaction

__all__ = ["Store", "StoreReader", "Transaction", "open_store"]

"""Access keys, stored as hashes."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import and_, bindparam, select

from facespace_store.galleries import RevisionId
from facespace_store.schema import changes, galleries, keys
from facespace_store.store import Transaction, insert_with_id

_CHECK = (
    select(galleries.c.id, galleries.c.create_time, galleries.c.revision, changes.c.stamp)
    .select_from(keys)
    .outerjoin(galleries, galleries.c.name == bindparam("gallery"))
    .outerjoin(
        changes,
        and_(changes.c.gallery_id == galleries.c.id, changes.c.revision == galleries.c.revision),
    )
    .where(keys.c.digest == bindparam("digest"), keys.c.revoke_time.is_(None))
)


class KeyRow(NamedTuple):
    id: int
    digest: bytes
    name: str
    scopes: Sequence[str]
    galleries: Sequence[str]  # Empty for all.
    create_time: float
    revoke_time: float | None


def check(db: Transaction, key: KeyRow, gallery: str) -> tuple[bool, RevisionId | None]:
    """Whether a key still works, and where a gallery stands, if it exists.

    This one query is all that a replica needs before it answers from memory.
    """
    row = db.execute(_CHECK, {"digest": key.digest, "gallery": gallery}).first()
    return row is not None, RevisionId(*row) if row and row.id else None


def each(db: Transaction) -> list[KeyRow]:
    return [KeyRow(*row) for row in db.execute(keys.select().order_by(keys.c.id))]


def add(db: Transaction, key: KeyRow) -> KeyRow:
    """Add a key under a new id."""
    values = key._asdict()
    del values["id"]
    return key._replace(id=insert_with_id(db, keys, values))


def revoke(db: Transaction, key: KeyRow) -> KeyRow:
    key = key._replace(revoke_time=time.time())
    db.execute(keys.update().where(keys.c.id == key.id).values(revoke_time=key.revoke_time))
    return key

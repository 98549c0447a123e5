"""Access keys, stored as hashes."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from facespace_store.schema import galleries, keys
from facespace_store.store import Transaction

_REVISIONS = select(
    func.count() + func.count(keys.c.revoke_time),
    *(
        select(column).where(galleries.c.name == bindparam("name")).scalar_subquery()
        for column in (galleries.c.id, galleries.c.revision)
    ),
).select_from(keys)


class KeyRow(NamedTuple):
    id: int
    digest: bytes
    name: str
    scopes: Sequence[str]
    galleries: Sequence[str]  # Empty for all.
    create_time: float
    revoke_time: float | None


class Revisions(NamedTuple):
    """All that a replica must check before it answers from memory."""

    key_revision: int
    gallery_id: int | None
    gallery_revision: int | None


def revisions(db: Transaction, gallery_name: str) -> Revisions:
    return Revisions(*db.execute(_REVISIONS, {"name": gallery_name}).one())


def revision(all_keys: Sequence[KeyRow]) -> int:
    """What `revisions` reports for these keys. It only rises, since a key is never deleted."""
    return len(all_keys) + sum(key.revoke_time is not None for key in all_keys)


def each(db: Transaction) -> list[KeyRow]:
    return [KeyRow(*row) for row in db.execute(keys.select().order_by(keys.c.id))]


def add(db: Transaction, key: KeyRow) -> KeyRow:
    """Add a key under a new id."""
    values = key._asdict()
    del values["id"]
    return key._replace(id=db.execute(keys.insert().returning(keys.c.id), values).scalar_one())


def revoke(db: Transaction, key: KeyRow) -> KeyRow:
    key = key._replace(revoke_time=time.time())
    db.execute(keys.update().where(keys.c.id == key.id).values(revoke_time=key.revoke_time))
    return key

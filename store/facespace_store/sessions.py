"""Sign-in codes, and the session keys that they are exchanged for. Both are stored as hashes."""

import time
from typing import NamedTuple

from sqlalchemy import bindparam, select

from facespace_store.schema import keys, sessions
from facespace_store.store import Transaction

MOST_PER_KEY = 100  # Of codes, and of session keys. Any key may make them, so they need a bound.

_FIND = (
    select(keys.c.digest, sessions.c.is_code)
    .select_from(sessions.join(keys))
    .where(sessions.c.digest == bindparam("digest"), sessions.c.expire_time > bindparam("now"))
)


class SessionRow(NamedTuple):
    digest: bytes
    key_id: int  # The key that it stands for.
    is_code: bool
    expire_time: float


def key_digest(db: Transaction, digest: bytes, *, accept_code: bool) -> bytes | None:
    """The digest of the key that a session key stands for, unless it has expired."""
    row = db.execute(_FIND, {"digest": digest, "now": time.time()}).first()
    return row.digest if row and (accept_code or not row.is_code) else None


def add(db: Transaction, session: SessionRow) -> None:
    """It also drops all that have expired, and this key's oldest if it has too many."""
    surplus = (
        select(sessions.c.digest)
        .where(sessions.c.key_id == session.key_id, sessions.c.is_code == session.is_code)
        .order_by(sessions.c.expire_time.desc())
        .offset(MOST_PER_KEY - 1)
    )
    expired = sessions.c.expire_time <= time.time()
    db.execute(sessions.delete().where(expired | sessions.c.digest.in_(surplus)))
    db.execute(sessions.insert(), session._asdict())


def delete(db: Transaction, digest: bytes, *, is_code: bool) -> bool:
    """Whether it was there."""
    wanted = sessions.c.digest == digest, sessions.c.is_code == is_code
    return db.execute(sessions.delete().where(*wanted)).rowcount > 0

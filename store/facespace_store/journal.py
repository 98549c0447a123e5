"""Who did what, and what each recent write replied. Both hold ids alone."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

from sqlalchemy import bindparam, select

from facespace_store.schema import audit, replies
from facespace_store.store import Transaction

REPLY_SECONDS = 24 * 3600


_REPLY = select(replies.c.reply).where(replies.c.ticket == bindparam("ticket"))


@dataclass(frozen=True)
class Author:
    """Who asks for a write. The default is the server itself."""

    key_id: int = 0
    idempotency_key: bytes = b""  # A hash of the request, if it has a request id.


class AuditRow(NamedTuple):
    id: int
    time: float
    key_id: int
    action: str
    gallery_id: int
    target: str
    target_ids: list[int]


def once[Reply](db: Transaction, author: Author, write: Callable[[], Reply]) -> Reply:
    """Make a write, or recall its reply if this request has been here before.

    The reply must come back from JSON as it went in.
    """
    if not author.idempotency_key:
        return write()
    if row := db.execute(_REPLY, {"ticket": author.idempotency_key}).first():
        return cast(Reply, row.reply)
    reply = write()
    db.execute(
        replies.insert(), {"ticket": author.idempotency_key, "reply": reply, "time": time.time()}
    )
    return reply


def forget_old_replies(db: Transaction) -> None:
    db.execute(replies.delete().where(replies.c.time < time.time() - REPLY_SECONDS))


def record(
    db: Transaction,
    author: Author,
    action: str,
    gallery_id: int = 0,
    target: str = "",
    target_ids: Iterable[int] = (),
) -> None:
    event = AuditRow(0, time.time(), author.key_id, action, gallery_id, target, sorted(target_ids))
    db.execute(audit.insert(), dict(zip(AuditRow._fields[1:], event[1:], strict=True)))


def page(db: Transaction, before: int, size: int, gallery_id: int | None) -> list[AuditRow]:
    """Newest first; `before` is 0 for the first page."""
    query = audit.select().order_by(audit.c.id.desc()).limit(size)
    if before:
        query = query.where(audit.c.id < before)
    if gallery_id is not None:
        query = query.where(audit.c.gallery_id == gallery_id)
    return [AuditRow(*row) for row in db.execute(query)]

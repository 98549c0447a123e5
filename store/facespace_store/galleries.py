"""Galleries' own rows, and the log of their changes."""

import secrets
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, select

from facespace.errors import NotFoundError
from facespace_store import arrays
from facespace_store.schema import changes, galleries
from facespace_store.store import Transaction, insert_with_id

_REVISIONS_KEPT = 10_000

_FIND = galleries.select().where(galleries.c.name == bindparam("name"))
_CHANGES_FROM = changes.select().where(
    changes.c.gallery_id == bindparam("gallery_id"), changes.c.revision >= bindparam("revision")
)
_UPDATE = galleries.update().where(galleries.c.id == bindparam("gallery_id"))


class GalleryRow(NamedTuple):
    id: int
    name: str
    framing: str | None
    shape: Sequence[int]  # Empty until it is given, or inferred from the first images.
    recipe: dict[str, Any]  # That of the last model to serve, for the server's own refits.
    create_time: float
    revision: int = 0
    subjects: int = 0
    samples: int = 0
    last_subject_id: int = 0
    last_sample_id: int = 0
    last_version: int = 0
    model_version: int = 0  # 0 while untrained.
    pinned: bool = False


class RevisionId(NamedTuple):
    """One state of one gallery.

    After a failover or a recovery the database may be back at an earlier time, and give the same
    ids and revisions to other contents. The creation time and the random stamp tell those apart.
    """

    gallery_id: int
    create_time: float
    revision: int
    stamp: int | None


class Changes(NamedTuple):
    """The subjects and the samples that were added, changed or deleted on the way `to` now."""

    subject_ids: list[int]
    sample_ids: list[int]
    to: RevisionId


def find(db: Transaction, name: str) -> GalleryRow | None:
    row = db.execute(_FIND, {"name": name}).first()
    return None if row is None else GalleryRow(*row)


def get(db: Transaction, name: str) -> GalleryRow:
    if (gallery := find(db, name)) is None:
        raise missing(name)
    return gallery


def missing(name: str) -> NotFoundError:
    return NotFoundError(f"There is no gallery {name!r}. Check the name, or enrol someone in it.")


def page(
    db: Transaction, after: int = 0, size: int | None = None, only: Collection[str] = ()
) -> list[GalleryRow]:
    query = galleries.select().where(galleries.c.id > after).order_by(galleries.c.id).limit(size)
    if only:
        query = query.where(galleries.c.name.in_(only))
    return [GalleryRow(*row) for row in db.execute(query)]


def create(db: Transaction, name: str, framing: str | None, shape: Sequence[int]) -> GalleryRow:
    return insert(db, GalleryRow(0, name, framing, shape, {}, time.time()))


def insert(db: Transaction, gallery: GalleryRow) -> GalleryRow:
    """Add a gallery under a new id."""
    values = gallery._asdict()
    del values["id"]
    return gallery._replace(id=insert_with_id(db, galleries, values))


def delete(db: Transaction, gallery: GalleryRow) -> None:
    db.execute(galleries.delete().where(galleries.c.id == gallery.id))


def revise(
    db: Transaction,
    gallery: GalleryRow,
    subject_ids: Collection[int] = (),
    sample_ids: Collection[int] = (),
    **columns: Any,
) -> GalleryRow:
    """Set `columns`, raise the revision, and log which subjects and samples the write touched."""
    revision = columns["revision"] = gallery.revision + 1
    db.execute(_UPDATE, {"gallery_id": gallery.id, **columns})
    db.execute(
        changes.insert(),
        {
            "gallery_id": gallery.id,
            "revision": revision,
            "stamp": secrets.randbits(63),
            "subject_ids": arrays.encode(np.fromiter(subject_ids, np.int64)),
            "sample_ids": arrays.encode(np.fromiter(sample_ids, np.int64)),
        },
    )
    if revision % 100 == 0:
        old = changes.c.revision <= revision - _REVISIONS_KEPT
        db.execute(changes.delete().where(changes.c.gallery_id == gallery.id, old))
    return gallery._replace(**columns)


def revision_id(db: Transaction, gallery: GalleryRow) -> RevisionId:
    latest = changes.c.gallery_id == gallery.id, changes.c.revision == gallery.revision
    stamp = db.scalar(select(changes.c.stamp).where(*latest))
    return RevisionId(gallery.id, gallery.create_time, gallery.revision, stamp)


def changes_since(db: Transaction, gallery: GalleryRow, since: RevisionId) -> Changes | None:
    """None if the log does not lead from `since`: that is too old, or of a lost history."""
    if (since.gallery_id, since.create_time) != (gallery.id, gallery.create_time):
        return None
    rows = db.execute(_CHANGES_FROM, {"gallery_id": gallery.id, "revision": since.revision}).all()
    stamps = {row.revision: row.stamp for row in rows}
    later = [row for row in rows if row.revision > since.revision]
    if stamps.get(since.revision) != since.stamp or len(later) != gallery.revision - since.revision:
        return None
    return Changes(
        _distinct(row.subject_ids for row in later),
        _distinct(row.sample_ids for row in later),
        since._replace(revision=gallery.revision, stamp=stamps.get(gallery.revision)),
    )


def _distinct(encoded: Iterable[bytes]) -> list[int]:
    return sorted({id_ for ids in encoded for id_ in arrays.decode(ids).tolist()})

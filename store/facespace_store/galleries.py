"""Galleries' own rows, and the log of their changes."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, select

from facespace.errors import NotFoundError
from facespace_store import arrays
from facespace_store.schema import changes, galleries
from facespace_store.store import Transaction

REVISIONS_KEPT = 10_000

_FIND = galleries.select().where(galleries.c.name == bindparam("name"))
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
    new_id = db.execute(galleries.insert().returning(galleries.c.id), values).scalar_one()
    return gallery._replace(id=new_id)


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
            "subject_ids": arrays.encode(np.fromiter(subject_ids, np.int64)),
            "sample_ids": arrays.encode(np.fromiter(sample_ids, np.int64)),
        },
    )
    if revision % 100 == 0:
        old = changes.c.revision <= revision - REVISIONS_KEPT
        db.execute(changes.delete().where(changes.c.gallery_id == gallery.id, old))
    return gallery._replace(**columns)


def touched_since(
    db: Transaction, gallery: GalleryRow, revision: int
) -> tuple[list[int], list[int]]:
    """The subjects and the samples that were added, changed or deleted after `revision`."""
    subject_ids: set[int] = set()
    sample_ids: set[int] = set()
    query = select(changes.c.subject_ids, changes.c.sample_ids).where(
        changes.c.gallery_id == gallery.id, changes.c.revision > revision
    )
    for subjects, samples in db.execute(query):
        subject_ids.update(arrays.decode(subjects).tolist())
        sample_ids.update(arrays.decode(samples).tolist())
    return sorted(subject_ids), sorted(sample_ids)

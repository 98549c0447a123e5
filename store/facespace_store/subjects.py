"""Subjects. Their metadata is JSON text, which is parsed only for an answer that shows it."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select

from facespace.errors import NotFoundError
from facespace_store.galleries import GalleryRow
from facespace_store.schema import samples, subjects
from facespace_store.store import Transaction, batches, chunks

NO_METADATA = "{}"

_COLUMNS = subjects.c.id, subjects.c.name, subjects.c.metadata
_SCANNED_AT_ONCE = 2048  # With the largest metadata, 32 MiB.


class SubjectRow(NamedTuple):
    id: int
    name: str
    metadata: str


class SubjectListing(NamedTuple):
    id: int
    name: str
    metadata: dict[str, str]
    samples: int
    first_sample_id: int
    create_time: float


def named(db: Transaction, gallery: GalleryRow, names: Sequence[str]) -> dict[str, SubjectRow]:
    """Those of `names` that are enrolled."""
    query = select(*_COLUMNS).where(_of(gallery), subjects.c.name.in_(names))
    return {row.name: SubjectRow(*row) for row in db.execute(query)}


def load(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> list[SubjectRow]:
    """Those of `ids` that exist."""
    query = select(*_COLUMNS).where(_of(gallery))
    found = (db.execute(query.where(subjects.c.id.in_(some))) for some in chunks(ids))
    return [SubjectRow(*row) for row in chain.from_iterable(found)]


def names(db: Transaction, gallery: GalleryRow, ids: Sequence[int] | None = None) -> dict[int, str]:
    """The name of everyone, or of those of `ids` that exist."""
    return _by_id(db, select(subjects.c.id, subjects.c.name).where(_of(gallery)), ids)


def metadata(
    db: Transaction, gallery: GalleryRow, ids: Sequence[int] | None = None
) -> dict[int, str]:
    """Likewise, the metadata of those who have any."""
    query = select(subjects.c.id, subjects.c.metadata).where(_of(gallery))
    return _by_id(db, query.where(subjects.c.metadata != NO_METADATA), ids)


def each_after(db: Transaction, gallery: GalleryRow, after: int) -> Iterator[tuple[int, str, str]]:
    """The fields of each `SubjectRow`, by ascending id. They are read as they are needed."""
    query = select(*_COLUMNS).where(_of(gallery))
    return chain.from_iterable(batches(db, query, subjects.c.id, _SCANNED_AT_ONCE, after))


def page(db: Transaction, gallery: GalleryRow, after: int, size: int) -> list[SubjectListing]:
    return _listings(db, gallery, subjects.c.id > after, size)


def listings(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> list[SubjectListing]:
    return _listings(db, gallery, subjects.c.id.in_(ids), len(ids))


def listing(db: Transaction, gallery: GalleryRow, subject_id: int) -> SubjectListing:
    if found := listings(db, gallery, [subject_id]):
        return found[0]
    raise NotFoundError("That subject has since been deleted or merged.")


def add(db: Transaction, gallery: GalleryRow, new: Iterable[SubjectRow]) -> None:
    shared = {"gallery_id": gallery.id, "create_time": time.time()}
    if rows := [shared | subject._asdict() for subject in new]:
        db.execute(subjects.insert(), rows)


def update(db: Transaction, gallery: GalleryRow, subject: SubjectRow) -> None:
    change = subjects.update().values(name=subject.name, metadata=subject.metadata)
    db.execute(change.where(_of(gallery), subjects.c.id == subject.id))


def delete(db: Transaction, gallery: GalleryRow, subject_id: int) -> None:
    db.execute(subjects.delete().where(_of(gallery), subjects.c.id == subject_id))


def delete_all(db: Transaction, gallery: GalleryRow) -> None:
    """Their samples go with them."""
    db.execute(subjects.delete().where(_of(gallery)))


def _listings(
    db: Transaction, gallery: GalleryRow, wanted: ColumnElement[bool], size: int
) -> list[SubjectListing]:
    owned = samples.c.gallery_id == gallery.id, samples.c.subject_id == subjects.c.id
    count = select(func.count()).where(*owned).scalar_subquery()
    first = select(func.min(samples.c.id)).where(*owned).scalar_subquery()
    query = select(*_COLUMNS, count, first, subjects.c.create_time).where(_of(gallery), wanted)
    rows = db.execute(query.order_by(subjects.c.id).limit(size))
    return [SubjectListing(id_, name, json.loads(text), *rest) for id_, name, text, *rest in rows]


def _by_id(db: Transaction, query: Select[int, str], ids: Sequence[int] | None) -> dict[int, str]:
    if ids is None:
        return dict(chain.from_iterable(batches(db, query, subjects.c.id)))
    found = (db.execute(query.where(subjects.c.id.in_(some))) for some in chunks(ids))
    return dict(chain.from_iterable(found))


def _of(gallery: GalleryRow) -> ColumnElement[bool]:
    return subjects.c.gallery_id == gallery.id

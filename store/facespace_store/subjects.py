"""Subjects. Their metadata is JSON text, which is parsed only for an answer that shows it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from facespace.errors import NotFoundError
from facespace_store.galleries import Gallery
from facespace_store.schema import samples, subjects
from facespace_store.store import Transaction, chunks

NO_METADATA = "{}"

_COLUMNS = subjects.c.id, subjects.c.name, subjects.c.metadata


class Subject(NamedTuple):
    id: int
    name: str
    metadata: str


class Listing(NamedTuple):
    id: int
    name: str
    metadata: str
    samples: int
    create_time: float


def named(db: Transaction, gallery: Gallery, names: Sequence[str]) -> dict[str, Subject]:
    """Those of `names` that are enrolled."""
    query = select(*_COLUMNS).where(_of(gallery), subjects.c.name.in_(names))
    return {row.name: Subject(*row) for row in db.execute(query)}


def get(db: Transaction, gallery: Gallery, name: str) -> Subject:
    if found := named(db, gallery, [name]):
        return found[name]
    raise NotFoundError(f"Nobody called {name!r} is enrolled in {gallery.name!r}. Check the name.")


def each(
    db: Transaction, gallery: Gallery, ids: Sequence[int] | None = None
) -> Iterator[tuple[int, str, str]]:
    """The id, name and metadata of everyone, or of those of `ids` that exist."""
    everyone = select(*_COLUMNS).where(_of(gallery))
    if ids is None:
        for rows in db.execute(everyone.execution_options(yield_per=8192)).partitions():
            yield from rows
    for some in chunks(ids or ()):
        yield from db.execute(everyone.where(subjects.c.id.in_(some)))


def page(db: Transaction, gallery: Gallery, after: int, size: int) -> list[Listing]:
    owned = samples.c.gallery_id == gallery.id, samples.c.subject_id == subjects.c.id
    count = select(func.count()).where(*owned).scalar_subquery()
    query = select(*_COLUMNS, count, subjects.c.create_time).where(
        _of(gallery), subjects.c.id > after
    )
    return [Listing(*row) for row in db.execute(query.order_by(subjects.c.id).limit(size))]


def listing(db: Transaction, gallery: Gallery, subject_id: int) -> Listing:
    for found in page(db, gallery, subject_id - 1, 1):
        if found.id == subject_id:
            return found
    raise NotFoundError("That subject has since been deleted or merged.")


def add(db: Transaction, gallery: Gallery, new: Iterable[Subject]) -> None:
    shared = {"gallery_id": gallery.id, "create_time": time.time()}
    if rows := [shared | subject._asdict() for subject in new]:
        db.execute(subjects.insert(), rows)


def update(db: Transaction, gallery: Gallery, subject: Subject) -> None:
    change = subjects.update().values(name=subject.name, metadata=subject.metadata)
    db.execute(change.where(_of(gallery), subjects.c.id == subject.id))


def delete(db: Transaction, gallery: Gallery, subject_id: int) -> None:
    db.execute(subjects.delete().where(_of(gallery), subjects.c.id == subject_id))


def _of(gallery: Gallery) -> ColumnElement[bool]:
    return subjects.c.gallery_id == gallery.id

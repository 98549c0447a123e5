"""Sightings and their crops. No listing shows one that has expired."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, func, null, select, tuple_

from facespace import Box, Quality
from facespace.errors import NotFoundError
from facespace_store.galleries import GalleryRow
from facespace_store.retention import Retention
from facespace_store.samples import box_of
from facespace_store.schema import crops, sightings, subjects
from facespace_store.store import Transaction, batches, chunks


class Crop(NamedTuple):
    """A face's picture and, as `arrays.encode` wrote them, its box and landmarks in it."""

    jpeg: bytes
    box: bytes | None
    landmarks: bytes | None


class NewSighting(NamedTuple):
    time: float
    subject_id: int | None
    groupable: bool
    score: float
    problems: Sequence[str]
    scene: int  # Equal for the faces of one picture, and for the visits of one video.
    start: float | None  # Of a visit, in the video's seconds.
    end: float | None
    box: bytes | None  # In the picture that was sent.
    label: str
    embedding: bytes | None  # Only of an unknown face, and only once it has been worked out.


class SightingListing(NamedTuple):
    id: int
    time: float
    label: str
    subject: str | None
    start: float | None
    end: float | None
    box: Box | None
    quality: Quality
    crop: bytes | None


class AttendanceListing(NamedTuple):
    subject_id: int
    subject: str | None
    sightings: int
    first_time: float
    last_time: float
    latest: SightingListing


class Filter(NamedTuple):
    """None, or an empty label, lets every sighting pass."""

    since: float | None = None
    until: float | None = None
    label: str = ""
    known: bool | None = None
    subject_id: int | None = None


def add(db: Transaction, kept: Retention, new: Sequence[tuple[NewSighting, Crop]]) -> None:
    """Under the ids that follow `kept.last_id`."""
    rows, pictures = [], []
    for id_, (sighting, crop) in enumerate(new, kept.last_id + 1):
        rows.append({"gallery_id": kept.gallery_id, "id": id_, **sighting._asdict()})
        pictures.append({"gallery_id": kept.gallery_id, "sighting_id": id_, **crop._asdict()})
    if rows:
        db.execute(sightings.insert(), rows)
        db.execute(crops.insert(), pictures)


def count(db: Transaction, kept: Retention) -> int:
    return db.scalar(select(func.count()).where(unexpired(kept))) or 0


def page(
    db: Transaction,
    kept: Retention,
    wanted: Filter,
    after: tuple[float, int] | None,
    size: int,
    *,
    with_crops: bool,
) -> list[SightingListing]:
    """Newest first, from the one that follows the time and the id in `after`."""
    key = sightings.c.time, sightings.c.id
    query = select(sightings.c.id).where(*_passing(kept, wanted))
    if after:
        query = query.where(tuple_(*key) < after)
    ids = db.scalars(query.order_by(*(column.desc() for column in key)).limit(size)).all()
    return listings(db, kept, ids, with_crops=with_crops)


def listings(
    db: Transaction, kept: Retention, ids: Sequence[int], *, with_crops: bool
) -> list[SightingListing]:
    """Those of `ids` that exist, in the order given."""
    tables = sightings.outerjoin(subjects)
    query = select(
        *sightings.c["id", "time", "label"],
        subjects.c.name,
        *sightings.c["start", "end", "box", "score", "problems"],
        crops.c.jpeg if with_crops else null(),
    ).select_from(tables.join(crops) if with_crops else tables)
    found = {
        id_: SightingListing._make([id_, *plain, box_of(box), Quality(score, (*problems,)), jpeg])
        for some in _among(kept, ids)
        for id_, *plain, box, score, problems, jpeg in db.execute(query.where(some))
    }
    oldest = kept.oldest_time
    return [found[id_] for id_ in ids if id_ in found and found[id_].time >= oldest]


def get(db: Transaction, kept: Retention, sighting_id: int) -> SightingListing:
    if found := listings(db, kept, [sighting_id], with_crops=True):
        return found[0]
    raise NotFoundError(f"There is no sighting {sighting_id}. It may have expired or been erased.")


def attendance(
    db: Transaction, kept: Retention, wanted: Filter, after: int, size: int, *, with_crops: bool
) -> list[AttendanceListing]:
    """By ascending subject id, from the one that follows `after`."""
    subject_id, time = sightings.c.subject_id, sightings.c.time
    query = (
        select(subject_id, func.count(), func.min(time), func.max(time), func.max(sightings.c.id))
        .where(*_passing(kept, wanted), subject_id > after)
        .group_by(subject_id)
    )
    rows = db.execute(query.order_by(subject_id).limit(size)).all()
    latest = listings(db, kept, [row[-1] for row in rows], with_crops=with_crops)
    by_id = {sighting.id: sighting for sighting in latest}
    return [
        AttendanceListing._make([id_, by_id[latest_id].subject, *totals, by_id[latest_id]])
        for id_, *totals, latest_id in rows
        if latest_id in by_id  # It may have expired this instant.
    ]


def load_crops(db: Transaction, kept: Retention, ids: Sequence[int]) -> dict[int, Crop]:
    """Of those of `ids` that exist."""
    query = select(*crops.c["sighting_id", *Crop._fields])
    query = query.where(crops.c.gallery_id == kept.gallery_id)
    return {
        id_: Crop(*crop)
        for some in chunks(ids)
        for id_, *crop in db.execute(query.where(crops.c.sighting_id.in_(some)))
    }


def faces(
    db: Transaction, kept: Retention, ids: Sequence[int]
) -> list[tuple[int, Box | None, bytes | None]]:
    """The id, the box within the crop, and the embedding of each of `ids`, which must exist."""
    query = select(sightings.c.id, crops.c.box, sightings.c.embedding).join(crops)
    found = {
        id_: (id_, box_of(box), embedding)
        for some in _among(kept, ids)
        for id_, box, embedding in db.execute(query.where(some))
    }
    return [found[id_] for id_ in ids]


def unknown_embeddings(db: Transaction, kept: Retention) -> Iterator[Sequence[Any]]:
    """Batches of the id and the embedding of every unknown sighting, expired or not."""
    query = select(sightings.c.id, sightings.c.embedding).where(of(kept), _IS_UNKNOWN)
    return batches(db, query, sightings.c.id)


def not_embedded(
    db: Transaction, kept: Retention, prefix: bytes, after: int, size: int
) -> list[int]:
    """The next unknown sightings, by id, that have no embedding that begins with `prefix`."""
    has_other = func.substr(sightings.c.embedding, 1, len(prefix)) != prefix
    lacking = sightings.c.embedding.is_(None) | has_other
    query = select(sightings.c.id).where(of(kept), sightings.c.id > after, _IS_UNKNOWN, lacking)
    return list(db.scalars(query.order_by(sightings.c.id).limit(size)))


def set_embeddings(db: Transaction, kept: Retention, by_id: Mapping[int, bytes]) -> None:
    rows = [{"sighting_id": id_, "embedding": embedding} for id_, embedding in by_id.items()]
    if rows:
        chosen = of(kept), sightings.c.id == bindparam("sighting_id"), _IS_UNKNOWN
        db.execute(sightings.update().where(*chosen), rows)


def exclude_from_groups(db: Transaction, kept: Retention, ids: Sequence[int]) -> None:
    for some in _among(kept, ids):
        db.execute(sightings.update().where(some).values(groupable=False, group_id=None))


def assign(db: Transaction, kept: Retention, ids: Sequence[int], subject_id: int) -> None:
    """Give sightings to a subject, which takes them out of their groups."""
    known = {"subject_id": subject_id, "groupable": False, "group_id": None, "embedding": None}
    for some in _among(kept, ids):
        db.execute(sightings.update().where(some).values(known))


def make_unknown(db: Transaction, kept: Retention, ids: Sequence[int]) -> dict[int, int]:
    """Store sightings again with no subject, under the ids that follow `kept.last_id`.

    Gives the new id for each of `ids`, which must exist. Only a face with a new id is grouped,
    because a group that gains a face takes that face's id.
    """
    query = select(*sightings.c["id", *NewSighting._fields])
    stored = {
        id_: NewSighting(*row)
        for some in _among(kept, ids)
        for id_, *row in db.execute(query.where(some))
    }
    pictures = load_crops(db, kept, ids)
    unknown = [
        (stored[id_]._replace(subject_id=None, groupable=not stored[id_].problems), pictures[id_])
        for id_ in ids
    ]
    delete(db, kept, ids)
    add(db, kept, unknown)
    return {old: new for new, old in enumerate(ids, kept.last_id + 1)}


def move(db: Transaction, gallery: GalleryRow, subject_id: int, new_subject_id: int) -> None:
    theirs = sightings.c.gallery_id == gallery.id, sightings.c.subject_id == subject_id
    db.execute(sightings.update().where(*theirs).values(subject_id=new_subject_id))


def delete(db: Transaction, kept: Retention, ids: Sequence[int]) -> int:
    return sum(_delete(db, some) for some in _among(kept, ids))


def delete_of(db: Transaction, kept: Retention, subject_id: int) -> int:
    return _delete(db, of(kept), sightings.c.subject_id == subject_id)


def delete_all(db: Transaction, kept: Retention) -> int:
    return _delete(db, of(kept))


def delete_surplus(db: Transaction, kept: Retention) -> None:
    """All but the `most` that were stored last."""
    _delete(db, of(kept), sightings.c.id <= kept.last_id - kept.most)


def expired(db: Transaction, kept: Retention, size: int | None = None) -> Sequence[int]:
    query = select(sightings.c.id).where(of(kept), sightings.c.time < kept.oldest_time)
    return db.scalars(query.limit(size)).all()


def of(kept: Retention) -> ColumnElement[bool]:
    return sightings.c.gallery_id == kept.gallery_id


def unexpired(kept: Retention) -> ColumnElement[bool]:
    return and_(of(kept), sightings.c.time >= kept.oldest_time)


# Not `IS NULL`, for which SQLite would choose the subjects' index, and then sort its rows by id.
_IS_UNKNOWN = func.coalesce(sightings.c.subject_id, 0) == 0


def _delete(db: Transaction, *conditions: ColumnElement[bool]) -> int:
    """Their crops go with them."""
    return db.execute(sightings.delete().where(*conditions)).rowcount


def _among(kept: Retention, ids: Sequence[int]) -> Iterator[ColumnElement[bool]]:
    return (and_(of(kept), sightings.c.id.in_(some)) for some in chunks(ids))


def _passing(kept: Retention, wanted: Filter) -> Iterator[ColumnElement[bool]]:
    yield of(kept)
    yield sightings.c.time >= max(kept.oldest_time, wanted.since or 0)
    if wanted.until is not None:
        yield sightings.c.time < wanted.until
    if wanted.label:
        yield sightings.c.label == wanted.label
    if wanted.known is not None:
        yield ~_IS_UNKNOWN if wanted.known else sightings.c.subject_id.is_(None)
    if wanted.subject_id is not None:
        yield sightings.c.subject_id == wanted.subject_id

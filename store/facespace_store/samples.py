"""Samples: the stored faces, from which all else can be rebuilt."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, and_, bindparam, select

from facespace import Box
from facespace.errors import NotFoundError
from facespace_store import arrays
from facespace_store.arrays import Array
from facespace_store.galleries import GalleryRow
from facespace_store.schema import features, outputs, samples, subjects
from facespace_store.store import Transaction, chunks


class Content(NamedTuple):
    """A sample's arrays, as `arrays.encode` wrote them."""

    pixels: bytes
    box: bytes | None
    landmarks: bytes | None


class NewSample(NamedTuple):
    id: int
    subject_id: int
    label: str
    digest: bytes  # Equal for exact duplicates.
    content: Content


class StoredSample(NamedTuple):
    id: int
    subject_id: int
    content: Content
    outputs: bytes | None  # As `arrays.encode_named` wrote them.


class SampleListing(NamedTuple):
    id: int
    subject_id: int
    subject: str
    label: str
    create_time: float
    box: Box | None  # In its stored pixels.


def add(db: Transaction, gallery: GalleryRow, new: Iterable[NewSample]) -> None:
    now = time.time()
    rows = [
        {
            "gallery_id": gallery.id,
            "id": sample.id,
            "subject_id": sample.subject_id,
            "digest": sample.digest,
            "label": sample.label,
            "create_time": now,
            **sample.content._asdict(),
        }
        for sample in new
    ]
    db.execute(samples.insert(), rows)


def with_digests(
    db: Transaction, gallery: GalleryRow, subject_ids: Sequence[int], digests: Sequence[bytes]
) -> dict[tuple[int, bytes], int]:
    """The id of each sample of these subjects with one of `digests`, by subject and digest."""
    query = select(samples.c.subject_id, samples.c.digest, samples.c.id).where(
        _of(gallery), samples.c.subject_id.in_(subject_ids), samples.c.digest.in_(digests)
    )
    return {(subject_id, digest): id_ for subject_id, digest, id_ in db.execute(query)}


def ids_of(
    db: Transaction, gallery: GalleryRow, subject_ids: Sequence[int], limit: int | None = None
) -> list[int]:
    query = select(samples.c.id).where(_of(gallery)).limit(limit)
    return sorted(
        sample_id
        for some in chunks(subject_ids)
        for sample_id in db.scalars(query.where(samples.c.subject_id.in_(some)))
    )


def ids_after(db: Transaction, gallery: GalleryRow, after: int, limit: int | None) -> list[int]:
    query = select(samples.c.id).where(_of(gallery), samples.c.id > after)
    return list(db.scalars(query.order_by(samples.c.id).limit(limit)))


def owners(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> dict[int, int]:
    """The subject of each of `ids` that exists."""
    query = select(samples.c.id, samples.c.subject_id).where(_of(gallery))
    return dict(
        row for some in chunks(ids) for row in db.execute(query.where(samples.c.id.in_(some)))
    )


def ids_and_subjects(db: Transaction, gallery: GalleryRow) -> tuple[Array, Array]:
    """Every sample's id, ascending, and its subject's."""
    # Unordered, this reads an index alone, and none of the wide rows.
    query = select(samples.c.id, samples.c.subject_id).where(_of(gallery), samples.c.subject_id > 0)
    batches = db.execute(query.execution_options(yield_per=1024)).partitions()
    columns = [np.array(list(zip(*rows, strict=True))) for rows in batches]
    ids, subject_ids = np.hstack([np.empty((2, 0), np.int64), *columns])
    order = np.argsort(ids)
    return ids[order], subject_ids[order]


def without_features(db: Transaction, gallery: GalleryRow) -> list[int]:
    """The ids, ascending, of the samples that have no features under the active model."""
    row = select(features.c.sample_id).where(
        features.c.gallery_id == gallery.id,
        features.c.version == gallery.model_version,
        features.c.sample_id == samples.c.id,
    )
    return sorted(db.scalars(select(samples.c.id).where(_of(gallery), ~row.exists())))


def load(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> list[StoredSample]:
    """Those of `ids` that exist, in the order given."""
    columns = samples.c["id", "subject_id", *Content._fields]
    query = select(outputs.c.arrays, *columns).select_from(samples.outerjoin(outputs))
    found = {
        id_: StoredSample(id_, subject_id, Content(*content), made)
        for some in chunks(ids)
        for made, id_, subject_id, *content in db.execute(
            query.where(_of(gallery), samples.c.id.in_(some))
        )
    }
    return [found[id_] for id_ in ids if id_ in found]


def load_after(
    db: Transaction, gallery: GalleryRow, after: int, limit: int | None
) -> list[StoredSample]:
    return load(db, gallery, ids_after(db, gallery, after, limit))


def pixels(db: Transaction, gallery: GalleryRow, sample_id: int) -> Array:
    return arrays.decode(load(db, gallery, [sample_id])[0].content.pixels)


def page(
    db: Transaction, gallery: GalleryRow, after: int, size: int, subject_id: int | None = None
) -> list[SampleListing]:
    wanted = [samples.c.id > after]
    if subject_id is not None:
        wanted.append(samples.c.subject_id == subject_id)
    return _listings(db, gallery, and_(*wanted), size)


def listings(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> list[SampleListing]:
    return _listings(db, gallery, samples.c.id.in_(ids), len(ids))


def get(db: Transaction, gallery: GalleryRow, sample_id: int) -> SampleListing:
    if found := listings(db, gallery, [sample_id]):
        return found[0]
    raise NotFoundError(f"There is no sample {sample_id} in {gallery.name!r}. Check the id.")


def move(db: Transaction, gallery: GalleryRow, ids: Sequence[int], new_subject_id: int) -> None:
    for some in chunks(ids):
        moved = samples.update().where(_of(gallery), samples.c.id.in_(some))
        db.execute(moved.values(subject_id=new_subject_id))


def encode_box(box: Box | None) -> bytes | None:
    return None if box is None else arrays.encode(np.array(box, np.int32))


def box_of(encoded: bytes | None) -> Box | None:
    return None if encoded is None else Box(*arrays.decode(encoded).tolist())


def set_geometry(db: Transaction, gallery: GalleryRow, contents: Mapping[int, Content]) -> None:
    """Give samples the box and the landmarks of their `contents`, by id. Their pixels stay."""
    rows = [
        {"sample_id": sample_id, "box": content.box, "landmarks": content.landmarks}
        for sample_id, content in contents.items()
    ]
    db.execute(samples.update().where(_of(gallery), samples.c.id == bindparam("sample_id")), rows)


def set_outputs(
    db: Transaction, gallery: GalleryRow, by_id: Mapping[int, Mapping[str, Array]]
) -> None:
    """Replace what the networks have made of these samples."""
    rows = [
        {"gallery_id": gallery.id, "sample_id": sample_id, "arrays": arrays.encode_named(named)}
        for sample_id, named in by_id.items()
        if named
    ]
    if rows:
        replaced = outputs.c.gallery_id == gallery.id, outputs.c.sample_id.in_(list(by_id))
        db.execute(outputs.delete().where(*replaced))
        db.execute(outputs.insert(), rows)


def delete(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> None:
    for some in chunks(ids):
        db.execute(samples.delete().where(_of(gallery), samples.c.id.in_(some)))


def _listings(
    db: Transaction, gallery: GalleryRow, wanted: ColumnElement[bool], size: int
) -> list[SampleListing]:
    query = select(
        samples.c.id,
        samples.c.subject_id,
        subjects.c.name,
        samples.c.label,
        samples.c.create_time,
        samples.c.box,
    ).select_from(samples.join(subjects))
    query = query.where(_of(gallery), wanted).order_by(samples.c.id).limit(size)
    return [SampleListing._make([*row, box_of(box)]) for *row, box in db.execute(query)]


def _of(gallery: GalleryRow) -> ColumnElement[bool]:
    return samples.c.gallery_id == gallery.id

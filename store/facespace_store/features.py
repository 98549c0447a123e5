"""Gallery features: one float32 vector for each sample, under the model that serves."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, and_, select

from facespace_store.arrays import Array
from facespace_store.galleries import GalleryRow
from facespace_store.schema import features, models
from facespace_store.store import Transaction, batches, chunks

# Sample ids (n,), subject ids (n,) and features (n, width).
FeatureRows = tuple[Array, Array, Array]

_BATCH_BYTES = 4 << 20
_SELECT = select(features.c.sample_id, features.c.subject_id, features.c.vector)


def add(db: Transaction, gallery: GalleryRow, version: int, rows: FeatureRows) -> None:
    sample_ids, subject_ids, vectors = rows
    values = [
        {
            "gallery_id": gallery.id,
            "version": version,
            "sample_id": sample_id,
            "subject_id": subject_id,
            "vector": vector.tobytes(),
        }
        for sample_id, subject_id, vector in zip(
            sample_ids.tolist(), subject_ids.tolist(), np.asarray(vectors, "<f4"), strict=True
        )
    ]
    if values:
        db.execute(features.insert(), values)


def scan(db: Transaction, gallery: GalleryRow, version: int, width: int) -> Iterator[FeatureRows]:
    """Every row, in batches, by ascending sample id."""
    size = min(8192, _BATCH_BYTES // (4 * width) + 1)
    query = _SELECT.where(_of(gallery, version))
    return (_columns(rows, width) for rows in batches(db, query, features.c.sample_id, size))


def load(
    db: Transaction, gallery: GalleryRow, version: int, width: int, ids: Sequence[int]
) -> FeatureRows:
    """The rows of those samples among `ids` that exist."""
    query = _SELECT.where(_of(gallery, version)).order_by(features.c.sample_id)
    found = [
        row
        for some in chunks(ids)
        for row in db.execute(query.where(features.c.sample_id.in_(some)))
    ]
    return _columns(found, width)


def exist(db: Transaction, gallery: GalleryRow, version: int) -> bool:
    return db.execute(_SELECT.where(_of(gallery, version)).limit(1)).first() is not None


def move(db: Transaction, gallery: GalleryRow, ids: Sequence[int], new_subject_id: int) -> None:
    for some in chunks(ids):
        db.execute(
            features.update().where(_of_samples(gallery, some)).values(subject_id=new_subject_id)
        )


def delete(db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> None:
    for some in chunks(ids):
        db.execute(features.delete().where(_of_samples(gallery, some)))


def drop_some(db: Transaction, gallery: GalleryRow, version: int, count: int) -> bool:
    """Delete up to `count` of a model's rows, and say whether any remain."""
    ids = select(features.c.sample_id).where(_of(gallery, version)).order_by(features.c.sample_id)
    first_kept = db.scalar(ids.offset(count).limit(1))
    deletion = features.delete().where(_of(gallery, version))
    db.execute(deletion.where(features.c.sample_id < first_kept) if first_kept else deletion)
    return first_kept is not None


def _columns(rows: Sequence[Sequence[Any]], width: int) -> FeatureRows:
    sample_ids, subject_ids, vectors = (map(itemgetter(column), rows) for column in range(3))
    matrix = np.frombuffer(b"".join(vectors), "<f4").reshape(len(rows), width)
    return np.fromiter(sample_ids, np.int64), np.fromiter(subject_ids, np.int64), matrix


def _of(gallery: GalleryRow, version: int) -> ColumnElement[bool]:
    return and_(features.c.gallery_id == gallery.id, features.c.version == version)


def _of_samples(gallery: GalleryRow, ids: Sequence[int]) -> ColumnElement[bool]:
    # Naming the versions lets the primary key find the rows.
    versions = select(models.c.version).where(models.c.gallery_id == gallery.id)
    return and_(
        features.c.gallery_id == gallery.id,
        features.c.version.in_(versions),
        features.c.sample_id.in_(ids),
    )

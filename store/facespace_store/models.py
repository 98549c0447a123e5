"""Models: a JSON document and named matrices under one checksum."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, and_, select

from facespace import limits
from facespace.errors import CorruptDataError, NotFoundError
from facespace_store import arrays
from facespace_store.arrays import Array
from facespace_store.galleries import GalleryRow
from facespace_store.schema import galleries, matrices, models
from facespace_store.store import Transaction

Document = dict[str, Any]

LARGEST_MATRIX_BYTES = 999_000_000  # Either database holds at most 1 GB in a row.


class ModelState(NamedTuple):
    version: int
    listed: bool  # False while its run prepares it, and again while it is being destroyed.
    tainted: bool  # It was fitted on a sample that has since been deleted.
    create_time: float
    checksum: bytes


def add(
    db: Transaction,
    gallery: GalleryRow,
    version: int,
    parts: tuple[Document, Mapping[str, Array]],
    fitted_ids: Array,
    *,
    tainted: bool,
) -> None:
    """Store a model, unlisted."""
    key = {"gallery_id": gallery.id, "version": version}
    largest = max(array.nbytes for array in parts[1].values())
    limits.check("A matrix of the model", largest, LARGEST_MATRIX_BYTES, "bytes", "Lower the rank.")
    document = json.dumps(parts[0])
    encoded = {name: arrays.encode(array) for name, array in parts[1].items()}
    row = {
        **ModelState(version, False, tainted, time.time(), checksum(document, encoded))._asdict(),
        "document": document,
        "fitted_ids": arrays.encode(fitted_ids),
    }
    db.execute(models.insert(), key | row)
    for name, array in encoded.items():
        db.execute(matrices.insert(), key | {"name": name, "array": array})


def rewrite(db: Transaction, gallery: GalleryRow, version: int, document: Document) -> None:
    """Replace a model's document, and keep its matrices."""
    text, (_, encoded) = json.dumps(document), _verified(db, gallery, version)
    change = models.update().values(document=text, checksum=checksum(text, encoded))
    db.execute(change.where(_is(gallery, version)))


def load(db: Transaction, gallery: GalleryRow, version: int) -> tuple[Document, dict[str, Array]]:
    text, encoded = _verified(db, gallery, version)
    return json.loads(text), {name: arrays.decode(data) for name, data in encoded.items()}


def _verified(db: Transaction, gallery: GalleryRow, version: int) -> tuple[str, dict[str, bytes]]:
    query = select(models.c.document, models.c.checksum).where(_is(gallery, version))
    if (row := db.execute(query).first()) is None:
        raise missing(gallery, version)
    parts = select(matrices.c.name, matrices.c.array).where(
        matrices.c.gallery_id == gallery.id, matrices.c.version == version
    )
    encoded = dict(db.execute(parts).all())
    if checksum(row.document, encoded) != row.checksum:
        raise CorruptDataError(
            f"Model {version} of {gallery.name!r} fails its checksum. "
            "Train the gallery again: its samples are all that is needed."
        )
    return row.document, encoded


def document(db: Transaction, gallery: GalleryRow, version: int) -> Document:
    text = db.execute(select(models.c.document).where(_is(gallery, version))).scalar_one()
    return dict(json.loads(text))


def states(db: Transaction, gallery: GalleryRow) -> dict[int, ModelState]:
    """By version, newest first."""
    query = select(*models.c[ModelState._fields]).where(models.c.gallery_id == gallery.id)
    return {
        row.version: ModelState(*row) for row in db.execute(query.order_by(models.c.version.desc()))
    }


def get(db: Transaction, gallery: GalleryRow, version: int) -> ModelState:
    state = states(db, gallery).get(version)
    if state is None or not state.listed:
        raise missing(gallery, version)
    return state


def active_create_times(db: Transaction) -> dict[int, float]:
    """When each gallery's active model was made, by the gallery's id."""
    query = select(models.c.gallery_id, models.c.create_time).join(galleries)
    return dict(db.execute(query.where(models.c.version == galleries.c.model_version)).all())


def fitted_on(db: Transaction, gallery: GalleryRow, sample_ids: Sequence[int]) -> list[int]:
    """The versions in which any of these samples left a trace."""
    query = select(models.c.version, models.c.fitted_ids).where(models.c.gallery_id == gallery.id)
    return [
        version
        for version, fitted_ids in db.execute(query)
        if np.isin(arrays.decode(fitted_ids), sample_ids).any()
    ]


def galleries_to_prune(db: Transaction) -> list[GalleryRow]:
    """The galleries that hold a tainted or an unlisted model."""
    owners = select(models.c.gallery_id).where(models.c.tainted | ~models.c.listed)
    return [
        GalleryRow(*row) for row in db.execute(galleries.select().where(galleries.c.id.in_(owners)))
    ]


def mark(db: Transaction, gallery: GalleryRow, version: int, **flags: bool) -> None:
    db.execute(models.update().where(_is(gallery, version)).values(flags))


def delete(db: Transaction, gallery: GalleryRow, version: int) -> None:
    """Delete a model with its matrices and features."""
    db.execute(models.delete().where(_is(gallery, version)))


def checksum(document: str, encoded: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256(document.encode())
    for name in sorted(encoded):
        digest.update(name.encode())
        digest.update(encoded[name])
    return digest.digest()


def missing(gallery: GalleryRow, version: int) -> NotFoundError:
    return NotFoundError(
        f"There is no model {version} in {gallery.name!r}: old models are pruned, and those "
        "fitted on a deleted face are destroyed. List the models, or train a new one."
    )


def _is(gallery: GalleryRow, version: int) -> ColumnElement[bool]:
    return and_(models.c.gallery_id == gallery.id, models.c.version == version)

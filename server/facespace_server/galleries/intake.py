"""The transaction of an enrolment: its subjects, samples and features, all or none."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from facespace.errors import AlreadyExistsError, TooLargeError
from facespace_server.galleries import stored, text
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Layout, Networks, Sample, Source
from facespace_store import Transaction, arrays, features, galleries, journal, samples, subjects
from facespace_store.galleries import Gallery
from facespace_store.journal import Author
from facespace_store.samples import Content, NewSample
from facespace_store.subjects import NO_METADATA, Subject
from facespace_subspace import Floats

# A face's subject id, its sample id and whether it was a duplicate; None if it was refused.
Receipt = tuple[int, int, bool] | None


class LayoutChangedError(Exception):
    """The faces were captured for a layout that the gallery turns out not to have."""


class Face(NamedTuple):
    subject: str
    metadata: Mapping[str, str]
    label: str
    sample: Sample
    content: Content
    digest: bytes

    @classmethod
    def of(cls, subject: str, metadata: Mapping[str, str], source: Source, sample: Sample) -> Self:
        content = stored.content_of(sample)
        digest = hashlib.sha256(content.pixels if sample.box is None else _as_sent(source))
        return cls(subject, metadata, source.label, sample, content, digest.digest()[:16])


def _as_sent(photo: Source) -> bytes:
    """What makes two photos duplicates. Their crops would differ under another detector."""
    data = photo.data if isinstance(photo.data, bytes) else arrays.encode(photo.data)
    return f"{tuple(photo.box or ())}".encode() + data


class Batch(NamedTuple):
    """Faces with all the slow work done, so that the transaction is short."""

    layout: Layout
    faces: Sequence[Face]
    features: Floats | None
    model: tuple[int, int] | None  # The gallery id and version that the features belong to.


def prepare(snapshot: Snapshot | None, layout: Layout, faces: Sequence[Face]) -> Batch:
    if not (snapshot and (recogniser := snapshot.recogniser)):
        return Batch(layout, faces, None, None)
    vectors = recogniser.model.features([face.sample for face in faces], recogniser.networks)
    return Batch(layout, faces, vectors, (snapshot.gallery.id, snapshot.version))


def store(
    networks: Networks,
    author: Author,
    name: str,
    batch: Batch,
    db: Transaction,
    *,
    single: bool,
    new: bool,
) -> list[Receipt]:
    gallery = _gallery(db, name, batch.layout)
    before = subjects.named(db, gallery, list({face.subject for face in batch.faces}))
    if new and before:
        raise AlreadyExistsError(
            f"{min(before)!r} is already enrolled. Use another name for another person, "
            "or leave `new` out to add these images."
        )
    after = dict(before)
    digests = [face.digest for face in batch.faces if face.subject in before]
    held = samples.with_digests(db, gallery, [subject.id for subject in before.values()], digests)
    added: dict[int, NewSample] = {}
    receipts: list[Receipt] = []
    for position, face in enumerate(batch.faces):
        next_id = gallery.last_subject_id + len(after) - len(before) + 1
        subject = after.get(face.subject) or Subject(next_id, face.subject, NO_METADATA)
        try:
            metadata = text.metadata(face.metadata, over=subject.metadata)
        except TooLargeError:
            if single:
                raise
            receipts.append(None)
            continue
        after[face.subject] = subject._replace(metadata=metadata)
        key = subject.id, face.digest
        if not (duplicate := key in held):
            held[key] = gallery.last_sample_id + len(added) + 1
            added[position] = NewSample(
                held[key], subject.id, face.label, face.digest, face.content
            )
        receipts.append((subject.id, held[key], duplicate))

    changed = [subject for key, subject in after.items() if before.get(key) != subject]
    subjects.add(db, gallery, (subject for subject in changed if subject.name not in before))
    for subject in changed:
        if subject.name in before:
            subjects.update(db, gallery, subject)
    if added:
        samples.add(db, gallery, added.values())
        _store_features(db, gallery, networks, batch, added)
    if touched := {s.id for s in changed} | {sample.subject_id for sample in added.values()}:
        newcomers = len(after) - len(before)
        galleries.revise(
            db,
            gallery,
            touched,
            [sample.id for sample in added.values()],
            subjects=gallery.subjects + newcomers,
            samples=gallery.samples + len(added),
            last_subject_id=gallery.last_subject_id + newcomers,
            last_sample_id=gallery.last_sample_id + len(added),
        )
        journal.record(db, author, "enroll", gallery.id, "subject", touched)
    return receipts


def _gallery(db: Transaction, name: str, layout: Layout) -> Gallery:
    framing, shape = layout.framing.value, list(layout.shape)
    gallery = galleries.find(db, name) or galleries.create(db, name, framing, shape)
    if gallery.framing not in (None, framing) or list(gallery.shape) not in ([], shape):
        raise LayoutChangedError
    if stored.layout_of(gallery) is None:
        return galleries.revise(db, gallery, framing=framing, shape=shape)
    return gallery


def _store_features(
    db: Transaction,
    gallery: Gallery,
    networks: Networks,
    batch: Batch,
    added: Mapping[int, NewSample],
) -> None:
    if not (version := gallery.model_version):
        return
    vectors = batch.features
    if vectors is None or batch.model != (gallery.id, version):  # A new model has just gone live.
        model = stored.load_model(db, gallery, version)
        vectors = model.features([face.sample for face in batch.faces], networks)
    sample_ids, subject_ids = np.array([(s.id, s.subject_id) for s in added.values()]).T
    features.add(db, gallery, version, (sample_ids, subject_ids, vectors[list(added)]))

"""The transaction of an enrolment: its subjects, samples and features, all or none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from facespace import Quality
from facespace.errors import AlreadyExistsError, TooLargeError
from facespace_server.galleries import stored, text
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Box, Capture, FaceSample, Layout, Networks, Source
from facespace_server.imaging.samples import sample_digest
from facespace_server.recognition.index import Rows
from facespace_server.recognition.model import TrainedModel
from facespace_store import Transaction, arrays, features, galleries, journal, samples, subjects
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.samples import Content, NewSample
from facespace_store.subjects import NO_METADATA, SubjectRow

TOO_MUCH_METADATA = TooLargeError(
    "With what the subject has already, this metadata is over the limit. Replace it instead."
)


class Receipt(NamedTuple):
    """Where a face was stored."""

    subject_id: int
    sample_id: int
    duplicate: bool


class LayoutChangedError(Exception):
    """The faces were captured for a layout that the gallery turns out not to have."""


class NewFace(NamedTuple):
    subject: str
    metadata: Mapping[str, str]
    label: str
    sample: FaceSample
    box: Box | None  # In the picture that was sent.
    quality: Quality | None
    content: Content
    digest: bytes

    @classmethod
    def of(
        cls,
        subject: str,
        metadata: Mapping[str, str],
        source: Source,
        found: Capture,
        quality: Quality | None,
    ) -> Self:
        sample = found.sample
        content = stored.content_of(sample)
        digest = sample_digest(source, sample, arrays.encode)
        return cls(
            subject, metadata, source.label, sample, found.box, quality, content, digest[:16]
        )


class PreparedBatch(NamedTuple):
    """Faces with all the slow work done, so that the transaction is short."""

    layout: Layout
    faces: Sequence[NewFace]
    rows: Rows | None  # Of the faces that the model searches. Their ids are positions in `faces`.
    model: tuple[int, int] | None  # The gallery id and version that the rows belong to.


def prepare(snapshot: Snapshot | None, layout: Layout, faces: Sequence[NewFace]) -> PreparedBatch:
    if not (snapshot and (recogniser := snapshot.recogniser)):
        return PreparedBatch(layout, faces, None, None)
    rows = describe(recogniser.model, recogniser.networks, faces)
    return PreparedBatch(layout, faces, rows, (snapshot.gallery.id, snapshot.version))


def describe(model: TrainedModel, networks: Networks, faces: Sequence[NewFace]) -> Rows:
    positions = np.arange(len(faces))
    return model.rows(positions, positions, [face.sample for face in faces], networks)


def with_ids(rows: Rows, ids: Mapping[int, tuple[int, int]]) -> Rows:
    """The rows whose positions are in `ids`, under the sample and subject ids that it gives."""
    rows = rows.take(np.isin(rows.sample_ids, list(ids)))
    pairs = np.array([ids[position] for position in rows.sample_ids.tolist()], np.int64)
    sample_ids, subject_ids = pairs.reshape(-1, 2).T
    return Rows(sample_ids, subject_ids, rows.features)


def write(
    author: Author,
    name: str,
    batch: PreparedBatch,
    names: NameLookup,
    networks: Networks,
    atomic: bool,
    new: bool,
    db: Transaction,
) -> list[Receipt | None]:
    """Store a batch. `new` refuses a name that is enrolled.

    A face that brings its subject too much metadata gets no receipt, or fails an `atomic` batch.
    """
    gallery = _gallery(db, name, batch.layout)
    known = names.find(db, gallery, {face.subject for face in batch.faces})
    before = {subject.name: subject for subject in known.values()}
    if new and before:
        raise AlreadyExistsError(
            f"{min(before)!r} is already enrolled. Use another name for another person, "
            "or leave `new` out to add these images."
        )
    after = dict(before)
    digests = [face.digest for face in batch.faces if face.subject in known]
    held = samples.with_digests(db, gallery, [subject.id for subject in before.values()], digests)
    added: dict[int, NewSample] = {}
    receipts: list[Receipt | None] = []
    for position, face in enumerate(batch.faces):
        next_id = gallery.last_subject_id + len(after) - len(before) + 1
        person = known[face.subject].name if face.subject in known else text.trimmed(face.subject)
        subject = after.get(person) or SubjectRow(next_id, person, NO_METADATA)
        try:
            metadata = text.metadata(face.metadata, over=subject.metadata)
        except TooLargeError:
            if atomic:
                raise
            receipts.append(None)
            continue
        after[person] = subject._replace(metadata=metadata)
        key = subject.id, face.digest
        if not (duplicate := key in held):
            held[key] = gallery.last_sample_id + len(added) + 1
            added[position] = NewSample(
                held[key], subject.id, face.label, face.digest, face.content
            )
        receipts.append(Receipt(subject.id, held[key], duplicate))

    changed = [subject for key, subject in after.items() if before.get(key) != subject]
    subjects.add(db, gallery, (subject for subject in changed if subject.name not in before))
    for subject in changed:
        if subject.name in before:
            subjects.update(db, gallery, subject)
    if added:
        samples.add(db, gallery, added.values())
        outputs = {new.id: batch.faces[place].sample.outputs for place, new in added.items()}
        samples.set_outputs(db, gallery, outputs)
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


def _gallery(db: Transaction, name: str, layout: Layout) -> GalleryRow:
    framing, shape = layout.framing.value, list(layout.shape)
    gallery = galleries.find(db, name) or galleries.create(db, name, framing, shape)
    if gallery.framing not in (None, framing) or list(gallery.shape) not in ([], shape):
        raise LayoutChangedError
    if stored.layout_of(gallery) is None:
        return galleries.revise(db, gallery, framing=framing, shape=shape)
    return gallery


def _store_features(
    db: Transaction,
    gallery: GalleryRow,
    networks: Networks,
    batch: PreparedBatch,
    added: Mapping[int, NewSample],
) -> None:
    if not (version := gallery.model_version):
        return
    rows = batch.rows
    if rows is None or batch.model != (gallery.id, version):  # A new model has just gone live.
        rows = describe(stored.load_model(db, gallery, version), networks, batch.faces)
    ids = {position: (sample.id, sample.subject_id) for position, sample in added.items()}
    features.add(db, gallery, version, with_ids(rows, ids))

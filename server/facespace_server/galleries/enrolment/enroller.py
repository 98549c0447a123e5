"""From images to stored samples, which are searchable when the call returns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from facespace import EnrolledSample, Enrollment, EnrollmentWarning
from facespace.errors import (
    AlreadyExistsError,
    FacespaceError,
    InvalidInputError,
    NotFoundError,
    PoorQualityError,
)
from facespace_server.galleries import batches, text
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.enrolment import transaction, warnings
from facespace_server.galleries.enrolment.transaction import NewFace, Receipt
from facespace_server.galleries.enrolment.warnings import EnrolmentChecker
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import (
    Framing,
    Layout,
    Networks,
    Source,
    capture,
    decode,
    infer_layout,
)
from facespace_server.imaging.quality import assess
from facespace_server.recognition.descriptors.faces import Embedding
from facespace_store import Store, galleries, subjects
from facespace_store.journal import Author


@dataclass(frozen=True)
class NewImage:
    """One image to enrol."""

    subject: str
    source: Source
    metadata: Mapping[str, str]

    def __post_init__(self) -> None:
        text.label(self.source.label)
        text.metadata(self.metadata)
        object.__setattr__(self, "subject", text.name(self.subject, "subject"))


class StoredImage(NamedTuple):
    subject_id: int
    sample: EnrolledSample
    warnings: list[EnrollmentWarning]


@dataclass(frozen=True)
class BatchEnrolment:
    results: Sequence[StoredImage | FacespaceError]  # One for each image.
    framing: Framing | None = None
    warnings: list[EnrollmentWarning] = field(default_factory=list)  # About the whole gallery.


@dataclass(frozen=True)
class Enroller:
    """The warnings of a caller who is not `trusted` name nobody but the subject being enrolled."""

    store: Store
    networks: Networks
    cache: SnapshotCache
    names: NameLookup
    checker: EnrolmentChecker

    def enroll_subject(
        self,
        author: Author,
        name: str,
        images: Sequence[NewImage],
        framing: Framing | None,
        *,
        trusted: bool,
        new: bool,
    ) -> Enrollment:
        """Enrol images of one subject, all or nothing. `new` refuses a name that is enrolled."""
        done = self._enroll(author, name, images, framing, trusted=trusted, atomic=True, new=new)
        results = batches.all_or_raise(done.results)
        return Enrollment(
            self.stored_name(name, results[0].subject_id) or text.trimmed(images[0].subject),
            tuple(result.sample for result in results),
            (*(warning for result in results for warning in result.warnings), *done.warnings),
            done.framing,
        )

    def enroll_batch(
        self,
        author: Author,
        name: str,
        images: Sequence[NewImage | FacespaceError],
        framing: Framing | None,
        *,
        trusted: bool,
    ) -> BatchEnrolment:
        """Enrol images of any subjects in one commit. A bad one fails alone."""
        try:
            return self._enroll(author, name, images, framing, trusted=trusted)
        except InvalidInputError:
            # A batch of nothing but junk shows no layout, and yet is no reason to end the stream.
            errors: list[FacespaceError] = []
            for image in images:
                if (error := _unreadable(image)) is None:
                    raise
                errors.append(error)
            return BatchEnrolment(errors)

    def _enroll(
        self,
        author: Author,
        name: str,
        images: Sequence[NewImage | FacespaceError],
        framing: Framing | None,
        *,
        trusted: bool,
        atomic: bool = False,
        new: bool = False,
    ) -> BatchEnrolment:
        before = None
        with suppress(NotFoundError):
            before = self.cache.current(name)
        first = not (before and before.gallery.samples)
        if first:
            self.networks.refresh()
        layout = self._layout(before, [each.source for each in batches.successes(images)], framing)
        captured = batches.attempt_each(partial(self.capture, before, layout), images, layout)
        faces = batches.all_or_raise(captured) if atomic else batches.successes(captured)
        if not faces:
            return BatchEnrolment(batches.among_errors([], captured), layout.framing)

        batch = transaction.prepare(before, layout, faces)
        write = partial(
            transaction.write, author, name, batch, self.names, self.networks, atomic, new
        )
        try:
            receipts = _receipts(self.cache.write(name, author, write), len(faces))
        except transaction.LayoutChangedError:
            self.cache.refresh(name)  # Another first enrolment, or a conversion, came first.
            return self._enroll(
                author, name, images, framing, trusted=trusted, atomic=atomic, new=new
            )

        of_faces = self.checker.warnings(name, before, batch, receipts, trusted=trusted)
        return BatchEnrolment(
            batches.among_errors(map(_result, faces, receipts, of_faces, strict=True), captured),
            layout.framing,
            warnings.on_first_enrolment(layout, self.networks) if first else [],
        )

    def _layout(
        self, snapshot: Snapshot | None, sources: Sequence[Source], framing: Framing | None
    ) -> Layout:
        """The gallery's layout, inferred from these images if need be."""
        shape = None
        if snapshot:
            gallery = snapshot.gallery
            if framing and gallery.framing and framing != gallery.framing:
                raise _other_framing(gallery.name, gallery.framing, framing)
            if snapshot.layout:
                return snapshot.layout
            framing = Framing(gallery.framing) if gallery.framing else framing
            shape = tuple(gallery.shape) or None
        return infer_layout(sources, framing, shape, self.networks)

    def capture(self, before: Snapshot | None, layout: Layout, image: NewImage) -> NewFace:
        is_photo = layout.framing is Framing.PHOTO
        model = before.recogniser.model if before and before.recogniser else None
        # Cropped faces are judged by the network only if the gallery's model is the network's.
        embedded = is_photo or bool(model and model.network)
        found = capture(image.source, layout, self.networks, enrolling=True)
        [quality] = assess([found.sample], layout, self.networks, embedded=embedded)
        # A cropped gallery keeps a poor picture, since the classic methods use every sample.
        if is_photo and quality and not quality.usable:
            raise PoorQualityError(warnings.too_poor(image.source.name, quality))
        # Worked out now, while each photo has a core, and stored with the sample.
        if model:
            model.precompute([found.sample], self.networks)
        elif is_photo and self.networks.embedder:
            Embedding.choose(layout, self.networks)([found.sample], self.networks)
        return NewFace.of(image.subject, image.metadata, image.source, found, quality)

    def stored_name(self, name: str, subject_id: int) -> str | None:
        """None if the subject has been deleted since."""
        with self.store.read() as db:
            gallery = galleries.find(db, name)
            return subjects.names(db, gallery, [subject_id]).get(subject_id) if gallery else None


def _receipts(replies: Sequence[Receipt | None], faces: int) -> list[Receipt | None]:
    """The replies of a repeated request come from the journal, as lists."""
    if len(replies) != faces:
        raise AlreadyExistsError(
            "This request was carried out before, when the gallery accepted other images of it. "
            "Send it with a new request id."
        )
    return [Receipt(*reply) if reply else None for reply in replies]


def _result(
    face: NewFace, receipt: Receipt | None, warnings: list[EnrollmentWarning]
) -> StoredImage | FacespaceError:
    if receipt is None:
        return transaction.TOO_MUCH_METADATA
    sample = EnrolledSample(receipt.sample_id, receipt.duplicate, face.box, face.quality)
    return StoredImage(receipt.subject_id, sample, warnings)


def _other_framing(name: str, held: str, asked: Framing) -> InvalidInputError:
    remedy = "use another gallery"
    if (held, asked) == (Framing.CROPPED, Framing.PHOTO):
        remedy = "make it a photo gallery with `facespace galleries convert` or `convert()`"
    return InvalidInputError(
        f"The framing of {name!r} is {held}, not {asked}. Leave the framing out, or {remedy}."
    )


def _unreadable(image: NewImage | FacespaceError) -> FacespaceError | None:
    if isinstance(image, FacespaceError):
        return image
    try:
        if not isinstance(image.source.data, np.ndarray):
            decode(image.source.data)
    except InvalidInputError as error:
        return error.with_traceback(None)
    return None

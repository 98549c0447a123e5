"""From images to stored samples, searchable when the call returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facespace import Quality
from facespace.errors import (
    FacespaceError,
    InvalidInputError,
    NotFoundError,
    PoorQualityError,
)
from facespace_server.galleries import advice, intake, text
from facespace_server.galleries.advice import Doubt
from facespace_server.galleries.capturing import capture_each
from facespace_server.galleries.intake import Face, Receipt, Terms
from facespace_server.galleries.live import Live
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import (
    Box,
    Capture,
    Framing,
    Layout,
    Source,
    capture,
    decode,
    infer_layout,
)
from facespace_server.imaging.quality import assess
from facespace_store import galleries, subjects
from facespace_store.journal import Author


class Entry(NamedTuple):
    """One image to enrol. Make it with `entry`."""

    subject: str
    source: Source
    metadata: Mapping[str, str]


class Enrolled(NamedTuple):
    subject_id: int
    sample_id: int
    duplicate: bool
    box: Box | None
    quality: Quality | None
    doubts: list[Doubt]


class Enrolment(NamedTuple):
    results: list[Enrolled | FacespaceError]  # One for each entry.
    doubts: list[Doubt]  # About the gallery, not about one entry.
    framing: Framing | None


class SubjectEnrolment(NamedTuple):
    subject: str  # As it is stored.
    samples: list[Enrolled]
    doubts: list[Doubt]
    framing: Framing | None


def entry(subject: str, source: Source, metadata: Mapping[str, str]) -> Entry:
    text.label(source.label)
    text.metadata(metadata)
    return Entry(text.name(subject, "subject"), source, metadata)


def enroll_subject(
    live: Live,
    author: Author,
    name: str,
    entries: Sequence[Entry],
    framing: Framing | None,
    *,
    new: bool,
) -> SubjectEnrolment:
    """Enrol images of one subject, all or nothing. `new` refuses a name that is enrolled."""
    done = _enroll(live, author, name, entries, framing, Terms(all_or_nothing=True, new=new))
    samples = [result for result in done.results if isinstance(result, Enrolled)]
    doubts = [doubt for sample in samples for doubt in sample.doubts] + done.doubts
    stored_as = _stored_name(live, name, samples[0].subject_id) or text.trimmed(entries[0].subject)
    return SubjectEnrolment(stored_as, samples, doubts, done.framing)


def enroll_batch(
    live: Live,
    author: Author,
    name: str,
    entries: Sequence[Entry | FacespaceError],
    framing: Framing | None,
) -> Enrolment:
    """Enrol images of any subjects in one commit. A bad one fails alone."""
    try:
        return _enroll(live, author, name, entries, framing, Terms())
    except InvalidInputError:
        # A batch of nothing but junk settles no layout, and yet is no reason to end the stream.
        reasons: list[Enrolled | FacespaceError] = []
        for given in entries:
            if (reason := _unreadable(given)) is None:
                raise
            reasons.append(reason)
        return Enrolment(reasons, [], None)


def _enroll(
    live: Live,
    author: Author,
    name: str,
    entries: Sequence[Entry | FacespaceError],
    framing: Framing | None,
    terms: Terms,
) -> Enrolment:
    before = _existing(live, name)
    first = not (before and before.gallery.samples)
    if first:
        live.networks.refresh()
    layout = _layout(live, before, [e.source for e in entries if isinstance(e, Entry)], framing)
    captured = _capture(live, before, layout, entries)
    faces = [face for face in captured if isinstance(face, Face)]
    refusals = [error for error in captured if isinstance(error, FacespaceError)]
    if refusals and terms.all_or_nothing:
        raise refusals[0]
    if not faces:
        return Enrolment(list(refusals), [], layout.framing)

    batch = intake.prepare(before, layout, faces)
    try:
        receipts = intake.commit(live, author, name, batch, terms)
    except intake.LayoutChangedError:
        live.refresh(name)  # Another first enrolment, or a conversion, got in ahead of this one.
        return _enroll(live, author, name, entries, framing, terms)

    doubts = advice.review(live, name, before, batch, receipts)
    results = map(_result, faces, receipts, doubts)
    return Enrolment(
        [next(results) if isinstance(each, Face) else each for each in captured],
        advice.on_first_enrolment(layout, live.networks) if first else [],
        layout.framing,
    )


def _capture(
    live: Live, before: Snapshot | None, layout: Layout, entries: Sequence[Entry | FacespaceError]
) -> list[Face | FacespaceError]:
    """Each entry's face with its quality, or why it is refused."""
    # Cropped faces are judged by the network only if the gallery's model is the network's.
    model = before.recogniser.model if before and before.recogniser else None
    embedded = layout.framing is Framing.PHOTO or bool(model and model.network)

    def take(source: Source) -> tuple[Capture, Quality | None]:
        found = capture(source, layout, live.networks, enrolling=True)
        [quality] = assess([found.sample], layout, live.networks, embedded=embedded)
        return found, quality

    def judge(
        given: Entry | FacespaceError, found: Capture, quality: Quality | None
    ) -> Face | FacespaceError:
        assert isinstance(given, Entry)
        # A cropped gallery keeps a poor picture, since the classic methods want it.
        if quality and not quality.usable and layout.framing is Framing.PHOTO:
            return PoorQualityError(advice.too_poor(given.source.name, quality))
        return Face.of(given.subject, given.metadata, given.source, found, quality)

    sources = [e.source if isinstance(e, Entry) else e for e in entries]
    return [
        taken if isinstance(taken, FacespaceError) else judge(given, *taken)
        for given, taken in zip(entries, capture_each(take, sources, layout), strict=True)
    ]


def _result(face: Face, receipt: Receipt | None, doubts: list[Doubt]) -> Enrolled | FacespaceError:
    if receipt is None:
        return intake.TOO_MUCH_METADATA
    return Enrolled(*receipt, face.box, face.quality, doubts)


def _stored_name(live: Live, name: str, subject_id: int) -> str | None:
    """None if the subject has been deleted since."""
    with live.store.read() as db:
        gallery = galleries.find(db, name)
        return subjects.names(db, gallery, [subject_id]).get(subject_id) if gallery else None


def _existing(live: Live, name: str) -> Snapshot | None:
    try:
        return live.current(name)
    except NotFoundError:
        return None


def _layout(
    live: Live, snapshot: Snapshot | None, sources: Sequence[Source], framing: Framing | None
) -> Layout:
    """The gallery's layout, settled by these images if need be."""
    shape = None
    if snapshot:
        gallery = snapshot.gallery
        if framing and gallery.framing and framing != gallery.framing:
            remedy = "use another gallery"
            if (gallery.framing, framing) == (Framing.CROPPED, Framing.PHOTO):
                remedy = "make it a photo gallery with `facespace galleries convert` or `convert()`"
            raise InvalidInputError(
                f"The framing of {gallery.name!r} is {gallery.framing}, not {framing}. "
                f"Leave the framing out, or {remedy}."
            )
        if snapshot.layout:
            return snapshot.layout
        framing = Framing(gallery.framing) if gallery.framing else framing
        shape = tuple(gallery.shape) or None
    return infer_layout(sources, framing, shape, live.networks)


def _unreadable(given: Entry | FacespaceError) -> FacespaceError | None:
    if isinstance(given, FacespaceError):
        return given
    try:
        if not isinstance(given.source.data, np.ndarray):
            decode(given.source.data)
    except InvalidInputError as error:
        return error.with_traceback(None)
    return None

"""Doubts about an enrolment, in words."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from facespace_server.galleries.intake import Batch, Receipt
from facespace_server.galleries.live import Live
from facespace_server.galleries.snapshot import Snapshot, SubjectGoneError
from facespace_server.imaging import Framing, Layout, Networks, Source


class Doubt(NamedTuple):
    kind: str
    message: str  # Names nobody but the subject being enrolled.
    other: str = ""  # The subject that the face matches.
    named_message: str = ""  # The message with that name in it, for those who may know it.


def prepare(
    live: Live, snapshot: Snapshot, batch: Batch
) -> Callable[[Sequence[Receipt]], list[Doubt]] | None:
    """Capture the gallery as it is before one subject's enrolment, to judge that by afterwards."""
    before = live.adviser(snapshot)
    if (recogniser := before.recogniser) is None:
        return None
    features = batch.features
    if features is None:
        features = recogniser.model.features([face.sample for face in batch.faces], live.networks)

    def advise(receipts: Sequence[Receipt]) -> list[Doubt]:
        assert receipts[0] is not None
        subject_id = receipts[0][0]
        known = subject_id <= before.gallery.last_subject_id
        doubts = []
        for advice in recogniser.advise(subject_id if known else None, features):
            face = batch.faces[advice.position]
            image = Source(b"", face.label or f"Image {advice.position + 1}").name
            with suppress(SubjectGoneError):
                other, _ = before.roster.person(advice.subject_id)
                doubts.append(_doubt(advice.kind, image, face.subject, other))
        return doubts

    return advise


def on_first_enrolment(layout: Layout, networks: Networks) -> list[Doubt]:
    if layout.framing is not Framing.PHOTO or networks.embedder:
        return []
    message = (
        "The server has no embedding network, so strangers are refused but most unposed photos of "
        "enrolled people will be too. Run `facespace networks pull` there, then `facespace train`."
    )
    return [Doubt("no_network", message)]


def _doubt(kind: str, image: str, subject: str, other: str) -> Doubt:
    if kind == "far_from_own":
        return Doubt(
            kind,
            f"{image} is unlike the other faces of {subject!r}. If it shows another person with "
            "that name, delete the sample and enrol it under a name of its own.",
        )
    remedy = "If they are one person, merge them; if the name is wrong, delete the sample."
    return Doubt(
        kind,
        f"{image} matches someone who is already enrolled. {remedy}",
        other,
        f"{image} matches {other!r}, who is already enrolled. {remedy}",
    )

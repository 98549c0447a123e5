"""Doubts about an enrolment, in words."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from facespace import Quality
from facespace_server.galleries import comparison, intake, judging
from facespace_server.galleries.comparison import Oddity
from facespace_server.galleries.intake import Batch, Face, Receipt
from facespace_server.galleries.live import Live
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Framing, Layout, Networks, Source
from facespace_server.imaging.quality import assess
from facespace_store import galleries, samples
from facespace_store.galleries import GalleryRow


class Doubt(NamedTuple):
    kind: str
    message: str  # Names nobody but the subject being enrolled.
    sample_id: int = 0  # 0 for a doubt about the gallery.
    other: str = ""  # The subject that the face matches.
    named_message: str = ""  # The message with that name in it, for those who may know it.


def review(
    live: Live, name: str, before: Snapshot | None, batch: Batch, receipts: Sequence[Receipt | None]
) -> list[list[Doubt]]:
    """The doubts about each face of a batch that has just been stored."""
    doubts: list[list[Doubt]] = [[] for _ in batch.faces]
    usable: dict[int, Receipt] = {}  # By position in the batch.
    for position, (face, receipt) in enumerate(zip(batch.faces, receipts, strict=True)):
        if receipt and face.quality and not face.quality.usable:
            message = too_poor(_image(face, receipt), face.quality)
            message += " It was stored all the same, for the classic methods."
            doubts[position].append(Doubt("poor_quality", message, receipt.sample_id))
        elif receipt:
            usable[position] = receipt
    with live.store.glance() as db:
        gallery = galleries.find(db, name)
    if not (usable and gallery):
        return doubts

    oddities = _confirmed(
        live, gallery, batch.layout, _compare(live, gallery, before, batch, usable)
    )
    about = defaultdict(list)
    for oddity, other in dict.fromkeys(oddities):
        about[oddity.sample_id].append((oddity, other))
    for position, receipt in usable.items():
        face = batch.faces[position]
        doubts[position] += [
            _doubt(oddity, face, receipt, other) for oddity, other in about[receipt.sample_id]
        ]
    return doubts


def too_poor(image: str, quality: Quality) -> str:
    problems = ", ".join(quality.problems)
    return f"{image} is too poor to tell people apart ({problems}). {quality.advice}"


def on_first_enrolment(layout: Layout, networks: Networks) -> list[Doubt]:
    if layout.framing is not Framing.PHOTO or networks.embedder:
        return []
    message = (
        "The server has no embedding network, so strangers are refused but most unposed photos of "
        "enrolled people will be too. Run `facespace networks pull` there, then `facespace train`."
    )
    return [Doubt("no_network", message)]


def _compare(
    live: Live,
    gallery: GalleryRow,
    before: Snapshot | None,
    batch: Batch,
    usable: dict[int, Receipt],
) -> list[Oddity]:
    """Compare the usable faces under the gallery's model, or else under one that needs no fit."""
    ids = {position: (each.sample_id, each.subject_id) for position, each in usable.items()}
    if before and before.recogniser and batch.rows is not None:
        model, index = before.recogniser.model, before.recogniser.index
        new = intake.with_ids(batch.rows, ids)
    elif untrained := live.untrained.of(gallery, batch.layout):
        model = untrained.model
        new = intake.with_ids(intake.describe(model, live.networks, batch.faces), ids)
        index = untrained.index_with(new)
    else:
        return []
    return comparison.compare(model, index, new, gallery.subjects)


def _confirmed(
    live: Live, gallery: GalleryRow, layout: Layout, oddities: Sequence[Oddity]
) -> list[tuple[Oddity, str]]:
    """Those whose nearest sample is still there and is usable, each with that sample's subject.

    A classic method's index holds poor samples too, and their distances mean nothing.
    """
    if not oddities:
        return []
    nearest = sorted({each.nearest_id for each in oddities})
    judge = partial(assess, layout=layout, networks=live.networks)
    poor = judging.poor_among(live, gallery, judge, nearest)
    with live.store.read() as db:
        listed = samples.listings(db, gallery, nearest)
    owners = {sample.id: sample.subject for sample in listed if sample.id not in poor}
    return [(each, owners[each.nearest_id]) for each in oddities if each.nearest_id in owners]


def _doubt(oddity: Oddity, face: Face, receipt: Receipt, nearest: str) -> Doubt:
    image = _image(face, receipt)
    if oddity.kind == "far_from_own":
        return Doubt(
            oddity.kind,
            f"{image} is unlike the other faces of {nearest!r}. If it shows another person with "
            "that name, delete the sample and enrol it under a name of its own.",
            receipt.sample_id,
        )
    remedy = "If they are one person, merge them; if the name is wrong, delete the sample."
    return Doubt(
        oddity.kind,
        f"{image} matches someone who is already enrolled. {remedy}",
        receipt.sample_id,
        nearest,
        f"{image} matches {nearest!r}, who is already enrolled. {remedy}",
    )


def _image(face: Face, receipt: Receipt) -> str:
    """What a message calls the face."""
    return Source(b"", face.label or f"Sample {receipt.sample_id}").name

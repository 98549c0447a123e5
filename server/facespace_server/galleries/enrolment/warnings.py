"""Warnings about an enrolment: a poor picture, or a face that looks wrongly named."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from facespace import EnrollmentWarning, Quality
from facespace.errors import NotFoundError
from facespace_server.galleries import stored
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.enrolment import transaction
from facespace_server.galleries.enrolment.transaction import NewFace, PreparedBatch, Receipt
from facespace_server.galleries.enrolment.untrained import MOST_SAMPLES, UntrainedIndex
from facespace_server.galleries.snapshot import Lineage, Snapshot
from facespace_server.imaging import Framing, Layout, Networks, Source
from facespace_server.imaging.quality import assess, is_usable
from facespace_server.recognition.enrolment_check import SuspectFace, find_suspects
from facespace_server.recognition.training import untrained_model
from facespace_store import Store, samples
from facespace_store.galleries import GalleryRow


def too_poor(image: str, quality: Quality) -> str:
    problems = ", ".join(quality.problems)
    return f"{image} is too poor to tell people apart ({problems}). {quality.advice}"


def on_first_enrolment(layout: Layout, networks: Networks) -> list[EnrollmentWarning]:
    if layout.framing is not Framing.PHOTO or networks.embedder:
        return []
    message = (
        "The server has no embedding network, so strangers are refused but most unposed photos of "
        "enrolled people will be too. Run `facespace networks pull` there, then `facespace train`."
    )
    return [EnrollmentWarning("no_network", message, None)]


class EnrolmentChecker:
    def __init__(self, store: Store, networks: Networks, cache: SnapshotCache) -> None:
        self._store = store
        self._networks = networks
        self._cache = cache
        # An entry goes when its gallery is trained, converted or deleted.
        self._untrained: WeakKeyDictionary[Lineage, UntrainedIndex] = WeakKeyDictionary()

    def warnings(
        self,
        name: str,
        before: Snapshot | None,
        batch: PreparedBatch,
        receipts: Sequence[Receipt | None],
        *,
        trusted: bool,
    ) -> list[list[EnrollmentWarning]]:
        """The warnings about each face of a batch that has just been stored."""
        usable = {
            position: receipt
            for position, (face, receipt) in enumerate(zip(batch.faces, receipts, strict=True))
            if receipt and is_usable(face.quality)
        }
        suspects = defaultdict(list)
        for suspect, nearest in self._suspects(name, before, batch, usable):
            suspects[suspect.sample_id].append((suspect, nearest))

        def about(face: NewFace, receipt: Receipt | None) -> list[EnrollmentWarning]:
            if receipt is None:
                return []
            if face.quality and not face.quality.usable:
                message = too_poor(_image_name(face, receipt.sample_id), face.quality)
                message += " It was stored all the same, for the classic methods."
                return [EnrollmentWarning("poor_quality", message, None, receipt.sample_id)]
            return [_warning(face, *found, trusted) for found in suspects[receipt.sample_id]]

        return list(map(about, batch.faces, receipts, strict=True))

    def forget_erased(self, snapshot: Snapshot) -> None:
        if index := self._untrained.get(snapshot.lineage):
            index.forget_erased()

    def _suspects(
        self, name: str, before: Snapshot | None, batch: PreparedBatch, usable: dict[int, Receipt]
    ) -> list[tuple[SuspectFace, str]]:
        """Compare the usable faces under the gallery's model, or one that needs no fit."""
        try:
            after = self._cache.current(name)
        except NotFoundError:
            return []
        ids = {position: (each.sample_id, each.subject_id) for position, each in usable.items()}
        if before and before.recogniser and batch.rows is not None:
            model, index = before.recogniser.model, before.recogniser.index
            new = transaction.with_ids(batch.rows, ids)
        elif usable and (untrained := self._untrained_index(after, batch.layout)):
            model = untrained.model
            rows = transaction.describe(model, self._networks, batch.faces)
            new = transaction.with_ids(rows, ids)
            index = untrained.index_with(new)
        else:
            return []
        suspects = find_suspects(model, index, new, after.gallery.subjects)
        return self._confirmed(after.gallery, batch.layout, suspects) if suspects else []

    def _untrained_index(self, snapshot: Snapshot, layout: Layout) -> UntrainedIndex | None:
        """None for tensors, and for a gallery that is too large or has just been trained."""
        if snapshot.recogniser or snapshot.gallery.samples > MOST_SAMPLES:
            self._untrained.pop(snapshot.lineage, None)
            return None
        held = self._untrained.get(snapshot.lineage)
        if held is None or held.networks_changed:
            if (model := untrained_model(layout, self._networks)) is None:
                return None
            held = UntrainedIndex(self._store, self._networks, snapshot.gallery, model)
            self._untrained[snapshot.lineage] = held
        return held

    def _confirmed(
        self, gallery: GalleryRow, layout: Layout, suspects: Sequence[SuspectFace]
    ) -> list[tuple[SuspectFace, str]]:
        """Those whose nearest sample is still there and is usable, each with that sample's subject.

        A classic method's index holds poor samples too, and their distances mean nothing.
        """
        nearest = sorted({each.nearest_id for each in suspects})
        judge = partial(assess, layout=layout, networks=self._networks)
        poor = stored.poor_among(self._store, gallery, nearest, judge)
        with self._store.read() as db:
            listed = samples.listings(db, gallery, nearest)
        owners = {sample.id: sample.subject for sample in listed if sample.id not in poor}
        distinct = dict.fromkeys(suspects)
        return [(each, owners[each.nearest_id]) for each in distinct if each.nearest_id in owners]


def _warning(face: NewFace, suspect: SuspectFace, nearest: str, trusted: bool) -> EnrollmentWarning:
    image, other = _image_name(face, suspect.sample_id), None
    if suspect.kind == "far_from_own":
        message = (
            f"{image} is unlike the other faces of {nearest!r}. If it shows another person with "
            "that name, delete the sample and enrol it under a name of its own."
        )
    else:
        other = nearest if trusted else None
        who = f"{other!r}," if other else "someone"
        message = (
            f"{image} matches {who} who is already enrolled. "
            "If they are one person, merge them; if the name is wrong, delete the sample."
        )
    other_id = suspect.nearest_id if other else None
    return EnrollmentWarning(suspect.kind, message, other, suspect.sample_id, other_id)


def _image_name(face: NewFace, sample_id: int) -> str:
    """What a message calls the face."""
    return Source(b"", face.label or f"Sample {sample_id}").name

"""Giving a group a name: a few of its faces are enrolled, and all its sightings get the subject."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from facespace import NamedGroup
from facespace.errors import AlreadyExistsError, InvalidInputError, PoorQualityError
from facespace_server.galleries import text
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.enrolment import Enroller, NewImage, transaction
from facespace_server.galleries.enrolment.transaction import NewFace, PreparedBatch, Receipt
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.sightings import faces
from facespace_server.galleries.sightings.groups import members_of
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Networks, Source
from facespace_server.imaging.crops import is_large_enough_to_enrol
from facespace_server.recognition.grouping import selection
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec
from facespace_store import Store, Transaction, galleries, groups, journal, retention, sightings
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author

_MOST_ENROLLED = 5
# Enrolment judges each face again, and may refuse some.
_MOST_TRIED = 20
# Of a large group, the choice is among so many of the best.
_MOST_CONSIDERED = 500


class _ChangedError(Exception):
    """What the faces were chosen from has changed since."""


class _Choice(NamedTuple):
    sighting_ids: list[int]
    batch: PreparedBatch | None  # None if no face can be enrolled.


@dataclass(frozen=True)
class Namer:
    store: Store
    networks: Networks
    cache: SnapshotCache
    names: NameLookup
    enroller: Enroller

    def name_group(
        self, author: Author, name: str, group_id: int, subject: str, *, new: bool
    ) -> NamedGroup:
        """All or nothing. `new` refuses a name that is enrolled."""
        subject = text.name(subject, "subject")
        before = self.cache.current(name)
        chosen_ids, batch = self._choose(before, group_id, subject)
        receipts: list[Receipt | None] = []  # They stay empty if the request is a repeat.

        def change(db: Transaction) -> tuple[int, list[int], int]:
            gallery = galleries.get(db, name)
            kept = retention.get(db, gallery)
            ids = [member.id for member in members_of(db, kept, group_id)]
            if gallery.id != before.gallery.id or not set(chosen_ids) <= set(ids):
                raise _ChangedError
            if batch:
                receipts[:] = transaction.write(
                    author, name, batch, self.names, self.networks, atomic=True, new=new, db=db
                )
            if (owner := self.names.find(db, gallery, [subject]).get(subject)) is None:
                raise PoorQualityError(
                    f"No face of group {group_id} is large and clear enough to enrol. "
                    f"Enrol a photo of {subject!r} first, and then name the group."
                )
            if new and not batch:
                raise AlreadyExistsError(f"{owner.name!r} is already enrolled. Use another name.")
            sightings.assign(db, kept, ids, owner.id)
            journal.record(db, author, "name_group", gallery.id, "subject", [owner.id])
            return owner.id, [each.sample_id for each in receipts if each], len(ids)

        try:
            subject_id, sample_ids, count = self.cache.write(name, author, change)
        except _ChangedError, transaction.LayoutChangedError:
            self.cache.refresh(name)
            return self.name_group(author, name, group_id, subject, new=new)
        warnings = []
        if batch and receipts:
            warnings = self.enroller.checker.warnings(name, before, batch, receipts, trusted=True)
        return NamedGroup(
            self.enroller.stored_name(name, subject_id) or text.trimmed(subject),
            tuple(dict.fromkeys(sample_ids)),
            count,
            tuple(warning for of_one_face in warnings for warning in of_one_face),
        )

    def _choose(self, snapshot: Snapshot, group_id: int, subject: str) -> _Choice:
        chosen: dict[int, NewFace] = {}
        if (codec := faces.codec_for(snapshot.gallery, self.networks)) is None:
            return _Choice([], None)
        layout = codec.descriptor.layout
        for id_, source in self._best_first(snapshot.gallery, group_id, codec):
            with suppress(InvalidInputError):
                chosen[id_] = self.enroller.capture(snapshot, layout, NewImage(subject, source, {}))
            if len(chosen) == _MOST_ENROLLED:
                break
        if not chosen:
            return _Choice([], None)
        return _Choice(list(chosen), transaction.prepare(snapshot, layout, list(chosen.values())))

    def _best_first(
        self, gallery: GalleryRow, group_id: int, codec: EmbeddingCodec
    ) -> list[tuple[int, Source]]:
        """Sightings' ids and pictures. A missing group is no error yet: this may be a repeat."""
        with self.store.read() as db:
            kept = retention.get(db, gallery)
            members = sorted(groups.members(db, kept, group_id), key=lambda each: -each.score)
            stored = sightings.faces(db, kept, [member.id for member in members])
            large = [
                (id_, embedding) for id_, box, embedding in stored if is_large_enough_to_enrol(box)
            ]
            if not (rows := large[:_MOST_CONSIDERED]):
                return []
            embedded = faces.decode_embeddings(db, kept, rows, codec)
            order = selection.best_and_most_varied(embedded, codec.strangers(), _MOST_TRIED)
            ids = [rows[place][0] for place in order]
            samples = faces.load(db, kept, ids, codec.descriptor.layout)
            listed = sightings.listings(db, kept, ids, with_crops=False)
        return [
            (each.id, Source(samples[each.id].pixels, each.label, samples[each.id].box))
            for each in listed
        ]

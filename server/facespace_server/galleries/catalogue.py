"""Making and listing galleries, and listing and correcting their subjects and samples."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from facespace.errors import AlreadyExistsError, InvalidInputError
from facespace_server.galleries import erasure, text
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.sightings import Recorder
from facespace_server.galleries.subject_filter import SubjectFilter
from facespace_server.imaging import Framing, check_layout
from facespace_server.imaging.samples import Array
from facespace_store import (
    Store,
    Transaction,
    features,
    galleries,
    journal,
    retention,
    runs,
    samples,
    sightings,
    subjects,
)
from facespace_store.galleries import GalleryRow
from facespace_store.journal import AuditRow, Author
from facespace_store.samples import SampleListing
from facespace_store.subjects import NO_METADATA, SubjectListing, SubjectRow


class Page(NamedTuple):
    """Up to `size` items of a listing, which follow the one with the id `after`."""

    after: int
    size: int


class GalleryListing(NamedTuple):
    row: GalleryRow
    erasure_pending: bool
    run_id: int  # 0 if no run is under way.
    sighting_days: float
    sighting_limit: int
    sightings: int
    dropped_sightings: int


@dataclass(frozen=True)
class Catalogue:
    store: Store
    cache: SnapshotCache
    names: NameLookup
    recorder: Recorder

    def create_gallery(
        self, author: Author, name: str, framing: Framing | None, shape: tuple[int, ...]
    ) -> GalleryListing:
        if layout := check_layout(framing, shape or None):
            shape = layout.shape

        def change(db: Transaction) -> None:
            if galleries.find(db, name):
                raise AlreadyExistsError(
                    f"There is already a gallery {name!r}. Use it, or another name."
                )
            gallery = galleries.create(db, name, framing.value if framing else None, shape)
            journal.record(db, author, "create_gallery", gallery.id)

        self.cache.write(name, author, change)
        return self.gallery(name)

    def gallery(self, name: str) -> GalleryListing:
        self.recorder.catch_up()
        with self.store.read() as db:
            return self._gallery_listing(db, galleries.get(db, name))

    def list_galleries(self, page: Page, only: Collection[str]) -> list[GalleryListing]:
        """If `only` has any names, no other gallery is listed."""
        self.recorder.catch_up()
        with self.store.read() as db:
            return [self._gallery_listing(db, row) for row in galleries.page(db, *page, only=only)]

    def list_audit_events(self, name: str, page: Page) -> list[AuditRow]:
        """Newest first, of one gallery or, with no name, of all."""
        with self.store.read() as db:
            return journal.page(db, *page, galleries.get(db, name).id if name else None)

    def subject(self, name: str, subject: str) -> SubjectListing:
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            return subjects.listing(db, gallery, self.names.get(db, gallery, subject).id)

    def list_subjects(self, name: str, page: Page, wanted: SubjectFilter) -> list[SubjectListing]:
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            if wanted.passes_everyone:
                return subjects.page(db, gallery, *page)
            found = wanted.ids_among(subjects.each_after(db, gallery, page.after))
            return subjects.listings(db, gallery, list(islice(found, page.size)))

    def sample(self, name: str, sample_id: int) -> tuple[SampleListing, Array]:
        """A sample and its pixels."""
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            return samples.get(db, gallery, sample_id), samples.pixels(db, gallery, sample_id)

    def list_samples(self, name: str, subject: str, page: Page) -> list[SampleListing]:
        """Of one subject or, with no subject, of all."""
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            owner = self.names.get(db, gallery, subject).id if subject else None
            return samples.page(db, gallery, *page, owner)

    def update_subject(
        self,
        author: Author,
        name: str,
        subject_name: str,
        new_name: str | None,
        metadata: Mapping[str, str] | None,
    ) -> SubjectListing:
        """Rename a subject, or replace its metadata."""
        if new_name is not None:
            new_name = text.name(new_name, "subject")

        def change(db: Transaction) -> int:
            gallery = galleries.get(db, name)
            subject = self.names.get(db, gallery, subject_name)
            if new_name is not None and new_name != subject.name:
                holder = self.names.find(db, gallery, [new_name]).get(new_name, subject)
                if holder.id != subject.id:
                    raise AlreadyExistsError(
                        f"{holder.name!r} is already enrolled. If they are one person, merge them."
                    )
                subject = subject._replace(name=text.trimmed(new_name))
            if metadata is not None:
                subject = subject._replace(metadata=text.metadata(metadata))
            subjects.update(db, gallery, subject)
            galleries.revise(db, gallery, [subject.id])
            journal.record(db, author, "update_subject", gallery.id, "subject", [subject.id])
            return subject.id

        return self._subject_listing(name, self.cache.write(name, author, change))

    def merge_subjects(self, author: Author, name: str, subject: str, into: str) -> SubjectListing:
        """Move all of one subject to another."""

        def change(db: Transaction) -> int:
            gallery = galleries.get(db, name)
            leaving, staying = (self.names.get(db, gallery, each) for each in (subject, into))
            if leaving.id == staying.id:
                raise InvalidInputError(
                    f"{into!r} cannot be merged into itself. Name two subjects."
                )
            metadata = text.metadata(json.loads(staying.metadata), over=leaving.metadata)
            moved = samples.ids_of(db, gallery, [leaving.id])
            samples.move(db, gallery, moved, staying.id)
            features.move(db, gallery, moved, staying.id)
            sightings.move(db, gallery, leaving.id, staying.id)
            subjects.delete(db, gallery, leaving.id)
            subjects.update(db, gallery, staying._replace(metadata=metadata))
            both = [leaving.id, staying.id]
            galleries.revise(db, gallery, both, moved, subjects=gallery.subjects - 1)
            journal.record(db, author, "merge_subjects", gallery.id, "subject", both)
            return staying.id

        return self._subject_listing(name, self.cache.write(name, author, change))

    def move_sample(self, author: Author, name: str, sample_id: int, subject: str) -> SampleListing:
        """Give a sample to another subject, who may be new. A subject left with none is deleted."""
        subject = text.name(subject, "subject")

        def change(db: Transaction) -> None:
            gallery = galleries.get(db, name)
            giver_id = samples.get(db, gallery, sample_id).subject_id
            count, last_id = gallery.subjects, gallery.last_subject_id
            receiver = self.names.find(db, gallery, [subject]).get(subject)
            if receiver is None:
                count, last_id = count + 1, last_id + 1
                receiver = SubjectRow(last_id, text.trimmed(subject), NO_METADATA)
                subjects.add(db, gallery, [receiver])
            if receiver.id == giver_id:
                return
            samples.move(db, gallery, [sample_id], receiver.id)
            features.move(db, gallery, [sample_id], receiver.id)
            if not samples.ids_of(db, gallery, [giver_id], limit=1):
                sightings.move(db, gallery, giver_id, receiver.id)
                subjects.delete(db, gallery, giver_id)
                count -= 1
            both = [giver_id, receiver.id]
            galleries.revise(
                db, gallery, both, [sample_id], subjects=count, last_subject_id=last_id
            )
            journal.record(db, author, "move_sample", gallery.id, "sample", [sample_id])

        self.cache.write(name, author, change)
        with self.store.read() as db:
            return samples.get(db, galleries.get(db, name), sample_id)

    def _subject_listing(self, name: str, subject_id: int) -> SubjectListing:
        with self.store.read() as db:
            return subjects.listing(db, galleries.get(db, name), subject_id)

    def _gallery_listing(self, db: Transaction, row: GalleryRow) -> GalleryListing:
        run, kept = runs.under_way(db, row), retention.get(db, row)
        return GalleryListing(
            row,
            erasure.is_pending(self.store, db, row),
            run.id if run else 0,
            kept.days,
            kept.most,
            sightings.count(db, kept) if kept.days else 0,
            kept.dropped + self.recorder.unsaved_drops(row.name),
        )

"""Deleting people, and reaching their sightings and the models that were made of their faces."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from facespace import Erasure
from facespace.errors import CancelledError
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.enrolment.warnings import EnrolmentChecker
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.sightings.erasure import SightingEraser
from facespace_server.galleries.stored import SampleDeletedError
from facespace_store import (
    Store,
    Transaction,
    features,
    galleries,
    journal,
    models,
    runs,
    samples,
    subjects,
)
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.runs import Cause

_Counts = tuple[int, int]  # The samples and the sightings that were deleted.


@dataclass(frozen=True)
class Eraser:
    store: Store
    cache: SnapshotCache
    names: NameLookup
    checker: EnrolmentChecker
    sightings: SightingEraser

    def delete_subject(self, author: Author, name: str, subject: str) -> Erasure:
        recogniser = self.sightings.prepare(name)

        def change(db: Transaction) -> _Counts:
            gallery = galleries.get(db, name)
            subject_id = self.names.get(db, gallery, subject).id
            journal.record(db, author, "delete_subject", gallery.id, "subject", [subject_id])
            seen = self.sightings.erase_person(db, gallery, subject_id, recogniser)
            return _erase(db, gallery, subject_id, samples.ids_of(db, gallery, [subject_id])), seen

        return self._commit(author, name, change)

    def delete_sample(self, author: Author, name: str, sample_id: int) -> Erasure:
        recogniser = self.sightings.prepare(name)

        def change(db: Transaction) -> _Counts:
            gallery = galleries.get(db, name)
            subject_id = samples.get(db, gallery, sample_id).subject_id
            journal.record(db, author, "delete_sample", gallery.id, "sample", [sample_id])
            seen = 0
            if samples.ids_of(db, gallery, [subject_id], limit=2) == [sample_id]:
                seen = self.sightings.erase_person(db, gallery, subject_id, recogniser)
            return _erase(db, gallery, subject_id, [sample_id]), seen

        return self._commit(author, name, change)

    def delete_all_subjects(self, author: Author, name: str) -> Erasure:
        def change(db: Transaction) -> _Counts:
            gallery = galleries.get(db, name)
            journal.record(db, author, "delete_all_subjects", gallery.id)
            seen = self.sightings.erase_all(db, gallery)
            sample_ids, subject_ids = samples.ids_and_subjects(db, gallery)
            _reset(db, gallery, set(subject_ids.tolist()), sample_ids.tolist())
            subjects.delete_all(db, gallery)
            return len(sample_ids), seen

        return self._commit(author, name, change)

    def delete_gallery(self, author: Author, name: str) -> Erasure:
        def change(db: Transaction) -> _Counts:
            gallery = galleries.get(db, name)
            journal.record(db, author, "delete_gallery", gallery.id)
            seen = self.sightings.erase_all(db, gallery)
            galleries.delete(db, gallery)
            return gallery.samples, seen

        return self._commit(author, name, change)

    def _commit(
        self, author: Author, name: str, change: Callable[[Transaction], _Counts]
    ) -> Erasure:
        counts = self.cache.write(name, author, change, erase=True)
        # A reply that an earlier release stored is the number of samples alone.
        deleted, seen = (counts, 0) if isinstance(counts, int) else counts
        if snapshot := self.cache.held(name):
            self.checker.forget_erased(snapshot)
        with self.store.read() as db:
            return Erasure(deleted, is_pending(self.store, db, galleries.find(db, name)), seen)


def is_pending(store: Store, db: Transaction, gallery: GalleryRow | None) -> bool:
    """Whether anything deleted still has a trace in a model or in the files."""
    states = models.states(db, gallery).values() if gallery else ()
    return any(state.tainted for state in states) or not store.scrubbed


def untrain_if_tainted(db: Transaction, name: str) -> None:
    """Give up a model that cannot be refitted: erasing it matters more than serving it."""
    gallery = galleries.get(db, name)
    state = models.states(db, gallery).get(gallery.model_version)
    if state and state.tainted:
        models.mark(db, gallery, state.version, listed=False)
        galleries.revise(db, gallery, model_version=0, pinned=False)


def _erase(db: Transaction, gallery: GalleryRow, subject_id: int, ids: Sequence[int]) -> int:
    features.delete(db, gallery, ids)
    samples.delete(db, gallery, ids)
    counts = {"subjects": gallery.subjects, "samples": gallery.samples - len(ids)}
    if not samples.ids_of(db, gallery, [subject_id], limit=1):
        subjects.delete(db, gallery, subject_id)
        counts["subjects"] -= 1
    if not counts["samples"]:
        _reset(db, gallery, [subject_id], ids)
        return len(ids)
    states = models.states(db, gallery)
    run = runs.under_way(db, gallery)
    fitted_on_them = models.fitted_on(db, gallery, ids)
    if run and run.cause == Cause.CALIBRATION and gallery.model_version in fitted_on_them:
        runs.end(db, run, SampleDeletedError())
    for version in fitted_on_them:
        if version == gallery.model_version or not states[version].listed:
            # The one that serves will be refitted; a run drops the one that it is preparing.
            models.mark(db, gallery, version, tainted=True)
        else:
            models.delete(db, gallery, version)
    galleries.revise(db, gallery, [subject_id], ids, **counts)
    return len(ids)


def _reset(
    db: Transaction, gallery: GalleryRow, subject_ids: Collection[int], sample_ids: Collection[int]
) -> None:
    """With its last subjects and samples, a gallery loses its models and its run."""
    for version in models.states(db, gallery):
        models.delete(db, gallery, version)
    if run := runs.under_way(db, gallery):
        runs.end(db, run, CancelledError("Everyone in the gallery was deleted."))
    galleries.revise(
        db, gallery, subject_ids, sample_ids, model_version=0, pinned=False, subjects=0, samples=0
    )

"""A gallery at one revision, in memory: all that an identification reads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facespace_server.galleries import stored
from facespace_server.imaging import Layout, Networks
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recogniser import Recogniser, rows_to_index
from facespace_store import Transaction, features, galleries, models, samples, subjects
from facespace_store.galleries import GalleryRow


class SubjectGoneError(Exception):
    """A search found someone who has been deleted or merged since its snapshot was taken."""


class Roster:
    """Subjects' names and metadata.

    Successive snapshots share one, since copying it would make a write cost more as the gallery
    grows. A reader that misses someone in it asks again of the next snapshot.
    """

    def __init__(self, names: dict[int, str], metadata: dict[int, str]) -> None:
        self._names = names
        self._metadata = metadata

    def person(self, subject_id: int) -> tuple[str, dict[str, str] | None]:
        metadata = self._metadata.get(subject_id)
        if (name := self._names.get(subject_id)) is None:
            raise SubjectGoneError
        return name, json.loads(metadata) if metadata else None

    def reread(self, db: Transaction, gallery: GalleryRow, ids: Sequence[int]) -> None:
        """Bring these subjects up to date, and forget those of them that are gone."""
        for held, read in ((self._metadata, subjects.metadata), (self._names, subjects.names)):
            present = read(db, gallery, ids)
            held.update(present)
            for subject_id in set(ids).difference(present):
                held.pop(subject_id, None)


@dataclass(frozen=True)
class Snapshot:
    gallery: GalleryRow
    roster: Roster
    recogniser: Recogniser | None = None  # None while the gallery is untrained.
    version: int = 0  # Of the recogniser's model, which lags the gallery's while a new one loads.
    state: models.State | None = None  # None if that model is not stored, or no longer.

    @cached_property
    def layout(self) -> Layout | None:
        return stored.layout_of(self.gallery)

    @cached_property
    def outgrown(self) -> bool:
        """Whether the server should retrain by itself, if it is allowed to."""
        gallery = self.gallery
        return (
            self.recogniser is not None
            and self.version == gallery.model_version
            and not gallery.pinned
            and self.recogniser.model.outgrown(gallery.subjects, gallery.samples)
        )

    @property
    def outdated(self) -> bool:
        """Whether the model that serves has a calibration of the first release."""
        serving = self.recogniser if self.version == self.gallery.model_version else None
        return serving is not None and serving.model.calibration.outdated


def load(db: Transaction, gallery: GalleryRow, networks: Networks) -> Snapshot:
    """The gallery under its active model."""
    if version := gallery.model_version:
        return load_under(db, gallery, networks, stored.load_model(db, gallery, version), version)
    return Snapshot(gallery, Roster({}, {}))


def load_under(
    db: Transaction, gallery: GalleryRow, networks: Networks, model: TrainedModel, version: int
) -> Snapshot:
    """The gallery under `model`, whose features are stored under this `version`."""
    batches: Iterable[Rows]
    batches = (Rows(*rows) for rows in features.scan(db, gallery, version, model.width))
    if model.chosen.class_means and (batches := list(batches)):
        batches = [rows_to_index(model, Rows.join(batches))]
    index = Index.build(model.metric, model.width, batches)
    roster = Roster(subjects.names(db, gallery), subjects.metadata(db, gallery))
    recogniser = Recogniser(model, index, gallery.subjects, networks)
    return Snapshot(gallery, roster, recogniser, version, models.states(db, gallery).get(version))


def advance(db: Transaction, old: Snapshot, gallery: GalleryRow) -> Snapshot:
    """`old` under the same model, with every change up to the revision of `gallery`."""
    if old.gallery.revision == gallery.revision:
        return old
    if old.recogniser is None:
        return replace(old, gallery=gallery)
    model, index = old.recogniser.model, old.recogniser.index
    subject_ids, sample_ids = galleries.touched_since(db, gallery, old.gallery.revision)
    if model.chosen.class_means:
        means = (index.rows_of(subject_id).sample_ids.tolist() for subject_id in subject_ids)
        sample_ids = sorted(set(samples.ids_of(db, gallery, subject_ids)).union(*means))
    if sample_ids:
        rows = _rows(db, gallery, old.version, old.recogniser, sample_ids)
        index = index.updated(np.array(sample_ids, np.int64), rows_to_index(model, rows))
    old.roster.reread(db, gallery, subject_ids)
    state = models.states(db, gallery).get(old.version)
    if state and old.state and state.checksum != old.state.checksum:  # It has a new calibration.
        model = stored.load_model(db, gallery, old.version)
    recogniser = replace(old.recogniser, model=model, index=index, subjects=gallery.subjects)
    return replace(old, gallery=gallery, recogniser=recogniser, state=state)


def _rows(
    db: Transaction, gallery: GalleryRow, version: int, recogniser: Recogniser, ids: Sequence[int]
) -> Rows:
    model = recogniser.model
    if version == gallery.model_version:
        return Rows(*features.load(db, gallery, version, model.width, ids))
    # Writers store features under the active model alone.
    return stored.describe(model, recogniser.networks, samples.load(db, gallery, ids))

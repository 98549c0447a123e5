"""A gallery at one revision, in memory: all that an identification reads."""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from facespace_server.galleries import stored
from facespace_server.imaging import Layout, Networks
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recogniser import Recogniser, rows_to_index
from facespace_store import Transaction, features, galleries, models, retention, samples, subjects
from facespace_store.galleries import Changes, GalleryRow, RevisionId

_PAGE = 1024  # Subject ids to a page of a `TextById`.


@dataclass(frozen=True)
class TextById:
    """An immutable map. It is held in pages, so an update copies only those that it touches."""

    pages: Mapping[int, Mapping[int, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, texts: Mapping[int, str]) -> Self:
        """`texts` must be in the order of their ids."""
        ids = np.fromiter(texts, np.int64, len(texts))
        numbers, sizes = np.unique(ids // _PAGE, return_counts=True)
        items = iter(texts.items())
        pages = zip(numbers.tolist(), sizes.tolist(), strict=True)
        return cls({number: dict(islice(items, size)) for number, size in pages})

    def get(self, id_: int, default: str = "") -> str:
        page = self.pages.get(id_ // _PAGE)
        return page.get(id_, default) if page else default

    def some_id(self, seed: int) -> int:
        """An id that depends on `seed`, or 0 if there is none."""
        chance = random.Random(seed)
        pages = [page for page in self.pages.values() if page]
        return chance.choice(list(chance.choice(pages))) if pages else 0

    def updated(self, ids: Sequence[int], texts: Mapping[int, str]) -> Self:
        """With the `texts` of these `ids`, and without those of them that have none."""
        pages = {number: dict(self.pages.get(number, {})) for number in {i // _PAGE for i in ids}}
        for id_ in ids:
            if id_ in texts:
                pages[id_ // _PAGE][id_] = texts[id_]
            else:
                pages[id_ // _PAGE].pop(id_, None)
        return replace(self, pages={**self.pages, **pages})


class Lineage:
    """A token that snapshots share from one load until the next. Caches use it as a weak key."""


@dataclass(frozen=True)
class Snapshot:
    """Nothing in it changes, so any number of threads can read it without a lock."""

    gallery: GalleryRow
    revision_id: RevisionId
    keeps_sightings: bool
    recogniser: Recogniser | None = None  # None while the gallery is untrained.
    version: int = 0  # Of the recogniser's model, which lags the gallery's while a new one loads.
    state: models.ModelState | None = None  # None if that model is not stored, or no longer.
    names: TextById = field(default_factory=TextById)
    metadata: TextById = field(default_factory=TextById)  # As JSON, for those who have any.
    lineage: Lineage = field(default_factory=Lineage)

    @cached_property
    def layout(self) -> Layout | None:
        return stored.layout_of(self.gallery)

    def metadata_of(self, subject_id: int) -> dict[str, str]:
        text = self.metadata.get(subject_id)
        return json.loads(text) if text else {}


def load(db: Transaction, gallery: GalleryRow, networks: Networks) -> Snapshot:
    """The gallery under its active model."""
    if version := gallery.model_version:
        return load_under(db, gallery, networks, stored.load_model(db, gallery, version), version)
    return Snapshot(gallery, galleries.revision_id(db, gallery), _keeps_sightings(db, gallery))


def load_under(
    db: Transaction, gallery: GalleryRow, networks: Networks, model: TrainedModel, version: int
) -> Snapshot:
    """The gallery under `model`, whose features are stored under this `version`."""
    batches: Iterable[Rows]
    batches = (Rows(*rows) for rows in features.scan(db, gallery, version, model.width))
    if model.chosen.class_means and (batches := list(batches)):
        batches = [rows_to_index(model, Rows.join(batches))]
    index = Index.build(model.metric, model.width, batches)
    return Snapshot(
        gallery,
        galleries.revision_id(db, gallery),
        _keeps_sightings(db, gallery),
        Recogniser(model, index, gallery.subjects, networks),
        version,
        models.states(db, gallery).get(version),
        TextById.of(subjects.names(db, gallery)),
        TextById.of(subjects.metadata(db, gallery)),
    )


def advance(db: Transaction, old: Snapshot, gallery: GalleryRow, changes: Changes) -> Snapshot:
    """`old` under the same model, with the `changes` that lead from it to `gallery`."""
    subject_ids, sample_ids, revision_id = changes
    if revision_id == old.revision_id:
        return old
    keeps_sightings = _keeps_sightings(db, gallery)
    new = replace(old, gallery=gallery, revision_id=revision_id, keeps_sightings=keeps_sightings)
    if old.recogniser is None:
        return new
    model, index = old.recogniser.model, old.recogniser.index
    if model.chosen.class_means:
        means = (index.rows_of(subject_id).sample_ids.tolist() for subject_id in subject_ids)
        sample_ids = sorted(set(samples.ids_of(db, gallery, subject_ids)).union(*means))
    if sample_ids:
        rows = _rows(db, gallery, old.version, old.recogniser, sample_ids)
        index = index.updated(np.array(sample_ids, np.int64), rows_to_index(model, rows))
    state = models.states(db, gallery).get(old.version)
    if state and old.state and state.checksum != old.state.checksum:  # It has a new calibration.
        model = stored.load_model(db, gallery, old.version)
    return replace(
        new,
        recogniser=replace(old.recogniser, model=model, index=index, subjects=gallery.subjects),
        state=state,
        names=old.names.updated(subject_ids, subjects.names(db, gallery, subject_ids)),
        metadata=old.metadata.updated(subject_ids, subjects.metadata(db, gallery, subject_ids)),
    )


def _keeps_sightings(db: Transaction, gallery: GalleryRow) -> bool:
    return retention.get(db, gallery).days > 0


def _rows(
    db: Transaction, gallery: GalleryRow, version: int, recogniser: Recogniser, ids: Sequence[int]
) -> Rows:
    model = recogniser.model
    if version == gallery.model_version:
        return Rows(*features.load(db, gallery, version, model.width, ids))
    # Writers store features under the active model alone.
    return stored.describe(model, recogniser.networks, samples.load(db, gallery, ids))

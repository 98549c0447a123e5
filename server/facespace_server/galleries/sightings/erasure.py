"""Finding a person among the sightings, to erase them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from facespace.errors import CorruptDataError, NotReadyError, StorageFullError
from facespace_server.galleries import stored
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.sightings import faces
from facespace_server.galleries.sightings.recorder import Recorder
from facespace_server.imaging import Networks
from facespace_server.recognition.grouping import selection
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec
from facespace_server.recognition.recogniser import Recogniser
from facespace_store import Store, Transaction, galleries, groups, retention, samples, sightings
from facespace_store.galleries import GalleryRow
from facespace_store.retention import Retention
from facespace_store.store import chunks
from facespace_subspace import Floats, Ints

_SAMPLES_AT_ONCE = 128
_SEARCHED_AT_ONCE = 32
_CANDIDATES = 5


@dataclass(frozen=True)
class SightingEraser:
    store: Store
    networks: Networks
    cache: SnapshotCache
    recorder: Recorder

    def prepare(self, name: str) -> Recogniser | None:
        """Do what can be done before the transaction. Gives the `recogniser` for `erase_person`."""
        with self.store.read() as db:
            gallery = galleries.find(db, name)
            if gallery is None or not (kept := retention.get(db, gallery)).days:
                return None
        self.recorder.catch_up()
        # Neither a full disk nor a broken model may stand in the way of an erasure.
        with suppress(StorageFullError):
            if codec := faces.codec_for(gallery, self.networks):
                faces.embed_all(self.store, name, kept, codec)
        with suppress(CorruptDataError):
            return self.cache.current(name).recogniser
        return None

    def erase_person(
        self, db: Transaction, gallery: GalleryRow, subject_id: int, recogniser: Recogniser | None
    ) -> int:
        """Their sightings, and the unknown ones that match their samples. Those must exist."""
        kept = _marked(db, gallery)
        codec = faces.codec_for(gallery, self.networks) if kept.days else None
        if codec is None:
            return 0
        erased = sightings.delete_of(db, kept, subject_id)
        ids, vectors = _unknown_faces(db, kept, codec)
        if not len(ids):
            return erased
        own = np.concatenate([*_own_faces(db, gallery, subject_id, codec)])
        alike, others = selection.by_likeness(own, vectors, codec.strangers(vectors))
        matching = ids[alike].tolist()
        if recogniser:
            with suppress(NotReadyError):  # The model's network is missing.
                matching += _named(db, kept, ids[others].tolist(), recogniser, subject_id)
        return erased + sightings.delete(db, kept, matching)

    def erase_all(self, db: Transaction, gallery: GalleryRow) -> int:
        kept = _marked(db, gallery)
        erased = sightings.delete_all(db, kept)
        groups.prune(db, kept)
        return erased


def _marked(db: Transaction, gallery: GalleryRow) -> Retention:
    """Tell every replica's recorder that the next revision is an erasure."""
    kept = retention.get(db, gallery)
    if kept.days:
        retention.put(db, kept._replace(erasure_revision=gallery.revision + 1))
    return kept


def _unknown_faces(db: Transaction, kept: Retention, codec: EmbeddingCodec) -> tuple[Ints, Floats]:
    """Their ids and vectors."""
    ids: list[int] = []
    vectors = [codec.decode([]).vectors]
    for rows in sightings.unknown_embeddings(db, kept):
        ids += (id_ for id_, _ in rows)
        vectors.append(faces.decode_embeddings(db, kept, rows, codec).vectors)
    return np.array(ids, np.int64), np.concatenate(vectors)


def _own_faces(
    db: Transaction, gallery: GalleryRow, subject_id: int, codec: EmbeddingCodec
) -> Iterator[Floats]:
    for some in chunks(samples.ids_of(db, gallery, [subject_id]), _SAMPLES_AT_ONCE):
        yield codec.vectors([stored.sample_of(each) for each in samples.load(db, gallery, some)])


def _named(
    db: Transaction, kept: Retention, ids: Sequence[int], recogniser: Recogniser, subject_id: int
) -> list[int]:
    """Those that the gallery's own model finds near enough to the subject, however poor they are.

    A trained model may know them where the bare embeddings do not. `ids` has the likeliest first,
    and the search ends with the first few that hold none.
    """
    named: list[int] = []
    for some in chunks(ids, _SEARCHED_AT_ONCE):
        found = faces.load(db, kept, some, recogniser.model.layout)
        decisions = recogniser.identify(list(found.values()), _CANDIDATES)
        matching = [
            id_
            for id_, each in zip(found, decisions, strict=True)
            if any(h.subject_id == subject_id and h.distance <= each.threshold for h in each.hits)
        ]
        if not matching:
            break
        named += matching
    return named

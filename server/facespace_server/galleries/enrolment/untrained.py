"""The features of galleries that have no model yet, kept in memory to check enrolments by."""

import threading

import numpy as np

from facespace_server.galleries import stored
from facespace_server.imaging import Networks
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.model import TrainedModel
from facespace_store import Store, samples
from facespace_store.galleries import GalleryRow
from facespace_store.store import chunks
from facespace_subspace import Floats

# Describing a face costs more than storing it, so a larger untrained gallery is not checked.
MOST_SAMPLES = 5_000
# After a restart, one enrolment waits for at most this many stored samples to be described.
_MOST_CAUGHT_UP = 2_000
_BATCH = 256


class UntrainedIndex:
    """One gallery's samples, under a model that is fitted on nothing."""

    def __init__(
        self, store: Store, networks: Networks, gallery: GalleryRow, model: TrainedModel
    ) -> None:
        self.model = model
        self._store = store
        self._networks = networks
        self._gallery = gallery
        self._features: dict[int, Floats | None] = {}  # By sample id; None for a poor sample.
        self._lock = threading.Lock()
        self._made_with = networks.detector, networks.embedder

    @property
    def networks_changed(self) -> bool:
        return self._made_with != (self._networks.detector, self._networks.embedder)

    def index_with(self, new: Rows) -> Index:
        """An index of the usable samples. `new` ones come with their features, which are kept."""
        with self._lock:
            self._features.update(zip(new.sample_ids.tolist(), new.features.copy(), strict=True))
            owners = self._prune()
            missing = [sample_id for sample_id in owners if sample_id not in self._features]
            for some in chunks(missing[-_MOST_CAUGHT_UP:], _BATCH):
                self._describe(list(some))
            usable = {id_: row for id_ in owners if (row := self._features.get(id_)) is not None}
        rows = Rows(
            np.array(list(usable), np.int64),
            np.array([owners[sample_id] for sample_id in usable], np.int64),
            np.array(list(usable.values()), np.float32).reshape(-1, self.model.width),
        )
        return Index.build(self.model.metric, self.model.width, [rows])

    def forget_erased(self) -> None:
        with self._lock:
            self._prune()

    def _prune(self) -> dict[int, int]:
        """Drop the features of deleted samples. Gives each remaining sample's subject."""
        with self._store.read() as db:
            sample_ids, subject_ids = samples.ids_and_subjects(db, self._gallery)
        owners = dict(zip(sample_ids.tolist(), subject_ids.tolist(), strict=True))
        self._features = {id_: row for id_, row in self._features.items() if id_ in owners}
        return owners

    def _describe(self, ids: list[int]) -> None:
        with self._store.read() as db:
            found = samples.load(db, self._gallery, ids)
        rows = stored.describe(self.model, self._networks, found)
        self._features.update(dict.fromkeys(ids))
        self._features.update(zip(rows.sample_ids.tolist(), rows.features, strict=True))

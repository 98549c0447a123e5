"""What a caller can take out of a model. A model that awaits erasure gives only its description."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from facespace.errors import NotReadyError
from facespace_server.galleries import stored
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import FaceSample, Networks, Source, capture
from facespace_server.recognition.model import ReconstructedFace, TrainedModel
from facespace_server.recognition.serialisation import as_served
from facespace_store import Store, Transaction, galleries, journal, models
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.models import ModelState
from facespace_subspace import Floats


@dataclass(frozen=True)
class ModelExporter:
    """Version 0 stands for the active model."""

    store: Store
    networks: Networks

    def describe(self, name: str, version: int) -> Mapping[str, Any]:
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            return _description(db, gallery, _listed(db, gallery, version))

    def describe_all(self, name: str) -> list[Mapping[str, Any]]:
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            states = models.states(db, gallery).values()
            return [_description(db, gallery, state) for state in states if state.listed]

    def open(self, author: Author, name: str, version: int) -> tuple[GalleryRow, TrainedModel]:
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            state = _listed(db, gallery, version)
            _refuse_tainted(state)
            model = stored.load_model(db, gallery, state.version)
        with self.store.write() as db:
            journal.record(db, author, "read_model", gallery.id, "model", [state.version])
        return gallery, model

    def reconstruct(
        self, author: Author, snapshot: Snapshot, source: Source, rank: tuple[int, ...] | None
    ) -> ReconstructedFace:
        model, sample = self._model_and_face(snapshot, source)
        reconstruction = model.reconstruct(sample, self.networks, rank)
        with self.store.write() as db:
            journal.record(
                db, author, "reconstruct", snapshot.gallery.id, "model", [snapshot.version]
            )
        return reconstruction

    def project(self, snapshot: Snapshot, source: Source) -> Floats:
        model, sample = self._model_and_face(snapshot, source)
        return model.features([sample], self.networks).reshape(model.feature_shape)

    def _model_and_face(
        self, snapshot: Snapshot, source: Source
    ) -> tuple[TrainedModel, FaceSample]:
        if snapshot.recogniser is None:
            raise stored.nobody_enrolled(snapshot.gallery)
        _refuse_tainted(snapshot.state)
        model = snapshot.recogniser.model
        return model, capture(source, model.layout, self.networks, enrolling=False).sample


def _listed(db: Transaction, gallery: GalleryRow, version: int) -> ModelState:
    if not (version or gallery.model_version):
        raise NotReadyError(f"{gallery.name!r} has no model yet. Train it first.")
    return models.get(db, gallery, version or gallery.model_version)


def _description(db: Transaction, gallery: GalleryRow, state: ModelState) -> Mapping[str, Any]:
    return {
        **as_served(models.document(db, gallery, state.version)),
        "version": state.version,
        "active": state.version == gallery.model_version,
        "erasure_pending": state.tainted,
        "create_time": state.create_time,
    }


def _refuse_tainted(state: ModelState | None) -> None:
    if state is None or state.tainted:
        raise NotReadyError(
            "The model was fitted on a face that has since been deleted, and is being refitted. "
            "Try again shortly, or train now."
        )

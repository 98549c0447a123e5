"""What a model reveals of its faces, none of which leaves while one of them awaits erasure."""

from contextlib import nullcontext

from facespace.errors import NotReadyError
from facespace_server.galleries import stored
from facespace_server.galleries.live import Live
from facespace_server.galleries.searching import Searcher
from facespace_server.galleries.worker import child_worker
from facespace_server.imaging import FaceSample, Networks, Source, capture
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.model import ReconstructedFace, TrainedModel
from facespace_store import Transaction, galleries, journal, models, subjects
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_subspace import Floats


def reconstruct(
    live: Live,
    searcher: Searcher,
    author: Author,
    name: str,
    source: Source,
    rank: tuple[int, ...] | None,
) -> tuple[ReconstructedFace, int]:
    """A face's reconstruction, and the version of the model that made it."""
    model, sample, gallery_id, version = _face(live, searcher, name, source)
    reconstruction = model.reconstruct(sample, live.networks, rank)
    with live.store.write() as db:
        journal.record(db, author, "reconstruct", gallery_id, "model", [version])
    return reconstruction, version


def project(live: Live, searcher: Searcher, name: str, source: Source) -> tuple[Floats, int]:
    """A face's features, and the version of the model that made them."""
    model, sample, _, version = _face(live, searcher, name, source)
    return model.features([sample], live.networks).reshape(model.feature_shape), version


def listed_model(db: Transaction, gallery: GalleryRow, version: int) -> models.State:
    """The model of this version, or as 0, the active one."""
    if not (version or gallery.model_version):
        raise NotReadyError(f"{gallery.name!r} has no model yet. Train it first.")
    return models.get(db, gallery, version or gallery.model_version)


def open_model(live: Live, author: Author, name: str, version: int) -> TrainedModel:
    with live.store.read() as db:
        gallery = galleries.get(db, name)
        state = listed_model(db, gallery, version)
        _refuse_tainted(state)
        model = stored.load_model(db, gallery, state.version)
    with live.store.write() as db:
        journal.record(db, author, "read_model", gallery.id, "model", [state.version])
    return model


def render_report(live: Live, author: Author, name: str, version: int) -> str:
    model = open_model(live, author, name, version)
    with live.store.read() as db, child_worker() as worker:
        gallery = galleries.get(db, name)
        corpus = stored.corpus_of(gallery, lambda: nullcontext(db))
        names = subjects.names(db, gallery)
        title = f"{name}, model {version or gallery.model_version}"
        return worker.call(_render, corpus, model, names, live.networks, title)


def _render(
    corpus: Corpus, model: TrainedModel, names: dict[int, str], networks: Networks, title: str
) -> str:
    from facespace_server.report import render  # Only the child pays for matplotlib.

    return render(corpus, model, names, networks, title)


def _face(
    live: Live, searcher: Searcher, name: str, source: Source
) -> tuple[TrainedModel, FaceSample, int, int]:
    snapshot, recogniser = searcher.trained(name)
    _refuse_tainted(snapshot.state)
    model = recogniser.model
    sample = capture(source, model.layout, live.networks, enrolling=False).sample
    return model, sample, snapshot.gallery.id, snapshot.version


def _refuse_tainted(state: models.State | None) -> None:
    if state is None or state.tainted:
        raise NotReadyError(
            "The model was fitted on a face that has since been deleted, and is being refitted. "
            "Try again shortly, or train now."
        )

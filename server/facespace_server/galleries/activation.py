"""One run at work: fitting a model, and the one way for any model to go live."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict

import numpy as np

from facespace.errors import CancelledError, NotReadyError
from facespace_server.galleries import disposal, snapshot, stored
from facespace_server.galleries.live import Live
from facespace_server.galleries.stored import SampleDeletedError
from facespace_server.galleries.worker import Callback, Worker
from facespace_server.imaging import Networks
from facespace_server.recognition.index import Rows
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.serialisation import pack
from facespace_server.recognition.training import train
from facespace_server.recognition.training.recalibration import calibrate_on_index, recalibrate
from facespace_store import Transaction, features, galleries, models, runs, samples
from facespace_store.galleries import GalleryRow
from facespace_store.runs import RunRow
from facespace_store.samples import Stored

Fetch = Callable[[], Sequence[Stored]]

_FITS = 3
_BATCH = 256
_FITTING_SHARE = 0.7


class Job:
    """Every write proves that the run is still this job's, so a cancelled one changes nothing."""

    def __init__(self, live: Live, gallery: GalleryRow, run: RunRow) -> None:
        self.gallery = gallery
        self.run = run  # With its stage and progress kept up to date.
        self.stop = threading.Event()
        self.finished = threading.Event()
        self._live = live
        self._store = live.store
        self._accept_taint = False
        self._described = 0  # The highest sample id that has its features.

    def check(self) -> None:
        if self.stop.is_set():
            raise CancelledError("The run was cancelled.")

    def train(
        self, worker: Worker, recipe: CheckedRecipe, *, lenient: bool, activate: bool
    ) -> None:
        for fits_left in reversed(range(_FITS)):
            # Steady deletions must not keep a model out for ever. So the last fit reads one
            # moment throughout, and goes live even if an erasure will soon replace it.
            self._accept_taint = activate and not fits_left
            try:
                self._clear()
                model = self._fit(worker, recipe, lenient, one_moment=not fits_left)
                if activate:
                    return self._go_live(worker, model)
                with self._write() as (db, gallery):
                    return self._finish(db, gallery)
            except SampleDeletedError:
                continue
        raise NotReadyError(
            f"Samples were deleted during each of {_FITS} fits. Train again when that has stopped."
        )

    def restore(self, worker: Worker, version: int) -> None:
        """Put a stored model back in service."""
        self._clear()
        with self._write() as (db, gallery):
            models.get(db, gallery, version)
            model = stored.load_model(db, gallery, version)
            self._claim(db, version)
        self._live.networks.require(model.detector, model.network)
        self._go_live(worker, model)

    def recalibrate(self, worker: Worker, version: int) -> None:
        """Give the model that serves today's calibration. Its fit, number and pin stay."""
        networks = self._live.networks
        with self._store.read() as db:
            model = stored.load_model(db, self.gallery, version)
        try:
            corpus = stored.corpus_of(self.gallery, self._store.read)
            model = worker.call(recalibrate, model, corpus, networks, Callback(self._report_fit))
            worker.call(_find_poor, model, networks, Callback(self._fetch), Callback(self._drop))
            if serving := self._live.catch_up(self.gallery.name).recogniser:
                model = calibrate_on_index(model, serving.index, serving.subjects, self.check)
            with self._write() as (db, gallery):
                self._claim(db, version)
                models.rewrite(db, gallery, version, pack(model)[0])
                galleries.revise(db, gallery)
                runs.end(db, self.run)
        except SampleDeletedError:
            raise CancelledError("A sample was deleted, so the model will be refitted.") from None
        self._live.refresh(self.gallery.name)

    def _fit(
        self, worker: Worker, recipe: CheckedRecipe, lenient: bool, *, one_moment: bool
    ) -> TrainedModel:
        with self._store.read() if one_moment else nullcontext() as held:
            read = (lambda: nullcontext(held)) if held else self._store.read
            corpus = stored.corpus_of(self.gallery, read)
            networks, progress = self._live.networks, Callback(self._report_fit)
            model = worker.call(train, corpus, recipe, networks, lenient=lenient, progress=progress)
        with self._write() as (db, gallery):
            fitted = model.fitted_ids.tolist()
            unchanged = gallery.revision == self.gallery.revision
            tainted = not unchanged and len(samples.owners(db, gallery, fitted)) < len(set(fitted))
            if tainted and not self._accept_taint:
                raise SampleDeletedError
            version = gallery.last_version + 1
            models.add(db, gallery, version, pack(model), model.fitted_ids, tainted=tainted)
            galleries.revise(db, gallery, last_version=version)
            self._claim(db, version)
        return model

    def _go_live(self, worker: Worker, model: TrainedModel) -> None:
        networks, version = self._live.networks, self.run.model_version
        self._describe(worker, model)
        loaded = self._described
        self._report("loading", 0.99)
        with self._store.read() as db:
            gallery = galleries.get(db, self.gallery.name)
            prepared = snapshot.load_under(db, gallery, networks, model, version)
        assert prepared.recogniser is not None
        checked = calibrate_on_index(model, prepared.recogniser.index, gallery.subjects, self.check)
        self._describe(worker, model)
        with self._live.switching(prepared), self._write() as (db, gallery):
            if checked is not model:
                models.rewrite(db, gallery, version, pack(checked)[0])
            last_few = samples.ids_after(db, gallery, self._described, None)
            rows = stored.describe(model, networks, samples.load(db, gallery, last_few))
            features.add(db, gallery, version, rows)
            # Logged again, because `prepared` may be past their enrolment and yet lack them.
            late = samples.owners(db, gallery, samples.ids_after(db, gallery, loaded, None))
            pinned = gallery.pinned
            if self.run.asked_for:
                pinned = version < max(models.states(db, gallery))
            gallery = galleries.revise(
                db,
                gallery,
                set(late.values()),
                late.keys(),
                model_version=version,
                recipe=asdict(model.recipe),
                pinned=pinned,
            )
            self._finish(db, gallery)

    def _describe(self, worker: Worker, model: TrainedModel) -> None:
        """Store the features of the samples that lack them, until few or none do."""
        networks = self._live.networks
        worker.call(_describe_all, model, networks, Callback(self._fetch), Callback(self._save))

    def _fetch(self) -> list[Stored]:
        """The next samples that this run has not yet been through."""
        with self._store.read() as db:
            ids = samples.ids_after(db, self.gallery, self._described, _BATCH)
            return samples.load(db, self.gallery, ids)

    def _save(self, rows: Rows, last_id: int) -> None:
        ids = rows.sample_ids.tolist()
        with self._write() as (db, gallery):
            # Since they were fetched, some may have been deleted, or moved by a merge.
            owners = samples.owners(db, gallery, ids)
            subject_ids = np.array([owners.get(sample_id, 0) for sample_id in ids], np.int64)
            rows = rows._replace(subject_ids=subject_ids).take(subject_ids > 0)
            features.add(db, gallery, self.run.model_version, rows)
        self._advance("storing features", last_id, gallery)

    def _drop(self, poor_ids: list[int], last_id: int) -> None:
        """Take poor samples out of the search."""
        with self._write() as (db, gallery):
            if owners := samples.owners(db, gallery, poor_ids):
                features.delete(db, gallery, poor_ids)
                galleries.revise(db, gallery, set(owners.values()), owners.keys())
        self._advance("judging samples", last_id, gallery)

    def _advance(self, stage: str, last_id: int, gallery: GalleryRow) -> None:
        self._described = last_id
        share = last_id / gallery.last_sample_id
        self._report(stage, _FITTING_SHARE + (0.99 - _FITTING_SHARE) * share)

    def _report_fit(self, stage: str, share: float) -> None:
        self._report(stage, _FITTING_SHARE * share)

    def _finish(self, db: Transaction, gallery: GalleryRow) -> None:
        models.mark(db, gallery, self.run.model_version, listed=True)
        disposal.condemn_surplus(db, gallery)
        runs.end(db, self.run)

    def _clear(self) -> None:
        """Get rid of whatever an earlier fit or run left half done."""
        self._described = 0
        self.run = self.run._replace(model_version=0)
        with self._write() as (db, self.gallery):
            self._claim(db, 0)
        disposal.sweep(self._store, self.gallery.name)

    def _claim(self, db: Transaction, version: int) -> None:
        """Name the model that this run is preparing, which keeps sweeps away from it."""
        runs.renew(db, self.run, model_version=version)
        self.run = self.run._replace(model_version=version)

    def _report(self, stage: str, progress: float) -> None:
        self.check()
        self.run = self.run._replace(stage=stage, progress=max(progress, self.run.progress))

    @contextmanager
    def _write(self) -> Iterator[tuple[Transaction, GalleryRow]]:
        with self._store.write(self.gallery.name) as db:
            if not runs.renew(db, self.run):
                self.stop.set()
            self.check()
            gallery = galleries.get(db, self.gallery.name)
            if version := self.run.model_version:
                state = models.states(db, gallery).get(version)
                if state is None and self.run.cause == "rollback":
                    raise models.missing(gallery, version)
                if state is None or (state.tainted and not self._accept_taint):
                    raise SampleDeletedError
            yield db, gallery


def _describe_all(
    model: TrainedModel, networks: Networks, fetch: Fetch, save: Callable[[Rows, int], None]
) -> None:
    for batch in _batches(fetch):
        save(stored.describe(model, networks, batch), batch[-1].id)


def _find_poor(
    model: TrainedModel, networks: Networks, fetch: Fetch, drop: Callable[[list[int], int], None]
) -> None:
    for batch in _batches(fetch):
        searched = model.searched([stored.sample_of(each.content) for each in batch], networks)
        drop(np.delete([each.id for each in batch], searched).tolist(), batch[-1].id)


def _batches(fetch: Fetch) -> Iterator[Sequence[Stored]]:
    """Until one is short, so that steady enrolment cannot keep a run going."""
    while batch := fetch():
        yield batch
        if len(batch) < _BATCH:
            return

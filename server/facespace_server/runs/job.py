"""One run at work: all that it writes, and the one way for any model to go live."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from facespace.errors import CancelledError, InvalidInputError, NotReadyError
from facespace_server.galleries import snapshot, stored
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.stored import SampleDeletedError
from facespace_server.imaging import Networks
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.serialisation import pack
from facespace_server.recognition.training.recalibration import calibrate_on_index
from facespace_server.runs import pruning
from facespace_server.runs.plan import Recalibration, Rollback, Training, plan_of
from facespace_server.runs.process import Task, run_in_child
from facespace_server.runs.tasks import Event, FeatureBatch, FitProgress, PoorBatch, Tasks
from facespace_store import Store, Transaction, features, galleries, models, runs, samples
from facespace_store.galleries import GalleryRow
from facespace_store.runs import Cause, RunRow

_FITS = 3
# The progress that a run has made after its fit, and after it has been through every sample.
_FITTED, _DESCRIBED = 0.7, 0.99


class Job:
    """Every write proves that the run is still this job's, so a cancelled one changes nothing."""

    _model: TrainedModel  # The one that it is preparing.

    def __init__(
        self,
        store: Store,
        networks: Networks,
        cache: SnapshotCache,
        gallery: GalleryRow,
        run: RunRow,
        *,
        in_child: bool,
    ) -> None:
        self.gallery = gallery
        self.run = run  # With its stage and progress kept up to date.
        self.in_child = in_child
        self.stop = threading.Event()
        self.finished = threading.Event()
        self._store = store
        self._networks = networks
        self._cache = cache
        self._tasks = Tasks(store, networks, gallery)
        self._accept_tainted = False
        self._last_id = 0  # The highest sample id that this run has been through.

    def execute(self) -> None:
        self._networks.refresh()
        match plan_of(self.run):
            case Rollback(version):
                self._roll_back(version)
            case Recalibration(version):
                self._recalibrate(version)
            case Training() as plan:
                try:
                    self._train(plan)
                except InvalidInputError:
                    if self.run.cause != Cause.FIRST_USE:
                        raise
                    # What is left of the gallery no longer suits its recipe, and a search waits.
                    auto = CheckedRecipe(false_match_rate=plan.recipe.false_match_rate)
                    self._train(replace(plan, recipe=auto))

    def check(self) -> None:
        if self.stop.is_set():
            raise CancelledError("The run was cancelled.")

    def _train(self, plan: Training) -> None:
        fit = partial(self._tasks.fit, plan=plan, lenient=not self.run.asked_for)
        for attempt in range(1, _FITS + 1):
            # Steady deletions must not keep a model out for ever. So the last fit cannot be
            # interrupted, and goes live even if an erasure will soon replace it.
            last = attempt == _FITS
            self._accept_tainted = last and plan.activate
            try:
                self._start_afresh()
                self._compute(partial(fit, one_moment=last))
                if plan.activate:
                    return self._go_live()
                with self._write() as (db, gallery):
                    return self._finish(db, gallery)
            except SampleDeletedError:
                continue
        raise NotReadyError(
            f"Samples were deleted during each of {_FITS} fits. Train again when that has stopped."
        )

    def _roll_back(self, version: int) -> None:
        self._start_afresh()
        with self._write() as (db, gallery):
            models.get(db, gallery, version)
            self._model = stored.load_model(db, gallery, version)
            self._claim(db, version)
        self._networks.require(self._model.detector, self._model.network)
        self._compute(partial(self._tasks.describe, model=self._model))
        self._go_live()

    def _recalibrate(self, version: int) -> None:
        with self._store.read() as db:
            model = stored.load_model(db, self.gallery, version)
        self._compute(partial(self._tasks.recalibrate, model=model))
        model = self._model
        if serving := self._cache.catch_up(self.gallery.name).recogniser:
            model = calibrate_on_index(model, serving.index, serving.subjects, self.check)
        with self._write() as (db, gallery):
            self._claim(db, version)
            models.rewrite(db, gallery, version, pack(model)[0])
            galleries.revise(db, gallery)
            runs.end(db, self.run)
        self._cache.refresh(self.gallery.name)

    def _compute(self, task: Task[Event]) -> None:
        if self.in_child:
            run_in_child(task, self._handle, self.check)
        else:
            task(self._handle)

    def _handle(self, event: Event) -> None:
        match event:
            case FitProgress(stage, share):
                self._report(stage, _FITTED * share)
            case TrainedModel():
                self._model = event
                if self.run.cause != Cause.CALIBRATION:
                    self._store_model(event)
            case FeatureBatch():
                self._store_features(event)
            case PoorBatch(poor_ids, last_id):
                self._drop_features(poor_ids, last_id)

    def _store_model(self, model: TrainedModel) -> None:
        with self._write() as (db, gallery):
            fitted = model.fitted_ids.tolist()
            changed = gallery.revision != self.gallery.revision
            tainted = changed and len(samples.owners(db, gallery, fitted)) < len(set(fitted))
            if tainted and not self._accept_tainted:
                raise SampleDeletedError
            version = gallery.last_version + 1
            models.add(db, gallery, version, pack(model), model.fitted_ids, tainted=tainted)
            galleries.revise(db, gallery, last_version=version)
            self._claim(db, version)

    def _store_features(self, batch: FeatureBatch) -> None:
        rows, outputs, last_id = batch
        ids = rows.sample_ids.tolist()
        with self._write() as (db, gallery):
            # Since they were read, some may have been deleted, or moved by a merge.
            owners = samples.owners(db, gallery, list({*ids, *outputs}))
            samples.set_outputs(db, gallery, {i: outputs[i] for i in outputs.keys() & owners})
            subject_ids = np.array([owners.get(sample_id, 0) for sample_id in ids], np.int64)
            rows = rows._replace(subject_ids=subject_ids).take(subject_ids > 0)
            features.add(db, gallery, self.run.model_version, rows)
        self._advance("storing features", last_id, gallery)

    def _drop_features(self, poor_ids: list[int], last_id: int) -> None:
        with self._write() as (db, gallery):
            if owners := samples.owners(db, gallery, poor_ids):
                features.delete(db, gallery, poor_ids)
                galleries.revise(db, gallery, set(owners.values()), owners.keys())
        self._advance("judging samples", last_id, gallery)

    def _go_live(self) -> None:
        """Load a snapshot under the model, add who has enrolled since, and switch over."""
        model, version, loaded_id = self._model, self.run.model_version, self._last_id
        self._report("loading", _DESCRIBED)
        with self._store.read() as db:
            gallery = galleries.get(db, self.gallery.name)
            prepared = snapshot.load_under(db, gallery, self._networks, model, version)
        assert prepared.recogniser is not None
        checked = calibrate_on_index(model, prepared.recogniser.index, gallery.subjects, self.check)
        self._tasks.describe(self._handle, model, after=self._last_id)
        with self._cache.switching(prepared), self._write() as (db, gallery):
            if checked is not model:
                models.rewrite(db, gallery, version, pack(checked)[0])
            last_few = samples.load_after(db, gallery, self._last_id, None)
            features.add(db, gallery, version, stored.describe(model, self._networks, last_few))
            # Log these samples again, so that `prepared` picks up the features that it lacks.
            late = samples.owners(db, gallery, samples.ids_after(db, gallery, loaded_id, None))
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

    def _finish(self, db: Transaction, gallery: GalleryRow) -> None:
        models.mark(db, gallery, self.run.model_version, listed=True)
        pruning.unlist_old_models(db, gallery)
        runs.end(db, self.run)

    def _start_afresh(self) -> None:
        """Get rid of whatever an earlier fit or run left half done."""
        self._last_id = 0
        self.run = self.run._replace(model_version=0)
        with self._write() as (db, gallery):
            self.gallery = gallery
            self._claim(db, 0)
        pruning.prune(self._store, gallery.name)

    def _claim(self, db: Transaction, version: int) -> None:
        """Name the model that this run is preparing, so that it is not pruned."""
        runs.renew(db, self.run, model_version=version)
        self.run = self.run._replace(model_version=version)

    def _advance(self, stage: str, last_id: int, gallery: GalleryRow) -> None:
        self._last_id = last_id
        self._report(stage, _FITTED + (_DESCRIBED - _FITTED) * last_id / gallery.last_sample_id)

    def _report(self, stage: str, progress: float) -> None:
        self.check()
        self.run = self.run._replace(stage=stage, progress=max(progress, self.run.progress))

    @contextmanager
    def _write(self) -> Iterator[tuple[Transaction, GalleryRow]]:
        writes = self.run.writes + 1
        with self._store.write(self.gallery.name) as db:
            if not runs.renew(db, self.run, writes=writes):
                self.stop.set()
            self.check()
            gallery = galleries.get(db, self.gallery.name)
            if version := self.run.model_version:
                state = models.states(db, gallery).get(version)
                if state is None and self.run.cause == Cause.ROLLBACK:
                    raise models.missing(gallery, version)
                if state is None or (state.tainted and not self._accept_tainted):
                    raise SampleDeletedError
            yield db, gallery
        self.run = self.run._replace(writes=writes)

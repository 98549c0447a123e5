"""Starting runs, watching them, stopping them and taking them over. Each job has a thread."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from facespace import RunState
from facespace.errors import (
    CancelledError,
    FacespaceError,
    NotFoundError,
    NotReadyError,
    UnavailableError,
    error_for,
)
from facespace_server.galleries import erasure, stored
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.imaging import Networks
from facespace_server.logs import log
from facespace_server.runs import pruning
from facespace_server.runs.job import Job
from facespace_server.runs.plan import Plan, Rollback, Training
from facespace_store import Store, Transaction, galleries, journal, models, runs
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.runs import Cause, RunRow

_ATTEMPTS = 3
_CHILDREN = 2
# Starting a process costs about as much as fitting hundreds of samples, but a fit in the server
# competes with searches for the interpreter's lock. So these many are fitted without a process.
_INLINE_WHEN_IDLE, _INLINE_WHEN_SEARCHING = 1_000, 50
_IDLE_AFTER_SECONDS = 2
_AUDIT_ACTIONS = {Cause.ROLLBACK: "rollback", Cause.CALIBRATION: "calibrate"}
_STOPPING = "The server is stopping. Try again."


class RunQueue:
    """A gallery has one run at a time. The database holds the runs, and this server its jobs."""

    def __init__(self, store: Store, networks: Networks, cache: SnapshotCache) -> None:
        self._store = store
        self._networks = networks
        self._cache = cache
        self._jobs: dict[tuple[int, int, float], Job] = {}
        self._starting = threading.Lock()  # Held from a run's commit until its job is listed.
        self._children = threading.Semaphore(_CHILDREN)
        self._last_search = float("-inf")
        self._closed = False

    @property
    def busy(self) -> bool:
        return len(self._jobs) >= _CHILDREN

    def note_search(self) -> None:
        self._last_search = time.monotonic()

    def request(self, author: Author, name: str, plan: Training | Rollback) -> RunRow:
        """Start a run for a caller. It takes the place of one that the server started."""
        started: list[RunRow] = []

        def start() -> int:
            if isinstance(plan, Rollback):
                cause = Cause.ROLLBACK
                resolved: Plan = Rollback(_rollback_target(db, gallery, plan.version))
            else:
                cause, resolved = Cause.REQUESTED, plan
            _make_way(db, gallery)
            started.append(self._add(db, author, gallery, cause, resolved))
            return started[0].id

        with self._starting:
            with self._store.write(name) as db:
                gallery = galleries.get(db, name)
                run_id = journal.once(db, author, start)
            if started:  # Otherwise the request was a repeat.
                self._launch(gallery, started[0])
        return self.get(name, run_id)

    def start_or_join(self, seen: GalleryRow, cause: Cause, plan: Plan) -> RunRow | None:
        """The run under way, or else a new one. None if the model that was `seen` is replaced."""
        with self._starting:
            with self._store.write(seen.name) as db:
                gallery = galleries.find(db, seen.name)
                if gallery is None or _serving(gallery) != _serving(seen):
                    return None
                if run := runs.under_way(db, gallery):
                    return run
                run = self._add(db, Author(), gallery, cause, plan)
            self._launch(gallery, run)
        return run

    def latest(self, name: str) -> list[RunRow]:
        with self._store.read() as db:
            return runs.latest(db, galleries.get(db, name))

    def get(self, name: str, run_id: int, wait: float = 0) -> RunRow:
        """A run, after up to `wait` seconds for it to end."""
        deadline = time.monotonic() + wait
        while True:
            with self._store.read() as db:
                run = runs.get(db, galleries.get(db, name), run_id)
            job = self._job(run)
            left = deadline - time.monotonic()
            if run.state != RunState.RUNNING:
                if job and run.state == RunState.SUCCEEDED:
                    job.finished.wait()  # So that whoever sees the success is served its model.
                return run
            if left <= 0 or self._closed:
                return run._replace(stage=job.run.stage, progress=job.run.progress) if job else run
            if job:
                job.finished.wait(left)
            else:
                time.sleep(min(left, 0.1))

    def wait(self, name: str, run: RunRow) -> None:
        """Wait for a run to end. Raises its error, unless that is for the caller who asked."""
        while run.state == RunState.RUNNING:
            if self._closed:
                raise UnavailableError(_STOPPING)
            try:
                run = self.get(name, run.id, wait=1)
            except NotFoundError:  # The gallery was deleted, and may have been made again.
                return
        if run.state == RunState.FAILED and not run.asked_for:
            raise error_for(run.reason, run.message)

    def cancel(self, author: Author, name: str, run_id: int) -> RunRow:
        """Cancel a run, or as 0, the one under way."""
        with self._store.write(name) as db:
            gallery = galleries.get(db, name)
            run = runs.get(db, gallery, run_id) if run_id else runs.under_way(db, gallery)
            if run is None:
                raise NotReadyError(f"No run is under way in {name!r}.")
            if runs.end(db, run, CancelledError("The run was cancelled.")):
                journal.record(db, author, "cancel_run", gallery.id, "run", [run.id])
        self.renew_leases()
        return self.get(name, run.id)

    def renew_leases(self) -> None:
        """Publish each job's progress, and stop those whose runs have ended."""
        for job in list(self._jobs.values()):
            with self._store.write() as db:
                if not runs.renew(db, job.run, stage=job.run.stage, progress=job.run.progress):
                    job.stop.set()

    def adopt_orphans(self) -> None:
        """Take over the runs of replicas that died. A lone server's are marked as failed."""
        with self._starting:
            with self._store.autocommit_read() as db:
                names = [name for name, run in runs.all_under_way(db) if self._is_orphan(run)]
            for name in names:
                with self._store.write(name) as db:
                    gallery = galleries.get(db, name)
                    run = runs.under_way(db, gallery)
                    if run is None or not self._is_orphan(run):
                        continue
                    if not self._store.shared or run.attempt >= _ATTEMPTS:
                        remedy = "Train again." if run.asked_for else "It retries by itself."
                        message = f"The server stopped during this run. {remedy}"
                        runs.end(db, run, NotReadyError(message))
                        continue
                    runs.renew(db, run, attempt=run.attempt + 1)
                self._launch(gallery, run._replace(attempt=run.attempt + 1))

    def close(self) -> None:
        """Stop every job, and leave its run for the next server to find."""
        with self._starting:
            self._closed = True
        jobs = list(self._jobs.values())
        for job in jobs:
            job.stop.set()
        for job in jobs:
            job.finished.wait()

    def _job(self, run: RunRow) -> Job | None:
        return self._jobs.get(_identity(run))

    def _is_orphan(self, run: RunRow) -> bool:
        leased = self._store.shared and run.lease_time > time.time()
        return not (leased or self._closed or self._job(run))

    def _add(
        self, db: Transaction, author: Author, gallery: GalleryRow, cause: Cause, plan: Plan
    ) -> RunRow:
        if self._closed:
            raise UnavailableError(_STOPPING)
        if not gallery.samples:
            raise stored.nobody_enrolled(gallery)
        run = runs.start(db, gallery, cause, asdict(plan))
        journal.record(db, author, _AUDIT_ACTIONS.get(cause, "train"), gallery.id, "run", [run.id])
        return run

    def _launch(self, gallery: GalleryRow, run: RunRow) -> None:
        for older in list(self._jobs.values()):
            if older.gallery.id == gallery.id:
                older.stop.set()
        idle = time.monotonic() - self._last_search > _IDLE_AFTER_SECONDS
        # A rollback fits nothing, and so takes about a tenth of the time.
        size = gallery.samples // 10 if run.cause == Cause.ROLLBACK else gallery.samples
        in_child = size > (_INLINE_WHEN_IDLE if idle else _INLINE_WHEN_SEARCHING)
        job = Job(self._store, self._networks, self._cache, gallery, run, in_child=in_child)
        self._jobs[_identity(run)] = job
        threading.Thread(target=self._run_to_end, args=(job,), name="run", daemon=True).start()

    def _run_to_end(self, job: Job) -> None:
        name = job.gallery.name
        failure = None
        try:
            self._execute(job)
        except FacespaceError as error:
            failure = error
        except Exception:
            log("run crashed", logging.ERROR, gallery=name, run=job.run.id)
            failure = FacespaceError("Training met a fault in the server. Its log has the details.")
        try:
            # If the database cannot be told, the run is left as an orphan, and is found as one.
            with suppress(FacespaceError):
                if failure:
                    self._record_failure(job, failure)
                if not self._closed:
                    pruning.prune(self._store, name)
        finally:
            outcome = failure.reason if failure else "SUCCEEDED"
            log("run ended", gallery=name, run=job.run.id, cause=job.run.cause, outcome=outcome)
            del self._jobs[_identity(job.run)]
            job.finished.set()

    def _execute(self, job: Job) -> None:
        if not job.in_child:
            return job.execute()
        while not self._children.acquire(timeout=0.1):
            job.check()
        try:
            return job.execute()
        finally:
            self._children.release()

    def _record_failure(self, job: Job, failure: FacespaceError) -> None:
        name = job.gallery.name
        with self._store.write(name) as db:
            if self._closed or isinstance(failure, UnavailableError):
                runs.renew(db, job.run, lease_time=0)  # The run is not at fault: give it up.
            elif runs.end(db, job.run, failure) and job.run.cause == Cause.ERASURE:
                erasure.untrain_if_tainted(db, name)
        self._cache.refresh(name)


def _identity(run: RunRow) -> tuple[int, int, float]:
    """Ids alone are given again by a database that has gone back in time."""
    return run.gallery_id, run.id, run.create_time


def _serving(gallery: GalleryRow) -> tuple[object, ...]:
    return gallery.id, gallery.model_version, gallery.pinned, gallery.recipe


def _make_way(db: Transaction, gallery: GalleryRow) -> None:
    if other := runs.under_way(db, gallery):
        if other.asked_for:
            raise NotReadyError(
                f"Run {other.id} is under way in {gallery.name!r}. Wait for it or cancel it."
            )
        runs.end(db, other, CancelledError("A requested run took its place."))


def _rollback_target(db: Transaction, gallery: GalleryRow, version: int) -> int:
    if not version:
        listed = [v for v, state in models.states(db, gallery).items() if state.listed]
        version = max((v for v in listed if v < gallery.model_version), default=0)
    if not version:
        raise NotReadyError(
            f"{gallery.name!r} has no earlier model to go back to: those fitted on a deleted face "
            "are destroyed. Train a new one."
        )
    if version == gallery.model_version:
        raise NotReadyError(f"Model {version} already serves {gallery.name!r}.")
    return models.get(db, gallery, version).version

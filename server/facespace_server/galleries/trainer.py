"""Runs from start to end: asking for one, watching it, stopping it, and outliving its server."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any

from facespace import RunState
from facespace.errors import (
    CancelledError,
    FacespaceError,
    InvalidInputError,
    NotReadyError,
    UnavailableError,
    error_for,
)
from facespace_server.galleries import disposal, erasure, stored
from facespace_server.galleries.activation import Job
from facespace_server.galleries.live import Live
from facespace_server.galleries.worker import Worker, child_worker
from facespace_server.logs import log
from facespace_server.recognition.recipe import Recipe
from facespace_store import Transaction, galleries, journal, models, runs
from facespace_store.galleries import Gallery
from facespace_store.journal import Author
from facespace_store.runs import Run

_ATTEMPTS = 3
_CHILDREN = 2
# Starting a process costs about as much as fitting hundreds of samples, but a fit in the server
# competes with searches for the interpreter's lock.
_INLINE_WHEN_IDLE = 1_000
_INLINE_WHEN_BUSY = 50
_BUSY_SECONDS = 2


class Trainer:
    def __init__(self, live: Live) -> None:
        self.last_search = float("-inf")  # By time.monotonic.
        self._live = live
        self._store = live.store
        self._jobs: dict[tuple[int, int], Job] = {}
        self._starting = threading.Lock()  # Held from a run's commit until its job is listed.
        self._children = threading.Semaphore(_CHILDREN)
        self._closed = False

    @property
    def busy(self) -> bool:
        return len(self._jobs) >= _CHILDREN

    def train(self, author: Author, name: str, recipe: Recipe, *, activate: bool) -> Run:
        plan = {"recipe": asdict(recipe), "activate": activate}
        return self._start(author, name, "requested", plan)

    def activate(self, author: Author, name: str, version: int) -> Run:
        """Roll back to `version`, or as 0, to the model before the active one."""
        return self._start(author, name, "rollback", {"version": version})

    def refit(self, name: str, cause: str, seen_version: int) -> Run | None:
        """Train with the gallery's own recipe, or join the run under way.

        Gives None if `seen_version`, the model that called for it, no longer serves.
        """
        with self._starting:
            with self._store.write(name) as db:
                gallery = galleries.get(db, name)
                if gallery.model_version != seen_version or (gallery.pinned and cause == "growth"):
                    return None
                if run := runs.under_way(db, gallery):
                    return run
                plan = {"recipe": gallery.recipe, "activate": True}
                run = self._begin(db, Author(), gallery, cause, plan)
            self._launch(gallery, run)
        return run

    def get(self, name: str, run_id: int, wait: float = 0) -> Run:
        """A run, after up to `wait` seconds for it to end."""
        deadline = time.monotonic() + wait
        while True:
            with self._store.read() as db:
                run = runs.get(db, galleries.get(db, name), run_id)
            job = self._jobs.get((run.gallery_id, run.id))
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

    def finish(self, name: str, run: Run) -> None:
        """Wait for a run to end, and raise its error, unless that is for whoever asked for it."""
        while run.state == RunState.RUNNING:
            if self._closed:
                raise UnavailableError("The server is stopping. Try again.")
            run = self.get(name, run.id, wait=1)
        if run.state == RunState.FAILED and not run.asked_for:
            raise error_for(run.reason, run.message)

    def cancel(self, author: Author, name: str, run_id: int) -> Run:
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
            with self._store.glance() as db:
                orphans = [name for name, run in runs.all_under_way(db) if self._orphaned(run)]
            for name in orphans:
                with self._store.write(name) as db:
                    gallery = galleries.get(db, name)
                    run = runs.under_way(db, gallery)
                    if run is None or not self._orphaned(run):
                        continue
                    if not self._store.shared or run.attempt >= _ATTEMPTS:
                        cause = "The server stopped during this run. Train again."
                        runs.end(db, run, NotReadyError(cause))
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

    def _start(self, author: Author, name: str, cause: str, plan: dict[str, Any]) -> Run:
        def change() -> int:
            if cause == "rollback":
                plan["version"] = _rollback_target(db, gallery, plan["version"])
            if other := runs.under_way(db, gallery):
                if other.asked_for:
                    raise NotReadyError(
                        f"Run {other.id} is under way in {name!r}. Wait for it or cancel it."
                    )
                runs.end(db, other, CancelledError("A requested run took its place."))
            started.append(self._begin(db, author, gallery, cause, plan))
            return started[0].id

        started: list[Run] = []
        with self._starting:
            with self._store.write(name) as db:
                gallery = galleries.get(db, name)
                run_id = journal.once(db, author, change)
            for run in started:
                self._launch(gallery, run)
        return self.get(name, run_id)

    def _begin(
        self, db: Transaction, author: Author, gallery: Gallery, cause: str, plan: dict[str, Any]
    ) -> Run:
        if self._closed:
            raise UnavailableError("The server is stopping. Try again.")
        if not gallery.samples:
            raise stored.nobody_enrolled(gallery)
        run = runs.start(db, gallery, cause, plan)
        action = "rollback" if cause == "rollback" else "train"
        journal.record(db, author, action, gallery.id, "run", [run.id])
        return run

    def _orphaned(self, run: Run) -> bool:
        leased = self._store.shared and run.lease_time > time.time()
        return not (leased or self._closed or (run.gallery_id, run.id) in self._jobs)

    def _launch(self, gallery: Gallery, run: Run) -> None:
        for job in list(self._jobs.values()):
            if job.gallery.id == gallery.id:
                job.stop.set()
        job = self._jobs[gallery.id, run.id] = Job(self._live, gallery, run)
        threading.Thread(target=self._see_through, args=(job,), name="run", daemon=True).start()

    def _see_through(self, job: Job) -> None:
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
                self._settle(job, failure)
        finally:
            outcome = failure.reason if failure else "SUCCEEDED"
            log("run ended", gallery=name, run=job.run.id, cause=job.run.cause, outcome=outcome)
            del self._jobs[job.gallery.id, job.run.id]
            job.finished.set()

    def _execute(self, job: Job) -> None:
        plan = job.run.plan
        self._live.networks.refresh()
        with ExitStack() as stack:
            worker = self._worker(job, stack)
            if "version" in plan:
                return job.restore(worker, plan["version"])
            recipe, lenient = Recipe(**plan["recipe"]), not job.run.asked_for
            try:
                return job.train(worker, recipe, lenient=lenient, activate=plan["activate"])
            except InvalidInputError:
                if job.run.cause != "first use":
                    raise
            # What is left of the gallery no longer suits its recipe, and a caller is waiting.
            auto = Recipe(false_match_rate=recipe.false_match_rate)
            return job.train(worker, auto, lenient=True, activate=True)

    def _worker(self, job: Job, stack: ExitStack) -> Worker:
        idle = time.monotonic() - self.last_search > _BUSY_SECONDS
        if job.gallery.samples <= (_INLINE_WHEN_IDLE if idle else _INLINE_WHEN_BUSY):
            return Worker()
        while not self._children.acquire(timeout=0.1):
            job.check()
        stack.callback(self._children.release)
        return stack.enter_context(child_worker(job.check))

    def _settle(self, job: Job, failure: FacespaceError | None) -> None:
        name = job.gallery.name
        if failure:
            with self._store.write(name) as db:
                if self._closed or isinstance(failure, UnavailableError):
                    runs.renew(db, job.run, lease_time=0)
                    return
                if runs.end(db, job.run, failure) and job.run.cause == "erasure":
                    erasure.untrain_if_tainted(db, name)
            self._live.refresh(name)
        disposal.sweep(self._store, name)


def _rollback_target(db: Transaction, gallery: Gallery, version: int) -> int:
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

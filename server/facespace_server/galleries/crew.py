"""The threads that see this server's runs through, and the processes that they compute in."""

import logging
import threading
import time
from contextlib import ExitStack, suppress

from facespace.errors import FacespaceError, InvalidInputError, UnavailableError
from facespace_server.galleries import disposal, erasure
from facespace_server.galleries.activation import Job
from facespace_server.galleries.live import Live
from facespace_server.galleries.worker import Worker, child_worker
from facespace_server.logs import log
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_store import runs
from facespace_store.galleries import GalleryRow
from facespace_store.runs import RunRow

_CHILDREN = 2
# Starting a process costs about as much as fitting hundreds of samples, but a fit in the server
# competes with searches for the interpreter's lock.
_INLINE_WHEN_IDLE = 1_000
_INLINE_WHEN_BUSY = 50
_BUSY_SECONDS = 2


class Crew:
    def __init__(self, live: Live) -> None:
        self.last_search = float("-inf")  # By time.monotonic.
        self.closed = False
        # Held from a run's commit until its job is listed.
        self.starting = threading.Lock()
        self._live = live
        self._store = live.store
        self._jobs: dict[tuple[int, int], Job] = {}
        self._children = threading.Semaphore(_CHILDREN)

    @property
    def busy(self) -> bool:
        return len(self._jobs) >= _CHILDREN

    def job(self, run: RunRow) -> Job | None:
        return self._jobs.get((run.gallery_id, run.id))

    def launch(self, gallery: GalleryRow, run: RunRow) -> None:
        for job in list(self._jobs.values()):
            if job.gallery.id == gallery.id:
                job.stop.set()
        job = self._jobs[gallery.id, run.id] = Job(self._live, gallery, run)
        threading.Thread(target=self._see_through, args=(job,), name="run", daemon=True).start()

    def renew_leases(self) -> None:
        """Publish each job's progress, and stop those whose runs have ended."""
        for job in list(self._jobs.values()):
            with self._store.write() as db:
                if not runs.renew(db, job.run, stage=job.run.stage, progress=job.run.progress):
                    job.stop.set()

    def close(self) -> None:
        """Stop every job, and leave its run for the next server to find."""
        with self.starting:
            self.closed = True
        jobs = list(self._jobs.values())
        for job in jobs:
            job.stop.set()
        for job in jobs:
            job.finished.wait()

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
            if job.run.cause == "calibration":
                return job.recalibrate(worker, plan["version"])
            if "version" in plan:
                return job.restore(worker, plan["version"])
            recipe, lenient = CheckedRecipe(**plan["recipe"]), not job.run.asked_for
            try:
                return job.train(worker, recipe, lenient=lenient, activate=plan["activate"])
            except InvalidInputError:
                if job.run.cause != "first use":
                    raise
            # What is left of the gallery no longer suits its recipe, and a caller is waiting.
            auto = CheckedRecipe(false_match_rate=recipe.false_match_rate)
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
                if self.closed or isinstance(failure, UnavailableError):
                    runs.renew(db, job.run, lease_time=0)
                    return
                if runs.end(db, job.run, failure) and job.run.cause == "erasure":
                    erasure.untrain_if_tainted(db, name)
            self._live.refresh(name)
        disposal.sweep(self._store, name)

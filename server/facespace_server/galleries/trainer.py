"""Runs as the database has them: asking for one, watching it, stopping it, and taking it over."""

import time
from dataclasses import asdict
from typing import Any

from facespace import RunState
from facespace.errors import CancelledError, NotReadyError, UnavailableError, error_for
from facespace_server.galleries import stored
from facespace_server.galleries.crew import Crew
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_store import Store, Transaction, galleries, journal, models, runs
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.runs import RunRow

_ATTEMPTS = 3


class Trainer:
    def __init__(self, store: Store, crew: Crew) -> None:
        self.crew = crew
        self._store = store

    def train(self, author: Author, name: str, recipe: CheckedRecipe, *, activate: bool) -> RunRow:
        plan = {"recipe": asdict(recipe), "activate": activate}
        return self._start(author, name, "requested", plan)

    def activate(self, author: Author, name: str, version: int) -> RunRow:
        """Roll back to `version`, or as 0, to the model before the active one."""
        return self._start(author, name, "rollback", {"version": version})

    def refit(self, name: str, cause: str, seen_version: int) -> RunRow | None:
        """Train with the gallery's own recipe, or only calibrate, or join the run under way.

        Gives None if `seen_version`, the model that called for it, no longer serves.
        """
        with self.crew.starting:
            with self._store.write(name) as db:
                gallery = galleries.get(db, name)
                if gallery.model_version != seen_version or (gallery.pinned and cause == "growth"):
                    return None
                if run := runs.under_way(db, gallery):
                    return run
                plan = {"recipe": gallery.recipe, "activate": True}
                if cause == "calibration":
                    plan = {"version": seen_version}
                run = self._begin(db, Author(), gallery, cause, plan)
            self.crew.launch(gallery, run)
        return run

    def get(self, name: str, run_id: int, wait: float = 0) -> RunRow:
        """A run, after up to `wait` seconds for it to end."""
        deadline = time.monotonic() + wait
        while True:
            with self._store.read() as db:
                run = runs.get(db, galleries.get(db, name), run_id)
            job = self.crew.job(run)
            left = deadline - time.monotonic()
            if run.state != RunState.RUNNING:
                if job and run.state == RunState.SUCCEEDED:
                    job.finished.wait()  # So that whoever sees the success is served its model.
                return run
            if left <= 0 or self.crew.closed:
                return run._replace(stage=job.run.stage, progress=job.run.progress) if job else run
            if job:
                job.finished.wait(left)
            else:
                time.sleep(min(left, 0.1))

    def finish(self, name: str, run: RunRow) -> None:
        """Wait for a run to end, and raise its error, unless that is for whoever asked for it."""
        while run.state == RunState.RUNNING:
            if self.crew.closed:
                raise UnavailableError("The server is stopping. Try again.")
            run = self.get(name, run.id, wait=1)
        if run.state == RunState.FAILED and not run.asked_for:
            raise error_for(run.reason, run.message)

    def cancel(self, author: Author, name: str, run_id: int) -> RunRow:
        with self._store.write(name) as db:
            gallery = galleries.get(db, name)
            run = runs.get(db, gallery, run_id) if run_id else runs.under_way(db, gallery)
            if run is None:
                raise NotReadyError(f"No run is under way in {name!r}.")
            if runs.end(db, run, CancelledError("The run was cancelled.")):
                journal.record(db, author, "cancel_run", gallery.id, "run", [run.id])
        self.crew.renew_leases()
        return self.get(name, run.id)

    def adopt_orphans(self) -> None:
        """Take over the runs of replicas that died. A lone server's are marked as failed."""
        with self.crew.starting:
            with self._store.glance() as db:
                orphans = [name for name, run in runs.all_under_way(db) if self._orphaned(run)]
            for name in orphans:
                with self._store.write(name) as db:
                    gallery = galleries.get(db, name)
                    run = runs.under_way(db, gallery)
                    if run is None or not self._orphaned(run):
                        continue
                    if not self._store.shared or run.attempt >= _ATTEMPTS:
                        remedy = "Train again." if run.asked_for else "It retries by itself."
                        cause = f"The server stopped during this run. {remedy}"
                        runs.end(db, run, NotReadyError(cause))
                        continue
                    runs.renew(db, run, attempt=run.attempt + 1)
                self.crew.launch(gallery, run._replace(attempt=run.attempt + 1))

    def _start(self, author: Author, name: str, cause: str, plan: dict[str, Any]) -> RunRow:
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

        started: list[RunRow] = []
        with self.crew.starting:
            with self._store.write(name) as db:
                gallery = galleries.get(db, name)
                run_id = journal.once(db, author, change)
            for run in started:
                self.crew.launch(gallery, run)
        return self.get(name, run_id)

    def _begin(
        self, db: Transaction, author: Author, gallery: GalleryRow, cause: str, plan: dict[str, Any]
    ) -> RunRow:
        if self.crew.closed:
            raise UnavailableError("The server is stopping. Try again.")
        if not gallery.samples:
            raise stored.nobody_enrolled(gallery)
        run = runs.start(db, gallery, cause, plan)
        action = {"rollback": "rollback", "calibration": "calibrate"}.get(cause, "train")
        journal.record(db, author, action, gallery.id, "run", [run.id])
        return run

    def _orphaned(self, run: RunRow) -> bool:
        leased = self._store.shared and run.lease_time > time.time()
        return not (leased or self.crew.closed or self.crew.job(run))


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

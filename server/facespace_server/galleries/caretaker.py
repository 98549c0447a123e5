"""What the server does by itself: refits, erasures that are still pending, and keeping in step."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from facespace.errors import FacespaceError
from facespace_server.galleries import disposal
from facespace_server.galleries.live import Live
from facespace_server.galleries.trainer import Trainer
from facespace_server.logs import log
from facespace_store import journal, models
from facespace_store.galleries import GalleryRow

# A refit waits for writes to pause, so that a burst of them shares one; but not for ever.
_QUIET_SECONDS = 1
_PATIENCE_SECONDS = 60


@dataclass
class _Wait:
    since: float
    revision: int
    revised: float
    tries: int = 0
    not_before: float = 0


class Caretaker:
    def __init__(self, live: Live, trainer: Trainer, *, auto_retrain: bool) -> None:
        self._live = live
        self._store = live.store
        self._trainer = trainer
        self._auto_retrain = auto_retrain
        self._waits: dict[tuple[int, int, str], _Wait] = {}
        self._stop = threading.Event()
        # A thread each, so that a slow chore cannot let a lease run out.
        chores: dict[Callable[[], None], float] = {
            trainer.crew.renew_leases: 1,
            trainer.adopt_orphans: 2,
            self._refit: 0.5,
            self._scrub: 2,
            self._forget: 600,
        }
        if live.store.shared:
            chores[live.follow] = 1
        self._threads = [
            threading.Thread(target=self._repeat, args=chore, name="caretaker", daemon=True)
            for chore in chores.items()
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stop.wait(seconds):
            try:
                chore()
            except FacespaceError as error:
                log("chore postponed", logging.WARNING, chore=chore.__name__, reason=error.reason)
            except Exception:
                log("chore crashed", logging.ERROR, chore=chore.__name__)

    def _refit(self) -> None:
        due = {}
        for snapshot in self._live.each():
            if self._auto_retrain and snapshot.outgrown:
                due[snapshot.gallery.name] = snapshot.gallery, "growth"
            elif snapshot.outdated:
                due[snapshot.gallery.name] = snapshot.gallery, "calibration"
        with self._store.read() as db:
            littered = [(g, models.states(db, g)) for g in models.awaiting_disposal(db)]
        for gallery, states in littered:
            disposal.sweep(self._store, gallery.name)
            if gallery.model_version and states[gallery.model_version].tainted:
                due[gallery.name] = gallery, "erasure"
        waits, self._waits = self._waits, {}
        now = time.monotonic()
        for gallery, cause in due.values():
            key = gallery.id, gallery.model_version, cause
            self._waits[key] = waits.get(key) or _Wait(now, gallery.revision, now)
        for gallery, cause in due.values():
            self._refit_when_quiet(gallery, cause, now)

    def _refit_when_quiet(self, gallery: GalleryRow, cause: str, now: float) -> None:
        wait = self._waits[gallery.id, gallery.model_version, cause]
        if gallery.revision != wait.revision:
            wait.revision, wait.revised = gallery.revision, now
        ripe = now - wait.revised >= _QUIET_SECONDS or now - wait.since >= _PATIENCE_SECONDS
        if ripe and now >= wait.not_before and not self._trainer.crew.busy:
            # If the same model still serves later, this run failed or was cancelled.
            wait.tries += 1
            wait.not_before = now + (1 if cause == "erasure" else min(2**wait.tries, 3600))
            self._trainer.refit(gallery.name, cause, gallery.model_version)

    def _scrub(self) -> None:
        if not self._store.scrubbed:
            self._store.scrub()

    def _forget(self) -> None:
        with self._store.write() as db:
            journal.forget_old_replies(db)

"""When the server starts a run by itself, and when a search waits for it."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from facespace.errors import CorruptDataError, FacespaceError, UnavailableError
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Networks
from facespace_server.logs import logging_errors
from facespace_server.recognition.calibration.constants import FEWEST_TO_BEAT_TEXTURE
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.runs import pruning
from facespace_server.runs.plan import Recalibration, Training
from facespace_server.runs.queue import RunQueue
from facespace_store import Store, models
from facespace_store.galleries import GalleryRow
from facespace_store.runs import Cause, RunRow

# A run waits for writes to pause, so that a burst of them shares one; but not for ever.
_QUIET_SECONDS, _LONGEST_DELAY_SECONDS = 1, 60
_LONGEST_BACKOFF_SECONDS = 3600
# A fit that saw this share of the samples left out only the poor ones.
_NEARLY_ALL = 0.9


def is_outgrown(model: TrainedModel, subjects: int, samples: int) -> bool:
    """Whether a gallery of this size deserves a new fit. Each fit puts the next further off."""
    then = model.report
    if model.provisional:
        growth = 1.0
    elif then.fitted_samples > _NEARLY_ALL * then.samples:
        growth = 1.25
    else:  # A model that saw only some of its gallery has little to learn from a larger one.
        growth = 2.0
    return subjects > growth * then.subjects or samples >= max(2 * then.samples, 1)


@dataclass
class _Delay:
    """The wait of a run that is due. Times are by `time.monotonic`."""

    due_since: float
    revision: int
    last_write: float
    tries: int = 0
    not_before: float = 0

    def is_over(self, revision: int, now: float) -> bool:
        if revision != self.revision:
            self.revision, self.last_write = revision, now
        quiet = now - self.last_write >= _QUIET_SECONDS
        return (quiet or now - self.due_since >= _LONGEST_DELAY_SECONDS) and now >= self.not_before


class RetrainingPolicy:
    def __init__(
        self,
        store: Store,
        networks: Networks,
        cache: SnapshotCache,
        queue: RunQueue,
        *,
        auto_retrain: bool,
    ) -> None:
        self.auto_retrain = auto_retrain  # For growth. The other causes cannot be turned off.
        self._store = store
        self._networks = networks
        self._cache = cache
        self._queue = queue
        self._delays: dict[tuple[int, int, Cause], _Delay] = {}

    def snapshot_to_search(
        self, name: str, waiting: Callable[[], AbstractContextManager[None]]
    ) -> Snapshot:
        """The gallery with a model that can be trusted, unless nobody is enrolled.

        A wait for training takes place within `waiting`.
        """
        snapshot = self._cache.current(name)
        while cause := self._cause_to_wait(snapshot):
            try:
                if run := self._start(snapshot.gallery, cause):
                    with waiting():
                        self._queue.wait(name, run)
                snapshot = self._cache.catch_up(name)
            except FacespaceError as error:
                if cause is Cause.FIRST_USE or isinstance(error, UnavailableError):
                    raise
                break  # The old model is better than none.
        self._queue.note_search()
        return snapshot

    def start_due_runs(self) -> None:
        """To be called often. It also prunes the models that no run has pruned."""
        now, earlier = time.monotonic(), self._delays
        due = {(g.id, g.model_version, cause): (g, cause) for g, cause in self._due()}
        self._delays = {
            key: earlier.get(key) or _Delay(now, gallery.revision, now)
            for key, (gallery, _) in due.items()
        }
        for key, (gallery, cause) in due.items():
            delay = self._delays[key]
            if delay.is_over(gallery.revision, now) and not self._queue.busy:
                # If the same run is still due later, this one failed or was cancelled.
                delay.tries += 1
                backoff = min(2**delay.tries, _LONGEST_BACKOFF_SECONDS)
                delay.not_before = now + (1 if cause is Cause.ERASURE else backoff)
                with logging_errors("refit"):  # One gallery's trouble must not stop the rest.
                    self._start(gallery, cause)

    def _due(self) -> list[tuple[GalleryRow, Cause]]:
        due = {}
        for snapshot in self._cache.each():
            if cause := self._cause_to_refit(snapshot):
                due[snapshot.gallery.name] = snapshot.gallery, cause
        with self._store.read() as db:
            to_prune = [(each, models.states(db, each)) for each in models.galleries_to_prune(db)]
        for gallery, states in to_prune:
            with logging_errors("prune"):
                pruning.prune(self._store, gallery.name)
            if gallery.model_version and states[gallery.model_version].tainted:
                due[gallery.name] = gallery, Cause.ERASURE
        return list(due.values())

    def _cause_to_refit(self, snapshot: Snapshot) -> Cause | None:
        gallery = snapshot.gallery
        if snapshot.recogniser is None or snapshot.version != gallery.model_version:
            return None
        model = snapshot.recogniser.model
        may_grow = self.auto_retrain and not gallery.pinned
        if may_grow and is_outgrown(model, gallery.subjects, gallery.samples):
            return Cause.GROWTH
        if model.calibration.outdated:
            return Cause.CALIBRATION
        rolled_back = gallery.pinned and snapshot.version < gallery.last_version
        if model.awaited_networks and not rolled_back:
            return Cause.NETWORKS if self._present_networks() & {*model.awaited_networks} else None
        return None

    def _cause_to_wait(self, snapshot: Snapshot) -> Cause | None:
        if snapshot.recogniser is None:
            return Cause.FIRST_USE if snapshot.gallery.samples else None
        # A few people say too little about how alike those of a larger gallery are.
        model = snapshot.recogniser.model
        tiny = model.provisional and model.report.subjects < FEWEST_TO_BEAT_TEXTURE
        return Cause.GROWTH if tiny and self._cause_to_refit(snapshot) is Cause.GROWTH else None

    def _start(self, gallery: GalleryRow, cause: Cause) -> RunRow | None:
        if cause is Cause.CALIBRATION:
            return self._queue.start_or_join(gallery, cause, Recalibration(gallery.model_version))
        plan = Training(CheckedRecipe(**gallery.recipe), awaited_networks=self._awaited(gallery))
        return self._queue.start_or_join(gallery, cause, plan)

    def _awaited(self, gallery: GalleryRow) -> tuple[str, ...]:
        """The kinds of network that the gallery should have, but that are missing.

        An erasure cannot wait for them. A refit does without, and is repeated once they are back.
        """
        with suppress(CorruptDataError):
            if recogniser := self._cache.current(gallery.name).recogniser:
                model = recogniser.model
                wanted = _network_kinds(model.detector, model.network).union(model.awaited_networks)
                return tuple(sorted(wanted - self._present_networks()))
        return ()

    def _present_networks(self) -> set[str]:
        self._networks.refresh()
        return _network_kinds(self._networks.detector, self._networks.embedder)


def _network_kinds(detector: str | None, embedder: object) -> set[str]:
    return {kind for kind, has in (("yunet", detector == "yunet"), ("embedder", embedder)) if has}

"""The current snapshot of every gallery, and the one way to the next."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from facespace.errors import CorruptDataError, NotFoundError, UnavailableError
from facespace_server.galleries import snapshot as snapshots
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Networks
from facespace_server.logs import log
from facespace_store import Store, Transaction, galleries, journal
from facespace_store.galleries import GalleryRow, RevisionId
from facespace_store.journal import Author

# A caller waits for a new model of a gallery up to this size; a larger one loads behind the scenes.
_QUICK_TO_LOAD = 20_000
# Such a gallery loads in milliseconds, and its model takes more memory than all its features.
_SMALL = 1_000


class SnapshotCache:
    """Holds every large gallery, and the `small_galleries` small ones that were used last."""

    def __init__(self, store: Store, networks: Networks, small_galleries: int) -> None:
        self._store = store
        self._networks = networks
        self._small_galleries = small_galleries
        self._current: dict[str, Snapshot] = {}
        self._last_used: dict[str, float] = {}
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._making_a_lock = threading.Lock()

    def current(self, name: str) -> Snapshot:
        snapshot = self._current.get(name) or self.catch_up(name)
        self._last_used[name] = time.monotonic()
        return snapshot

    def held(self, name: str) -> Snapshot | None:
        """The snapshot, if one is loaded."""
        return self._current.get(name)

    def each(self) -> list[Snapshot]:
        return list(self._current.values())

    def write[T](
        self, name: str, author: Author, change: Callable[[Transaction], T], *, erase: bool = False
    ) -> T:
        """Commit a change, unless the request is a repeat, and make it searchable."""
        transaction = self._store.erase if erase else self._store.write
        with transaction(name) as db:
            reply = journal.once(db, author, lambda: change(db))
        self.refresh(name)
        return reply

    def catch_up(self, name: str, start: Snapshot | None = None) -> Snapshot:
        """Turn what has been committed into the next snapshot."""
        with self._lock(name):
            old = self._current.get(name)
            try:
                with self._store.read() as db:
                    new = self._next(db, galleries.get(db, name), start or old)
            except Exception as error:
                # Nothing stale may be served. A replica can keep it: each call checks again.
                if not (self._store.shared and isinstance(error, UnavailableError)):
                    self._drop(name)
                raise
            self._current[name], self._last_used[name] = new, time.monotonic()
            if old is None:
                self._evict()
            return new

    def refresh(self, name: str) -> None:
        """Catch up. If the gallery is missing or does not load, only its readers will be told."""
        with _leaving_errors_to_readers(name):
            self.catch_up(name)

    def catch_up_to(self, name: str, seen: RevisionId | None) -> None:
        """Catch up unless the snapshot is what the database was just `seen` to hold."""
        old = self._current.get(name)
        if (old.revision_id if old else None) != seen:
            self.refresh(name)

    def catch_up_all(self) -> None:
        """Follow what other servers have written, and load the galleries that there is room for."""
        with self._store.autocommit_read() as db:
            rows = {gallery.name: gallery for gallery in galleries.page(db)}
        absent = [row for name, row in rows.items() if name not in self._current]
        room = max(self._small_galleries - len(self._small_names()), 0)
        small = [row.name for row in absent if row.samples <= _SMALL][:room]
        large = [row.name for row in absent if row.samples > _SMALL]
        for name in [*self._current.copy(), *large, *small]:
            with _leaving_errors_to_readers(name):
                self._follow(name, rows.get(name))

    @contextmanager
    def switching(self, prepared: Snapshot) -> Iterator[None]:
        """Serve `prepared` from the moment that the body has made its model the active one."""
        with self._lock(prepared.gallery.name):
            yield
            self.catch_up(prepared.gallery.name, prepared)

    def _follow(self, name: str, seen: GalleryRow | None) -> None:
        now = self._current.get(name)
        if not now or now.gallery != seen:
            now = self.catch_up(name)
        if now.version != now.gallery.model_version:  # The old model serves during this load.
            with self._store.read() as db:
                loaded = snapshots.load(db, galleries.get(db, name), self._networks)
            self.catch_up(name, loaded)

    def _next(self, db: Transaction, gallery: GalleryRow, old: Snapshot | None) -> Snapshot:
        if old and _model_still_serves(old, gallery):
            changes = galleries.changes_since(db, gallery, old.revision_id)
            if changes is not None:
                return snapshots.advance(db, old, gallery, changes)
        return snapshots.load(db, gallery, self._networks)

    def _small_names(self) -> list[str]:
        return [each.gallery.name for each in self.each() if each.gallery.samples <= _SMALL]

    def _evict(self) -> None:
        newest_first = sorted(self._small_names(), key=lambda name: -self._last_used.get(name, 0))
        for name in newest_first[self._small_galleries :]:
            self._drop(name)

    def _drop(self, name: str) -> None:
        self._current.pop(name, None)
        self._last_used.pop(name, None)

    def _lock(self, name: str) -> threading.RLock:
        with self._making_a_lock:
            return self._locks.setdefault(name, threading.RLock())


@contextmanager
def _leaving_errors_to_readers(name: str) -> Iterator[None]:
    """A broken gallery must not stop the others from loading, nor itself from being replaced."""
    try:
        yield
    except UnavailableError:
        raise
    except NotFoundError, CorruptDataError:
        pass
    except Exception:
        log("gallery not loaded", logging.ERROR, gallery=name)


def _model_still_serves(old: Snapshot, gallery: GalleryRow) -> bool:
    if old.gallery.framing != gallery.framing:  # It was converted.
        return False
    can_lag = bool(old.version and gallery.model_version) and gallery.samples > _QUICK_TO_LOAD
    return old.version == gallery.model_version or can_lag

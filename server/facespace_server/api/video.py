"""The handler of the Video service, and the watches that outlive its calls."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from facespace.errors import FacespaceError, InvalidInputError, NotFoundError, UnavailableError
from facespace.v1 import video_pb2 as pb
from facespace_server.api import requests
from facespace_server.api.admission import CAMERAS, Quota
from facespace_server.api.calls import Call
from facespace_server.api.replies import reply
from facespace_server.galleries import text
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.search import Query, Searcher
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.galleries.watching import Watch
from facespace_server.runs.policy import RetrainingPolicy

# A watch ends when it has had no call for so long, or sooner if its key needs the room.
_IDLE_SECONDS, _IDLE_SECONDS_IF_FULL = 120, 5


@dataclass(eq=False)
class _KeptWatch:
    watch: Watch
    key_id: int
    gallery: str
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    turn: threading.Lock = field(default_factory=threading.Lock)
    calls: int = 0  # that are open on it
    last_call: float = field(default_factory=time.monotonic)
    last_number: int = 0
    last_reply: pb.WatchResponse | None = None


class VideoHandlers:
    def __init__(self, searcher: Searcher, cache: SnapshotCache, policy: RetrainingPolicy) -> None:
        self._searcher, self._cache, self._policy = searcher, cache, policy
        self._watches: dict[str, _KeptWatch] = {}
        self._quota = Quota(CAMERAS, "watches")
        self._lock = threading.Lock()

    def watch(self, frames: Iterator[tuple[Call, pb.WatchRequest]]) -> Iterator[pb.WatchResponse]:
        kept = None
        with ExitStack() as holding:
            for call, request in frames:
                if kept is None or request.watch_id not in ("", kept.id):
                    holding.close()
                    kept = holding.enter_context(self._held(call, request))
                # A wait for a training comes before the turn, or it would hold up `close`.
                snapshot = self._policy.snapshot_to_search(call.gallery, call.waiting_for_training)
                with kept.turn:
                    response = self._answer(kept, call, request, snapshot)
                if request.end:
                    kept = None
                yield response

    def end_idle_watches(self) -> None:
        self._end_idle(list(self._watches.values()), _IDLE_SECONDS)

    def close(self) -> None:
        """End every watch, also one whose call is cancelled but has not let go of it yet."""
        for kept in list(self._watches.values()):
            with kept.turn:
                if self._forget(kept):
                    self._record_last_visits(kept)

    def _end_idle(self, watches: list[_KeptWatch], seconds: float) -> None:
        for kept in watches:
            with self._lock:
                is_idle = not kept.calls and time.monotonic() - kept.last_call >= seconds
                was_kept = is_idle and self._forget(kept)
            if was_kept:
                self._record_last_visits(kept)

    def _record_last_visits(self, kept: _KeptWatch) -> None:
        """The caller never learns of them, but they still become sightings."""
        with suppress(FacespaceError):  # The gallery may be gone.
            snapshot = self._cache.current(kept.gallery)
            kept.watch.end(snapshot)
            kept.watch.take_update(snapshot)

    @contextmanager
    def _held(self, call: Call, request: pb.WatchRequest) -> Iterator[_KeptWatch]:
        """The watch that a request names, or a new one. It does not expire meanwhile."""
        watch_id = request.watch_id or self._start(call, request)
        with self._lock:
            kept = self._watches.get(watch_id)
            if kept is None or kept.key_id != call.key.id:
                raise _no_such_watch()
            kept.calls += 1
        try:
            yield kept
        finally:
            with self._lock:
                kept.calls, kept.last_call = kept.calls - 1, time.monotonic()
                if kept.last_reply is None:  # Its caller never learnt its id.
                    self._forget(kept)

    def _start(self, call: Call, request: pb.WatchRequest) -> str:
        rate = request.false_match_rate if request.HasField("false_match_rate") else None
        query = Query(trusted=call.trusted, may_loosen=call.is_admin, rate=rate)
        watch = Watch(self._searcher, query, text.label(request.label))
        kept = _KeptWatch(watch, call.key.id, call.gallery)
        try:
            self._quota.acquire(kept.key_id, lambda: True)
        except UnavailableError:
            own = [each for each in list(self._watches.values()) if each.key_id == kept.key_id]
            self._end_idle(own, _IDLE_SECONDS_IF_FULL)
            self._quota.acquire(kept.key_id, lambda: True)
        self._watches[kept.id] = kept
        return kept.id

    def _forget(self, kept: _KeptWatch) -> bool:
        """False if it was forgotten already."""
        if was_kept := self._watches.pop(kept.id, None) is not None:
            self._quota.release(kept.key_id)
        return was_kept

    def _answer(
        self, kept: _KeptWatch, call: Call, request: pb.WatchRequest, snapshot: Snapshot
    ) -> pb.WatchResponse:
        if kept.gallery != call.gallery or kept.id not in self._watches:
            raise _no_such_watch()
        if kept.last_reply and request.number and request.number == kept.last_number:
            return kept.last_reply
        failure = _see(kept.watch, snapshot, request)
        if request.end:
            kept.watch.end(snapshot)
        update = kept.watch.take_update(snapshot)
        if request.end:
            self._forget(kept)  # Only now, so that `close` waits until its visits are recorded.
        kept.last_reply = reply(pb.WatchResponse, update, watch_id=kept.id, failure=failure)
        kept.last_number = request.number
        return kept.last_reply


def _see(watch: Watch, snapshot: Snapshot, request: pb.WatchRequest) -> FacespaceError | None:
    """Gives why the frame could not be read, which does not end the watch."""
    has_image = request.HasField("image")
    seconds = request.seconds if request.HasField("seconds") else None
    if request.end and not has_image and seconds is None:
        return None
    watch.check(snapshot, seconds)
    try:
        watch.see(snapshot, requests.source(request.image) if has_image else None, seconds)
    except InvalidInputError as error:
        return error
    return None


def _no_such_watch() -> NotFoundError:
    return NotFoundError(
        "This server has no such watch for this key and gallery. It has ended, or it lives on "
        "another replica. Leave watch_id out to start a new one."
    )

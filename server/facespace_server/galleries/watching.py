"""One camera's watch over a gallery: its visits, with the names that its caller may see."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from facespace import Framing, Outcome, Visit, limits
from facespace.errors import InvalidInputError
from facespace_server.galleries import stored
from facespace_server.galleries.search import Query, Searcher
from facespace_server.galleries.sightings import Seen, new_scene
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Capture, Source
from facespace_server.imaging.capturing import CROWD_DECODING
from facespace_server.imaging.decoding import opened
from facespace_server.recognition.index import Hit
from facespace_server.recognition.recogniser import Decision
from facespace_server.recognition.video import OpenVisit, Search, Watcher
from facespace_server.recognition.video.views import View


class Update(NamedTuple):
    """What a frame has brought. video.proto describes the fields."""

    faces: list[Visit]
    arrivals: list[Visit]
    visits: list[Visit]
    next_seconds: float


class Watch:
    """For one thread at a time. Between frames it holds no snapshot, so it keeps none in memory."""

    def __init__(self, searcher: Searcher, query: Query, label: str) -> None:
        self._searcher, self._query, self._label = searcher, query, label
        self._watcher = Watcher(searcher.networks)
        self._began = time.monotonic()
        self._scene = new_scene()
        self._seconds, self._seen_at = -math.inf, 0.0  # The last frame's time, and the server's.
        self._first_revisions: WeakKeyDictionary[OpenVisit, int] = WeakKeyDictionary()
        self._gallery_state: tuple[object, ...] = ()
        self._gallery_id: tuple[int, float] | None = None

    def check(self, snapshot: Snapshot, seconds: float | None) -> None:
        """Refuse a frame before anything is changed."""
        _check_layout(snapshot)
        self._query.check_allowed(snapshot)
        limits.check_frame_time(self._time(seconds), self._seconds)

    def see(self, snapshot: Snapshot, source: Source | None, seconds: float | None) -> None:
        """Take in a frame, unless it comes too soon. If it is unreadable, nothing changes."""
        seconds, search = self._time(seconds), self._search_in(snapshot)
        if seconds >= self._watcher.next_seconds:
            if source is None:
                self._watcher.see(None, seconds, search)
            elif source.box is not None:
                raise InvalidInputError(f"{source.name} has a box, but a frame is searched whole.")
            else:
                with opened(source, CROWD_DECODING) as frame:
                    self._watcher.see(frame, seconds, search)
        self._seconds, self._seen_at = seconds, time.time()

    def end(self, snapshot: Snapshot) -> None:
        self._watcher.end_all(self._search_in(snapshot))

    def take_update(self, snapshot: Snapshot) -> Update:
        """After `see` or `end`, with the same snapshot."""
        arrivals, ended = self._watcher.take_events()
        for visit in self._watcher.in_view:
            self._first_revisions.setdefault(visit, snapshot.gallery.revision)
        for visit in ended:
            self._searcher.metrics.decisions[visit.decision.outcome].inc()
        # One that lost its name to an erasure is not kept as a stranger's.
        kept = [each for each in ended if each.subject_id is not None or not each.has_arrived]
        self._searcher.recorder.record(snapshot, [self._sighting(visit) for visit in kept])
        describe = partial(self._describe, snapshot)
        return Update(
            [describe(visit, ended=False) for visit in self._watcher.in_view],
            [describe(visit, ended=False) for visit in arrivals],
            [describe(visit, ended=True) for visit in ended],
            max(self._watcher.next_seconds, -limits.FRAME_SECONDS),
        )

    def _time(self, seconds: float | None) -> float:
        return time.monotonic() - self._began if seconds is None else seconds

    def _search_in(self, snapshot: Snapshot) -> Search:
        """Also tells the watcher if the gallery has changed since the last frame."""
        search = partial(_search, snapshot, self._query.rate)
        gallery_id = snapshot.gallery.id, snapshot.gallery.create_time
        state = snapshot.revision_id, snapshot.version

        def is_enrolled(hit: Hit) -> bool:
            if gallery_id != self._gallery_id or snapshot.recogniser is None:
                return False  # In a gallery that was replaced, the same ids are other people's.
            return hit.sample_id in snapshot.recogniser.index.rows_of(hit.subject_id).sample_ids

        if state != self._gallery_state:
            self._watcher.note_gallery_change(is_enrolled, search)
            self._gallery_state, self._gallery_id = state, gallery_id
        return search

    def _sighting(self, visit: OpenVisit) -> Seen:
        # A file is read faster than it plays, but none of its visits predates the watch.
        age = min(self._seconds - visit.start, time.monotonic() - self._began)
        face = Capture(visit.views[0].sample, visit.views[0].box)
        decision = replace(visit.decision, quality=visit.quality)
        when = self._seen_at - age
        seen = Seen(face, decision, self._label, self._scene, when, visit.start, visit.end)
        return seen._replace(revision=self._first_revisions.get(visit))

    def _describe(self, snapshot: Snapshot, visit: OpenVisit, *, ended: bool) -> Visit:
        pending = not ended and visit.is_pending(self._seconds)
        return Visit(
            id=visit.id,
            outcome=visit.decision.outcome,
            start=visit.start,
            end=visit.end,
            ended=ended,
            pending=pending,
            explanation=_explanation(visit, pending=pending),
            box=visit.views[0].box if ended else visit.box,
            quality=visit.quality,
            candidates=self._query.candidates(snapshot, visit.decision),
            threshold=visit.decision.threshold,
            model_version=snapshot.version,
        )


def _search(
    snapshot: Snapshot, rate: float | None, views: Sequence[View], share: float
) -> Decision:
    if snapshot.recogniser is None:
        return Decision(Outcome.UNKNOWN, [], 0)
    return snapshot.recogniser.identify_views([view.sample for view in views], rate, share)


def _check_layout(snapshot: Snapshot) -> None:
    """A threshold that was measured on cropped faces would not hold for those cut from frames."""
    name = snapshot.gallery.name
    if snapshot.layout is None:
        raise stored.nobody_enrolled(snapshot.gallery)
    if snapshot.layout.framing is Framing.TENSOR:
        raise InvalidInputError(f"{name!r} holds tensors. Watch a gallery of photos.")
    if snapshot.layout.framing is Framing.CROPPED:
        raise InvalidInputError(
            f"{name!r} holds cropped faces, and a camera's frames are photos. "
            "`facespace galleries convert NAME` makes it a gallery of photos."
        )


def _explanation(visit: OpenVisit, *, pending: bool) -> str:
    decision, quality = visit.decision, visit.quality
    if decision.outcome is Outcome.MATCH:
        return ""
    if not quality.usable:
        problems = ", ".join(quality.problems)
        return f"The picture is too poor to tell people apart ({problems}). {quality.advice}"
    if pending:
        return "It is too early to tell."
    if decision.outcome is Outcome.AMBIGUOUS:
        return "The face is too near two people to tell."
    if decision.hits and decision.hits[0].distance <= decision.threshold:
        return "Another face in view is nearer to the same person."
    return "Nobody who is enrolled is near enough."

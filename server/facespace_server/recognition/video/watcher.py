"""Which visit each face belongs to, and when a visit ends.

A track says only where a face went. Its features say whose it is. They are checked once a second,
and at once when the track jumps, touches another or looks different. A face that fails the check
starts a new visit, which joins an earlier one if it later proves to be the same person.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

from facespace import Outcome
from facespace_server.imaging import Networks
from facespace_server.imaging.decoding import DecodedImage
from facespace_server.recognition.index import Hit
from facespace_server.recognition.video.tracking import Track, Tracker
from facespace_server.recognition.video.views import View, Viewer
from facespace_server.recognition.video.visit import (
    FEWEST_VIEWS,
    OpenVisit,
    Search,
    least_distance,
)
from facespace_subspace import Floats

# A visit ends when its face has been out of sight for this long.
ABSENCE_SECONDS = 3.0
# Seconds between the frames that are looked at: while a face gives good views and has no name yet,
# while one is too far off for that or moves fast, and otherwise.
_SHORT_INTERVAL, _MIDDLE_INTERVAL, LONG_INTERVAL = 0.11, 0.19, 0.29
_FAST = 1.0  # widths of a face a second
MOST_OPEN_VISITS = 100
# Seconds between the views of a face that may yet be named, and of one that is only checked.
_VIEW_INTERVAL, _CHECK_INTERVAL = 0.35, 0.95
# One that may be named also gets a new view when it has grown by this factor.
_NEARER = 1.04
# A face is checked when its thumbnail's correlation with that at its last check falls below this.
_UNCHANGED_CORRELATION = 0.9
# A visit stays open for up to this long while its track may or may not still show its person.
_DOUBT_SECONDS = 10.0
# A face may be covered or turned away for this long without being reported as another visit.
_BRIEF_SECONDS = 2.0
# A brief face is taken for a false detection unless it gets this share of a sure one's confidence.
_CLEAR_FACE = 0.9
# A stranger who comes back within this many seconds goes on with what is left of their rate.
_MEMORY_SECONDS, _MOST_REMEMBERED = 60.0, 50


class Events(NamedTuple):
    arrivals: list[OpenVisit]
    ended: list[OpenVisit]


@dataclass
class _Claim:
    """The visit that a track belongs to, as of its last check."""

    visit: OpenVisit
    checked: float
    thumbnail: Floats
    size: float

    def interval(self, track: Track, seconds: float) -> float:
        """How soon this face should be looked at again."""
        if self.visit.is_pending(seconds):
            return _MIDDLE_INTERVAL if self.visit.is_faint else _SHORT_INTERVAL
        is_fast = math.hypot(*track.velocity) > _FAST * track.face.size
        return _MIDDLE_INTERVAL if is_fast else LONG_INTERVAL

    def is_check_due(self, track: Track, seconds: float) -> bool:
        if not track.is_smooth or track.thumbnail @ self.thumbnail < _UNCHANGED_CORRELATION:
            return True
        if not self.visit.is_pending(seconds):
            return seconds - self.checked >= _CHECK_INTERVAL
        lacks_views = self.visit.is_usable and len(self.visit.views) < FEWEST_VIEWS
        is_nearer = track.face.size > _NEARER * self.size
        return lacks_views or is_nearer or seconds - self.checked >= _VIEW_INTERVAL


class _Stranger(NamedTuple):
    """What is remembered of a visit with no name."""

    end: float
    features: Sequence[Floats]
    rate_left: float


class Watcher:
    """Follows one camera. It holds nothing of the gallery: each call brings its own `search`."""

    def __init__(self, networks: Networks) -> None:
        self.in_view: list[OpenVisit] = []
        self.next_seconds = -math.inf  # A frame from before this time is not worth looking at.
        self._networks = networks
        self._viewer = Viewer(networks)
        self._tracker = Tracker(self._viewer.detector)
        self._claims: dict[Track, _Claim] = {}
        self._open: list[OpenVisit] = []
        self._strangers: deque[_Stranger] = deque(maxlen=_MOST_REMEMBERED)
        self._events = Events([], [])
        self._has_gallery_changed, self._searched_again = False, -math.inf

    def see(self, frame: DecodedImage | None, seconds: float, search: Search) -> None:
        """Take in a frame, or None for a moment with nobody in view."""
        self.next_seconds = seconds + _SHORT_INTERVAL  # In case the rest fails.
        self._end_absent(seconds, search)
        while self._strangers and seconds - self._strangers[0].end > _MEMORY_SECONDS:
            self._strangers.popleft()
        if not self._open and self._viewer.is_outdated:
            self._viewer = Viewer(self._networks)
            self._tracker = Tracker(self._viewer.detector)
            self._strangers.clear()
        tracks = self._tracker.update(frame.pixels, seconds) if frame else []
        viewed = self._assign(frame, tracks, seconds) if frame else []
        for visit, other in permutations([self._claims[track].visit for track in tracks], 2):
            visit.company.add(other)
        for visit in viewed:
            self._link_to_earlier(visit)
        self._decide(seconds, search)
        self.in_view = [self._claims[track].visit for track in tracks]
        wanted = (self._claims[track].interval(track, seconds) for track in tracks)
        self.next_seconds = seconds + min(wanted, default=LONG_INTERVAL)

    def note_gallery_change(self, is_enrolled: Callable[[Hit], bool], search: Search) -> None:
        """A name stands for as long as the sample that it matched is still that subject's."""
        self._has_gallery_changed = True
        for visit in self._open.copy():
            if not all(map(is_enrolled, visit.decision.hits)):
                visit.search_again(search)
                self._announce(visit)

    def end_all(self, search: Search) -> None:
        self.in_view = []
        self._end_absent(math.inf, search)

    def take_events(self) -> Events:
        """What has happened since this was last called."""
        events, self._events = self._events, Events([], [])
        events.ended.sort(key=lambda visit: visit.start)
        return events

    def _assign(self, frame: DecodedImage, tracks: list[Track], seconds: float) -> list[OpenVisit]:
        """Give each track a visit. Returns the visits that got a new view."""
        self._claims = {t: claim for t, claim in self._claims.items() if t in self._tracker.tracks}
        viewed = []
        for track in tracks:
            face, claim = track.face.moved(1 / frame.scale), self._claims.get(track)
            if claim is None or claim.is_check_due(track, seconds):
                view, visit = self._viewer.view(frame, face), claim.visit if claim else None
                if visit and self._is_same_face(visit, view, track):
                    visit.add(view, seconds)
                else:
                    self._open.append(visit := OpenVisit(view, seconds, follows=visit))
                claim = _Claim(visit, seconds, track.thumbnail, track.face.size)
                self._claims[track] = claim
                viewed.append(visit)
            claim.visit.seen(face.box(frame.width, frame.height), face.confidence, seconds)
        return viewed

    def _is_same_face(self, visit: OpenVisit, view: View, track: Track) -> bool:
        """A poor view can confirm who it is, but cannot show that it is someone else."""
        viewer, is_poor = self._viewer, not view.quality.usable
        if visit.is_faint:  # Its views say little, and it has no name to pass on to the wrong face.
            distance = least_distance([visit.latest], [view.features])
            return track.is_continuous or is_poor or distance <= viewer.possibly
        if is_poor and track.is_smooth:
            return True
        # A head may turn far in small steps, but no steps lead to another person.
        kept = least_distance(visit.features, [view.features])
        latest = least_distance([visit.latest], [view.features])
        step = viewer.probably if track.is_smooth and not visit.has_arrived else viewer.surely
        return kept <= viewer.probably and min(kept, latest) <= step

    def _link_to_earlier(self, visit: OpenVisit) -> None:
        """Join a visit that is surely this person's. Inherit the rate of one that probably is."""
        if visit.has_arrived or not visit.is_usable or visit not in self._open:
            return None
        others = [each for each in self._open if each is not visit and each not in visit.company]

        def distance(other: OpenVisit | _Stranger) -> float:
            return least_distance(other.features, [visit.views[0].features])

        # Distant faces all look rather alike. So a faint one gets a name only by its own search,
        # and what it inherits is judged again as its views get better.
        unnamed = [each for each in others if not each.has_arrived]
        nearest = min(unnamed if visit.is_faint else others, key=distance, default=None)
        if nearest and distance(nearest) <= self._viewer.surely:
            return self._merge(visit, into=nearest)
        earlier: list[OpenVisit | _Stranger] = [*unnamed, *self._strangers]
        alike = [each for each in earlier if distance(each) <= self._viewer.probably]
        visit.inherit(min((each.rate_left for each in alike), default=1))
        return None

    def _decide(self, seconds: float, search: Search) -> None:
        """After an enrolment, those with no name are searched for again: once a second at most."""
        is_repeat_due = self._has_gallery_changed and seconds - self._searched_again >= 1
        if is_repeat_due:
            self._has_gallery_changed, self._searched_again = False, seconds
        for visit in [each for each in self._open if each.subject_id is None]:
            if is_repeat_due:
                visit.search_again(search)
            visit.search_if_due(search, seconds)
            self._announce(visit)

    def _announce(self, visit: OpenVisit) -> None:
        """If the visit has just got its name, it is an arrival, unless that person is here."""
        if visit.subject_id is None or visit.has_arrived:
            return None
        distance = visit.decision.hits[0].distance
        for other in self._open:
            if other is not visit and other.subject_id == visit.subject_id:
                if other not in visit.company:
                    return self._merge(visit, into=other)
                if other.decision.hits[0].distance <= distance:
                    visit.decision = replace(visit.decision, outcome=Outcome.UNKNOWN)
                    return None
        visit.has_arrived = True
        self._events.arrivals.append(visit)
        return None

    def _merge(self, visit: OpenVisit, *, into: OpenVisit) -> None:
        into.absorb(visit)
        self._open.remove(visit)
        # Only the track that showed the person last goes on.
        claims = [(t, claim) for t, claim in self._claims.items() if claim.visit in (visit, into)]
        claims.sort(key=lambda each: each[0].seconds)
        for track, _ in claims[:-1]:
            del self._claims[track]
        for _, claim in claims[-1:]:
            claim.visit = into
        for follower in self._open:
            if follower.follows is visit:
                follower.follows = None if follower is into else into

    def _end_absent(self, seconds: float, search: Search) -> None:
        """Visits that end together may prove to be one, so each step is taken for all in turn."""
        latest_first = sorted(self._open, key=lambda each: -each.end)
        ending = [
            visit
            for place, visit in enumerate(latest_first)
            if place >= MOST_OPEN_VISITS or self._has_left(visit, seconds)
        ]
        for visit in ending:
            if (earlier := self._same_stranger(visit)) and earlier.end > visit.end:
                self._merge(visit, into=earlier)
        for visit in reversed(ending):
            if visit in self._open:
                visit.search_at_end(search)
                self._announce(visit)
        # Two that follow each other may be look-alikes, so they join only if neither got a name.
        for visit in ending:
            earlier = self._same_stranger(visit)
            if earlier and earlier in ending and visit in self._open:
                self._merge(visit, into=earlier)
        ending = [visit for visit in ending if visit in self._open]
        self._events.ended.extend(filter(self._is_worth_reporting, ending))
        for visit in ending:
            self._close(visit)

    def _has_left(self, visit: OpenVisit, seconds: float) -> bool:
        absent = seconds - visit.end
        if ABSENCE_SECONDS < absent <= _DOUBT_SECONDS:
            present = (each for each in self._open if seconds - each.end <= ABSENCE_SECONDS)
            followers = (each for each in present if each.follows is visit)
            return not any(self._may_continue(each, visit) for each in followers)
        return absent > ABSENCE_SECONDS

    def _same_stranger(self, visit: OpenVisit) -> OpenVisit | None:
        """The visit that this one follows, if neither has a name and they are probably one."""
        earlier = visit.follows
        if earlier is None or earlier.has_arrived or not visit.is_usable:
            return None
        return earlier if self._may_continue(visit, earlier) else None

    def _may_continue(self, visit: OpenVisit, earlier: OpenVisit) -> bool:
        """Whether nothing has shown that a visit is another person's than the one it follows."""
        if visit.has_arrived or visit in earlier.company:
            return False
        distance = least_distance(visit.features, earlier.features)
        return not visit.is_usable or distance <= self._viewer.probably

    def _is_worth_reporting(self, visit: OpenVisit) -> bool:
        """False for a false detection, and for a moment in which a known face looked odd."""
        earlier, seconds = visit.follows, visit.end - visit.start
        if visit.has_arrived or seconds >= _BRIEF_SECONDS:
            return True
        if visit.confidence < _CLEAR_FACE * self._viewer.detector.surely_upright:
            return False
        if earlier is None or visit in earlier.company:
            return True
        if not visit.is_usable:
            return False
        # It is more likely the same person if they were back at once, or it was over at once.
        distance = least_distance(visit.features, earlier.features)
        has_enough_views = len(visit.views) >= FEWEST_VIEWS  # A misaligned one is like nobody.
        if earlier.end > visit.end:
            return distance > self._viewer.possibly and has_enough_views
        return distance > self._viewer.probably or has_enough_views

    def _close(self, visit: OpenVisit) -> None:
        self._open.remove(visit)
        self._claims = {t: claim for t, claim in self._claims.items() if claim.visit is not visit}
        for follower in self._open:
            if follower.follows is visit:
                follower.follows = None
        if visit.is_usable and not visit.has_arrived:
            self._strangers.append(_Stranger(visit.end, visit.features, visit.rate_left))

"""One person's stay before a camera: its best views, and the searches that may name it.

Each search is another chance of a wrong name. So a visit has one false match rate to spend, and
each search takes a share of what is left, as interim analyses do in a clinical trial (alpha
spending). However many searches a visit has, together they stay within the rate.
"""

import math
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from facespace import Box, Outcome, Quality
from facespace_server.recognition.recogniser import Decision
from facespace_server.recognition.video.views import View
from facespace_subspace import Floats

BEST_VIEWS = 4
# A search leaves out those with less than this share of the best one's merit.
_NEARLY_BEST = 0.9
# No name is given on fewer views, until the visit has settled or ended.
FEWEST_VIEWS = 3
# A visit has settled when its best views have not become this much better for so many seconds.
_BETTER, _SETTLING_SECONDS = 1.12, 1.5
# The share of the unspent rate that a search takes: one made because the views have become better,
# the one when the visit first settles, and the one when it ends.
_INTERIM_SHARE, _SETTLED_SHARE, _LAST_SHARE = 0.02, 0.25, 0.95
# A stranger who comes back starts with what their last visit left, but with this much at least.
# Or someone who keeps coming back could never be named, even once they are enrolled.
_LEAST_ALLOWANCE = 0.01
# The merit of a fair view of a face that is about 45 pixels across.
_FAINT_MERIT = 0.3

Search = Callable[[Sequence[View], float], Decision]
"""Decides who some views show, at this share of the false match rate."""


class _SearchMade(NamedTuple):
    views: Sequence[View]
    share: float


class OpenVisit:
    """Times are the frames' own, in seconds."""

    def __init__(self, view: View, seconds: float, follows: OpenVisit | None) -> None:
        self.id = uuid.uuid4().hex
        self.start = self.end = seconds
        self.confidence = 0.0  # the detector's highest, that this is a face
        self.box: Box = view.box  # in the last frame that showed it
        # The visit whose track this one took over, until it is clear whose face that is.
        self.follows = follows
        self.company: WeakSet[OpenVisit] = WeakSet()  # were in a frame with it, so are other people
        self._allowance = 1.0  # the share of the false match rate that it may spend
        self._unspent = 1.0  # the share of that which is left
        self.views: list[View] = [view]  # best first; poor ones only while there is no other
        self._more_features: deque[Floats] = deque(maxlen=BEST_VIEWS)  # from absorbed visits
        self.latest = view.features  # of the last usable view, or else of the last
        self.decision = Decision(Outcome.UNKNOWN, [], 0)
        self.has_arrived = False  # It has had a name.
        self._has_settled = False
        self._decisive: _SearchMade | None = None  # the one that named it, or else the loosest
        self._searched_merit, self._improved_merit, self._improved = 0.0, self._merit, seconds

    @property
    def subject_id(self) -> int | None:
        return self.decision.hits[0].subject_id if self.decision.outcome is Outcome.MATCH else None

    @property
    def is_usable(self) -> bool:
        return self.views[0].quality.usable

    @property
    def is_faint(self) -> bool:
        """Whether it has neither a name nor a view that would tell it from another person."""
        return not self.has_arrived and not (self.is_usable and self.views[0].merit >= _FAINT_MERIT)

    @property
    def features(self) -> list[Floats]:
        """What the person looks like. Empty with no usable view."""
        return [
            *(view.features for view in self.views if view.quality.usable),
            *self._more_features,
        ]

    @property
    def quality(self) -> Quality:
        """Of the best view. The gallery's model may find fault where the viewer found none."""
        judged = self.decision.quality
        return judged if judged and not judged.usable else self.views[0].quality

    @property
    def rate_left(self) -> float:
        """As a share of the false match rate."""
        return self._allowance * self._unspent

    def inherit(self, rate_left: float) -> None:
        """Have only what an earlier visit by this person has left."""
        self._allowance = max(rate_left, _LEAST_ALLOWANCE)

    def seen(self, box: Box, confidence: float, seconds: float) -> None:
        self.box, self.end = box, seconds
        self.confidence = max(self.confidence, confidence)

    def add(self, view: View, seconds: float) -> None:
        """Keep the view if it is among the best. A named visit keeps those that named it."""
        if view.quality.usable or not self.is_usable:
            self.latest = view.features
        if self.subject_id is not None:
            return
        ranked = sorted([*self.views, view], key=lambda each: -each.merit)
        self.views = [each for each in ranked if each.quality.usable][:BEST_VIEWS] or ranked[:1]
        if self._merit > _BETTER * self._improved_merit:
            self._improved_merit, self._improved = self._merit, seconds

    def absorb(self, other: OpenVisit) -> None:
        """Take in another visit by the same person."""
        if self.subject_id is None:
            self._allowance = max(self._allowance, other._allowance)
            self._unspent *= other._unspent
            for view in other.views:
                self.add(view, other.end)
        else:
            self._more_features.extend(other.features)
        if other.end >= self.end:
            self.end, self.box, self.latest = other.end, other.box, other.latest
        self.start = min(self.start, other.start)
        self.confidence = max(self.confidence, other.confidence)
        self.company |= other.company
        for companion in other.company:
            companion.company.add(self)

    def is_pending(self, seconds: float) -> bool:
        """Whether it is too early to call the face a stranger's."""
        is_improving = seconds - self._improved < _SETTLING_SECONDS
        return is_improving and not self._has_settled and self.subject_id is None

    def search_if_due(self, search: Search, seconds: float) -> None:
        """Someone who is out of sight may have left, so the rate is saved for the last search."""
        if self.subject_id is not None or not self.is_usable or self.end < seconds:
            return
        if not (self._has_settled or self.is_pending(seconds)):
            self._has_settled = True
            self._spend(search, _SETTLED_SHARE)
        elif self._merit > _BETTER * self._searched_merit and len(self.views) >= FEWEST_VIEWS:
            self._spend(search, _INTERIM_SHARE)

    def search_at_end(self, search: Search) -> None:
        if self.subject_id is None and self.is_usable:
            self._spend(search, _LAST_SHARE)

    def search_again(self, search: Search) -> None:
        """After the gallery has changed. The same views get no new chance, so this is free."""
        if self._decisive:
            self.decision = search(*self._decisive)

    def _spend(self, search: Search, share_of_unspent: float) -> None:
        least = _NEARLY_BEST * self.views[0].merit
        views = [view for view in self.views if view.merit >= least]
        made = _SearchMade(views, share_of_unspent * self.rate_left)
        self._unspent *= 1 - share_of_unspent
        self.decision, self._searched_merit = search(*made), self._merit
        if self.subject_id is not None or not self._decisive or made.share > self._decisive.share:
            self._decisive = made

    @property
    def _merit(self) -> float:
        return sum(view.merit for view in self.views if view.quality.usable)


def least_distance(some: Sequence[Floats], others: Sequence[Floats]) -> float:
    """The cosine distance between the nearest two. It is infinite if either side has none."""
    if not (some and others):
        return math.inf
    return 1 - float((np.array(some) @ np.array(others).T).max())

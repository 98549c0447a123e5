"""The one path from samples to decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from facespace import Outcome, Quality
from facespace.errors import InvalidInputError
from facespace_server.imaging import FaceSample, Networks
from facespace_server.imaging.alignment import is_small
from facespace_server.imaging.quality import is_usable
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.index import Hit, Index, Rows
from facespace_server.recognition.model import TrainedModel
from facespace_subspace import class_means

# If two subjects are both within the threshold, the nearer wins only when it is this many times
# nearer. With a face network, strangers come that near about a twentieth as often.
_DECISIVE = 1.25
# A second view seldom moves a distance by more than this factor, so only a probe that is so near
# the threshold pays for one.
_BORDERLINE = 1.15
# Two distances are a tie when the nearer is at least this share as common among strangers.
_TIE = 0.8
_SHORTLIST = 3  # Subjects for each view of a video.
# A video's search with a smaller share of the rate is an early one, and pays for no second view.
_LARGE_SHARE = 0.025


@dataclass(frozen=True, slots=True)
class Decision:
    """On MATCH, hits[0] is the subject, and its distance is within the threshold."""

    outcome: Outcome
    hits: list[Hit]
    threshold: float
    quality: Quality | None = None  # None for a tensor, and when there is no face


class _Limits(NamedTuple):
    """The distances at which the outcome of a search changes."""

    threshold: float
    rival: float  # a second subject within this distance matches too
    tie: float  # distances that differ by less than this say nothing about who is nearer
    origin: float  # the least distance that the metric can give

    def is_borderline(self, hits: list[Hit]) -> bool:
        low, high = self.threshold / _BORDERLINE, self.threshold * _BORDERLINE
        return bool(hits) and low < hits[0].distance < high

    def decide(self, hits: list[Hit], top_k: int, quality: Quality | None) -> Decision:
        outcome = Outcome.MATCH
        if not hits or hits[0].distance > self.threshold or not is_usable(quality):
            outcome = Outcome.UNKNOWN
        elif len(hits) > 1:
            first, second = hits[0].distance, hits[1].distance
            decisive = _DECISIVE * (first - self.origin) < second - self.origin
            if second - first <= self.tie or (second <= self.rival and not decisive):
                outcome = Outcome.AMBIGUOUS
        return Decision(outcome, hits[:top_k], self.threshold, quality)


@dataclass(frozen=True)
class Recogniser:
    """A model, and the index of its features for a gallery of so many `subjects`.

    `rate` is a false match rate for one call, in place of the recipe's.
    """

    model: TrainedModel
    index: Index
    subjects: int
    networks: Networks

    @classmethod
    def of(cls, model: TrainedModel, corpus: Corpus, networks: Networks) -> Self:
        """For a gallery that is held in memory."""
        ids, owners = corpus.sample_ids, corpus.subject_ids
        rows = rows_to_index(model, model.rows(ids, owners, corpus.load(ids), networks))
        index = Index.build(model.metric, model.width, [rows])
        return cls(model, index, len(np.unique(owners)), networks)

    def threshold(self, rate: float | None = None, frames: int | None = None) -> float:
        return self.model.threshold(self.subjects, rate, frames, len(self.index))

    def verify_threshold(self, rate: float | None = None) -> float:
        return self.model.verify_threshold(rate, self.subjects, len(self.index))

    def identify(
        self, samples: Sequence[FaceSample], top_k: int, rate: float | None = None
    ) -> list[Decision]:
        """A decision for each of some independent probes."""
        limits = self._usual_limits if rate is None else self._limits(rate)
        self.model.precompute(samples, self.networks, quick=True)
        found = self._search(samples, top_k, quick=True)
        if self.model.descriptor.two_views:
            unsure = [
                place
                for place, hits in enumerate(found)
                if limits.is_borderline(hits) or is_small(samples[place])
            ]
            closer = self._search([samples[place] for place in unsure], top_k, quick=False)
            for place, hits in zip(unsure, closer, strict=True):
                found[place] = hits
        qualities = self.model.quality(samples, self.networks)
        return [
            limits.decide(hits, top_k, quality)
            for hits, quality in zip(found, qualities, strict=True)
        ]

    def identify_group(
        self, samples: Sequence[FaceSample], top_k: int, rate: float | None = None
    ) -> list[Decision]:
        """For the faces of one photo: a subject goes to the nearest, and the others are unknown."""
        decisions = self.identify(samples, top_k, rate)
        claims = sorted(
            (decision.hits[0].distance, place, decision.hits[0].subject_id)
            for place, decision in enumerate(decisions)
            if decision.outcome is Outcome.MATCH
        )
        taken = set()
        for _, place, subject_id in claims:
            if subject_id in taken:
                decisions[place] = replace(decisions[place], outcome=Outcome.UNKNOWN)
            taken.add(subject_id)
        return decisions

    def identify_sequence(
        self, samples: Sequence[FaceSample], top_k: int, rate: float | None = None
    ) -> Decision:
        """One decision for several views of one person. Poor views are left out, unless all are."""
        if not samples:
            raise InvalidInputError("The sequence has no frames. Send at least one.")
        self.model.precompute(samples, self.networks, quick=len(samples) > 1)
        views, best = self._usable_views(samples)
        # With several frames, a second view of each adds little.
        frames = self.model.features(views, self.networks, quick=len(views) > 1)
        hits = self.index.search_sequence(frames, max(top_k, 2))
        return self._limits(rate, len(frames)).decide(hits, top_k, best)

    def identify_views(
        self, samples: Sequence[FaceSample], rate: float | None, share: float
    ) -> Decision:
        """One decision for a few views from one video, at a `share` of the false match rate.

        A subject's distance is the mean over the views. For a stranger that is seldom lower than
        one photo's, however alike the views are, so one photo's threshold holds for it.
        """
        rate = rate or self.model.recipe.false_match_rate
        # A stricter threshold must not hide a second subject who would match too.
        limits = self._limits(share * rate)._replace(rival=self._limits(rate).rival)
        views, best = self._usable_views(samples)
        hits = self._search_by_mean(views, quick=True)
        is_worth_more = share >= _LARGE_SHARE and limits.is_borderline(hits)
        if self.model.descriptor.two_views and is_worth_more:
            hits = self._search_by_mean(views, quick=False)
        return limits.decide(hits, 1, best)

    def verify(self, subject_id: int, sample: FaceSample, rate: float | None = None) -> Decision:
        """Nobody matches a subject who has no sample that is searched."""
        threshold = self.verify_threshold(rate)
        self.model.precompute([sample], self.networks)
        features = self.model.features([sample], self.networks)
        [quality] = self.model.quality([sample], self.networks)
        own = self.index.rows_of(subject_id)
        hits = []
        if len(own.sample_ids):
            [distances] = self.model.metric.distances(features, own.features)
            nearest = distances.argmin()
            hits = [Hit(subject_id, int(own.sample_ids[nearest]), float(distances[nearest]))]
        matched = hits and hits[0].distance <= threshold and is_usable(quality)
        return Decision(Outcome.MATCH if matched else Outcome.UNKNOWN, hits, threshold, quality)

    def _search(self, samples: Sequence[FaceSample], top_k: int, *, quick: bool) -> list[list[Hit]]:
        features = self.model.features(samples, self.networks, quick=quick)
        return self.index.search(features, max(top_k, 2)) if samples else []

    def _usable_views(
        self, samples: Sequence[FaceSample]
    ) -> tuple[Sequence[FaceSample], Quality | None]:
        """The samples that are not poor, unless all are, and the best quality among them."""
        qualities = self.model.quality(samples, self.networks)
        usable = [each for each, one in zip(samples, qualities, strict=True) if is_usable(one)]
        best = max(qualities, key=lambda quality: quality.score if quality else 0)
        return usable or samples, best

    def _search_by_mean(self, views: Sequence[FaceSample], *, quick: bool) -> list[Hit]:
        """The subjects who are among the nearest to any view, by their mean distance from all."""
        features = self.model.features(views, self.networks, quick=quick)
        near = {hit.subject_id for hits in self.index.search(features, _SHORTLIST) for hit in hits}
        hits = []
        for subject_id in sorted(near):
            own = self.index.rows_of(subject_id)
            distances = self.model.metric.distances(features, own.features)
            sample_id = int(own.sample_ids[distances.mean(axis=0).argmin()])
            hits.append(Hit(subject_id, sample_id, float(distances.min(axis=1).mean())))
        return sorted(hits, key=lambda hit: hit.distance)

    @cached_property
    def _usual_limits(self) -> _Limits:
        return self._limits(None)

    def _limits(self, rate: float | None, frames: int | None = None) -> _Limits:
        usual_rate = self.model.recipe.false_match_rate
        threshold, usual = self.threshold(rate, frames), self.threshold(usual_rate, frames)
        tie = usual - self.threshold(_TIE * usual_rate, frames)
        return _Limits(threshold, min(threshold, usual), tie, self.model.calibration.tail.origin)


def rows_to_index(model: TrainedModel, rows: Rows) -> Rows:
    """What the index holds: the rows, or else each subject's mean under its lowest sample id."""
    if not (model.chosen.class_means and len(rows.sample_ids)):
        return rows
    rows = rows.take(np.argsort(rows.sample_ids))
    subjects, firsts = np.unique(rows.subject_ids, return_index=True)
    means = Rows(rows.sample_ids[firsts], subjects, class_means(rows.features, rows.subject_ids))
    return means.take(np.argsort(firsts))

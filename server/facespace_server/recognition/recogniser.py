"""The one path from samples to decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from facespace import Outcome, Quality
from facespace.errors import InvalidInputError, NotFoundError
from facespace_server.imaging import Networks, Sample
from facespace_server.imaging.quality import assess
from facespace_server.recognition.index import Hit, Index, Rows
from facespace_server.recognition.model import Model
from facespace_subspace import Floats, class_means

# Of two subjects who both pass for the probe, the nearer wins only when this many times nearer.
_DECISIVE = 2


class Decision(NamedTuple):
    """On MATCH, hits[0] is the subject, and its distance is within the threshold."""

    outcome: Outcome
    hits: list[Hit]
    threshold: float
    quality: Quality | None = None  # None for a tensor, and when there is no face


class Advice(NamedTuple):
    """A warning about the sample at `position` of an enrolment."""

    kind: Literal["matches_other", "far_from_own"]
    position: int
    subject_id: int
    distance: float


class _Bar(NamedTuple):
    """What a search has to meet."""

    threshold: float
    rival: float  # a second subject this near passes for the probe too
    tie: float  # distances that differ by less than this say nothing about who is nearer
    origin: float

    def decide(self, hits: list[Hit], top_k: int) -> Decision:
        outcome = Outcome.MATCH
        if not hits or hits[0].distance > self.threshold:
            outcome = Outcome.UNKNOWN
        elif len(hits) > 1:
            first, second = hits[0].distance, hits[1].distance
            decisive = _DECISIVE * (first - self.origin) < second - self.origin
            if second - first <= self.tie or (second <= self.rival and not decisive):
                outcome = Outcome.AMBIGUOUS
        return Decision(outcome, hits[:top_k], self.threshold)


@dataclass(frozen=True)
class Recogniser:
    """A model, and the index of its features for a gallery of so many `subjects`.

    `rate` is a false match rate for one call, in place of the recipe's.
    """

    model: Model
    index: Index
    subjects: int
    networks: Networks

    def identify(
        self, samples: Sequence[Sample], top_k: int, rate: float | None = None
    ) -> list[Decision]:
        """A decision for each of some independent probes."""
        bar = self._usual_bar if rate is None else self._bar(rate)
        found = self.index.search(self.model.features(samples, self.networks), max(top_k, 2))
        qualities = assess(samples, self.model.layout, self.networks)
        return [
            _with_quality(bar.decide(hits, top_k), quality)
            for hits, quality in zip(found, qualities, strict=True)
        ]

    def identify_group(
        self, samples: Sequence[Sample], top_k: int, rate: float | None = None
    ) -> list[Decision]:
        """For the faces of one photo: a subject goes to the nearest, and the others are unknown."""
        decisions = self.identify(samples, top_k, rate)
        claims = sorted(
            (hits[0].distance, place, hits[0].subject_id)
            for place, (outcome, hits, *_) in enumerate(decisions)
            if outcome is Outcome.MATCH
        )
        taken = set()
        for _, place, subject_id in claims:
            if subject_id in taken:
                decisions[place] = decisions[place]._replace(outcome=Outcome.UNKNOWN)
            taken.add(subject_id)
        return decisions

    def identify_sequence(
        self, samples: Sequence[Sample], top_k: int, rate: float | None = None
    ) -> Decision:
        """One decision for several views of one person."""
        if not samples:
            raise InvalidInputError("The sequence has no frames. Send at least one.")
        frames = self.model.features(samples, self.networks)
        hits = self.index.search_sequence(frames, max(top_k, 2))
        return self._bar(rate, len(samples)).decide(hits, top_k)

    def verify(self, subject_id: int, sample: Sample, rate: float | None = None) -> Decision:
        threshold = self.model.verify_threshold(rate, self.subjects)
        hits = self._nearest_of(subject_id, self.model.features([sample], self.networks))
        if not hits:
            raise NotFoundError("That subject has no samples to verify against. Enrol one first.")
        outcome = Outcome.MATCH if hits[0].distance <= threshold else Outcome.UNKNOWN
        [quality] = assess([sample], self.model.layout, self.networks)
        return _with_quality(Decision(outcome, hits, threshold), quality)

    def advise(self, subject_id: int | None, features: Floats) -> list[Advice]:
        """Warnings about enrolling (n, width) `features` under a subject, or None for a new one."""
        advice = []
        for position, hits in enumerate(self.index.search(features, 2)):
            other = next((hit for hit in hits if hit.subject_id != subject_id), None)
            if other and other.distance <= self._usual_bar.threshold:
                advice.append(Advice("matches_other", position, other.subject_id, other.distance))
        if subject_id is not None:
            far = max(self.model.calibration.far, self._usual_bar.threshold)
            advice += [
                Advice("far_from_own", position, subject_id, hit.distance)
                for position, hit in enumerate(self._nearest_of(subject_id, features))
                if hit.distance > far
            ]
        return advice

    def _nearest_of(self, subject_id: int, features: Floats) -> list[Hit]:
        """The subject's nearest sample to each row of `features`; nothing if it has no samples."""
        rows = self.index.rows_of(subject_id)
        if not len(rows.sample_ids):
            return []
        return [
            Hit(subject_id, int(rows.sample_ids[distances.argmin()]), float(distances.min()))
            for distances in self.model.metric.distances(features, rows.features)
        ]

    @cached_property
    def _usual_bar(self) -> _Bar:
        return self._bar(None)

    def _bar(self, rate: float | None, frames: int | None = None) -> _Bar:
        model, usual_rate = self.model, self.model.recipe.false_match_rate
        threshold = model.threshold(self.subjects, rate, frames)
        usual = model.threshold(self.subjects, usual_rate, frames)
        tie = usual - model.threshold(self.subjects, 0.8 * usual_rate, frames)
        return _Bar(threshold, min(threshold, usual), tie, model.calibration.single.origin)


def _with_quality(decision: Decision, quality: Quality | None) -> Decision:
    outcome = Outcome.UNKNOWN if quality and not quality.usable else decision.outcome
    return decision._replace(outcome=outcome, quality=quality)


def searchable(model: Model, rows: Rows) -> Rows:
    """What the index holds, given all the rows of some subjects."""
    return subject_means(rows) if model.chosen.class_means and len(rows.sample_ids) else rows


def subject_means(rows: Rows) -> Rows:
    """Each subject's mean, under its lowest sample id."""
    rows = rows.take(np.argsort(rows.sample_ids))
    subjects, firsts = np.unique(rows.subject_ids, return_index=True)
    means = Rows(rows.sample_ids[firsts], subjects, class_means(rows.features, rows.subject_ids))
    return means.take(np.argsort(firsts))

"""From trials to a calibration, and to the rates that it achieves."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facespace_server.recognition.calibration import Calibration, constants
from facespace_server.recognition.calibration.label_errors import LabelErrors, find_label_errors
from facespace_server.recognition.calibration.tail import Curve, Tail, log_gaps
from facespace_server.recognition.calibration.trials import Trials, nearest_by_subject
from facespace_subspace import Floats, Ints
from facespace_subspace.arrays import Doubles

# Up to this share of the nearest pairs may be one person under two names.
_DISTRUSTED = 0.25
# To count false matches, the subjects are left out in this many groups. A group is skipped if all
# its distances are over so many times the threshold.
_COUNTED_GROUPS, _REACH = 50, 1.2


@dataclass(frozen=True)
class Measurement:
    trials: Trials  # without the searches that a label error would distort
    rate: float
    calibration: Calibration
    threshold: float  # at the size of the trials' gallery
    own: Floats  # from each known face to its subject
    rival: Floats  # from each known face to the nearest other subject
    strangers: Floats  # from each stranger to the nearest subject
    trusted: Ints  # the positions of the samples whose labels are not in doubt

    @property
    def errors(self) -> int:
        return int((self.rival <= self.own).sum())

    @property
    def recognised(self) -> int:
        return int(((self.own < self.rival) & (self.own <= self.threshold)).sum())

    def count_named(self) -> int:
        """The strangers who are within a threshold that was chosen without them.

        So the reported rate is a measurement, and not the calibration's assumption read back.
        """
        trials, origin = self.trials, self.trials.origin
        groups = (np.arange(trials.subjects) % _COUNTED_GROUPS).astype(np.uint8)
        # Leaving out so few people hardly moves the threshold of a large gallery.
        reach = _REACH if trials.subjects > _COUNTED_GROUPS else np.inf
        near = self.strangers - origin <= reach * (self.threshold - origin)
        named = 0
        for group, tail in _tails_without(trials, groups, np.unique(groups[trials.labels[near]])):
            others = replace(self.calibration, tail=tail)
            searched = round(trials.fitted[groups == group].sum(axis=1).mean())
            ours = self.strangers[groups[trials.labels] == group]
            named += int((ours <= others.threshold(self.rate, searched)).sum())
        return named


def measure(trials: Trials, rate: float) -> Measurement:
    """Label errors are set aside first: one person under two names would count as look-alikes."""
    errors = _label_errors(trials)
    labels, rows = trials.labels, np.arange(len(trials.labels))
    trusted = ~np.isin(rows, errors.mislabels[:, 0]) & ~np.isin(labels, errors.duplicates[:, 1])
    trials = _without(trials, errors)
    calibration = _calibrate(trials)
    threshold = calibration.threshold(rate, trials.subjects)
    strangers = trials.strangers.min(axis=1, where=trials.fitted[labels], initial=np.inf)
    own, rival = trials.outcomes()
    return Measurement(trials, rate, calibration, threshold, own, rival, strangers, rows[trusted])


def _calibrate(trials: Trials) -> Calibration:
    fitted = _finite(trials.strangers[trials.fitted[trials.labels]])
    tail = Tail.fit(fitted, trials.origin, _count_pairs(trials.fitted), trials.samples_each)
    gaps = log_gaps(fitted, trials.origin)
    sequences = log_gaps(_finite(trials.sequences[trials.fitted]), trials.origin)
    lower_quartiles = [np.quantile(each, 0.25) for each in (sequences, gaps)]
    return Calibration(
        tail,
        far=float(np.quantile(fitted, constants.FAR_SHARE)),
        samples_each=trials.samples_each,
        fitted=trials.subjects,
        newcomer_weight=_newcomer_weight(trials, gaps, tail.slope),
        sequence_gain=float(lower_quartiles[0] - lower_quartiles[1]),
        searched=trials.subjects,
    )


def _tails_without(
    trials: Trials, groups: NDArray[np.uint8], left_out: Iterable[int]
) -> Iterator[tuple[int, Tail]]:
    """Each group of `left_out`, with the tail of the distances among all the other subjects.

    There may be millions of distances, so they are sorted only once.
    """
    counted = trials.fitted[trials.labels] & np.isfinite(trials.strangers)
    distances = trials.strangers[counted]
    order = np.argsort(distances)
    gaps = log_gaps(distances[order], trials.origin)
    sample_groups = np.broadcast_to(groups[trials.labels, None], counted.shape)[counted][order]
    subject_groups = np.broadcast_to(groups, counted.shape)[counted][order]
    for group in left_out:
        among = groups != group
        kept = gaps[(sample_groups != group) & (subject_groups != group)]
        pairs = trials.fitted & among & among[:, None]
        if not len(kept):  # The few pairs that there are have been set aside.
            kept, pairs = gaps, trials.fitted
        yield group, Tail.fit_gaps(kept, trials.origin, _count_pairs(pairs), trials.samples_each)


def _count_pairs(pairs: NDArray[np.bool_]) -> float:
    """The pairs of people in a symmetric matrix, and at least one."""
    return max(np.count_nonzero(pairs) / 2, 1)


def _newcomer_weight(trials: Trials, gaps: Doubles, slope: float) -> float:
    """The false-match odds of a later enrolment, relative to a subject whom the fit has seen.

    A fit separates the people that it has seen, so two others look more alike.
    """
    unfitted = _finite(trials.strangers[~trials.fitted[trials.labels]])
    pairs = max(((~trials.fitted).sum() - trials.subjects) / 2, 1)
    shift = gaps.mean() - log_gaps(unfitted, trials.origin).mean() if len(unfitted) else gaps.std()
    standard_error = gaps.std() / math.sqrt(pairs)
    return math.exp(np.clip((shift + standard_error) / slope, 0, 100))


def _label_errors(trials: Trials) -> LabelErrors:
    labels, rows = trials.labels, np.arange(len(trials.labels))
    nearest = trials.strangers.copy()
    nearest[rows, labels] = trials.known[rows, labels]
    between = nearest_by_subject(trials.strangers.T, labels)
    pairs = np.minimum(between, between.T)[np.triu_indices(trials.subjects, 1)]
    limit = beyond_chance(pairs, trials.origin, trials.outcomes()[0], trials.subjects)
    return find_label_errors(nearest, labels, limit, trials.origin)


def beyond_chance(pairs: Floats, origin: float, own: Floats, subjects: int) -> float:
    """The distance within which `pairs` of subjects are more likely one person than look-alikes.

    Among many pairs some are near by chance. So the nearest j count only if the tail expects fewer
    than a small share of j to be that near (Benjamini and Hochberg 1995), and if one person's
    `own` samples lie that far apart.
    """
    gaps = np.sort(log_gaps(pairs, origin))
    curve = Curve.fit(gaps, len(gaps), distrusted=_DISTRUSTED)
    most = int(curve.pairs)
    if not len(own):
        most = min(most, max(constants.FEW_DUPLICATES, int(constants.DUPLICATE_SHARE * subjects)))
    # The j-th nearest pair has its own limit. The last pair within its limit decides.
    expected = constants.FALSE_DISCOVERIES * np.arange(1, max(most, 1) + 1)
    limits = curve.log_gaps(expected / len(gaps))
    within = np.flatnonzero(gaps[: len(limits)] <= limits)
    limit = origin + math.exp(limits[within[-1] if len(within) else 0])
    return min(limit, float(np.quantile(own, 0.9))) if len(own) else limit


def _without(trials: Trials, errors: LabelErrors) -> Trials:
    """The trials, without the searches between subjects that a label error links."""
    linked = np.zeros(trials.sequences.shape, bool)
    linked[tuple(errors.duplicates.T)] = True
    linked[trials.labels[errors.mislabels[:, 0]], errors.mislabels[:, 1]] = True
    linked |= linked.T
    if not (trials.fitted & ~linked).any():
        return trials
    return replace(
        trials,
        strangers=np.where(linked[trials.labels], np.float32(np.inf), trials.strangers),
        sequences=np.where(linked, np.float32(np.inf), trials.sequences),
    )


def _finite(distances: Floats) -> Floats:
    finite: Floats = distances[np.isfinite(distances)]
    return finite

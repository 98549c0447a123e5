"""Cross-validation: searches for strangers and known faces that the fit has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from facespace_subspace import Floats, Ints, Metric, class_means, sequence_distances

_FOLDS = 10

Refit = Callable[[Ints], tuple[Floats, Floats, Metric]]
"""Fits on the samples at these positions.

Gives every sample's features as a probe, then as an enrolled sample, and their metric.
"""


@dataclass
class TrialsAbandonedError(Exception):
    """So many known faces were nearest to the wrong subject that the other folds were not run."""

    errors: int
    searches: int


@dataclass(frozen=True)
class Trials:
    """Distances to each subject's nearest sample. Infinity marks a search that was not made."""

    labels: Ints  # (n,), ascending
    folds: Ints  # (subjects,): subjects of one fold were left out of the fit together
    strangers: Floats  # (n, subjects): with the sample's whole subject left out of the fit
    sequences: Floats  # (subjects, subjects): likewise, with all of a subject's samples at once
    known: Floats  # (n, subjects): with the sample left out, and the rest of its subject in
    origin: float  # the least distance that the metric can give

    @property
    def subjects(self) -> int:
        return len(self.folds)

    @property
    def samples_each(self) -> float:
        return len(self.labels) / self.subjects

    @cached_property
    def fitted(self) -> NDArray[np.bool_]:
        """(subjects, subjects): whether the second was in the fit when the first was left out."""
        fitted: NDArray[np.bool_] = self.folds[:, None] != self.folds
        return fitted

    @property
    def tried(self) -> Ints:
        """The samples that were searched for as known faces."""
        return np.flatnonzero(np.isfinite(self.known[np.arange(len(self.labels)), self.labels]))

    def outcomes(self) -> tuple[Floats, Floats]:
        """For each of `tried`, the distance to its own subject and to the nearest other."""
        return _own_and_rival(self.known[self.tried], self.labels[self.tried])


def _own_and_rival(distances: Floats, labels: Ints) -> tuple[Floats, Floats]:
    is_own = labels[:, None] == np.arange(distances.shape[1])
    return distances[is_own], distances.min(axis=1, where=~is_own, initial=np.inf)


def known_searches(labels: Ints) -> int:
    """How many samples the trials search for: those whose subject has another."""
    return int((np.bincount(labels)[labels] > 1).sum())


def fold_count(labels: Ints) -> int:
    """Two subjects to a fold at least: they show how alike people look when neither was fitted."""
    return min(_FOLDS, max((int(labels[-1]) + 1) // 2, 3))


def run_trials(
    labels: Ints, refit: Refit, origin: float, *, means: bool = False, error_limit: float = math.inf
) -> Trials:
    """Each fold leaves out some subjects, and some samples of the others.

    With `means`, a subject is searched by the mean of its samples. The trials are abandoned once
    `error_limit` known faces have been nearest to the wrong subject.
    """
    sizes = np.bincount(labels)
    count, starts = len(sizes), np.cumsum(sizes) - sizes
    fold_total = fold_count(labels)
    folds = np.random.default_rng(0).permutation(count) % fold_total
    # A subject's samples are held out in turn by the folds that keep the subject in.
    turns = np.arange(len(labels)) - starts[labels]
    held_in = (folds[labels] + 1 + (turns + labels) % (fold_total - 1)) % fold_total
    held_in[sizes[labels] == 1] = -1

    strangers, known = np.full((2, len(labels), count), np.inf, np.float32)
    sequences = np.full((count, count), np.inf, np.float32)
    errors = searches = 0
    for fold in range(fold_total):
        if errors >= error_limit:
            raise TrialsAbandonedError(errors, searches)
        absent, held = folds[labels] == fold, held_in == fold
        # Strangers are left out of the fit as well: a basis that has seen them makes them look
        # too distinct.
        probes, features, metric = refit(np.flatnonzero(~absent & ~held))
        gallery, owners = features, labels
        if means:
            gallery, owners = class_means(features, labels), np.arange(count)

        distances = metric.distances(probes[absent], gallery)
        strangers[absent] = nearest_by_subject(distances, owners)
        sequences[folds == fold] = _as_sequences(distances, labels[absent], owners)
        if held.any():
            if means:
                gallery = class_means(features[~held], labels[~held])
            distances = metric.distances(probes[held], gallery)
            if not means:
                distances[np.arange(len(distances)), held.nonzero()[0]] = np.inf
            known[held] = nearest_by_subject(distances, owners)
            own, rival = _own_and_rival(known[held], labels[held])
            errors, searches = errors + int((rival <= own).sum()), searches + len(own)
    strangers[np.arange(len(labels)), labels] = np.inf
    np.fill_diagonal(sequences, np.inf)
    return Trials(labels, folds, strangers, sequences, known, origin)


def nearest_by_subject(distances: Floats, owners: Ints) -> Floats:
    """(q, subjects) minima of (q, n) `distances` to samples that are grouped by `owners`."""
    return np.minimum.reduceat(distances, _starts(owners), axis=1)


def _as_sequences(distances: Floats, probes: Ints, owners: Ints) -> Floats:
    sequences = np.split(distances, _starts(probes)[1:])
    return np.stack([sequence_distances(frames, owners)[1] for frames in sequences])


def _starts(grouped: Ints) -> Ints:
    return np.unique(grouped, return_index=True)[1]

"""From descriptors to features: the fitted part of a model."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from facespace_server.imaging.networks.embedder import unit
from facespace_server.imaging.samples import Array
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_subspace import LARGEST_SAMPLE, Floats, Ints, Metric, Subspace, fit_lda

RANK = 254  # `lifted` and `usual_square` may each add a feature, which makes 256.
# The usual length of a row, relative to the constant 1 that `lifted` adds. With much longer rows,
# the cosine would be the angle about the mean, which few subjects estimate badly. With much shorter
# ones it would be the Euclidean distance, by which an average face is near to everyone.
_LIFTED_LENGTH = 1.4
# Local scaling looks at so many neighbours, and acts this strongly. Tuned.
NEIGHBOURS, SPREAD = 10, 1.5
# Rows this short keep nearly their Euclidean distances when they are lifted.
_SPREAD_LENGTH = 0.35


@dataclass(frozen=True, eq=False)
class Projection:
    """A chain of steps, in the order of the fields. A step that is None is skipped."""

    shape: tuple[int, ...]  # of a descriptor
    scale: Floats | None = None  # divides the descriptor
    subspace: Subspace | None = None
    kept: Ints | None = None  # picks from the flat features
    discriminant: Subspace | None = None
    cohort: Floats | None = None  # unit rows, among which a face's neighbourhood is measured
    lifted: bool = False  # puts a 1 before the features, and scales the row to unit length
    # Adds a last feature, which weakens an enrolled face whose squared length is greater than this.
    usual_square: float | None = None

    def __call__(self, descriptors: Array, *, enrolled: bool = False) -> Floats:
        """The flat (n, width) features of (n, *shape) descriptors: of probes, or `enrolled`."""
        rows = descriptors if self.scale is None else _bounded(descriptors / self.scale)
        if self.subspace is not None:
            rows = _bounded(self.subspace.project(rows))
        rows = rows.reshape(len(rows), -1)
        if self.kept is not None:
            rows = rows.take(self.kept, axis=1)
        if self.discriminant is not None:
            rows = _bounded(self.discriminant.project(rows))
        if self.cohort is not None:
            rows = self._spread_out(unit(rows))
        if self.lifted:
            rows = np.concatenate([np.ones((len(rows), 1), np.float32), rows], axis=1)
            squares = np.vecdot(rows, rows)[:, None]
            rows /= np.sqrt(squares)
            if self.usual_square is not None:
                # Two faces that are unusual in the same way, such as both in masks, point the same
                # way. Probes have 0 in the last feature, so it scales every cosine by the weight.
                weights = np.ones_like(squares)
                if enrolled:
                    weights = np.minimum(self.usual_square / squares, weights)
                rows = np.concatenate([rows * weights, np.sqrt(1 - weights**2)], axis=1)
        return rows.astype(np.float32, copy=False)

    def as_probes(self, enrolled: Floats) -> Floats:
        """The features that these enrolled samples would have as probes."""
        if self.usual_square is None:
            return enrolled
        probes = enrolled.copy()
        probes[:, -1] = 0
        return unit(probes)

    def _spread_out(self, rows: Floats) -> Floats:
        """Local scaling: a unit row in a crowded neighbourhood is made longer.

        A network finds some kinds of people more alike than others, and they would get most of the
        false matches. Longer rows lie farther apart.
        """
        lengths = _SPREAD_LENGTH * np.exp(SPREAD * (self._density(rows) - self._usual_density))
        return np.asarray(rows * lengths[:, None], np.float32)

    def _density(self, rows: Floats) -> Floats:
        """The mean cosine to the nearest of the cohort, except the first: that may be oneself."""
        assert self.cohort is not None
        cosines = rows @ self.cohort.T
        start = max(len(self.cohort) - NEIGHBOURS - 1, 0)
        cosines.partition(start, axis=1)
        return np.asarray(np.sort(cosines[:, start:], axis=1)[:, :-1].mean(axis=1))

    @cached_property
    def _usual_density(self) -> float:
        """Relative to this, the smaller cohort of a fold gives the same lengths as the whole."""
        assert self.cohort is not None
        return float(self._density(self.cohort).mean())

    @property
    def feature_shape(self) -> tuple[int, ...]:
        if self.discriminant is not None:
            return (self.discriminant.rank[0] + self.lifted + (self.usual_square is not None),)
        if self.kept is not None:
            return (len(self.kept),)
        return (prod(self.shape),) if self.subspace is None else self.subspace.feature_shape

    @property
    def width(self) -> int:
        return prod(self.feature_shape)


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """A projection, the metric between its features, and the recipe with every choice made."""

    chosen: CheckedRecipe
    projection: Projection
    metric: Metric


def _bounded(rows: Array) -> Array:
    """The rows, with any overflow or NaN clipped to the largest value that the next step accepts.

    A step that was fitted to tiny values may magnify an outlier. Raising an error is no option: if
    the outlier is already enrolled, this model could never be used.
    """
    bounded: Array = np.fmax(np.fmin(rows, LARGEST_SAMPLE), -LARGEST_SAMPLE)
    return bounded


def fit_discriminant(
    rows: Floats, labels: Ints, ridge: float, rank: int = RANK, length: float = _LIFTED_LENGTH
) -> Subspace:
    """The subspace of `auto`: LDA filled up to `rank`, scaled to give rows of this `length`."""
    lda = fit_lda(rows, labels, rank, ridge=ridge, clip=True, fill=True)
    variances = np.square(lda.project(rows), dtype=np.float64).mean(axis=0)
    gain = length / np.sqrt(variances.sum()) if variances.any() else 1.0
    [basis] = lda.bases
    assert basis is not None
    basis = np.ascontiguousarray(basis * gain, np.float32)
    return Subspace(lda.mean, (basis,), ((variances * gain**2).astype(np.float32),))

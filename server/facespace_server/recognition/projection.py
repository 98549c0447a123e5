"""From descriptors to features: the fitted part of a model."""

from dataclasses import dataclass
from math import prod

import numpy as np

from facespace_server.imaging.samples import Array
from facespace_server.recognition.recipe import Recipe
from facespace_subspace import LARGEST_SAMPLE, Floats, Ints, Metric, Subspace


@dataclass(frozen=True, eq=False)
class Projection:
    """A chain of steps, in the order of the fields. A step that is None is skipped."""

    shape: tuple[int, ...]  # of a descriptor
    scale: Floats | None = None  # divides the descriptor
    subspace: Subspace | None = None
    kept: Ints | None = None  # picks from the flat features
    discriminant: Subspace | None = None
    lifted: bool = False  # puts a 1 before the features, and scales the row to unit length

    def __call__(self, descriptors: Array) -> Floats:
        """The flat (n, width) features of (n, *shape) descriptors."""
        rows = descriptors if self.scale is None else _bounded(descriptors / self.scale)
        if self.subspace is not None:
            rows = _bounded(self.subspace.project(rows))
        rows = rows.reshape(len(rows), -1)
        if self.kept is not None:
            rows = rows.take(self.kept, axis=1)
        if self.discriminant is not None:
            rows = _bounded(self.discriminant.project(rows))
        if self.lifted:
            rows = np.concatenate([np.ones((len(rows), 1), np.float32), rows], axis=1)
            rows /= np.sqrt(np.vecdot(rows, rows))[:, None]
        return rows.astype(np.float32, copy=False)

    @property
    def feature_shape(self) -> tuple[int, ...]:
        if self.discriminant is not None:
            return (self.discriminant.rank[0] + self.lifted,)
        if self.kept is not None:
            return (len(self.kept),)
        return (prod(self.shape),) if self.subspace is None else self.subspace.feature_shape

    @property
    def width(self) -> int:
        return prod(self.feature_shape)


@dataclass(frozen=True, eq=False)
class Fit:
    """A projection, the metric between its features, and the recipe with every choice made."""

    chosen: Recipe
    projection: Projection
    metric: Metric


def _bounded(rows: Array) -> Array:
    """With whatever overflowed, NaN included, at the limit of what the next step takes.

    Fitted to tiny values, a step may magnify an outlier. Refusing that would not do: it may have
    been enrolled under another model, and would keep this one out for good.
    """
    bounded: Array = np.fmax(np.fmin(rows, LARGEST_SAMPLE), -LARGEST_SAMPLE)
    return bounded

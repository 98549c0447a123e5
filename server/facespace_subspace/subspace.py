"""The one projection type, which every method returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from facespace_subspace.arrays import (
    BLOCK,
    LARGEST_FEATURE,
    Floats,
    SubspaceError,
    as_floats,
    as_numbers,
)
from facespace_subspace.batches import Samples, blocks
from facespace_subspace.multilinear import multiply
from facespace_subspace.ranks import Rank, check_rank


@dataclass(frozen=True, eq=False, repr=False)
class Subspace:
    """A mean, and a basis for each mode of a sample.

    `mean` has the shape of a sample. Each of `bases` is (size of the mode, rank), or None for a
    mode that is left alone; a single basis spans the flattened sample. `spectra` holds each mode's
    variances, falling, and may be longer than the rank.
    """

    mean: Floats
    bases: tuple[Floats | None, ...]
    spectra: tuple[Floats | None, ...]

    def __repr__(self) -> str:
        return f"Subspace({self.mean.shape} -> {self.feature_shape})"

    @property
    def rank(self) -> tuple[int, ...]:
        """The number of components of each mode that has a basis."""
        return tuple(basis.shape[1] for basis in self.bases if basis is not None)

    @cached_property
    def feature_shape(self) -> tuple[int, ...]:
        return tuple(
            size if basis is None else basis.shape[1]
            for size, basis in zip(self._mode_sizes, self.bases, strict=True)
        )

    @cached_property
    def _mode_sizes(self) -> tuple[int, ...]:
        return (self.mean.size,) if len(self.bases) == 1 else self.mean.shape

    def project(self, samples: ArrayLike) -> Floats:
        """The (n, *feature_shape) features of (n, *shape) samples."""
        array = as_numbers(samples, "samples")
        _check_shape(array.shape, self.mean.shape, "samples")
        if array.size > BLOCK and len(array) > 256:
            return np.concatenate([self._project(block) for block in blocks(array, least=256)])
        return self._project(as_floats(array, "samples"))

    def _project(self, samples: Floats) -> Floats:
        return multiply((samples - self.mean).reshape((-1, *self._mode_sizes)), self.bases)

    def reconstruct(self, features: ArrayLike) -> Floats:
        """The (n, *shape) samples that (n, *feature_shape) features stand for."""
        array = as_floats(features, "features", LARGEST_FEATURE)
        _check_shape(array.shape, self.feature_shape, "features")
        centred = multiply(array, [None if basis is None else basis.T for basis in self.bases])
        return centred.reshape(-1, *self.mean.shape) + self.mean

    def truncate(self, rank: Rank) -> Subspace:
        """The same subspace with only its leading `rank` components."""
        counts = iter(check_rank(rank, self.rank, "this model"))
        bases = [None if basis is None else basis[:, : next(counts)].copy() for basis in self.bases]
        return Subspace(self.mean, tuple(bases), self.spectra)


def reconstruction_error(subspace: Subspace, samples: Samples) -> float:
    """The share of the samples' scatter about the subspace's mean that reconstruction loses."""
    lost = total = 0.0
    for block in blocks(samples, least=64):
        residual = block - subspace.reconstruct(subspace.project(block))
        lost += np.square(residual).sum(dtype=np.float64)
        total += np.square(block - subspace.mean).sum(dtype=np.float64)
    return float(lost / total) if total else 0.0


def _check_shape(given: tuple[int, ...], wanted: tuple[int, ...], what: str) -> None:
    if given[1:] != wanted:
        remedy = "Put a lone one in a list." if given == wanted else "Give them that shape."
        raise SubspaceError(
            f"The {what} have shape {given}, but this model takes "
            f"(n, {', '.join(map(str, wanted))}). {remedy}"
        )

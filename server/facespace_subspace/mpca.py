"""A basis for each mode of a sample: MPCA, and its special cases 2DPCA and BDPCA."""

from collections.abc import Sequence

import numpy as np

from facespace_subspace.arrays import Doubles, Floats, SubspaceError
from facespace_subspace.batches import Centred, Samples, centre
from facespace_subspace.eigen import LARGEST_MATRIX, eigenpairs, fix_signs, leading
from facespace_subspace.multilinear import multiply, scatters
from facespace_subspace.pca import principal_components
from facespace_subspace.ranks import Rank, check_variance, goals
from facespace_subspace.subspace import Subspace


def fit_2dpca(
    samples: Samples, rank: Rank | None = None, *, energy: float | None = None, clip: bool = False
) -> Subspace:
    """Fit a basis to the rows of images (Yang et al. 2004).

    `samples` is (n, height, width); the features are (n, height, rank).
    """
    return _fit_modes(_matrices(samples, "2DPCA"), [1], rank, energy, clip)


def fit_bdpca(
    samples: Samples, rank: Rank | None = None, *, energy: float | None = None, clip: bool = False
) -> Subspace:
    """Fit a basis to the columns and one to the rows (Zuo, Zhang and Wang 2006).

    `samples` is (n, height, width); the features are (n, *rank).
    """
    return _fit_modes(_matrices(samples, "BDPCA"), [0, 1], rank, energy, clip)


def fit_mpca(
    samples: Samples,
    rank: Rank | None = None,
    *,
    energy: float | None = None,
    clip: bool = False,
    iterations: int = 1,
) -> Subspace:
    """Fit a basis to every mode of tensors (Lu, Plataniotis and Venetsanopoulos 2008).

    `samples` is (n, *shape), of any order; the features are (n, *rank). Each of `iterations`
    solves every mode again given the others, and they end early once the captured scatter settles.
    """
    if not isinstance(iterations, int | np.integer) or iterations < 0:
        raise SubspaceError(f"Iterations {iterations!r} is not a count. Give 0 or more.")
    data = centre(samples)
    if data.mean.ndim == 1:
        return principal_components(data, rank, energy, clip)
    start = _fit_modes(data, range(data.mean.ndim), rank, energy, clip)
    bases, spectra = list(start.bases), list(start.spectra)
    captured = 0.0
    for _ in range(iterations):
        for mode, count in enumerate(start.rank):
            bases[mode] = None
            [scatter] = scatters((multiply(block, bases) for block in data.blocks()), [mode])
            values, vectors = eigenpairs(scatter)
            bases[mode] = fix_signs(vectors[:, :count].astype(np.float32))
            spectra[mode] = _variances(values, data, mode)
        previous, captured = captured, values[:count].sum()
        if captured - previous <= 1e-6 * captured:
            break
    return Subspace(data.mean, tuple(bases), tuple(spectra))


def _fit_modes(
    data: Centred, modes: Sequence[int], rank: Rank | None, energy: float | None, clip: bool
) -> Subspace:
    """Solve each of `modes` from its own scatter, with the other modes unprojected."""
    shape = data.mean.shape
    sizes = [shape[mode] for mode in modes]
    if max(sizes) > LARGEST_MATRIX:
        raise SubspaceError(
            f"Samples of shape {shape} have a mode longer than {LARGEST_MATRIX:,}. "
            "Shorten it, or use PCA."
        )
    wanted = goals(rank, energy, sizes, f"samples of shape {shape}", clip)
    bases: list[Floats | None] = [None] * len(shape)
    spectra = bases.copy()
    for mode, goal, scatter in zip(modes, wanted, scatters(data.blocks(), modes), strict=True):
        values, vectors = leading(scatter, goal)
        check_variance(values[0], data.count, clip)
        bases[mode] = fix_signs(vectors)
        spectra[mode] = _variances(values, data, mode)
    return Subspace(data.mean, tuple(bases), tuple(spectra))


def _variances(values: Doubles, data: Centred, mode: int) -> Floats:
    fibres = data.count * data.mean.size // data.mean.shape[mode]
    return np.asarray(values / fibres, np.float32)


def _matrices(samples: Samples, method: str) -> Centred:
    data = centre(samples)
    if data.mean.ndim != 2:
        raise SubspaceError(
            f"{method} needs matrices, such as grey images, but the samples have shape "
            f"{data.mean.shape}. Use MPCA or PCA."
        )
    return data

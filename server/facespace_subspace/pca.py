"""Principal components of flattened samples: eigenfaces."""

from collections.abc import Iterator

import numpy as np

from facespace_subspace.arrays import Doubles, Floats, SubspaceError
from facespace_subspace.batches import Centred, Samples, centre
from facespace_subspace.eigen import LARGEST_MATRIX, fix_signs, krylov, leading
from facespace_subspace.multilinear import scatters
from facespace_subspace.ranks import Goal, Rank, check_variance, goals
from facespace_subspace.subspace import Subspace

# The most numbers that `by_gram` holds in memory: 256 MB.
LARGEST_TABLE = 1 << 26


def fit_pca(
    samples: Samples, rank: Rank | None = None, *, energy: float | None = None, clip: bool = False
) -> Subspace:
    """Fit one basis to the flattened samples (Turk and Pentland 1991).

    `samples` is (n, *shape); the features are (n, rank). `clip` lowers a rank that is too high.
    """
    return principal_components(centre(samples), rank, energy, clip)


def principal_components(
    data: Centred, rank: Rank | None, energy: float | None, clip: bool
) -> Subspace:
    count, size = data.count, data.mean.size
    check_variance(count - 1, count, clip)
    limit = max(1, min(count - 1, size))
    [goal] = goals(rank, energy, [limit], f"{count:,} samples of {size:,} values", clip)
    # More samples are held if `by_passes` would need as much memory for its Krylov basis.
    held = max(LARGEST_TABLE // size, 3 * goal.rank if goal.rank else 1024)
    if count < size and count <= min(held, LARGEST_MATRIX):
        values, basis = by_gram(data, goal)
    elif size <= LARGEST_MATRIX:
        values, basis = by_covariance(data, goal)
    else:
        values, basis = by_passes(data, goal, clip)
    check_variance(values[0], count, clip)
    return Subspace(data.mean, (fix_signs(basis),), ((values[:limit] / count).astype(np.float32),))


def by_covariance(data: Centred, goal: Goal) -> tuple[Doubles, Floats]:
    """For few values a sample: solve their (size, size) scatter."""
    [scatter] = scatters(_rows(data), [0])
    return leading(scatter, goal)


def by_gram(data: Centred, goal: Goal) -> tuple[Doubles, Floats]:
    """For few samples: solve their (n, n) Gram matrix, and map its eigenvectors back."""
    table = np.empty((data.count, data.mean.size), np.float32)
    filled = 0
    for block in data.blocks():
        table[filled : filled + len(block)] = block.reshape(len(block), -1)
        filled += len(block)
    # A few products with the Gram matrix can cost less than forming it.
    if goal.rank is not None and data.count >= 16 * max(goal.rank, 100):
        values, axes = _without_gram(table, goal)
    else:
        values, vectors = leading(table @ table.T, goal)
        axes = vectors.T @ table
    if values[len(axes) - 1] <= 1e-4 * values[0]:
        # Mapping back magnifies rounding in the weak components, until they are not orthogonal.
        return values, np.linalg.qr(axes.T)[0]
    axes /= np.sqrt(np.vecdot(axes, axes))[:, None]
    return values, axes.T


def _without_gram(table: Floats, goal: Goal) -> tuple[Doubles, Floats]:
    """The leading eigenvalues, and their axes as rows of any length."""
    steps: list[tuple[Floats, Floats]] = []

    def apply(rows: Floats) -> Floats:
        steps.append((rows, rows @ table))
        return steps[-1][1] @ table.T

    values, vectors = krylov(apply, len(table), goal)
    # The eigenvectors are combinations of rows whose products with the table are already known.
    basis, mapped = map(np.concatenate, zip(*steps, strict=True))
    return values, (basis @ vectors).T @ mapped


def by_passes(data: Centred, goal: Goal, clip: bool) -> tuple[Doubles, Floats]:
    """For many samples of many values: form no matrix, and make one pass for each product."""

    def apply(vectors: Floats) -> Floats:
        product = np.zeros(vectors.shape)
        for rows in _rows(data):
            product += (vectors @ rows.T) @ rows
        return (product / data.count).astype(np.float32)

    total = sum(float(np.vdot(block, block)) for block in data.blocks()) / data.count
    values, basis = krylov(apply, data.mean.size, goal, total=total)
    if goal.count(values, total) > len(values) and not clip:
        raise SubspaceError(
            f"Energy {goal.energy} needs more than {len(values):,} components of these samples. "
            "Give a lower energy, or a rank."
        )
    return values * data.count, basis


def _rows(data: Centred) -> Iterator[Floats]:
    # A thinner block would spend longer adding up its product than computing it.
    least = min(512, max(1, LARGEST_TABLE // 8 // data.mean.size))
    return (block.reshape(len(block), -1) for block in data.blocks(least))

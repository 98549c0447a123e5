"""Leading eigenvectors of scatter matrices, by the solver that suits their size."""

from collections.abc import Callable

import numpy as np

from facespace_subspace.arrays import Doubles, Floats
from facespace_subspace.ranks import Goal

# The side of the largest scatter matrix that is formed, and of the largest Krylov basis.
LARGEST_MATRIX = 4096


def eigenpairs(matrix: Floats | Doubles) -> tuple[Doubles, Doubles]:
    """All eigenvalues of a scatter matrix, falling, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(matrix.astype(np.float64, copy=False))
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


def leading(matrix: Floats | Doubles, goal: Goal) -> tuple[Doubles, Floats]:
    """The (size, rank) eigenvectors that meet `goal`, and at least as many eigenvalues."""
    size = len(matrix)
    if goal.rank is not None and size >= max(512, 10 * goal.rank):
        single = matrix.astype(np.float32, copy=False)
        return krylov(lambda rows: rows @ single, size, goal, float(np.trace(matrix)), width=32)
    values, vectors = eigenpairs(matrix)
    return values, vectors[:, : goal.count(values, values.sum())].astype(np.float32)


def krylov(
    apply: Callable[[Floats], Floats], size: int, goal: Goal, total: float, width: int
) -> tuple[Doubles, Floats]:
    """Block Lanczos, for a scatter matrix known by its trace, `total`, and by its products.

    `apply` multiplies (at least `width`, size) rows by the matrix. The basis grows until the
    wanted eigenvalues settle. If it fills up first, an energy goal may be left unmet.
    """
    capacity = min(size, max(LARGEST_MATRIX, 2 * (goal.rank or 0)))
    basis = np.empty((0, size), np.float32)
    projected = np.empty((0, 0))
    block = np.random.default_rng(0).standard_normal((width, size), np.float32)
    previous = np.empty(0)
    while True:
        block = _orthonormal_to(basis, block[: capacity - len(basis)])
        basis = np.concatenate([basis, block])
        image = apply(block)
        projected = np.pad(projected, (0, len(block)))
        projected[-len(block) :] = image @ basis.T
        block = image
        full = len(basis) == capacity
        if not full and len(basis) < max(1.2 * len(previous), 2 * (goal.rank or 0)):
            continue
        values = np.linalg.eigvalsh(projected)[::-1]
        count = goal.count(values, total)
        if full or (count <= len(previous) and _settled(values[:count], previous[:count])):
            values, vectors = eigenpairs(projected)
            return values[:count], (vectors[:, :count].T.astype(np.float32) @ basis).T
        previous = values


def _settled(values: Doubles, previous: Doubles) -> bool:
    return bool(np.all(values - previous <= 1e-3 * values + 1e-6 * values[0]))


def _orthonormal_to(basis: Floats, rows: Floats) -> Floats:
    """Orthonormal rows that span what `rows` add to the orthonormal rows of `basis`."""
    # Once the matrix's range is used up, `rows` add nothing. Noise at the level of rounding
    # then supplies fresh directions.
    noise = np.random.default_rng(len(basis) + 1).random(rows.shape, np.float32) - 0.5
    rows = rows / (np.abs(rows).max() or 1) + 1e-6 * noise
    # The second round removes what rounding left behind in the first.
    for _ in range(2):
        rows = np.linalg.qr((rows - (rows @ basis.T) @ basis).T)[0].T
    return rows


def fix_signs(vectors: Floats) -> Floats:
    """Turn each column so that its largest entry is positive, which makes a fit repeatable."""
    # The margin keeps rounding from deciding between two entries of equal size.
    upright = vectors.max(axis=0) >= -0.999 * vectors.min(axis=0)
    return np.multiply(vectors, np.where(upright, 1, -1).astype(np.float32), order="C")

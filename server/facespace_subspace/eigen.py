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
    """At least as many eigenvalues as `goal` wants, and exactly that many eigenvectors."""
    size = len(matrix)
    if goal.rank is not None and size >= max(512, 10 * goal.rank):
        single = matrix.astype(np.float32, copy=False)
        return krylov(lambda rows: rows @ single, size, goal, tolerance=1e-4)
    values, vectors = eigenpairs(matrix)
    return values, vectors[:, : goal.count(values, values.sum())].astype(np.float32)


def krylov(
    apply: Callable[[Floats], Floats],
    size: int,
    goal: Goal,
    *,
    total: float = 0,
    tolerance: float = 0.02,
) -> tuple[Doubles, Floats]:
    """Block Lanczos, for a scatter matrix known only by its products.

    `apply` multiplies (k, size) rows by the matrix. The basis grows until each wanted pair's
    residual is within `tolerance` of its eigenvalue, whose own error is about the square of that.
    An energy goal needs the matrix's trace, `total`, and is left unmet if the basis fills up.
    """
    # Narrow blocks converge in the fewest vectors; BLAS is fastest on multiples of 32.
    width = 128 if goal.rank is None else 32 * max(1, round(goal.rank / 100))
    capacity = min(size, max(LARGEST_MATRIX, 4 * (goal.rank or 0)))
    basis = np.empty((0, size), np.float32)
    projected = np.empty((0, 0))
    fresh = np.random.default_rng(0).standard_normal((width, size), np.float32)
    # Check first after eight products, by when the strong components have converged.
    next_check = 8 * width
    while True:
        block = _extension(basis, fresh[: capacity - len(basis)])
        basis = np.concatenate([basis, block])
        image = apply(block)
        overlap = image @ basis.T
        fresh = image - overlap @ basis
        # Only the lower triangle is filled, which is all that the dense solver reads.
        projected = np.pad(projected, (0, len(block)))
        projected[-len(block) :] = overlap
        if len(basis) < min(next_check, capacity):
            continue
        values, vectors = eigenpairs(projected)
        count = goal.count(values, total)
        values, vectors = values[:count], vectors[:, :count]
        allowed = tolerance * values + 1e-6 * values[0]
        if len(basis) == capacity or np.all(_residuals(vectors, fresh) <= allowed):
            return values, (vectors.T.astype(np.float32) @ basis).T
        next_check = len(basis) * 11 // 10


def _residuals(vectors: Doubles, fresh: Floats) -> Doubles:
    """|Av - lv| of each Ritz vector. Only the last block's image, `fresh`, leaves the basis."""
    outside, last = fresh.astype(np.float64), vectors[-len(fresh) :]
    squares: Doubles = np.sum(last * (outside @ outside.T @ last), axis=0)
    return np.sqrt(np.abs(squares))


def _extension(basis: Floats, rows: Floats) -> Floats:
    """Orthonormal rows that span what `rows` add to the orthonormal rows of `basis`."""
    # Once the matrix's range is used up, `rows` add nothing. Noise at the level of rounding
    # then supplies new directions.
    noise = np.random.default_rng(len(basis) + 1).random(rows.shape, np.float32) - 0.5
    rows = rows / (np.abs(rows).max() or 1) + 1e-6 * noise
    # The second round removes what rounding left behind in the first.
    for _ in range(2):
        rows = np.linalg.qr((rows - (rows @ basis.T) @ basis).T)[0].T
    return rows


def fix_signs(vectors: Floats) -> Floats:
    """Flip signs so that each column's largest entry is positive, which makes a fit repeatable."""
    # The margin keeps rounding from deciding between two entries of equal size.
    upright = vectors.max(axis=0) >= -0.999 * vectors.min(axis=0)
    return np.multiply(vectors, np.where(upright, 1, -1).astype(np.float32), order="C")

"""What tells labelled classes apart: a ranking of features, and Fisher's discriminant."""

import math

import numpy as np
from numpy.typing import ArrayLike

from facespace_subspace.arrays import Doubles, Floats, Ints, SubspaceError, as_rows
from facespace_subspace.classes import Classes
from facespace_subspace.eigen import eigenpairs, fix_signs
from facespace_subspace.ranks import Rank, check_rank
from facespace_subspace.subspace import Subspace


def rank_features(features: ArrayLike, labels: ArrayLike) -> Ints:
    """The columns of (n, d) features, best first by between-class over within-class scatter.

    With one sample in each class, or only one class, they are ranked by variance.
    """
    _, between_rows, within_rows = _deviations(features, labels)
    between, within = _scatter_by_column(between_rows), _scatter_by_column(within_rows)
    total = between + within
    if len(between_rows) == 1 or not within.any():
        return np.argsort(-total, kind="stable")
    # The share of the total orders features as the ratio does, and is finite when within is 0.
    return np.argsort(-between / np.where(total > 0, total, 1), kind="stable")


def fit_lda(
    features: ArrayLike,
    labels: ArrayLike,
    rank: Rank | None = None,
    *,
    ridge: float = 0.3,
    clip: bool = False,
    fill: bool = False,
) -> Subspace:
    """Fit Fisher's discriminant to (n, d) features; `rank` defaults to one less than the classes.

    `ridge` times the mean within-class variance is added in every direction. The basis whitens
    that covariance, so it is not orthonormal and does not reconstruct. The spectrum holds each
    direction's ratio of between-class to within-class variance.

    Fisher's directions may miss what sets apart a class that the fit has not seen. With
    `fill`, whitened mixtures of the leading features follow them, up to `rank` in all.
    """
    if not 1e-3 <= ridge <= 1e6:
        raise SubspaceError(
            f"Ridge {ridge!r} is beyond what float32 can resolve. Give 0.001 to 1,000,000."
        )
    mean, between, within = _deviations(features, labels)
    classes, size = between.shape
    apart, spread = _scatter_by_column(between).mean(), _scatter_by_column(within).mean()
    indistinct = classes < 2 or apart <= max(1e-14 * spread, 1e-40)
    if indistinct and not fill:
        raise SubspaceError(
            "LDA needs at least 2 subjects, and there is 1. Add one, or drop LDA."
            if classes < 2
            else "Every subject has the same mean, so LDA cannot tell them apart. Check the labels."
        )
    # If no class has any spread, the ridge takes its scale from the class means instead.
    scale = np.float32(np.sqrt(spread if spread > 1e-14 * apart else apart)) or np.float32(1)
    between, within = between / scale, within / scale
    if classes > size:
        between = _fewer_rows(between)
    name = f"LDA on {classes:,} subjects"
    [width] = check_rank(size if rank is None else rank, [size], name, clip) if fill else [0]
    targets = np.concatenate([between.T, np.eye(size, width, dtype=np.float32)], axis=1)
    solved, spare = np.split(_solve_within(within, ridge, targets), [len(between)], axis=1)
    ratios, mixtures = eigenpairs(between.astype(np.float64) @ solved)
    count = 0 if indistinct else min(classes - 1, int(np.count_nonzero(ratios > 1e-7 * ratios[0])))
    if fill:
        count = min(count, width)
    elif rank is not None:
        [count] = check_rank(rank, [count], name, clip)
    basis = solved @ (mixtures[:, :count] / np.sqrt(ratios[:count])).astype(np.float32)
    if count < width:
        basis = np.concatenate([basis, _whitened_rest(basis, spare, width - count)], axis=1)
    spectrum = np.pad(ratios[:count], (0, basis.shape[1] - count)).astype(np.float32)
    return Subspace(mean, (fix_signs(basis * (math.sqrt(len(within)) / scale)),), (spectrum,))


def _fewer_rows(rows: Floats) -> Floats:
    """A square matrix with the same scatter as the (n, d) `rows`. QR would take thrice as long."""
    exact = rows.astype(np.float64)
    scatter = exact.T @ exact
    # A ridge at the level of rounding lets Cholesky factor a singular scatter.
    scatter[np.diag_indices_from(scatter)] += 1e-14 * scatter.trace() + 1e-60
    return np.linalg.cholesky(scatter).T.astype(np.float32)


def _whitened_rest(basis: Floats, spare: Floats, count: int) -> Floats:
    """`count` more directions that whiten the within-class scatter S, as `basis` does.

    `spare` is the first columns of the inverse of S, so spare' S spare is its own first rows.
    """
    width = spare.shape[1]
    spare = spare - basis @ basis[:width].T
    lengths, mixtures = eigenpairs(spare[:width])
    lengths = np.maximum(lengths[:count], 1e-7 * lengths[0] + 1e-30)
    return np.asarray(spare @ (mixtures[:, :count] / np.sqrt(lengths)).astype(np.float32))


def _deviations(features: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The mean, then rows whose scatter is the between-class one, then the within-class one."""
    rows, classes = as_rows(features, "features"), Classes.of(labels)
    means = classes.means(rows)
    mean = np.average(means, axis=0, weights=classes.sizes).astype(np.float32)
    between = (means - mean) * np.sqrt(classes.sizes, dtype=np.float32)[:, None]
    return mean, between, rows - means[classes.members]


def _scatter_by_column(rows: Floats) -> Doubles:
    return np.asarray(np.einsum("ij,ij->j", rows, rows, dtype=np.float64))


def _solve_within(within: Floats, ridge: float, targets: Floats) -> Floats:
    """Solve (within' within + ridge I) x = targets, on the shorter side of `within`."""
    count, size = within.shape
    narrow = size <= count
    scatter = within.T @ within if narrow else within @ within.T
    scatter[np.diag_indices_from(scatter)] += ridge
    if narrow:
        return np.linalg.solve(scatter, targets)
    # Woodbury's identity.
    return (targets - within.T @ np.linalg.solve(scatter, within @ targets)) / np.float32(ridge)

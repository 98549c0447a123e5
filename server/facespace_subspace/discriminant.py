"""What tells labelled classes apart: a ranking of features, and Fisher's discriminant."""

import numpy as np
from numpy.typing import ArrayLike

from facespace_subspace.arrays import Floats, Ints, SubspaceError, as_rows
from facespace_subspace.classes import Classes
from facespace_subspace.eigen import eigenpairs, fix_signs
from facespace_subspace.ranks import Rank, check_rank
from facespace_subspace.subspace import Subspace


def rank_features(features: ArrayLike, labels: ArrayLike) -> Ints:
    """The columns of (n, d) features, best first by between-class over within-class scatter.

    With one sample in each class, or only one class, they are ranked by variance.
    """
    _, between_rows, within_rows = _deviations(features, labels)
    between = np.einsum("ij,ij->j", between_rows, between_rows, dtype=np.float64)
    within = np.einsum("ij,ij->j", within_rows, within_rows, dtype=np.float64)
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
) -> Subspace:
    """Fit Fisher's discriminant to (n, d) features; `rank` defaults to one less than the classes.

    `ridge` times the mean within-class variance is added in every direction. The basis whitens
    that covariance, so it is not orthonormal and does not reconstruct. The spectrum holds each
    direction's ratio of between-class to within-class variance.
    """
    if not 0 < ridge < np.inf:
        raise SubspaceError(f"Ridge {ridge!r} cannot regularise LDA. Give a number above 0.")
    mean, between, within = _deviations(features, labels)
    classes, size = between.shape
    if classes < 2:
        raise SubspaceError("LDA needs at least 2 subjects, and there is 1. Add one, or drop LDA.")
    # With no spread within classes the ridge is all there is, and takes its scale from the means.
    spread = within if within.any() else between
    scale = np.float32(np.sqrt(np.einsum("ij,ij->", spread, spread, dtype=np.float64) / size))
    if not between.any():
        raise SubspaceError("Every subject has the same mean, so LDA cannot tell them apart.")
    between, within = between / scale, within / scale
    if classes > size:
        between = np.linalg.qr(between, mode="r")
    solved = _solve_within(within, ridge, between.T)
    ratios, mixtures = eigenpairs(between.astype(np.float64) @ solved)
    count = min(classes - 1, int(np.count_nonzero(ratios > 1e-7 * ratios[0])))
    if rank is not None:
        [count] = check_rank(rank, [count], f"LDA on {classes:,} subjects", clip)
    weights = mixtures[:, :count] * np.sqrt(len(within) / ratios[:count]) / scale
    basis = fix_signs(solved @ weights.astype(np.float32))
    return Subspace(mean, (basis,), (ratios[:count].astype(np.float32),))


def _deviations(features: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The mean, then rows whose scatter is the between-class one, then the within-class one."""
    rows, classes = as_rows(features, "features"), Classes.of(labels)
    means = classes.means(rows)
    mean = np.average(means, axis=0, weights=classes.sizes).astype(np.float32)
    between = (means - mean) * np.sqrt(classes.sizes, dtype=np.float32)[:, None]
    return mean, between, rows - means[classes.members]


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

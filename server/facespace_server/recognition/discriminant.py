"""The subspace of `auto`: a regularised discriminant that leaves room for people it never saw."""

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular
from scipy.linalg.blas import ssyrk

from facespace_subspace import Floats, Ints, Subspace, class_means

RANK = 255

# How far rows come out from the mean, beside the 1 that lifting adds. Were it huge, the cosine
# would be the angle about the mean, which a few subjects place badly; were it tiny, it would be
# the Euclidean distance, by which an average face is near to everyone.
_RADIUS = 1.4


def fit_discriminant(rows: Floats, labels: Ints, ridge: float) -> Subspace:
    """Whiten how each subject's (n, d) `rows` vary, and keep at most RANK directions.

    Fisher's directions come first. They are one fewer than the subjects, and blind to whatever
    else sets a stranger or a newcomer apart, so the leading coordinates of the rows fill the rest.
    `ridge` is the share of the within-subject variance that is added in every direction.
    """
    members = np.unique(labels, return_inverse=True)[1]
    # Offsets from one row are exactly zero for its copies, so rounding is not taken for variance.
    origin, rows = rows[0], rows - rows[0]
    means = class_means(rows, members)
    mean = means.mean(axis=0)
    size, rank = len(mean), min(len(mean), RANK)
    root = _within_root(rows - means[members], ridge)

    fisher = _principal_axes(solve_triangular(root, (means - mean).T, lower=True), rank)
    spare = np.eye(size, rank - fisher.shape[1], dtype=np.float32)
    axes = np.concatenate([fisher, solve_triangular(root, spare, lower=True)], axis=1)
    basis = solve_triangular(root, qr(axes, mode="economic")[0], lower=True, trans="T")

    variances = np.square((rows - mean) @ basis, dtype=np.float64).mean(axis=0)
    gain = _RADIUS / np.sqrt(variances.sum()) if variances.any() else 1.0
    basis = np.ascontiguousarray(basis * gain, np.float32)
    return Subspace(origin + mean, (basis,), ((variances * gain**2).astype(np.float32),))


def _within_root(within: Floats, ridge: float) -> Floats:
    """The Cholesky factor of the regularised within-subject scatter, up to a scale."""
    within = within / max(np.abs(within).max(), np.float32(1e-30))
    scatter = ssyrk(1, within.T, lower=True)  # one triangle, laid out as LAPACK wants it
    scatter /= np.trace(scatter) or 1
    scatter[np.diag_indices_from(scatter)] += ridge
    return np.asarray(cholesky(scatter, lower=True, overwrite_a=True), np.float32)


def _principal_axes(columns: Floats, limit: int) -> Floats:
    """The leading axes of (d, subjects) centred `columns`, at any length."""
    size, count = columns.shape
    wide = columns.astype(np.float64)
    if count > size:
        axes = np.linalg.eigh(wide @ wide.T)[1]
    else:
        axes = wide @ np.linalg.eigh(wide.T @ wide)[1]
    return axes[:, ::-1][:, : min(count - 1, limit)].astype(np.float32)

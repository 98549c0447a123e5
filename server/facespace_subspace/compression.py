"""Low-rank compression of one image: a truncated SVD of each channel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facespace_subspace.arrays import Doubles, Floats, SubspaceError, as_floats
from facespace_subspace.eigen import eigenpairs, fix_signs
from facespace_subspace.ranks import check_rank


@dataclass(frozen=True, eq=False)
class LowRank:
    """Each channel of an image as `left` x diag(`values`) x `right` transposed."""

    left: Floats  # (channels, height, rank)
    values: Floats  # (channels, rank)
    right: Floats  # (channels, width, rank)

    @property
    def rank(self) -> int:
        return int(self.values.shape[1])

    def restore(self) -> Floats:
        """The approximation: (height, width) for one channel, else (height, width, channels)."""
        planes = (self.left * self.values[:, None]) @ self.right.mT
        return planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1)


def compress(
    image: ArrayLike, rank: int | None = None, *, ratio: float | None = None
) -> tuple[LowRank, float]:
    """Factor a (height, width[, channels]) image; also give the share of singular values kept.

    `ratio` picks the highest rank whose factors hold at most that share of the image's numbers.
    """
    pixels = as_floats(image, "pixels")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise SubspaceError(
            f"The image has shape {pixels.shape}. Give (height, width[, channels])."
        )
    planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    count = _choose_rank(*planes.shape[1:], rank=rank, ratio=ratio)
    left, values, right = map(np.stack, zip(*(_svd(plane, count) for plane in planes), strict=True))
    kept = values[:, :count]
    share = float(kept.sum() / values.sum()) if values.any() else 1.0
    return LowRank(left, kept.astype(np.float32), right), share


def psnr(image: ArrayLike, copy: ArrayLike) -> float:
    """The peak signal-to-noise ratio of a copy of 0-255 pixels, in dB; infinite if it is exact."""
    ours, theirs = as_floats(image, "pixels"), as_floats(copy, "pixels")
    if ours.shape != theirs.shape:
        raise SubspaceError(f"The copy has shape {theirs.shape}. Give one of {ours.shape}.")
    error = np.square(ours - theirs).mean(dtype=np.float64)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def _choose_rank(height: int, width: int, *, rank: int | None, ratio: float | None) -> int:
    image = f"an image of {width} x {height} pixels"
    if ratio is None and rank is not None:
        return check_rank(rank, [min(height, width)], image)[0]
    if ratio is None or rank is not None:
        raise SubspaceError("Give either a rank or a ratio.")
    if not 0 < ratio <= 1:
        raise SubspaceError(
            f"Ratio {ratio} is not a share of the image's size. Give a number above 0 and up to 1, "
            "such as 0.1 for a tenth."
        )
    each = (height + width + 1) / (height * width)
    if ratio < each:
        raise SubspaceError(
            f"Ratio {ratio} is too low for {image}, where rank 1 takes {each:.3g}. "
            "Give more than that, or a rank."
        )
    return int(ratio / each + 1e-9)


def _svd(plane: Floats, rank: int) -> tuple[Floats, Doubles, Floats]:
    """The leading left vectors, all the singular values, and the leading right vectors."""
    if plane.shape[0] > plane.shape[1]:
        return _svd(plane.T, rank)[::-1]
    # The short side's scatter is several times faster to solve than a whole SVD. It squares the
    # condition number, but float64 is precise enough for that.
    wide = plane.astype(np.float64)
    squares, vectors = eigenpairs(wide @ wide.T)
    values = np.sqrt(np.where(squares > 1e-14 * squares[0], squares, 0))
    left = fix_signs(vectors[:, :rank].astype(np.float32))
    inverses = np.divide(1, values[:rank], out=np.zeros(rank), where=values[:rank] > 0)
    return left, values, (wide.T @ left * inverses).astype(np.float32)

"""The file of a compressed image: a NumPy archive of its factors, at one byte a number."""

import io
import zipfile
from pathlib import Path

import numpy as np

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_subspace import LARGEST_SAMPLE, LowRank


def pack_factors(factors: LowRank) -> bytes:
    """Each vector is scaled to fill 8 bits, and the scales are folded into its singular value."""
    weights, sides = factors.values, []
    for vectors in (factors.left, factors.right):
        steps = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9) / 127
        sides.append(np.rint(vectors / steps).astype(np.int8))
        weights = (weights * steps[:, 0]).astype(np.float32)
    file = io.BytesIO()
    np.savez_compressed(file, left=sides[0], weights=weights, right=sides[1])
    return file.getvalue()


def read_factors(path: Path) -> LowRank:
    not_factors = InvalidInputError(
        f"{path} is not a factors file, or is damaged. "
        "Make one with `facespace compress IMAGE --output FILE.npz`."
    )
    try:
        with zipfile.ZipFile(path) as archive:
            # Full-rank factors of the largest colour image; checked before anything is inflated.
            if sum(member.file_size for member in archive.infolist()) > 7 * limits.IMAGE_PIXELS:
                raise not_factors
            left, weights, right = (
                np.lib.format.read_array(archive.open(f"{key}.npy"), allow_pickle=False)
                for key in ("left", "weights", "right")
            )
    except Exception as error:  # zipfile, zlib and NumPy have many ways to say "damaged".
        raise not_factors from error
    if not (
        left.dtype == right.dtype == np.int8
        and weights.dtype == np.float32
        and left.ndim == right.ndim == 3
        and left.shape[::2] == weights.shape == right.shape[::2]
        and len(weights) in (1, 3)
        and 0 < weights.shape[1] <= min(left.shape[1], right.shape[1])
        and np.abs(weights).max() <= LARGEST_SAMPLE
    ):
        raise not_factors
    pixels = left.shape[1] * right.shape[1]
    limits.check(str(path), pixels, limits.IMAGE_PIXELS, "pixels", "Compress a smaller image.")
    return LowRank(left.astype(np.float32), weights, right.astype(np.float32))

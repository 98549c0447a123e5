"""The array types, and the checks that every array passes on its way in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int64]

# Scatter matrices and distances are sums of squares, which must stay below float32's 3e38.
LARGEST_SAMPLE = 1e12
LARGEST_FEATURE = 1e16

# Numbers worked on at a time: a megabyte of float32, which stays in a core's cache.
BLOCK = 1 << 18


class SubspaceError(ValueError):
    """The data or an option cannot be used. The text is fit to show to an end user."""


def as_numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    """`values` as an array of real numbers, of whichever type they have."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise SubspaceError(f"The {what} differ in shape. Give them all one shape.") from None
    if array.dtype.kind not in "buif":
        raise SubspaceError(f"The {what} are of type {array.dtype}. Give real numbers.")
    return array


def as_floats(values: ArrayLike, what: str, limit: float = LARGEST_SAMPLE) -> Floats:
    """`values` as float32, refusing NaN, infinity and magnitudes above `limit`."""
    array = as_numbers(values, what)
    if array.dtype.kind != "f" or array.itemsize < 4:
        short_integers = array.dtype.kind != "f" and array.itemsize <= 4
        array = array.astype(np.float32)
        if short_integers:
            return array
    # One BLAS call clears nearly all input, and NaN fails the comparison as infinity does.
    if not float(np.vdot(array, array)) <= limit * limit:
        _refuse_extremes(float(np.abs(array).max()), what, limit)
    return array.astype(np.float32, copy=False)


def as_rows(values: ArrayLike, what: str) -> Floats:
    """`values` as an (n, d) table of features."""
    rows = as_floats(values, what, LARGEST_FEATURE)
    if rows.ndim != 2 or not rows.shape[1]:
        raise SubspaceError(
            f"The {what} have shape {rows.shape}. Give one flat row for each sample, as (n, d)."
        )
    return rows


def _refuse_extremes(largest: float, what: str, limit: float) -> None:
    if np.isnan(largest):
        raise SubspaceError(f"The {what} contain NaN. Fill in or remove the missing values.")
    if np.isinf(largest):
        raise SubspaceError(f"The {what} contain infinity. Replace it with a finite value.")
    if largest > limit:
        raise SubspaceError(
            f"The {what} contain a value of size {largest:.3g}, which would overflow float32 "
            f"arithmetic. Scale them to within {limit:.0e}."
        )

"""The tensor operations under every method. Axis 0 counts samples, so mode 0 is axis 1."""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np

from facespace_subspace.arrays import Doubles, Floats


def unfold(tensors: Floats, mode: int) -> Floats:
    """The fibres along `mode` as the columns of one (size of the mode, fibres) matrix."""
    size = tensors.shape[mode + 1]
    fibres = tensors.reshape(-1, size, prod(tensors.shape[mode + 2 :]))
    return fibres.transpose(1, 0, 2).reshape(size, -1)


def mode_product(tensors: Floats, matrix: Floats, mode: int) -> Floats:
    """Multiply each fibre along `mode` by a (size, new size) matrix, moving no data to do it."""
    shape = tensors.shape
    size, new_size = matrix.shape
    after = shape[mode + 2 :]
    if after:
        product = matrix.T @ tensors.reshape(-1, size, prod(after))
    else:
        product = tensors.reshape(-1, size) @ matrix
    return product.reshape((*shape[: mode + 1], new_size, *after))


def multiply(tensors: Floats, matrices: Iterable[Floats | None]) -> Floats:
    """The mode product with one matrix for each mode. None leaves its mode alone."""
    for mode, matrix in enumerate(matrices):
        if matrix is not None:
            tensors = mode_product(tensors, matrix, mode)
    return tensors


def scatters(blocks: Iterable[Floats], modes: Sequence[int]) -> list[Doubles]:
    """The (size, size) scatter matrix of each of `modes`, in one pass over centred `blocks`.

    Products are float32 and their running sum is float64, so error does not grow with the samples.
    """
    totals: list[Doubles] = []
    for block in blocks:
        totals = totals or [np.zeros((block.shape[mode + 1],) * 2) for mode in modes]
        for mode, total in zip(modes, totals, strict=True):
            fibres = unfold(block, mode)
            total += fibres @ fibres.T
    return totals

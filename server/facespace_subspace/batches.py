"""Passes over samples, a block at a time, whether they are in memory or arrive in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facespace_subspace.arrays import BLOCK, Floats, SubspaceError, as_floats, as_numbers

Samples = ArrayLike | Callable[[], Iterable[ArrayLike]]
"""An (n, *shape) array, or a function that yields such arrays afresh each time it is called."""


def blocks(samples: Samples, least: int = 1) -> Iterator[Floats]:
    """One checked pass. Batches are cut down to the cache's size, but not below `least` samples."""
    shape = None
    for given in samples() if callable(samples) else [samples]:
        batch = as_numbers(given, "samples")
        if batch.shape[:1] == (0,):
            continue
        if batch.ndim < 2 or not batch.size:
            raise SubspaceError(
                f"The samples have shape {batch.shape}. Stack them along a first axis, "
                "as (n, *shape), with at least one value in each."
            )
        shape = shape or batch.shape[1:]
        if batch.shape[1:] != shape:
            raise SubspaceError(
                f"A batch has samples of shape {batch.shape[1:]}, but the first had {shape}. "
                "Give them all one shape."
            )
        step = max(least, BLOCK // batch[0].size)
        for start in range(0, len(batch), step):
            yield as_floats(batch[start : start + step], "samples")
    if shape is None:
        raise SubspaceError(
            "There are no samples. Give at least one; a function that gives batches must start "
            "again each time it is called."
        )


@dataclass(frozen=True)
class Centred:
    """Samples minus their mean, to be passed over as often as a fit needs."""

    samples: Samples
    mean: Floats
    count: int

    def blocks(self, least: int = 1) -> Iterator[Floats]:
        seen = 0
        for block in blocks(self.samples, least):
            seen += len(block)
            if seen > self.count or block.shape[1:] != self.mean.shape:
                break
            yield block - self.mean
        else:
            if seen == self.count:
                return
        raise SubspaceError(
            f"The batches changed after a first pass of {self.count:,} samples. "
            "The function must give the same samples each time it is called."
        )


def centre(samples: Samples) -> Centred:
    """Find the mean in a pass of its own, so that no scatter is a difference of large sums."""
    if not callable(samples):
        samples = as_numbers(samples, "samples")
    count = 0
    for block in blocks(samples):
        if not count:
            # Summing offsets from one sample keeps float32 accurate far from the origin,
            # and gives identical samples a variance of exactly zero.
            origin, total = block[0].copy(), np.zeros(block[0].size)
        total += np.ones(len(block), np.float32) @ (block - origin).reshape(len(block), -1)
        count += len(block)
    mean = origin + total.reshape(origin.shape) / count
    return Centred(samples, mean.astype(np.float32), count)

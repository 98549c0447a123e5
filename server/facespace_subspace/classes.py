"""Samples grouped by their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facespace_subspace.arrays import Floats, Ints, SubspaceError
from facespace_subspace.batches import Samples, blocks


@dataclass(frozen=True)
class Classes:
    labels: NDArray[Any]  # (classes,), ascending
    members: Ints  # (n,): each sample's place in `labels`
    sizes: Ints  # (classes,)

    @classmethod
    def of(cls, labels: ArrayLike) -> Classes:
        array = np.asarray(labels)
        if array.ndim != 1:
            raise SubspaceError(f"The labels have shape {array.shape}. Give a flat list of them.")
        return cls(*np.unique(array, return_inverse=True, return_counts=True))

    def check_count(self, samples: int) -> None:
        if samples != len(self.members):
            raise SubspaceError(
                f"There are {len(self.members):,} labels for {samples:,} samples. "
                "Give one label for each sample."
            )

    def means(self, samples: Samples) -> Floats:
        """The (classes, *shape) mean of each class."""
        seen = 0
        for block in blocks(samples):
            if not seen:
                sums = np.zeros((len(self.labels), block[0].size))
            members = self.members[seen : seen + len(block)]
            seen += len(block)
            if len(members) == len(block):
                # On flat indices `add.at` takes a path that is many times faster.
                cells = members[:, None] * sums.shape[1] + np.arange(sums.shape[1])
                np.add.at(sums.ravel(), cells.ravel(), block.astype(np.float64).ravel())
        self.check_count(seen)
        sums /= self.sizes[:, None]
        return sums.astype(np.float32).reshape(-1, *block.shape[1:])


def class_means(samples: Samples, labels: ArrayLike) -> Floats:
    """The (classes, *shape) mean sample of each label, in the order of `np.unique(labels)`."""
    return Classes.of(labels).means(samples)

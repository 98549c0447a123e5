"""What goes into an index, and what comes out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facespace_subspace import Floats, Ints

Mask = NDArray[np.bool_]


class Rows(NamedTuple):
    """Samples' features: (n,), (n,) and (n, d)."""

    sample_ids: Ints
    subject_ids: Ints
    features: Floats

    @classmethod
    def empty(cls, width: int, count: int = 0) -> "Rows":
        """Room for `count` rows, not yet written."""
        return cls(
            np.empty(count, np.int64),
            np.empty(count, np.int64),
            np.empty((count, width), np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: slice | Ints | Mask) -> "Rows":
        return Rows(self.sample_ids[which], self.subject_ids[which], self.features[which])


class Hit(NamedTuple):
    """A subject, by its nearest sample."""

    subject_id: int
    sample_id: int
    distance: float

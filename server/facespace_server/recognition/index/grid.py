"""A five-bit scalar quantiser, under which a squared distance is a sum of table look-ups.

A point is clamped to a box and moved to the middle of its half-cell, c + f, where c is the centre
of one of 16 cells and f is a quarter of a cell either way. Then, for a probe q,

    |q - c - f|^2  =  sum (q - c)^2  -  2 sum q f  +  2 sum c f  +  sum f^2

The first sum takes one table for each feature, and the second one for every four features. The
third depends only on the row, and is stored in a few more nibbles. The last is a constant.
Clamping never moves two points apart, so by the triangle inequality the true distance is at least
the square root of this sum, minus the largest quantisation error of a row.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facespace_subspace import Floats
from facespace_subspace.arrays import Doubles

CELLS = 16
CELL_WIDTH = 0.33  # in standard deviations
ROW_SUM_NIBBLES = 4  # nibbles that hold the third sum
CODED_FEATURES = 192  # With more, the sum of one byte from each table could overflow 16 bits.

CENTRES = np.arange(CELLS) - (CELLS - 1) / 2
SIGNS = (np.arange(CELLS) >> np.arange(4)[:, None] & 1) * 2.0 - 1  # (4, 16): a nibble's bits

Bytes = NDArray[np.uint8]


class Encoded(NamedTuple):
    codes: Bytes  # (n, tables / 2), the first of each two nibbles in the low bits
    offset: float  # to be added to every row's look-ups
    error: float  # the largest quantisation error of a clamped row


@dataclass(frozen=True)
class Grid:
    """The cells of the leading features. Both arrays are padded to a multiple of eight."""

    middle: Floats
    step: Floats

    @classmethod
    def fit(cls, points: Floats) -> "Grid":
        """A grid for points like these (n, d). Other points get looser bounds, but valid ones."""
        sample = _leading(points)
        step = np.maximum(CELL_WIDTH * sample.std(axis=0, dtype=float), 1e-15)
        return cls(sample.mean(axis=0, dtype=float).astype(np.float32), step.astype(np.float32))

    def encode(self, blocks: Iterable[Floats]) -> Encoded:
        """Code blocks of (n, d) points."""
        areas, codes, sums, error = self.step**2, [], [], 0.0
        for points in blocks:
            halves = 2 * self._place(points) + CELLS
            whole = halves.astype(np.uint8)
            halves -= whole
            halves -= 0.5
            error = max(error, float(np.max(np.square(halves, out=halves) @ areas)) / 4)
            cells, sides = whole >> 1, whole & 1
            products = (2 * cells.view(np.int8) - (CELLS - 1)) * (2 * sides.view(np.int8) - 1)
            sums.append(products.astype(np.float32) @ areas / 4)
            a, b, c, d = np.split(sides, 4, axis=1)
            codes.append(_pack_nibbles(np.hstack([cells, a + 2 * b + 4 * c + 8 * d])))
        own = np.concatenate(sums, dtype=float)
        steps = (own - own.min())[:, None] / self._row_sum_step
        levels = steps - (CELLS - 1) * np.arange(ROW_SUM_NIBBLES)
        row_sums = _pack_nibbles(levels.clip(0, CELLS - 1).astype(np.uint8))
        return Encoded(
            np.hstack([np.concatenate(codes), row_sums]),
            own.min() + areas.sum(dtype=float) / 16,
            # The second term covers float32 rounding of a row and a probe, with room to spare.
            error**0.5 + 1e-4 * float(np.linalg.norm(self.step)),
        )

    def tables(self, points: Floats) -> Doubles:
        """(q, tables, 16) terms for (q, d) probes."""
        places, areas = self._place(points).astype(float), self.step.astype(float) ** 2
        cells = (places[:, :, None] - CENTRES) ** 2 * areas[:, None]
        sides = (places * areas / -2).reshape(len(points), 4, -1).mT @ SIGNS
        steps = self._row_sum_step * np.arange(CELLS)
        row_sums = np.broadcast_to(steps, (len(points), ROW_SUM_NIBBLES, CELLS))
        return np.concatenate([cells, sides, row_sums], axis=1)

    @property
    def _row_sum_step(self) -> float:
        """One step of a row-sum nibble. Together they span ten standard deviations of that sum."""
        deviation = float(np.linalg.norm(self.step.astype(float) ** 2)) / (2 * CELL_WIDTH)
        return 10 * deviation / (ROW_SUM_NIBBLES * (CELLS - 1))

    def _place(self, points: Floats) -> Floats:
        """Points in cells from the middle, clamped to just inside the box."""
        places = _leading(points) - self.middle
        places /= self.step
        return np.clip(places, -CELLS / 2, CELLS / 2 - 1e-4, out=places)


def _leading(points: Floats) -> Floats:
    points = points[:, :CODED_FEATURES]
    padding = -points.shape[1] % 8
    return np.pad(points, ((0, 0), (0, padding))) if padding else points


def _pack_nibbles(nibbles: Bytes) -> Bytes:
    pairs = nibbles.view("<u2")
    return np.asarray(pairs | pairs >> 4, np.uint8)

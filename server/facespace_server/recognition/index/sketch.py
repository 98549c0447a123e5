"""A sealed segment's rows at one byte a feature, in FAISS's scalar quantiser.

A scan of these codes reads a quarter of the memory. Coding moves no row by more than `error`, which
turns the scan's approximate distances into lower bounds.
"""

from dataclasses import dataclass

import numpy as np
lazy import faiss  # It costs 40 MB and a fifth of a second, and only a large gallery needs it.

from facespace_server.recognition.index.bounds import (
    EPSILON,
    TINY,
    Shortlist,
    rounding,
    row_points,
)
from facespace_subspace import Floats, Metric
from facespace_subspace.arrays import Doubles

BLOCK_ROWS = 512  # coded at a time, so that they stay in cache
VECTOR_WIDTH = 16  # FAISS uses vector instructions only if the width is a multiple of this.


type _Codes = faiss.IndexScalarQuantizer  # A dataclass would evaluate this, and so load FAISS.


@dataclass(frozen=True)
class Sketch:
    codes: _Codes
    error: float  # the largest distance from a row's point to its decoded code
    # For cosine, the least squared length of a point: 1, unless a row is all zeros.
    least_square: float | None

    @classmethod
    def of(cls, metric: Metric, features: Floats) -> Sketch:
        """Sketch (n, d) features, for the metric euclidean or cosine."""
        faiss.omp_set_num_threads(1)
        points = _padded(row_points(metric, features))
        # Inner products are quicker to scan, and they rank unit vectors as distances do.
        is_cosine = metric.name == "cosine"
        kind = faiss.METRIC_INNER_PRODUCT if is_cosine else faiss.METRIC_L2
        codes = faiss.IndexScalarQuantizer(points.shape[1], faiss.ScalarQuantizer.QT_8bit, kind)
        codes.train(points)
        codes.add(points)
        worst = 0.0
        for start in range(0, len(points), BLOCK_ROWS):
            block = points[start : start + BLOCK_ROWS]
            gaps = block - codes.reconstruct_n(start, len(block))
            worst = max(worst, float(np.vecdot(gaps, gaps).max()))
        # A scan may round a code differently, in proportion to the range of its feature.
        ranges = faiss.vector_to_array(codes.sq.trained).astype(float)
        decoding = 8 * EPSILON * float(np.linalg.norm(ranges))
        error = (worst * (1 + rounding(codes.d)) + TINY) ** 0.5 + decoding
        return cls(codes, error, float(np.vecdot(points, points).min()) if is_cosine else None)

    def shortlists(self, points: Floats, length: int) -> list[Shortlist]:
        """For each of (q, d) probes' points. The sketch must have at least `length` rows."""
        # The setting belongs to the calling thread, and each request has a thread of its own.
        faiss.omp_set_num_threads(1)
        scores, positions = self.codes.search(_padded(points), length)
        lower_bounds = self._lower_bounds(points, scores.astype(float))
        return list(
            map(Shortlist, positions, lower_bounds, lower_bounds[:, -1].tolist(), strict=True)
        )

    def _lower_bounds(self, points: Floats, scores: Doubles) -> Doubles:
        slack = rounding(self.codes.d)
        if self.least_square is None:
            # The scores are squared distances, and the triangle inequality holds for their roots.
            distances = np.sqrt(np.maximum(scores * (1 - slack) - TINY, 0))
            return np.square(np.maximum(distances - self.error, 0))
        # The scores are inner products with a probe no longer than 1, so each is within `error`.
        squares: Doubles = np.vecdot(points, points)[:, None] + self.least_square
        return squares - 2 * (scores + self.error + slack)


def _padded(points: Floats) -> Floats:
    padding = -points.shape[1] % VECTOR_WIDTH
    return np.pad(points, ((0, 0), (0, padding))) if padding else points

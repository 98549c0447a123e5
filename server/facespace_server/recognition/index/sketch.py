"""A sealed segment's codes, a sixth the size of its features, in FAISS's FastScan layout.

FastScan holds 16-entry tables of bytes in registers, and looks up 32 rows with one instruction.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facespace_server.recognition.index.bounds import Shortlist, row_points
from facespace_server.recognition.index.grid import CELLS, Bytes, Grid
from facespace_subspace import Floats, Metric
from facespace_subspace.arrays import Doubles

if TYPE_CHECKING:
    import faiss

LEVELS = 255
CAP = 9  # the largest table entry, in mean entries
BLOCK_ROWS = 512  # coded at a time, so that they stay in cache


class LookupTables(NamedTuple):
    """Probes for the scanner. A row's look-ups add up to at least `base - unit * score`."""

    vectors: Floats  # (q, tables * 15)
    base: Doubles  # (q, 1)
    unit: Doubles  # (q, 1)

    @classmethod
    def of(cls, grid: Grid, points: Floats) -> "LookupTables":
        tables = grid.tables(points)
        least = tables.min(axis=2)
        tables -= least[:, :, None]
        # Clipping keeps the lower bound valid, and leaves more of the 255 levels for near rows.
        unit = np.minimum(tables.max(axis=(1, 2)), CAP * tables.mean(axis=(1, 2))) / LEVELS
        levels = np.minimum(tables / unit[:, None, None], LEVELS)
        # FAISS rounds each entry by up to half a level. Two more levels cover float32 sums.
        rounding = levels.shape[1] / 2 + 2
        base = least.sum(axis=1) + unit * (levels[:, :, -1].sum(axis=1) - rounding)
        vectors = (levels[:, :, -1:] - levels[:, :, :-1]).reshape(len(points), -1)
        return cls(vectors.astype(np.float32), base[:, None], unit[:, None])


@dataclass(frozen=True)
class Sketch:
    grid: Grid
    scanner: "faiss.IndexPQFastScan"
    offset: float
    error: float

    @classmethod
    def of(cls, metric: Metric, features: Floats, grid: Grid | None) -> "Sketch":
        """Sketch (n, d) features on `grid`, or else on one that is fitted to them."""
        grid = grid or Grid.fit(row_points(metric, features[:: 1 + len(features) // 8192]))
        blocks = np.split(features, range(BLOCK_ROWS, len(features), BLOCK_ROWS))
        codes, offset, error = grid.encode(row_points(metric, block) for block in blocks)
        return cls(grid, _scanner(codes), offset, error)

    def shortlists(self, queries: LookupTables, length: int) -> list[Shortlist]:
        import faiss

        # The setting belongs to the calling thread, and each request has a thread of its own.
        faiss.omp_set_num_threads(1)
        scores, positions = self.scanner.search(queries.vectors, length)
        if positions[:, -1].min() < 0:
            # FAISS leaves out rows with the worst possible score. Such a list bounds nothing.
            return [Shortlist(np.empty(0, np.int64), np.empty(0, np.float32), 0)] * len(scores)
        squares = np.maximum(queries.base + self.offset - queries.unit * scores, self.error**2)
        lower_bounds = (np.sqrt(squares) - self.error) ** 2
        return list(map(Shortlist, positions, lower_bounds, lower_bounds[:, -1].tolist()))


def _scanner(codes: Bytes) -> "faiss.IndexPQFastScan":
    """A product quantiser that takes its look-up tables as the query.

    The centroids of each nibble are the 15 unit vectors and zero, so that the inner product with
    one of them picks out an entry. With 16 unit vectors, FAISS would call BLAS for each table.
    """
    import faiss  # It costs 40 MB and a fifth of a second, and only a large gallery needs it.

    faiss.omp_set_num_threads(1)
    tables = 2 * codes.shape[1]
    plain = faiss.IndexPQ(tables * (CELLS - 1), tables, 4, faiss.METRIC_INNER_PRODUCT)
    centroids = np.tile(np.eye(CELLS, CELLS - 1, dtype=np.float32).ravel(), tables)
    faiss.copy_array_to_vector(centroids, plain.pq.centroids)
    plain.is_trained = True
    plain.add_sa_codes(codes)
    # Blocks of 64 rows stream from memory twice as fast as the default 32, and their kernel takes
    # at most two probes at a time.
    scanner = faiss.IndexPQFastScan(plain, 64)  # type: ignore[arg-type]  # not in the stubs
    scanner.qbs = 2
    return scanner

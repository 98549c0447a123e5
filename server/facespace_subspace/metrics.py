"""Distances between features. Smaller is nearer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from math import log
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facespace_subspace.arrays import (
    BLOCK,
    Doubles,
    Floats,
    Ints,
    SubspaceError,
    as_floats,
    as_rows,
)
from facespace_subspace.classes import Classes
from facespace_subspace.subspace import Subspace

MetricName = Literal["euclidean", "cosine", "amd", "mad"]

# A distance from inner products is inaccurate when it is small compared with the vectors' lengths.
# Pairs nearer than this share of their squared lengths are measured again by subtraction.
CLOSE = 0.01
LEAST_WEIGHT = np.float32(1e-20)
TINY = np.finfo(np.float32).tiny
HUGE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Metric:
    """A distance between flat features.

    `amd` reads them as a row-major (d / columns, columns) matrix, and takes the `p`-norm of the
    distances between columns. `mad` divides each feature's product by one of `weights`.
    """

    name: MetricName
    p: float = 1
    columns: int = 1
    weights: Floats | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.name not in get_args(MetricName):
            names = ", ".join(get_args(MetricName))
            raise SubspaceError(f"There is no metric {self.name!r}. Choose one of {names}.")
        if not 0 < self.p < np.inf:
            raise SubspaceError(f"p is {self.p!r}. Give a finite number above 0, such as 0.25.")
        if self.columns < 1:
            raise SubspaceError(f"Features cannot have {self.columns} columns. Give 1 or more.")
        # The distance grows as columns ** (1 / p); the rest of float32's range is for the data.
        if self.name == "amd" and self.p < (least := log(self.columns) / log(1e30)):
            raise SubspaceError(
                f"With p = {self.p}, amd over {self.columns} columns would overflow float32. "
                f"Give a p of at least {least + 0.001:.3f}."
            )
        if self.name == "mad" and not (self._weights.size and self._weights.min() >= LEAST_WEIGHT):
            raise SubspaceError("mad needs a positive weight for each feature. Use mad_weights.")

    def __call__(self, a: ArrayLike, b: ArrayLike) -> float:
        """The distance between two (d,) features. scikit-learn calls a metric in this way."""
        return float(self.distances(np.asarray(a)[None], np.asarray(b)[None])[0, 0])

    def distances(self, probes: ArrayLike, gallery: ArrayLike) -> Floats:
        """The (q, n) distances from (q, d) probes to (n, d) gallery features."""
        ours, theirs = as_rows(probes, "probes"), as_rows(gallery, "gallery features")
        width = ours.shape[1]
        self._check_widths(width, theirs.shape[1])
        # Subtraction holds every feature of every pair in memory; a product, one number a pair.
        if self.name == "amd" or len(ours) == 1:
            across = max(1, min(len(theirs), BLOCK // width))
            down = max(1, BLOCK // (width * across))
        else:
            down = across = 512
        if len(ours) <= down and len(theirs) <= across:
            return self._measure(ours, theirs)
        result = np.empty((len(ours), len(theirs)), np.float32)
        for left, top in product(range(0, len(theirs), across), range(0, len(ours), down)):
            rows, columns = slice(top, top + down), slice(left, left + across)
            result[rows, columns] = self._measure(ours[rows], theirs[columns])
        return result

    def _measure(self, probes: Floats, gallery: Floats) -> Floats:
        if self.name == "euclidean":
            return _euclidean(probes, gallery)
        if self.name == "cosine":
            return _cosine(probes, gallery)
        if self.name == "amd":
            return _assembled(probes, gallery, self.columns, self.p)
        return _modified_angle(probes, gallery, self._weights)

    @cached_property
    def _weights(self) -> Floats:
        return as_floats(() if self.weights is None else self.weights, "weights", HUGE)

    def _check_widths(self, width: int, gallery_width: int) -> None:
        if width != gallery_width:
            problem = f"the gallery has {gallery_width}"
        elif self.name == "amd" and width % self.columns:
            problem = f"amd needs a multiple of its {self.columns} columns"
        elif self.name == "mad" and self._weights.shape != (width,):
            problem = f"mad's weights have shape {self._weights.shape}"
        else:
            return
        raise SubspaceError(
            f"The probes have {width} features, but {problem}. Take them all from one model."
        )


def mad_weights(subspace: Subspace) -> Floats:
    """For each flat feature, the root of the product of its variances in the projected modes."""
    roots = []
    for size, spectrum in zip(subspace.feature_shape, subspace.spectra, strict=True):
        if spectrum is None or not spectrum[0]:
            roots.append(np.ones(size))
        else:
            # Without a floor, a component with no variance would decide every distance.
            roots.append(np.sqrt(np.maximum(spectrum[:size], 1e-7 * spectrum[0]), dtype=float))
    return np.clip(reduce(np.multiply.outer, roots), LEAST_WEIGHT, HUGE).astype(np.float32).ravel()


def sequence_distances(distances: ArrayLike, labels: ArrayLike) -> tuple[NDArray[Any], Floats]:
    """Match a sequence by the (q, n) distances from its frames to samples with (n,) `labels`.

    Returns the subjects, ascending, and for each the mean distance from a frame to its nearest
    sample, averaged with the mean distance from a sample to its nearest frame.
    """
    table, classes = as_floats(distances, "distances", HUGE), Classes.of(labels)
    if table.ndim != 2 or not len(table):
        raise SubspaceError(
            f"The distances have shape {table.shape}. Give a row for each of 1 or more frames."
        )
    classes.check_count(table.shape[1])
    grouped = table[:, np.argsort(classes.members, kind="stable")]
    starts = np.cumsum(classes.sizes) - classes.sizes
    forward = np.minimum.reduceat(grouped, starts, axis=1).mean(axis=0, dtype=np.float64)
    backward = np.add.reduceat(grouped.min(axis=0), starts, dtype=np.float64) / classes.sizes
    return classes.labels, ((forward + backward) / 2).astype(np.float32)


def _euclidean(probes: Floats, gallery: Floats) -> Floats:
    if len(probes) == 1:
        return np.sqrt(_squares(gallery - probes))[None]
    lengths = _squares(probes)[:, None] + _squares(gallery)
    squares = lengths - 2 * _products(probes, gallery)
    for rows, columns in _pairs(squares < CLOSE * lengths, probes.shape[1]):
        squares[rows, columns] = _squares(probes[rows] - gallery[columns])
    return np.sqrt(squares)


def _cosine(probes: Floats, gallery: Floats) -> Floats:
    units, lengths = probes / _lengths(probes)[:, None], _lengths(gallery)
    result = 1 - _products(units, gallery) / lengths
    for rows, columns in _pairs(result < CLOSE, probes.shape[1]):
        gaps = units[rows] - gallery[columns] / lengths[columns, None]
        result[rows, columns] = _squares(gaps) / 2
    return result


def _assembled(probes: Floats, gallery: Floats, columns: int, p: float) -> Floats:
    gaps = gallery - probes[:, None]
    gaps *= gaps
    height = probes.shape[1] // columns
    squares = np.ones(height, np.float32) @ gaps.reshape(-1, height, columns)
    if p > 2:
        # High powers overflow unless the largest column is scaled to 1.
        largest = squares.max(axis=1, initial=TINY)
        result = _power_sum(squares / largest[:, None], p) * np.sqrt(largest)
    else:
        result = _power_sum(squares, p)
    return np.asarray(np.minimum(result, HUGE), np.float32).reshape(len(probes), len(gallery))


def _power_sum(squares: Floats, p: float) -> Doubles:
    sums = np.einsum("ij->i", squares ** np.float32(p / 2))
    return np.asarray(sums, np.float64) ** (1 / p)


def _modified_angle(probes: Floats, gallery: Floats, weights: Floats) -> Floats:
    return _products(probes / _lengths(probes)[:, None] / weights, gallery) / -_lengths(gallery)


def _products(probes: Floats, gallery: Floats) -> Floats:
    # A matrix product rounds by a row's position. One probe's distances must not depend on that.
    return np.vecdot(gallery, probes)[None] if len(probes) == 1 else probes @ gallery.T


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.vecdot(rows, rows)
    return squares


def _lengths(rows: Floats) -> Floats:
    """Euclidean lengths, never zero: a zero vector is at right angles to everything."""
    return np.sqrt(np.maximum(_squares(rows), TINY))


def _pairs(chosen: NDArray[np.bool_], width: int) -> Iterator[tuple[Ints, Ints]]:
    rows, columns = chosen.nonzero()
    step = max(1, BLOCK // width)
    for start in range(0, len(rows), step):
        yield rows[start : start + step], columns[start : start + step]

"""Cheap lower bounds, which exclude a row from a search without measuring its distance.

For one probe, euclidean, cosine and mad all rise with a squared Euclidean distance: between the
features, between their unit vectors, or between those after the probe has been weighted. The
bounds are on that squared distance.
"""

from typing import NamedTuple

import numpy as np

from facespace_subspace import Floats, Ints, Metric
from facespace_subspace.arrays import Doubles

TINY = float(np.finfo(np.float32).tiny)
EPSILON = float(np.finfo(np.float32).eps)


class Shortlist(NamedTuple):
    """The (m,) rows of a segment with the lowest bounds. No other's bound is below `cutoff`."""

    positions: Ints
    lower_bounds: Floats
    cutoff: float


def row_points(metric: Metric, features: Floats) -> Floats:
    """The points that stand for (n, d) gallery features."""
    if metric.name == "euclidean":
        return features
    return features / _lengths(np.vecdot(features, features))[:, None]


def probe_points(metric: Metric, probes: Floats) -> Floats:
    """The points that stand for (q, d) probes."""
    if metric.name != "mad":
        return row_points(metric, probes)
    weighted, gains = _weighted(metric, probes)
    return (weighted / gains[:, None]).astype(np.float32)


def pruning_limit(metric: Metric, probe: Floats, distance: float) -> float:
    """A row whose lower bound is above this is farther than `distance` from the (1, d) probe."""
    slack = rounding(probe.shape[1])
    if metric.name == "euclidean":
        return distance * distance * (1 + slack) + TINY
    if metric.name == "cosine":
        return 2 * distance + slack
    return 2 * (1 + (distance + TINY) / float(_weighted(metric, probe)[1][0])) + slack


def product_bounds(metric: Metric, points: Floats, features: Floats, squares: Floats) -> Floats:
    """(q, n) lower bounds from one matrix product, given the features' (n,) squared lengths."""
    lower_bounds: Floats = -2 * points @ features.T
    if metric.name != "euclidean":
        lower_bounds /= _lengths(squares)
        squares = np.asarray(np.minimum(squares, TINY) / TINY, np.float32)
    trusted = 1 - rounding(points.shape[1])
    lower_bounds += trusted * squares
    lower_bounds += trusted * np.vecdot(points, points)[:, None] - TINY
    return lower_bounds


def rounding(width: int) -> float:
    """The largest error of a float32 sum over `width` features, relative to its terms."""
    return 4 * (width + 8) * EPSILON


def _lengths(squares: Floats) -> Floats:
    """Lengths as the metrics take them: never zero."""
    return np.sqrt(np.maximum(squares, TINY))


def _weighted(metric: Metric, probes: Floats) -> tuple[Doubles, Doubles]:
    """The vectors whose inner product with a unit row is minus mad, and their lengths."""
    weighted = row_points(metric, probes) / np.asarray(metric.weights, float)
    return weighted, np.linalg.norm(weighted, axis=1) + TINY

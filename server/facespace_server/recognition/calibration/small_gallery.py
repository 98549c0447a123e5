"""Thresholds for a gallery of too few people to try any as strangers."""

import sys

import numpy as np

from facespace_server.imaging import Framing, Layout
from facespace_server.imaging.networks.record import Reference
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration, constants
from facespace_server.recognition.calibration.tail import Tail, least_distance
from facespace_server.recognition.projection import FeatureSpace
from facespace_subspace import Floats, Ints, Metric

# `from_neighbours` estimates the distance for this share of strangers: the default rate, divided by
# the three subjects that such a gallery has at most.
_SHARE = 0.003


def from_reference(reference: Reference, scale: float, far_share: float) -> Calibration:
    """For people who lie `scale` times as far apart as those of the `reference`."""
    distances = {1e-4: reference.one_in_10000, 0.01: reference.one_in_100, 0.5: reference.median}
    tail = Tail.through({share: scale * distance for share, distance in distances.items()})
    return Calibration(tail, tail.distance(far_share))


def spread(reference: Reference, features: Floats, labels: Ints) -> float | None:
    """How far apart these subjects lie, relative to the reference's people. None for only one.

    One camera, one room or one family brings everyone together, strangers included.
    """
    distances = Metric("cosine").distances(features, features)[labels[:, None] < labels]
    # A nearer pair is more likely one person under two names.
    distances = distances[distances > reference.one_in_10000]
    return float(np.median(distances)) / reference.median if len(distances) else None


def from_neighbours(
    layout: Layout, space: FeatureSpace, features: Floats, labels: Ints
) -> Calibration:
    """For features with no reference, judged only by how far apart the enrolled samples lie.

    Strangers who spread evenly over m dimensions come within a gap in proportion to its m-th power.
    """
    own, others = _neighbours(features, labels, space.metric)
    tensors = layout.framing is Framing.TENSOR
    # With one subject's pixels, a stranger in the same light may be nearer than their own samples.
    if not _keeps_strangers_apart(space, len(features)) or not (tensors or len(others)):
        power = _dimensions(features) / (2 if space.metric.name == "cosine" else 1)
        usual = min((np.median(gaps) for gaps in (own, others) if len(gaps)), default=0)
        gap = float(usual) * _SHARE ** (1 / power)
    else:
        power = constants.TENSOR_DIMENSIONS if tensors else constants.PIXEL_DIMENSIONS
        if not len(own):
            power = min(power, features.shape[1] / 2)
        # There is no need to reach much beyond a subject's own samples.
        gaps = [own.max()] if len(own) else []
        if len(others):
            gaps = [1.2 * each for each in gaps] + [np.median(others) * _SHARE ** (1 / power)]
        gap = float(min(gaps, default=0))
    tail = Tail.through({_SHARE: gap, 1: gap / _SHARE ** (1 / power)}, least_distance(space.metric))
    apart = others if len(others) else 2 * own
    far = tail.origin + float(np.median(apart)) if len(apart) else sys.float_info.max
    return Calibration(tail, far)


def _neighbours(features: Floats, labels: Ints, metric: Metric) -> tuple[Array, Array]:
    """How far each sample is from the nearest of its own subject, and of any other, if any."""
    gaps = metric.distances(features, features).astype(np.float64) - least_distance(metric)
    np.fill_diagonal(gaps, np.inf)
    gaps[gaps <= 0] = np.inf  # An exact copy says nothing about how samples vary.
    same = labels[:, None] == labels
    own, others = np.where(same, gaps, np.inf).min(axis=1), np.where(same, np.inf, gaps).min(axis=1)
    return own[np.isfinite(own)], others[np.isfinite(others)]


def _keeps_strangers_apart(space: FeatureSpace, samples: int) -> bool:
    """False for a basis that only spans a few samples, or only separates a few subjects."""
    subspace, chosen = space.projection.subspace, space.chosen
    spans_samples = subspace and len(subspace.bases) == 1 and samples < 3 * subspace.mean.size
    by_angle = space.metric.name in ("cosine", "mad")
    return not (spans_samples or chosen.lda or chosen.keep or by_angle)


def _dimensions(features: Floats) -> float:
    """The effective number of dimensions: the total variance over the largest, up to a limit."""
    variances = np.linalg.svd(features - features.mean(axis=0), compute_uv=False).astype(float) ** 2
    count = float(variances.sum() / variances[0]) if variances[0] else 1
    return min(count, constants.SPANNED_DIMENSIONS)

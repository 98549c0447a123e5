"""A threshold for a tiny gallery of tensors, or under a named method, where none is known."""

import sys

import numpy as np

from facespace_server.imaging import Framing, Layout
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration, least_distance
from facespace_server.recognition.projection import Fit
from facespace_server.recognition.tail import Tail
from facespace_subspace import Floats, Ints, Metric

# The share of strangers that is to come within the gap of one subject. That share grows as a power
# of the gap, which is at most the number of dimensions that strangers spread over.
_SHARE = 0.003
# For tensors and for faces: the highest power to count on, and how far towards the next subject
# a threshold may reach anyway, when a subject's own samples lie that far apart.
_TENSORS, _FACES = (12, 0.6), (5.5, 0.45)


def cautious_calibration(layout: Layout, fit: Fit, features: Floats, labels: Ints) -> Calibration:
    """Judged only by how far apart the enrolled samples' (n, width) `features` lie."""
    own, others = neighbours(features, labels, fit.metric)
    tensors = layout.framing is Framing.TENSOR
    # In pixels, a stranger in the same light may be nearer than the one subject in another.
    if _sees_strangers(fit, len(features)) and (tensors or len(others)):
        highest, reach = _TENSORS if tensors else _FACES
        power = min(features.shape[1] / 2, highest)
        gap = _between(own, others, max(_SHARE ** (1 / power), reach if len(own) else 0))
    else:
        power = _dimensions(features) / (2 if fit.metric.name == "cosine" else 1)
        spread = min((np.median(gaps) for gaps in (own, others) if len(gaps)), default=0)
        # Strangers crowd towards the middle, which is several times denser than an even spread.
        gap = float(spread) * (_SHARE / 5) ** (1 / power)
    tail = Tail.through({_SHARE: gap, 1: gap / _SHARE ** (1 / power)}, least_distance(fit.metric))
    usual = others if len(others) else 2 * own
    far = tail.origin + float(np.median(usual)) if len(usual) else sys.float_info.max
    return Calibration(tail, tail, far)


def neighbours(features: Floats, labels: Ints, metric: Metric) -> tuple[Array, Array]:
    """How far each sample is from the nearest of its own subject, and of any other, if any."""
    gaps = metric.distances(features, features).astype(np.float64) - least_distance(metric)
    np.fill_diagonal(gaps, np.inf)
    gaps[gaps <= 0] = np.inf  # An exact copy says nothing about how samples vary.
    same = labels[:, None] == labels
    own, others = np.where(same, gaps, np.inf).min(axis=1), np.where(same, np.inf, gaps).min(axis=1)
    return own[np.isfinite(own)], others[np.isfinite(others)]


def _between(own: Array, others: Array, reach: float) -> float:
    """The gap that covers a subject's own samples, within `reach` of the way to the others."""
    covering = float(np.quantile(own, 0.95)) if len(own) else np.inf
    if len(others):
        return min(1.2 * covering, reach * float(np.median(others)))
    return covering if len(own) else 0.0


def _sees_strangers(fit: Fit, samples: int) -> bool:
    """Whether the features keep what sets a stranger apart from the enrolled.

    A basis that only spans a few samples, or only parts a few subjects, puts strangers among them.
    """
    subspace, chosen = fit.projection.subspace, fit.chosen
    spans_samples = subspace and len(subspace.bases) == 1 and samples < 3 * subspace.mean.size
    return not (spans_samples or chosen.lda or chosen.keep or fit.metric.name in ("cosine", "mad"))


def _dimensions(features: Floats) -> float:
    """In how many directions the features spread about as far as in their widest, up to a few."""
    variances = np.linalg.svd(features - features.mean(axis=0), compute_uv=False).astype(float) ** 2
    return min(float(variances.sum() / variances[0]), 4) if variances[0] else 1

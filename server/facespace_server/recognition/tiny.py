"""Thresholds for a gallery with too few subjects to try some of them as strangers."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition import texture
from facespace_server.recognition.calibration import Calibration, least_distance
from facespace_server.recognition.descriptors import Descriptor, inner
from facespace_server.recognition.discriminant import RANK
from facespace_server.recognition.projection import Fit, Projection
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.tail import Tail
from facespace_subspace import Floats, Ints, Metric

# Trials need this many subjects, and beat a fixed threshold only from the second number on.
FEWEST_FOR_TRIALS, FEWEST_TO_BEAT_FIXED = 4, 8

SFACE = "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79"
MOBILEFACENET = "4a27bfe40207221a2c82ccde932d3b96e792c8919c1844863787a73643c84ec5"

# For texture (None) and each known embedder: the cosine distance within which a share of
# strangers come to one subject, and the distance that is far. Each errs towards refusing.
_FIXED = {
    None: ({0.0001: 0.0069, 0.001: 0.009, 0.01: 0.0106, 0.05: 0.0124, 0.5: 0.018}, 0.017),
    MOBILEFACENET: ({0.001: 0.42, 0.01: 0.5, 0.05: 0.58, 0.5: 0.82}, 0.58),
    # Not measured. OpenCV's own threshold for one-to-one checks is a distance of 0.637.
    SFACE: ({0.001: 0.48, 0.01: 0.56, 0.05: 0.63, 0.5: 0.85}, 0.68),
}
# Textures' distances are as listed when their faces have at least this asymmetry.
_USUAL_ASYMMETRY = 0.017
# The share of strangers that a cautious threshold is taken to let through to one subject.
_CAUTIOUS_SHARE = 0.003
# The share of strangers within a gap grows as a power of it: at most the number of dimensions
# that they spread over, and in practice no more than these.
_TENSOR_POWER, _PIXEL_POWER = 12, 5.5


def unfitted(layout: Layout, recipe: Recipe, networks: Networks) -> tuple[Descriptor, Fit]:
    """Faces' descriptors as they are: a fit to so few people would make strangers match."""
    # An embedder's threshold holds only for faces that a detector could find.
    name = recipe.descriptor or ("network" if layout.framing is Framing.PHOTO else "texture")
    if recipe.descriptor:
        Descriptor.choose(name, layout, networks)  # refuses one that needs an absent network
    embedder, size = networks.embedder, texture.WIDTH
    if name in ("network", "fused") and embedder and embedder.sha256 in _FIXED:
        name, size = "network", embedder.width
    else:
        name = "texture"
    projection = Projection((size,), kept=np.arange(min(size, RANK + 1)))
    fit = Fit(replace(recipe, descriptor=name), projection, Metric("cosine"))
    return Descriptor.choose(name, layout, networks), fit


def fewest_subjects(layout: Layout, recipe: Recipe, networks: Networks) -> int:
    """How many subjects a gallery needs before `recipe` is fitted and calibrated by trials."""
    if recipe.method != "auto" or layout.framing is Framing.TENSOR:
        return FEWEST_FOR_TRIALS
    wanted = recipe.descriptor or ("network" if networks.embedder else "texture")
    served = unfitted(layout, recipe, networks)[0].name == wanted
    return FEWEST_TO_BEAT_FIXED if served else FEWEST_FOR_TRIALS


def fixed_calibration(descriptor: Descriptor, scale: float = 1) -> Calibration:
    distances, far = _FIXED[descriptor.network]
    tail = Tail.through({share: scale * distance for share, distance in distances.items()})
    return Calibration(tail, tail, scale * far)


def fixed_scale(
    descriptor: Descriptor, faces: Sequence[Array], features: Floats, labels: Ints
) -> float:
    """How much nearer than usual these faces lie: noise or a plain border brings all together.

    The signs of it are the distances between subjects, and between each face and its mirror image.
    """
    scales = [1.0]
    usual = _FIXED[descriptor.network][0]
    _, others = _neighbours(features, labels, Metric("cosine"))
    others = others[others > usual[0.001]]  # A nearer pair is more likely one person.
    if len(others):
        # A few subjects may fall well short of the usual median by chance.
        scales.append(float(np.median(others)) / (0.8 * usual[0.5]))
    if descriptor.network is None:
        asymmetry = np.median(texture.asymmetry(inner(faces, descriptor.detector)))
        scales.append(float(asymmetry) / _USUAL_ASYMMETRY)
    return max(min(scales), 0.5)


def cautious_calibration(layout: Layout, fit: Fit, features: Floats, labels: Ints) -> Calibration:
    """For features of any kind, judged only by how far apart the enrolled samples lie."""
    own, others = _neighbours(features, labels, fit.metric)
    tensors = layout.framing is Framing.TENSOR
    # In pixels, a stranger in the same light may be nearer than the one subject in another.
    if _sees_strangers(fit, len(features)) and (tensors or len(others)):
        power = min(features.shape[1] / 2, _TENSOR_POWER if tensors else _PIXEL_POWER)
        reach = max(_CAUTIOUS_SHARE ** (1 / power), (0.6 if tensors else 0.45) if len(own) else 0)
        bounds = [reach * np.median(others)] if len(others) else []
        bounds += [np.quantile(own, 0.95) * (1.2 if len(others) else 1)] if len(own) else []
        gap = float(min(bounds, default=0))
    else:
        power = _dimensions(features) / (2 if fit.metric.name == "cosine" else 1)
        spread = min((np.median(gaps) for gaps in (own, others) if len(gaps)), default=0)
        gap = float(spread) * (_CAUTIOUS_SHARE / 5) ** (1 / power)
    gaps = {_CAUTIOUS_SHARE: gap, 1: gap / _CAUTIOUS_SHARE ** (1 / power)}
    tail = Tail.through(gaps, least_distance(fit.metric))
    usual = others if len(others) else 2 * own
    far = tail.origin + float(np.median(usual)) if len(usual) else sys.float_info.max
    return Calibration(tail, tail, far)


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


def _neighbours(features: Floats, labels: Ints, metric: Metric) -> tuple[Array, Array]:
    """How far each sample is from the nearest of its own subject, and of any other, if any."""
    gaps = metric.distances(features, features).astype(np.float64) - least_distance(metric)
    np.fill_diagonal(gaps, np.inf)
    gaps[gaps <= 0] = np.inf  # An exact copy says nothing about how samples vary.
    same = labels[:, None] == labels
    own, others = np.where(same, gaps, np.inf).min(axis=1), np.where(same, np.inf, gaps).min(axis=1)
    return own[np.isfinite(own)], others[np.isfinite(others)]

"""Thresholds for a gallery with too few subjects to try any as strangers."""

from dataclasses import replace

import numpy as np

from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.recognition import texture
from facespace_server.recognition.calibration import Calibration, least_distance
from facespace_server.recognition.descriptors import Descriptor
from facespace_server.recognition.discriminant import RANK
from facespace_server.recognition.projection import Fit, Projection
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.tail import Tail
from facespace_subspace import Floats, Ints, Metric

FEWEST_SUBJECTS = 4

SFACE = "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79"
MOBILEFACENET = "4a27bfe40207221a2c82ccde932d3b96e792c8919c1844863787a73643c84ec5"

_TAILS = {
    None: Tail.through(0.0125, share=0.003, power=12),
    MOBILEFACENET: Tail.through(0.45, share=0.003, power=12),
    SFACE: Tail.through(0.5, share=0.003, power=12),
}


def unfitted(layout: Layout, recipe: Recipe, networks: Networks) -> tuple[Descriptor, Fit]:
    """Faces' descriptors as they are: any fit to so few people would make strangers match."""
    embedder = networks.embedder
    known = embedder is not None and embedder.sha256 in _TAILS
    wanted = recipe.descriptor in ("network", "fused") or (
        recipe.descriptor is None and layout.framing is Framing.PHOTO
    )
    name = "network" if known and wanted else "texture"
    Descriptor.choose(recipe.descriptor or name, layout, networks)
    descriptor = Descriptor.choose(name, layout, networks)
    size = embedder.width if embedder and descriptor.network else texture.WIDTH
    projection = Projection((size,), kept=np.arange(min(size, RANK + 1)))
    return descriptor, Fit(replace(recipe, descriptor=name), projection, Metric("cosine"))


def fixed_calibration(descriptor: Descriptor) -> Calibration:
    tail = _TAILS[descriptor.network]
    return Calibration(tail, tail)


def cautious_calibration(features: Floats, labels: Ints, metric: Metric) -> Calibration:
    """For features of any kind, from how far apart the few enrolled samples lie."""
    origin = least_distance(metric)
    gaps = metric.distances(features, features).astype(np.float64) - origin
    np.fill_diagonal(gaps, np.inf)
    same = labels[:, None] == labels
    own, other = np.where(same, gaps, np.inf).min(axis=1), np.where(same, np.inf, gaps).min(axis=1)
    own, other = own[np.isfinite(own)], other[np.isfinite(other)]
    power = min(features.shape[1], 4)
    if len(own) and len(other):
        gap = min(np.quantile(own, 0.9), 0.6 * np.median(other))
    else:
        gap = np.median([*own, *other] or [0]) * 0.003 ** (1 / power)
    tail = Tail.through(origin + float(gap), 0.003, power, origin)
    return Calibration(tail, tail)

"""`auto` on too few people to try some as strangers: no fit, and a fixed threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition import texture
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.cautious import neighbours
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
    _, others = neighbours(features, labels, Metric("cosine"))
    others = others[others > usual[0.001]]  # A nearer pair is more likely one person.
    if len(others):
        # A few subjects may fall well short of the usual median by chance.
        scales.append(float(np.median(others)) / (0.8 * usual[0.5]))
    if descriptor.network is None:
        asymmetry = np.median(texture.asymmetry(inner(faces, descriptor.detector)))
        scales.append(float(asymmetry) / _USUAL_ASYMMETRY)
    return max(min(scales), 0.5)

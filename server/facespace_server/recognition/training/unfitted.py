"""`auto` on too few faces to try some as strangers: no fit, and a reference's threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facespace_server.imaging import FaceSample, Networks
from facespace_server.recognition.calibration import Calibration, constants, small_gallery
from facespace_server.recognition.descriptors import gabor
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.descriptors.faces import Embedding, Texture
from facespace_server.recognition.projection import FeatureSpace, Projection
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_subspace import Floats, Ints, Metric

TEXTURE_FEATURES = 256
# Unfitted, one person's textures are often nearly as far apart as strangers'.
_TEXTURE_FAR_SHARE = 0.1
# Faces that lie closer than this share of the usual distance are probably copies of one face.
_LEAST_SPREAD = 0.5


def descriptor_space(
    descriptor: Descriptor, recipe: CheckedRecipe, networks: Networks
) -> FeatureSpace:
    """The descriptor as it is. In a subspace of so few people, every stranger would match one."""
    if descriptor.network:
        projection = Projection((descriptor.embedder(networks).width,))
    else:
        projection = Projection((gabor.WIDTH,), kept=np.arange(TEXTURE_FEATURES))
    return FeatureSpace(replace(recipe, descriptor=descriptor.name), projection, Metric("cosine"))


def calibrate(
    descriptor: Descriptor,
    networks: Networks,
    samples: Sequence[FaceSample],
    features: Floats,
    labels: Ints,
) -> Calibration:
    """The descriptor's reference, shrunk if these enrolled `samples` lie closer than usual."""
    if isinstance(descriptor, Embedding):
        reference = descriptor.embedder(networks).reference
        assert reference is not None
        spread = small_gallery.spread(reference, features, labels) or constants.LONE_SCALE
        scale = constants.HOUSEHOLD_SCALE * max(min(spread, 1), _LEAST_SPREAD)
        return small_gallery.from_reference(reference, scale, constants.FAR_SHARE)

    assert isinstance(descriptor, Texture)
    reference = constants.TEXTURE_REFERENCES[descriptor.layout.framing]
    spreads = [1.0]
    if observed := small_gallery.spread(reference, features, labels):
        spreads.append(observed / constants.TEXTURE_SLACK)
    if samples:
        # Noise or a plain border brings all faces together, and each nearer to its mirror image.
        asymmetries = gabor.asymmetry(descriptor.inner(descriptor.faces(samples, networks)))
        spreads.append(float(np.median(asymmetries)) / constants.TEXTURE_ASYMMETRY)
    scale = constants.HOUSEHOLD_SCALE * max(min(spreads), _LEAST_SPREAD)
    calibration = small_gallery.from_reference(reference, scale, _TEXTURE_FAR_SHARE)
    return replace(calibration, searched=len(np.unique(labels)))

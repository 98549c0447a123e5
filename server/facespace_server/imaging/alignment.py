"""From a stored sample to a normalised face."""

from facespace import Framing
from facespace_server.imaging.detection import Detection
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import warp
from facespace_server.imaging.samples import FACE_SIDE, Array, Layout, Sample
from facespace_server.imaging.template import onto_template, typical_landmarks

# The size of a detector's box in a typical cropped face, as a share of the crop's.
CROPPED_FACE = 0.9


def align(sample: Sample, layout: Layout, networks: Networks, detector: str | None) -> Array:
    """The face as uint8 grey or RGB, 112 x 112 on the template, by the geometry of `detector`.

    With no detector, a cropped sample or a tensor is given as it is.
    """
    if layout.framing is Framing.TENSOR or (detector is None and layout.framing is Framing.CROPPED):
        return sample.pixels
    landmarks = None if detector == "cascade" else sample.landmarks
    if landmarks is None:
        height, width = sample.pixels.shape[:2]
        whole = Detection(0, 0, width, height)
        near = Detection(*sample.box) if sample.box else whole.surroundings(CROPPED_FACE)
        landmarks = (networks.finder(detector).inspect(sample.pixels, near) or near).landmarks
        if landmarks is None:
            landmarks = typical_landmarks(near)
    return warp(sample.pixels, onto_template(landmarks), FACE_SIDE)

"""From a stored sample to a normalised face."""

from facespace_server.imaging.faces import Face
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import resize, warp
from facespace_server.imaging.samples import FACE_SIDE, Array, Framing, Layout, Sample
from facespace_server.imaging.template import onto_template, typical_landmarks


def align(sample: Sample, layout: Layout, networks: Networks, detector: str | None) -> Array:
    """The face as uint8 grey or RGB, 112 x 112 on the template, by the geometry of `detector`.

    With no detector, a cropped sample or a tensor is given as it is.
    """
    if layout.framing is Framing.TENSOR or (detector is None and layout.framing is Framing.CROPPED):
        return sample.pixels
    landmarks = None if detector == "cascade" else sample.landmarks
    if landmarks is None:
        height, width = sample.pixels.shape[:2]
        near = Face(*sample.box) if sample.box else Face(0, 0, width, height).surroundings(0.85)
        face = networks.finder(detector).inspect(sample.pixels, near)
        if face is None and sample.box is None:
            return resize(sample.pixels, FACE_SIDE, FACE_SIDE)
        landmarks = typical_landmarks(near) if face is None else face.landmarks
    assert landmarks is not None
    return warp(sample.pixels, onto_template(landmarks), FACE_SIDE)

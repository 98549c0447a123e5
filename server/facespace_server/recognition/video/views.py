"""Views of faces, and whether two of them, from one camera and one minute, show one person."""

import math
from dataclasses import dataclass

from facespace import Box, Quality
from facespace_server.imaging import FaceSample, Networks
from facespace_server.imaging.capturing import DETAILED_FACE, cut_out
from facespace_server.imaging.decoding import DecodedImage
from facespace_server.imaging.detection import Detection
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition.calibration import constants
from facespace_server.recognition.descriptors.faces import Embedding, Texture
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import unfitted
from facespace_subspace import Floats

# Before one camera, different people come this much nearer than people at large ever do.
_ONE_CAMERA = 0.6


@dataclass(frozen=True, eq=False)
class View:
    """One face in one frame."""

    sample: FaceSample
    box: Box
    quality: Quality
    features: Floats  # a unit vector that owes nothing to any gallery, so it outlasts a training

    @property
    def merit(self) -> float:
        """Ranks views. It must not depend on who they resemble, or strangers would pick theirs."""
        size = math.sqrt(self.box.width * self.box.height)
        return self.quality.score * min(size / DETAILED_FACE, 1)


class Viewer:
    """Makes views with the networks that there are now, and knows their cosine distances."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._embedder = embedder = networks.embedder
        self.detector = networks.face_detector()
        reference = embedder.reference if embedder else None
        self._descriptor = (Embedding if reference else Texture).choose(PHOTO, networks)
        self._space = unfitted.descriptor_space(self._descriptor, CheckedRecipe(), networks)
        reference = reference or constants.TEXTURE_REFERENCES[PHOTO.framing]
        # Two views within these distances are surely, probably, or possibly of one person.
        self.surely = _ONE_CAMERA * reference.one_in_10000
        self.probably = reference.one_in_10000
        self.possibly = reference.one_in_100

    @property
    def is_outdated(self) -> bool:
        networks = self._networks
        return (networks.face_detector(), networks.embedder) != (self.detector, self._embedder)

    def view(self, frame: DecodedImage, face: Detection) -> View:
        """Of a `face` that is given in the frame's full size."""
        sample = cut_out(frame, face, self.detector)
        [quality] = self._descriptor.quality([sample], self._networks)
        assert quality is not None
        [features] = self._space.projection(self._descriptor([sample], self._networks, quick=True))
        return View(sample, face.box(frame.width, frame.height), quality, unit(features))

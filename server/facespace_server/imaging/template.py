"""The five points on which faces are aligned: the eyes, the nose and the corners of the mouth."""

import numpy as np

from facespace_server.imaging.detection import Detection
from facespace_server.imaging.samples import Array, Floats

# In a face of 112 x 112, as embedding networks expect them (Deng et al. 2019).
TEMPLATE: Floats = np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ],
    np.float32,
)
# Where a detector's box lies in an aligned face.
TEMPLATE_BOX = Detection(8, 16, 96, 96)


def typical_landmarks(face: Detection, tilt: float = 0) -> Floats:
    """Where a face's points lie, given only its box and its clockwise tilt in radians."""
    offsets = (TEMPLATE - TEMPLATE_BOX.centre) * face.size / TEMPLATE_BOX.size
    cos, sin = np.cos(tilt), np.sin(tilt)
    return np.asarray(offsets @ [[cos, sin], [-sin, cos]] + face.centre, np.float32)


def onto_template(landmarks: Floats) -> Array:
    """The (2, 3) rotation, scaling and shift that brings the points nearest to the template."""
    source, target = landmarks @ [1, 1j], TEMPLATE @ [1, 1j]
    centred = source - source.mean()
    turn = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

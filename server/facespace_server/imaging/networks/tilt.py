"""Two clues to how far a head leans, each clockwise in radians."""

import math

import cv2
import numpy as np

from facespace_server.imaging.faces import Face
from facespace_server.imaging.pixels import close_up, to_grey
from facespace_server.imaging.samples import Array

SIDE, FACE = 48, 56
_RADII = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2))
INNER_FACE = np.exp(-((_RADII / 20) ** 4)).astype(np.float32)


def landmark_tilt(face: Face) -> float:
    """The slope of the eyes and of the mouth."""
    assert face.landmarks is not None
    left_eye, right_eye, _, left_corner, right_corner = face.landmarks
    across, down = right_eye - left_eye + right_corner - left_corner
    return math.atan2(down, across)


def edge_tilt(pixels: Array, face: Face) -> float:
    """The slope of the face's edges, which run mostly across it or down it. Rough, and cheap."""
    assert face.landmarks is not None
    view, _ = close_up(pixels, tuple(face.landmarks.mean(axis=0)), FACE / face.size, SIDE)
    shade = cv2.GaussianBlur(np.log(to_grey(view) + np.float32(20)), (0, 0), 0.8)
    strength, angle = cv2.cartToPolar(cv2.Scharr(shade, -1, 1, 0), cv2.Scharr(shade, -1, 0, 1))
    # Four times an angle is the same for edges at right angles to each other.
    return float(np.angle(np.sum(INNER_FACE * strength * np.exp(4j * angle)))) / 4

"""Worse copies of a face, from which a fit or a check learns what poor pictures do."""

import cv2
import numpy as np

from facespace_server.imaging.samples import Array

Random = np.random.Generator

_JITTER = 0.05


def jittered(face: Array, random: Random) -> Array:
    """Slightly shifted, turned, scaled and sheared."""
    height, width = face.shape[:2]
    centre = np.array([width, height]) / 2
    linear = np.eye(2) + random.normal(0, _JITTER, (2, 2))
    shift = centre * (1 + random.normal(0, _JITTER, 2)) - linear @ centre
    transform = np.column_stack([linear, shift])
    return cv2.warpAffine(face, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)


def distant(face: Array, random: Random) -> Array:
    """As a camera shows it from afar: 24 to 44 pixels high, in a coarse JPEG."""
    small = _shrunk(face, int(random.integers(24, 44)))
    _, file = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 80))])
    decoded = cv2.imdecode(file, cv2.IMREAD_UNCHANGED)
    assert decoded is not None
    return cv2.resize(decoded, face.shape[1::-1])


def underexposed(face: Array, random: Random, light: float) -> Array:
    """With this share of the `light`, and a sensor's grain."""
    exposed = light * face + random.normal(0, 3, face.shape)
    return np.asarray(exposed.clip(0, 255).round(), np.uint8)


def pixelated(face: Array, blocks: int) -> Array:
    return cv2.resize(_shrunk(face, blocks), face.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _shrunk(face: Array, height: int) -> Array:
    width = max(round(height * face.shape[1] / face.shape[0]), 1)
    return cv2.resize(face, (width, height), interpolation=cv2.INTER_AREA)

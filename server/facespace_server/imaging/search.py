"""Searching a picture for faces, whichever way up it is."""

from collections.abc import Callable

import numpy as np

from facespace_server.imaging.detection import (
    RIVAL,
    Detection,
    Detector,
    distinct,
    prominence,
    ranked,
)
from facespace_server.imaging.samples import Array

CROWD_LOOK = 2560
# Turned copies are searched at a third of the size, so three of them cost a third of one search.
TURNED_REDUCTION = 3

Search = Callable[[Array, Detector], list[Detection]]


def leading_faces(pixels: Array, detector: Detector) -> list[Detection]:
    """The main face and any that rival it, most prominent first. Lesser faces may be left out."""
    return _any_way_up(_leading, pixels, detector, detector.looks[-1])


def all_faces(pixels: Array, detector: Detector) -> list[Detection]:
    """Every face, most prominent first."""
    return _any_way_up(_all, pixels, detector, CROWD_LOOK)


def _any_way_up(search: Search, pixels: Array, detector: Detector, side: int) -> list[Detection]:
    """What `search`, which looks at up to `side`, finds in the picture when that is upright.

    The faces are given where they lie in `pixels`, each with the turns that set it upright.
    """
    faces = search(pixels, detector)
    if any(face.confidence >= detector.surely_upright for face in faces):
        return faces
    side = max(min(side, max(pixels.shape[:2])) // TURNED_REDUCTION, detector.looks[0])
    turns = detector.turns_to_upright(pixels, faces, side)
    if not turns:
        return faces
    upright = np.ascontiguousarray(np.rot90(pixels, turns))
    height, width = upright.shape[:2]
    return [face.turned(-turns, width, height) for face in search(upright, detector)] or faces


def _leading(pixels: Array, detector: Detector) -> list[Detection]:
    height, width = pixels.shape[:2]
    faces: list[Detection] = []
    for side in detector.looks:
        faces = ranked(detector.find(pixels, side), width, height) or faces
        scale = side / max(height, width)
        if scale >= 1:
            break
        # A closer look is needed only while a face too small for this one could be a rival.
        if faces and RIVAL * prominence(faces[0], width, height) * scale >= detector.smallest:
            break
    return faces


def _all(pixels: Array, detector: Detector) -> list[Detection]:
    height, width = pixels.shape[:2]
    # A face that fills the picture may show only from afar.
    faces = detector.find(pixels, CROWD_LOOK) + detector.find(pixels, detector.looks[0])
    return ranked(distinct(faces), width, height)

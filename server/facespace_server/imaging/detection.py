"""Detected faces, the template that they are aligned on, and searching a picture for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from facespace import Box
from facespace_server.imaging.samples import Array, Floats

# A rival has this share of the main face's prominence, which leaves it unclear who is meant.
RIVAL = 0.7
# A face under this share of the largest one's size is a bystander, or an ID card's second portrait.
MINOR = 0.55


@dataclass(frozen=True)
class Detection:
    """A box, which may reach past the picture's edge, and maybe (5, 2) landmarks.

    `turns` is how many anticlockwise quarter turns of the picture would set the face upright.
    """

    x: float
    y: float
    width: float
    height: float
    confidence: float = 1.0
    landmarks: Floats | None = None
    turns: int = 0

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def size(self) -> float:
        """The side of a square of the same area, on which the detectors' boxes roughly agree."""
        return math.sqrt(self.width * self.height)

    def moved(self, scale: float, x: float = 0, y: float = 0) -> "Detection":
        """The face in a picture that was scaled, and then shifted by (x, y)."""
        return self.mapped(np.array([[scale, 0, x], [0, scale, y]]))

    def mapped(self, similarity: Array) -> "Detection":
        """The face under a (2, 3) rotation, scaling and shift. Its box stays square to the axes."""
        turn, shift = similarity[:, :2], similarity[:, 2]
        x, y = (turn @ self.centre + shift).tolist()
        scale = math.hypot(*turn[0])
        width, height, points = self.width * scale, self.height * scale, self.landmarks
        if points is not None:
            points = (points @ turn.T + shift).astype(np.float32)
        x, y = x - width / 2, y - height / 2
        return Detection(x, y, width, height, self.confidence, points, self.turns)

    def turned(self, turns: int, width: int, height: int) -> "Detection":
        """The face in a picture of this size, after `np.rot90(picture, turns)`."""
        face = self
        for _ in range(turns % 4):
            x, y = face.y, width - face.x - face.width
            points = face.mapped(np.array([[0, 1, 0], [-1, 0, width]])).landmarks
            face = Detection(x, y, face.height, face.width, face.confidence, points)
            width, height = height, width
        return replace(face, turns=(self.turns - turns) % 4)

    def surroundings(self, span: float) -> "Detection":
        """The square around the face that is `span` times its size."""
        (x, y), side = self.centre, self.size * span
        return Detection(x - side / 2, y - side / 2, side, side)

    def box(self, width: int, height: int) -> Box:
        """The whole pixels that it covers in a picture of this size: always at least one."""
        x, y = min(max(round(self.x), 0), width - 1), min(max(round(self.y), 0), height - 1)
        right, bottom = round(self.x + self.width), round(self.y + self.height)
        return Box(x, y, max(min(right, width) - x, 1), max(min(bottom, height) - y, 1))

    def overlap(self, other: Self) -> float:
        """The share of the smaller box that lies in both."""
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(across, 0) * max(down, 0) / min(self.size, other.size) ** 2


class Detector(Protocol):
    sha256: str  # of its weights, or its name if it has no file
    search_sides: tuple[int, ...]  # the long sides at which to seek a main face, cheapest first
    sees_landmarks: bool  # False if it only estimates them from its box
    smallest: int  # the size of the smallest face that it finds
    surely_upright: float  # a confidence that it does not give to a face on its side or upside down

    def find(self, pixels: Array, side: int) -> list[Detection]:
        """The faces that show when the picture's long side is scaled to `side`."""

    def inspect(self, pixels: Array, near: Detection) -> Detection | None:
        """The face that is about where `near` is, with its landmarks, from a close-up."""

    def refine(self, pixels: Array, face: Detection) -> Detection | None:
        """The `face` with more exact landmarks, if a slower pass can give those."""

    def turns_to_upright(self, pixels: Array, found: list[Detection], side: int) -> int:
        """The anticlockwise quarter turns that the picture needs: 0 unless a face shows otherwise.

        `found` is what shows in it as it is, most prominent first. Turned copies may be searched
        at `side`.
        """


def distinct(faces: list[Detection]) -> list[Detection]:
    """The most confident of each set of boxes that show one face."""
    kept: list[Detection] = []
    for face in sorted(faces, key=lambda face: -face.confidence):
        if all(face.overlap(other) < 0.5 for other in kept):
            kept.append(face)
    return kept


def prominence(face: Detection, width: int, height: int) -> float:
    """How much a face looks like the subject of its picture: large, central and clear."""
    x, y = face.centre
    off_centre = (x / width - 0.5) ** 2 + (y / height - 0.5) ** 2
    return _weight(face) * math.exp(-6 * off_centre)


def ranked(faces: list[Detection], width: int, height: int) -> list[Detection]:
    """By prominence, except that minor faces come last, however central they are."""
    least = _least_major(faces)
    return sorted(faces, key=lambda face: (_weight(face) < least, -prominence(face, width, height)))


def rivals(faces: list[Detection], width: int, height: int) -> list[Detection]:
    """Those of the ranked `faces` that could be meant as well as the first."""
    main, *others = faces
    least_weight = _least_major(faces)
    least_prominence = RIVAL * prominence(main, width, height)
    major = [face for face in others if _weight(face) >= least_weight]
    return [face for face in major if prominence(face, width, height) >= least_prominence]


def _least_major(faces: list[Detection]) -> float:
    return MINOR * max(map(_weight, faces), default=0)


def _weight(face: Detection) -> float:
    """Size times confidence, so that a large false detection does not outrank a real face."""
    return face.size * face.confidence


# The eyes, the nose and the corners of the mouth in a face of 112 x 112, where embedding networks
# expect them (Deng et al. 2019).
_TEMPLATE_X = 38.2946, 73.5318, 56.0252, 41.5493, 70.7299
_TEMPLATE_Y = 51.6963, 51.5014, 71.7366, 92.3655, 92.2041
TEMPLATE: Floats = np.column_stack([_TEMPLATE_X, _TEMPLATE_Y]).astype(np.float32)
# Where a detector's box lies in an aligned face.
TEMPLATE_BOX = Detection(8, 16, 96, 96)


def typical_landmarks(face: Detection, tilt: float = 0) -> Floats:
    """Where a face's points lie, given only its box and its clockwise tilt in radians."""
    offsets = (TEMPLATE - TEMPLATE_BOX.centre) * face.size / TEMPLATE_BOX.size
    cos, sin = np.cos(tilt), np.sin(tilt)
    return np.asarray(offsets @ [[cos, sin], [-sin, cos]] + face.centre, np.float32)


def onto_template(landmarks: Floats) -> Array:
    """The (2, 3) rotation, scaling and shift that brings the points nearest to the template."""
    # With points as complex numbers, a rotation and a scaling are one multiplication.
    source, target = landmarks @ [1, 1j], TEMPLATE @ [1, 1j]
    centred = source - source.mean()
    turn = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


CROWD_SIDE = 2560
# Turned copies are searched at a third of the size, so three of them cost a third of one search.
TURNED_REDUCTION = 3

FaceSearch = Callable[[Array, Detector], list[Detection]]


def main_faces(pixels: Array, detector: Detector) -> list[Detection]:
    """The main face and any that rival it, most prominent first. Lesser faces may be left out."""
    return _any_way_up(_find_main, pixels, detector, detector.search_sides[-1])


def all_faces(pixels: Array, detector: Detector) -> list[Detection]:
    """Every face, most prominent first."""
    return _any_way_up(_find_all, pixels, detector, CROWD_SIDE)


def _any_way_up(
    search: FaceSearch, pixels: Array, detector: Detector, side: int
) -> list[Detection]:
    """What `search`, which looks at up to `side`, finds in the picture when that is upright.

    The faces are given where they lie in `pixels`, each with the turns that set it upright.
    """
    faces = search(pixels, detector)
    if any(face.confidence >= detector.surely_upright for face in faces):
        return faces
    side = max(min(side, max(pixels.shape[:2])) // TURNED_REDUCTION, detector.search_sides[0])
    turns = detector.turns_to_upright(pixels, faces, side)
    if not turns:
        return faces
    upright = np.ascontiguousarray(np.rot90(pixels, turns))
    height, width = upright.shape[:2]
    return [face.turned(-turns, width, height) for face in search(upright, detector)] or faces


def _find_main(pixels: Array, detector: Detector) -> list[Detection]:
    height, width = pixels.shape[:2]
    faces: list[Detection] = []
    for side in detector.search_sides:
        faces = ranked(detector.find(pixels, side), width, height) or faces
        scale = side / max(height, width)
        if scale >= 1:
            break
        # A larger search is needed only if a face that is too small for this one could be a rival.
        if faces and RIVAL * prominence(faces[0], width, height) * scale >= detector.smallest:
            break
    return faces


def _find_all(pixels: Array, detector: Detector) -> list[Detection]:
    height, width = pixels.shape[:2]
    # A face that fills the picture may be found only in a small copy.
    faces = detector.find(pixels, CROWD_SIDE) + detector.find(pixels, detector.search_sides[0])
    return ranked(distinct(faces), width, height)

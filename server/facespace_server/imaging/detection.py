"""Detected faces, the template that they are aligned on, and searching a picture for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from facespace import Box
from facespace_server.imaging.pyramid import Pyramid
from facespace_server.imaging.samples import Array, Floats

# A rival has this share of the main face's prominence, which leaves it unclear who is meant.
RIVAL = 0.7
# So is one of this share of its size whose whole head shows, as in a team photo. A head is so many
# times its face.
EQUAL, HEAD = 0.9, 1.5
# A face under this share of the largest one's size is a bystander, or an ID card's second portrait.
MINOR = 0.55


@dataclass(frozen=True)
class Detection:
    """A box, which may reach past the picture's edge, and maybe (5, 2) landmarks.

    `turns` is how many anticlockwise quarter turns of the picture would set the face upright.
    `closer` is the same face as a close-up showed it, so that none is made twice.
    """

    x: float
    y: float
    width: float
    height: float
    confidence: float = 1.0
    landmarks: Floats | None = None
    turns: int = 0
    closer: Detection | None = None

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def size(self) -> float:
        """The side of a square of the same area, on which the detectors' boxes roughly agree."""
        return math.sqrt(self.width * self.height)

    def moved(self, scale: float, x: float = 0, y: float = 0) -> Detection:
        """The face in a picture that was scaled, and then shifted by (x, y)."""
        if (scale, x, y) == (1, 0, 0):
            return self
        return self.mapped(np.array([[scale, 0, x], [0, scale, y]]))

    def mapped(self, similarity: Array) -> Detection:
        """The face under a (2, 3) rotation, scaling and shift. Its box stays square to the axes."""
        turn, shift = similarity[:, :2], similarity[:, 2]
        x, y = (turn @ self.centre + shift).tolist()
        scale = math.hypot(*turn[0])
        width, height, points = self.width * scale, self.height * scale, self.landmarks
        if points is not None:
            points = (points @ turn.T + shift).astype(np.float32)
        x, y = x - width / 2, y - height / 2
        closer = self.closer.mapped(similarity) if self.closer else None
        return Detection(x, y, width, height, self.confidence, points, self.turns, closer)

    def turned(self, turns: int, width: int, height: int) -> Detection:
        """The face in a picture of this size, after `np.rot90(picture, turns)`."""
        face = self
        for _ in range(turns % 4):
            x, y = face.y, width - face.x - face.width
            points = face.mapped(np.array([[0, 1, 0], [-1, 0, width]])).landmarks
            face = Detection(x, y, face.height, face.width, face.confidence, points)
            width, height = height, width
        return replace(face, turns=(self.turns - turns) % 4)

    def surroundings(self, span: float) -> Detection:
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


class Found(NamedTuple):
    """The faces in a picture, and the places that only hint at one, as a turned face does."""

    faces: list[Detection]
    hints: list[Detection]


class Detector(Protocol):
    sha256: str  # of its weights, or its name if it has no file
    sees_landmarks: bool  # False if it only estimates them from its box
    smallest: int  # the size of the smallest face that it finds
    surely_upright: float  # a confidence that it does not give to a face on its side or upside down

    def main_sides(self, width: int, height: int) -> list[int]:
        """The long sides at which to seek the main face of such a picture, cheapest first."""

    def crowd_sides(self, width: int, height: int) -> list[int]:
        """The long sides that together show every face of such a picture."""

    def find(self, picture: Pyramid, side: int, *, minor: bool) -> Found:
        """What shows when the picture's long side is scaled to `side`.

        Unless `minor` faces are wanted, those much smaller than the largest may be left out.
        """

    def look_closer(self, pixels: Array, face: Detection) -> Detection:
        """The `face` with its `closer`, if `turns_to_upright` and `inspect` can share that."""

    def inspect(self, pixels: Array, near: Detection) -> Detection | None:
        """The face that is about where `near` is, with its landmarks, from a close-up."""

    def refine(self, pixels: Array, face: Detection) -> Detection | None:
        """The `face` with more exact landmarks, if a slower pass can give those."""

    def turns_to_upright(self, picture: Pyramid, found: Found, side: int) -> int:
        """The anticlockwise quarter turns that the picture needs: 0 unless a face shows otherwise.

        `found` is what shows in it as it is, at long sides of up to `side`.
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
    least = least_major(faces)
    return sorted(faces, key=lambda face: (_weight(face) < least, -prominence(face, width, height)))


def rivals(faces: list[Detection], width: int, height: int) -> list[Detection]:
    """Those of the ranked `faces` that could be meant as well as the first."""
    main, *others = faces
    least_weight = least_major(faces)
    least_prominence = RIVAL * prominence(main, width, height)

    def is_rival(face: Detection) -> bool:
        head = face.surroundings(HEAD)
        is_whole = 0 <= head.x <= width - head.width and 0 <= head.y <= height - head.height
        is_equal = is_whole and _weight(face) >= EQUAL * _weight(main)
        return is_equal or prominence(face, width, height) >= least_prominence

    return [face for face in others if _weight(face) >= least_weight and is_rival(face)]


def least_major(faces: list[Detection]) -> float:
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
    turn = np.vdot(centred, target) / max(float(np.vdot(centred, centred).real), 1e-9)
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


# No picture is searched at a longer side than this.
LARGEST_SEARCH = 2560
# A picture up to this long is cheap to search, so no short cuts are taken in it.
SMALL_PICTURE = 400

_Search = Callable[[Pyramid, Detector, list[int]], Found]


def main_faces(pixels: Array, detector: Detector, scale: float = 1) -> list[Detection]:
    """The main face and any that rival it, most prominent first. Lesser faces may be left out.

    `pixels` may be a copy of the picture at a smaller `scale`.
    """
    return _any_way_up(_find_main, pixels, detector, detector.main_sides(*_size(pixels, scale)))


def all_faces(pixels: Array, detector: Detector, scale: float = 1) -> list[Detection]:
    """Every face, most prominent first."""
    return _any_way_up(_find_all, pixels, detector, detector.crowd_sides(*_size(pixels, scale)))


def _size(pixels: Array, scale: float) -> tuple[int, int]:
    return round(pixels.shape[1] / scale), round(pixels.shape[0] / scale)


def _any_way_up(
    search: _Search, pixels: Array, detector: Detector, sides: list[int]
) -> list[Detection]:
    """What `search` finds in the picture when that is upright.

    The faces are given where they lie in `pixels`, each with the turns that set it upright.
    """
    picture = Pyramid(pixels)
    found = search(picture, detector, sides)
    if any(face.confidence >= detector.surely_upright for face in found.faces):
        return found.faces
    found.faces[:1] = [detector.look_closer(pixels, face) for face in found.faces[:1]]
    turns = detector.turns_to_upright(picture, found, min(max(sides), max(pixels.shape[:2])))
    if not turns:
        return found.faces
    upright = np.ascontiguousarray(np.rot90(pixels, turns))
    height, width = upright.shape[:2]
    faces = search(Pyramid(upright), detector, sides).faces
    return [face.turned(-turns, width, height) for face in faces] or found.faces


def _find_main(picture: Pyramid, detector: Detector, sides: list[int]) -> Found:
    height, width = picture.pixels.shape[:2]
    faces: list[Detection] = []
    hints: list[Detection] = []
    for side in sides:
        found = detector.find(picture, side, minor=False)
        # A finer search places a face better, but may miss a large one that its tiles cut.
        missed = [old for old in faces if all(old.overlap(new) < 0.5 for new in found.faces)]
        faces, hints = ranked(found.faces + missed, width, height), hints + found.hints
        scale = side / max(height, width)
        # A finer search is needed only if a face that is too small for this one could be a rival.
        if scale >= 1 or (
            faces and _smallest_rival(faces, width, height) * scale >= detector.smallest
        ):
            break
    return Found(faces, hints)


def _smallest_rival(faces: list[Detection], width: int, height: int) -> float:
    least = RIVAL * prominence(faces[0], width, height)
    return least if max(width, height) <= SMALL_PICTURE else max(least, least_major(faces))


def _find_all(picture: Pyramid, detector: Detector, sides: list[int]) -> Found:
    height, width = picture.pixels.shape[:2]
    found = [detector.find(picture, side, minor=True) for side in sides]
    faces = distinct([face for each in found for face in each.faces])
    return Found(ranked(faces, width, height), [hint for each in found for hint in each.hints])

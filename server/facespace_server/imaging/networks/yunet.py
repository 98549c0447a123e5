"""The YuNet face detector (Wu, Peng and Yu 2023)."""

import hashlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from facespace_server.imaging.detection import Detection, distinct, ranked
from facespace_server.imaging.networks.runtime import CompiledNetwork
from facespace_server.imaging.networks.yunet_outputs import decode_faces
from facespace_server.imaging.pixels import close_up, shrink, to_grey, to_planes
from facespace_server.imaging.samples import Array

CONFIDENCE = 0.6
# Over turned copies of LFW's and Georgia Tech's faces, the confidence stays below these: in a whole
# picture, and in a quick close-up.
SURELY_UPRIGHT, SURELY_UPRIGHT_CLOSE_UP = 0.92, 0.91
# Blurred, dark, small or covered, LFW's faces still get 0.83 upright, and 0.02 less at other turns.
CLEAR, TURN_MARGIN = 0.83, 0.02
# How many of a picture's faces are tried at every turn.
TURNED_FACES = 3
TILE, TILE_OVERLAP = 480, 96


class CloseUp(NamedTuple):
    side: int
    face: int
    tilt_shown: float  # the share of a head's tilt that the landmarks show at this size


QUICK, CAREFUL = CloseUp(128, 72, 0.17), CloseUp(256, 175, 0.75)
# A tilt is corrected from the first angle on, until it is under the second. The quick estimate is
# noisy, and an embedder tolerates a slight tilt.
TILTED, LEVEL, ATTEMPTS = math.radians(13), math.radians(8), 3
# A network plans its buffers afresh for each input size, so pictures go on a few fixed canvases.
CANVASES = (QUICK.side, CAREFUL.side, TILE)
# Edges are measured in a view a little smaller than the face, weighted towards its middle.
EDGE_SIDE, EDGE_FACE = 48, 56
_RADII = np.hypot(*(np.indices((EDGE_SIDE, EDGE_SIDE)) - (EDGE_SIDE - 1) / 2))
INNER_FACE = np.exp(-((_RADII / 20) ** 4)).astype(np.float32)


class YuNet:
    search_sides: tuple[int, ...] = (*CANVASES, 1280)
    sees_landmarks = True
    smallest = 12
    surely_upright = SURELY_UPRIGHT

    def __init__(self, name: str, weights: bytes) -> None:
        self.name = name
        self.sha256 = hashlib.sha256(weights).hexdigest()
        self._networks = {
            side: CompiledNetwork(weights, (1, 3, side, side), "f32") for side in CANVASES
        }
        try:
            self._detect(np.zeros((1, 1), np.uint8))
        except KeyError as error:
            raise ValueError(f"it has no output {error}, as YuNet does") from error

    def find(self, pixels: Array, side: int) -> list[Detection]:
        small = shrink(pixels, side)
        faces = self._detect(small) if max(small.shape) <= TILE else self._scan(small)
        return [face.moved(max(pixels.shape[:2]) / max(small.shape[:2])) for face in faces]

    def inspect(self, pixels: Array, near: Detection) -> Detection | None:
        face, tilt = self._detect_close_up(pixels, near, QUICK, 0), 0.0
        if face:
            tilt = (_landmark_tilt(face) / QUICK.tilt_shown + _edge_tilt(pixels, face)) / 2
            if abs(tilt) < TILTED:
                return face
        # The head may be tilted. Rotate a larger close-up until it is level.
        for _ in range(ATTEMPTS):
            if (closer := self._detect_close_up(pixels, face or near, CAREFUL, tilt)) is None:
                break
            face, remaining = closer, (_landmark_tilt(closer) - tilt) / CAREFUL.tilt_shown
            if abs(remaining) < LEVEL:
                break
            tilt += remaining
        return face

    def refine(self, pixels: Array, face: Detection) -> Detection | None:
        return self._detect_close_up(pixels, face, CAREFUL, _landmark_tilt(face))

    def turns_to_upright(self, pixels: Array, found: list[Detection], side: int) -> int:
        for face in self._candidates(pixels, found, side):
            unturned = self._confidence(pixels, face, 0)
            if unturned >= SURELY_UPRIGHT_CLOSE_UP:
                return 0
            best, turns = max((self._confidence(pixels, face, turns), turns) for turns in (1, 2, 3))
            if max(best, unturned) >= CLEAR:
                return turns if best >= unturned + TURN_MARGIN else 0
        return 0

    def _confidence(self, pixels: Array, near: Detection, turns: int) -> float:
        face = self._detect_close_up(pixels, near, QUICK, turns * math.pi / 2)
        return face.confidence if face else 0

    def _candidates(self, pixels: Array, found: list[Detection], side: int) -> Iterator[Detection]:
        """Where a face may be, whichever way up."""
        yield from found[:TURNED_FACES]  # YuNet finds most turned faces, with wrong landmarks.
        # A smaller copy would cost as much as one that fills its canvas.
        side = next((canvas for canvas in CANVASES if canvas >= side), side)
        small = shrink(pixels, side)
        scale = max(pixels.shape[:2]) / max(small.shape[:2])
        for turns in 1, 3, 2:
            copy = np.rot90(small, turns)
            height, width = copy.shape[:2]
            for face in ranked(self.find(copy, side), width, height)[:TURNED_FACES]:
                yield face.turned(-turns, width, height).moved(scale)

    def _detect_close_up(
        self, pixels: Array, near: Detection, how: CloseUp, tilt: float
    ) -> Detection | None:
        zoom = how.face / near.size
        # Around a tight crop, repeated edges would hide the face from YuNet; black does not.
        view, back = close_up(pixels, near.centre, zoom, how.side, tilt, border=cv2.BORDER_CONSTANT)
        faces = [face.mapped(back) for face in self._detect(view)]
        faces = [face for face in faces if face.overlap(near) > 0.5 and face.size > near.size / 3]
        return max(faces, key=lambda face: face.overlap(near) * face.size, default=None)

    def _scan(self, pixels: Array) -> list[Detection]:
        """Small faces from overlapping tiles, and those that a tile may cut from a smaller copy."""
        height, width = pixels.shape[:2]
        faces = self.find(pixels, max(max(height, width) // 3, TILE))
        for y in range(0, max(height - TILE_OVERLAP, 1), TILE - TILE_OVERLAP):
            for x in range(0, max(width - TILE_OVERLAP, 1), TILE - TILE_OVERLAP):
                for face in self._detect(pixels[y : y + TILE, x : x + TILE]):
                    cut_off = (
                        (x > 0 and face.x < 4)
                        or (y > 0 and face.y < 4)
                        or (x + TILE < width and face.x + face.width > TILE - 4)
                        or (y + TILE < height and face.y + face.height > TILE - 4)
                    )
                    if not cut_off:
                        faces.append(face.moved(1, x, y))
        return distinct(faces)

    def _detect(self, pixels: Array) -> list[Detection]:
        height, width = pixels.shape[:2]
        side = next(side for side in CANVASES if side >= max(height, width))
        faces = decode_faces(self._networks[side].run(to_planes(pixels, "bgr")), side, CONFIDENCE)
        return [face for face in faces if face.centre[0] < width and face.centre[1] < height]


def _landmark_tilt(face: Detection) -> float:
    """The slope of the eyes and of the mouth, clockwise in radians."""
    assert face.landmarks is not None
    left_eye, right_eye, _, left_corner, right_corner = face.landmarks
    across, down = right_eye - left_eye + right_corner - left_corner
    return math.atan2(down, across)


def _edge_tilt(pixels: Array, face: Detection) -> float:
    """The slope of the face's edges, which run mostly across it or down it. Rough, and cheap."""
    assert face.landmarks is not None
    view, _ = close_up(pixels, tuple(face.landmarks.mean(axis=0)), EDGE_FACE / face.size, EDGE_SIDE)
    shade = cv2.GaussianBlur(np.log(to_grey(view) + np.float32(20)), (0, 0), 0.8)
    strength, angle = cv2.cartToPolar(cv2.Scharr(shade, -1, 1, 0), cv2.Scharr(shade, -1, 0, 1))
    # Four times an angle is the same for edges at right angles to each other.
    return float(np.angle(np.sum(INNER_FACE * strength * np.exp(4j * angle)))) / 4

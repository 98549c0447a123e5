"""The YuNet face detector (Wu, Peng and Yu 2023).

A picture is scanned at a small scale, which is cheap. Whatever hints at a face there is then
checked in a close-up.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from facespace_server.imaging.detection import (
    LARGEST_SEARCH,
    SMALL_PICTURE,
    Detection,
    Found,
    distinct,
    least_major,
)
from facespace_server.imaging.networks.yunet_scan import UNTILED, Scanner
from facespace_server.imaging.pixels import close_up, to_grey
from facespace_server.imaging.pyramid import Pyramid
from facespace_server.imaging.samples import Array

# The least confidence of a face, and of a hint of one that is worth a close-up.
CONFIDENCE, HINT = 0.6, 0.1
# The finest scan. A face of 25 pixels, about the smallest that can be recognised, has 10 in it.
FINEST_SCALE = 0.4
# A coarser scan misses most faces before a camera, so it is made only to have one with no tiles.
COARSEST_SCALE = 0.15
# In a scan, the box of a face under this size is too rough to keep.
ROUGH = 16
# A small picture is scanned at these sides instead.
SMALL_SIDES = (128, 256)
# A scan with a shorter side than this would save too little time.
NARROWEST_SCAN = 96
TURNED_SIDE = 256
# Bounds the time of a picture that is full of patterns like faces.
MOST_CLOSE_UPS = 2_000
# Over turned copies of LFW's and Georgia Tech's faces, the confidence stays below these: in a whole
# picture, and in a quick close-up.
SURELY_UPRIGHT, SURELY_UPRIGHT_CLOSE_UP = 0.92, 0.91
# Blurred, dark, small or covered, LFW's faces still get 0.83 upright, and 0.02 less at other turns.
CLEAR, TURN_MARGIN = 0.83, 0.02
# How many of a picture's faces are tried at every turn.
TURNED_FACES = 3


class CloseUp(NamedTuple):
    side: int
    face: int
    tilt_shown: float  # the share of a head's tilt that the landmarks show at this size


CHECK, QUICK, CAREFUL = CloseUp(64, 32, 0), CloseUp(128, 72, 0.17), CloseUp(256, 175, 0.75)
# A tilt is corrected from the first angle on, until it is under the second. The quick estimate is
# noisy, and an embedder tolerates a slight tilt.
TILTED, LEVEL, ATTEMPTS = math.radians(13), math.radians(8), 3
# From about this tilt on, YuNet may put level landmarks on a head, with a low confidence. So a face
# that is large enough to deserve more is also tried at this tilt, to each side.
STEEP, DOUBTFUL, STEEP_MARGIN, LARGE_FACE = math.radians(35), 0.9, 0.03, 48
# Edges are measured in a view a little smaller than the face, weighted towards its middle.
EDGE_SIDE, EDGE_FACE = 48, 56
_RADII = np.hypot(*(np.indices((EDGE_SIDE, EDGE_SIDE)) - (EDGE_SIDE - 1) / 2))
INNER_FACE = np.exp(-((_RADII / 20) ** 4)).astype(np.float32)


class YuNet:
    sees_landmarks = True
    smallest = 10
    surely_upright = SURELY_UPRIGHT

    def __init__(self, name: str, weights: bytes) -> None:
        self.name = name
        self.sha256 = hashlib.sha256(weights).hexdigest()
        self._scanner = Scanner(weights)

    def main_sides(self, width: int, height: int) -> list[int]:
        if max(width, height) <= SMALL_PICTURE:
            return list(SMALL_SIDES)
        sides = [_finest_side(width, height)]
        while _short_side(width, height, sides[0] // 2) >= NARROWEST_SCAN:
            is_coarse = sides[0] // 2 < COARSEST_SCALE * max(width, height)
            if is_coarse and not _may_be_tiled(width, height, sides[0]):
                break
            sides.insert(0, sides[0] // 2)
        return sides

    def crowd_sides(self, width: int, height: int) -> list[int]:
        if max(width, height) <= SMALL_PICTURE:
            return list(reversed(SMALL_SIDES))
        sides = [_finest_side(width, height)]
        # Tiles may cut a large face, so smaller copies are scanned too, down to one that is whole.
        while _may_be_tiled(width, height, sides[-1]):
            sides.append(sides[-1] // 3)
        return sides

    def find(self, picture: Pyramid, side: int, *, minor: bool) -> Found:
        pixels, scanned = picture.pixels, self._scan(picture, side)
        if max(pixels.shape[:2]) <= SMALL_PICTURE:  # Its scans are fine enough to be believed.
            faces = [face for face in scanned if face.confidence >= CONFIDENCE]
            return Found(faces, scanned[len(faces) :])
        if not minor:
            least = least_major([face for face in scanned if face.confidence >= CONFIDENCE])
            scanned = [face for face in scanned if face.size >= least]
        faces, hints = [], []
        rough = ROUGH * max(max(pixels.shape[:2]) / side, 1)
        for place, near in enumerate(scanned):
            is_face = near.confidence >= CONFIDENCE
            closer = None
            if (not is_face or near.size < rough) and place < MOST_CLOSE_UPS:
                closer = self._detect_close_up(pixels, near, CHECK, 0)
            if closer or is_face:
                faces.append(closer or near)
            else:
                hints.append(near)
        return Found(distinct(faces), hints)

    def look_closer(self, pixels: Array, face: Detection) -> Detection:
        return replace(face, closer=self._quick_close_up(pixels, face, 0))

    def inspect(self, pixels: Array, near: Detection) -> Detection | None:
        face, tilt = self._quick_close_up(pixels, near, 0), 0.0
        if face:
            tilt = (_landmark_tilt(face) / QUICK.tilt_shown + _edge_tilt(pixels, face)) / 2
        if face is None or abs(tilt) >= TILTED:
            face = self._levelled(pixels, face or near, tilt) or face
        if face and face.confidence < DOUBTFUL and face.size >= LARGE_FACE:
            return self._steeply_tilted(pixels, face) or face
        return face

    def _levelled(self, pixels: Array, near: Detection, tilt: float) -> Detection | None:
        """The face in a larger close-up, which is rotated from `tilt` on until it is level."""
        face = None
        for _ in range(ATTEMPTS):
            if (closer := self._detect_close_up(pixels, face or near, CAREFUL, tilt)) is None:
                break
            face, remaining = closer, (_landmark_tilt(closer) - tilt) / CAREFUL.tilt_shown
            if abs(remaining) < LEVEL:
                break
            tilt += remaining
        return face

    def _steeply_tilted(self, pixels: Array, face: Detection) -> Detection | None:
        """The `face` at a steep tilt, if it is clearly more of a face so."""
        least = max(face.confidence + STEEP_MARGIN, DOUBTFUL)
        for tilt in STEEP, -STEEP:
            closer = self._detect_close_up(pixels, face, QUICK, tilt)
            if closer and closer.confidence >= least:
                return self._levelled(pixels, closer, tilt)
        return None

    def refine(self, pixels: Array, face: Detection) -> Detection | None:
        return self._detect_close_up(pixels, face, CAREFUL, _landmark_tilt(face))

    def turns_to_upright(self, picture: Pyramid, found: Found, side: int) -> int:
        pixels = picture.pixels
        for face in self._candidates(picture, found):
            unturned = self._confidence(pixels, face, 0)
            if unturned >= SURELY_UPRIGHT_CLOSE_UP:
                return 0
            best, turns = max((self._confidence(pixels, face, turns), turns) for turns in (1, 2, 3))
            if max(best, unturned) >= CLEAR:
                return turns if best >= unturned + TURN_MARGIN else 0
        return 0

    def _confidence(self, pixels: Array, near: Detection, turns: int) -> float:
        face = self._quick_close_up(pixels, near, turns)
        return face.confidence if face else 0

    def _quick_close_up(self, pixels: Array, near: Detection, turns: int) -> Detection | None:
        if near.closer and not turns:
            return near.closer
        return self._detect_close_up(pixels, near, QUICK, turns * math.pi / 2)

    def _candidates(self, picture: Pyramid, found: Found) -> Iterator[Detection]:
        """Where a face may be, whichever way up."""
        # YuNet finds many turned faces, with wrong landmarks.
        yield from found.faces[:TURNED_FACES]
        # It hints at nearly every face that is upside down, but misses some that lie sideways.
        # One quarter turn sets those upright or upside down.
        small = picture.shrunk(TURNED_SIDE)
        turned = cv2.rotate(small, cv2.ROTATE_90_COUNTERCLOCKWISE)
        height, width = turned.shape[:2]
        scale = max(picture.pixels.shape[:2]) / max(height, width)
        sideways = [
            face.turned(-1, width, height).moved(scale)
            for face in self._scan(Pyramid(turned), TURNED_SIDE)
        ]
        yield from distinct(found.hints + sideways)[:TURNED_FACES]

    def _scan(self, picture: Pyramid, side: int) -> list[Detection]:
        """The faces and the hints that show at this long side, most confident first."""
        small = picture.shrunk(side)
        scale = max(picture.pixels.shape[:2]) / max(small.shape[:2])
        return [face.moved(scale) for face in self._scanner.scan(small, HINT)]

    def _detect_close_up(
        self, pixels: Array, near: Detection, how: CloseUp, tilt: float
    ) -> Detection | None:
        zoom = how.face / near.size
        # Around a tight crop, repeated edges would hide the face from YuNet; black does not.
        view, back = close_up(pixels, near.centre, zoom, how.side, tilt, border=cv2.BORDER_CONSTANT)
        faces = [face.mapped(back) for face in self._scanner.scan_close_up(view, CONFIDENCE)]
        faces = [face for face in faces if face.overlap(near) > 0.5 and face.size > near.size / 3]
        return max(faces, key=lambda face: face.overlap(near) * face.size, default=None)


def _finest_side(width: int, height: int) -> int:
    return min(max(round(FINEST_SCALE * max(width, height)), SMALL_SIDES[-1]), LARGEST_SEARCH)


def _may_be_tiled(width: int, height: int, long_side: int) -> bool:
    return long_side > UNTILED[1] or _short_side(width, height, long_side) > UNTILED[0]


def _short_side(width: int, height: int, long_side: int) -> int:
    return round(long_side * min(width, height) / max(width, height))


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
    across, down = cv2.polarToCart(INNER_FACE * strength, 4 * angle)
    return math.atan2(down.sum(), across.sum()) / 4

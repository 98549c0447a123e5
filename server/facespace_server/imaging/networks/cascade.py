"""The Haar cascade that ships with OpenCV (Viola and Jones 2001), for when there is no YuNet.

One box from a cascade is imprecise and has no tilt. But many windows hit around a face, most of
them when it is upright, so the mean of the hits on tilted copies gives a steady box and a tilt.
"""

from dataclasses import replace
from importlib.resources import files

import cv2
import numpy as np

from facespace.errors import NotReadyError
from facespace_server.imaging.detection import (
    LARGEST_SEARCH,
    Detection,
    Found,
    distinct,
    typical_landmarks,
)
from facespace_server.imaging.networks.pool import Pool
from facespace_server.imaging.pixels import close_up, shrink, to_grey
from facespace_server.imaging.pyramid import Pyramid
from facespace_server.imaging.samples import Array

TILTS = np.radians(range(-30, 31, 10))
# OpenCV steps windows under 40 pixels twice as far, which would bias the mean towards larger ones.
CLOSE_UP, CLOSE_UP_FACE, WINDOWS = 76, 54, ((40, 40), (70, 70))
ENOUGH_HITS = 16
# The ratio of one size of window to the next. The coarse one halves the work.
FINE_STEP, COARSE_STEP = 1.1, 1.2
# This is 47 hits. Over nine in ten of LFW's faces have them upright, and hardly any when turned.
SURELY_UPRIGHT = 0.7
# The long sides at which the main face is sought. A large picture gets a last search at
# `MAIN_SCALE`, which shows any face that is large enough to be enrolled.
SIDES, MAIN_SCALE = (96, 240, 640), 0.7
# Turned copies are searched at a third of the size, so three of them cost a third of one search.
TURNED_REDUCTION = 3

_WEIGHTS = files("cv2") / "data" / "haarcascade_frontalface_alt2.xml"
NOT_INSTALLED = (
    "The server's OpenCV has no face cascade, so without YuNet it cannot find faces. Another "
    "OpenCV wheel has probably replaced the contrib one. Run `facespace networks pull`; or "
    "uninstall every opencv-* package, and install opencv-contrib-python-headless."
)


def is_installed() -> bool:
    """From version 5, only the contrib wheels have it. All OpenCV wheels overwrite each other."""
    return hasattr(cv2, "CascadeClassifier") and _WEIGHTS.is_file()


def _load() -> cv2.CascadeClassifier:
    if not is_installed():
        raise NotReadyError(NOT_INSTALLED)
    return cv2.CascadeClassifier(str(_WEIGHTS))


class Cascade:
    sha256 = "cascade"
    sees_landmarks = False
    smallest = 20
    surely_upright = SURELY_UPRIGHT

    def __init__(self) -> None:
        self._pool = Pool(_load)

    def main_sides(self, width: int, height: int) -> list[int]:
        finest = min(round(MAIN_SCALE * max(width, height)), LARGEST_SEARCH)
        if finest <= SIDES[-1]:
            return list(SIDES)
        return [side for side in SIDES if 2 * side <= finest] + [finest]

    def crowd_sides(self, width: int, height: int) -> list[int]:
        return [LARGEST_SEARCH, SIDES[0]]  # A face that fills the picture needs a small copy.

    def find(self, picture: Pyramid, side: int, *, minor: bool) -> Found:
        pixels = picture.pixels
        faces = self._confirmed(pixels, self._scan(pixels, side))
        if not faces and side == SIDES[0]:
            faces = self._confirmed(pixels, self._scan_tilted(pixels, side))
        return Found(faces, [])

    def look_closer(self, pixels: Array, face: Detection) -> Detection:
        return face

    def inspect(self, pixels: Array, near: Detection) -> Detection | None:
        hits = self._hits(pixels, near)
        if len(hits) < ENOUGH_HITS:
            return None
        x, y, size, tilt = hits.mean(axis=0).tolist()
        face = _square(x, y, size, len(hits))
        return replace(face, landmarks=typical_landmarks(face, tilt))

    def refine(self, pixels: Array, face: Detection) -> Detection | None:
        return None

    def turns_to_upright(self, picture: Pyramid, found: Found, side: int) -> int:
        side = max(side // TURNED_REDUCTION, SIDES[0])
        grey = to_grey(picture.shrunk(side * CLOSE_UP_FACE // self.smallest))
        for turns in 1, 3, 2:
            turned = np.rot90(grey, turns)
            faces = self._confirmed(turned, self._scan(turned, side, COARSE_STEP))
            if any(face.confidence >= SURELY_UPRIGHT for face in faces):
                return turns
        return 0

    def _confirmed(self, pixels: Array, candidates: list[Detection]) -> list[Detection]:
        # A close-up of a face gets about a hundred hits, and one of anything else only a few.
        faces = [self.inspect(pixels, face) for face in distinct(candidates)]
        return distinct([face for face in faces if face])

    def _scan(self, pixels: Array, side: int, step: float | None = None) -> list[Detection]:
        small = to_grey(shrink(pixels, side))
        # The window takes in more than the face, so one at the edge needs room.
        margin = min(min(small.shape) // 8, 32)
        padded = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        scale = max(pixels.shape[:2]) / max(small.shape)
        faces = self._detect(padded, step)
        return [face.moved(1, -margin, -margin).moved(scale) for face in faces]

    def _scan_tilted(self, pixels: Array, side: int) -> list[Detection]:
        height, width = pixels.shape[:2]
        zoom = side / max(height, width)
        faces = []
        for tilt in TILTS[1], TILTS[-2]:
            view, back = close_up(pixels, (width / 2, height / 2), zoom, side * 5 // 4, tilt)
            faces += [face.mapped(back) for face in self._detect(to_grey(view))]
        return faces

    def _detect(self, grey: Array, step: float | None = None) -> list[Detection]:
        step = step or (FINE_STEP if max(grey.shape) < 480 else COARSE_STEP)
        with self._pool.borrow() as cascade:
            boxes, counts = cascade.detectMultiScale2(grey, step, 1)
        return [
            _square(x + size / 2, y + size / 2, size, int(count))
            for (x, y, size, _), count in zip(np.asarray(boxes).tolist(), counts, strict=True)
        ]

    def _hits(self, pixels: Array, near: Detection) -> Array:
        """(n, 4): the centre, size and tilt of each window that hits around `near`."""
        hits = []
        for turn, tilt in enumerate(TILTS):
            zoom = CLOSE_UP_FACE / near.size
            # Every other copy is mirrored, which cancels the cascade's bias to one side.
            view, back = close_up(pixels, near.centre, zoom, CLOSE_UP, tilt, mirror=turn % 2 == 1)
            with self._pool.borrow() as cascade:
                windows = cascade.detectMultiScale(to_grey(view), FINE_STEP, 0, 0, *WINDOWS)
            for x, y, size, _ in windows:
                hits.append([*back @ (x + size / 2, y + size / 2, 1), size / zoom, tilt])
        return np.array(hits)


def _square(x: float, y: float, size: float, hits: int) -> Detection:
    return Detection(x - size / 2, y - size / 2, size, size, confidence=hits / (hits + 20))

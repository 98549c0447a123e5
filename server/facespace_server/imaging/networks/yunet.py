"""The YuNet face detector (Wu, Peng and Yu 2023)."""

import math
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facespace_server.imaging.faces import Face, distinct
from facespace_server.imaging.networks.pool import Pool
from facespace_server.imaging.networks.tilt import edge_tilt, landmark_tilt
from facespace_server.imaging.pixels import close_up, shrink
from facespace_server.imaging.samples import Array

CONFIDENCE = 0.6
TILE, TILE_OVERLAP = 480, 96


class CloseUp(NamedTuple):
    side: int
    face: int
    tilt_shown: float  # YuNet's landmarks follow a leaning head only on a large face


QUICK, CAREFUL = CloseUp(128, 72, 0.17), CloseUp(256, 175, 0.75)
# The quick estimate is noisy, and an embedder forgives a slight lean.
SUSPECT, LEVEL, TURNS = math.radians(13), math.radians(8), 3
# A network plans its buffers afresh for each input size, so pictures go on a few fixed canvases.
CANVASES = (QUICK.side, CAREFUL.side, TILE)


class YuNet:
    looks: tuple[int, ...] = (*CANVASES, 1280)
    sees_landmarks = True
    smallest = 12

    def __init__(self, weights: bytes) -> None:
        self._pools = {side: Pool(partial(_load, weights, side)) for side in CANVASES}
        self._detect(np.zeros((1, 1), np.uint8))

    def find(self, pixels: Array, side: int) -> list[Face]:
        small = shrink(pixels, side)
        faces = self._detect(small) if max(small.shape) <= TILE else self._scan(small)
        return [face.moved(max(pixels.shape[:2]) / max(small.shape[:2])) for face in faces]

    def inspect(self, pixels: Array, near: Face) -> Face | None:
        face, turn = self._look(pixels, near, QUICK, 0), 0.0
        if face:
            turn = (landmark_tilt(face) / QUICK.tilt_shown + edge_tilt(pixels, face)) / 2
            if abs(turn) < SUSPECT:
                return face
        # The head may lean. Turn a larger view of it until it is level.
        for _ in range(TURNS):
            if (closer := self._look(pixels, face or near, CAREFUL, turn)) is None:
                break
            face, left = closer, (landmark_tilt(closer) - turn) / CAREFUL.tilt_shown
            if abs(left) < LEVEL:
                break
            turn += left
        return face

    def _look(self, pixels: Array, near: Face, how: CloseUp, turn: float) -> Face | None:
        zoom = how.face / near.size
        # Around a tight crop, repeated edges would hide the face from YuNet; black does not.
        view, back = close_up(pixels, near.centre, zoom, how.side, turn, border=cv2.BORDER_CONSTANT)
        faces = [face.mapped(back) for face in self._detect(view)]
        faces = [face for face in faces if face.overlap(near) > 0.5 and face.size > near.size / 3]
        return max(faces, key=lambda face: face.overlap(near) * face.size, default=None)

    def _scan(self, pixels: Array) -> list[Face]:
        """Small faces from overlapping tiles, and those that a tile may cut from a smaller copy."""
        height, width = pixels.shape[:2]
        faces = self.find(pixels, max(max(height, width) // 3, TILE))
        for y in range(0, max(height - TILE_OVERLAP, 1), TILE - TILE_OVERLAP):
            for x in range(0, max(width - TILE_OVERLAP, 1), TILE - TILE_OVERLAP):
                for face in self._detect(pixels[y : y + TILE, x : x + TILE]):
                    severed = (
                        (x > 0 and face.x < 4)
                        or (y > 0 and face.y < 4)
                        or (x + TILE < width and face.x + face.width > TILE - 4)
                        or (y + TILE < height and face.y + face.height > TILE - 4)
                    )
                    if not severed:
                        faces.append(face.moved(1, x, y))
        return distinct(faces)

    def _detect(self, pixels: Array) -> list[Face]:
        height, width = pixels.shape[:2]
        side = next(side for side in CANVASES if side >= max(height, width))
        bgr = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
        canvas = cv2.copyMakeBorder(bgr, 0, side - height, 0, side - width, cv2.BORDER_CONSTANT)
        with self._pools[side].borrow() as network:
            _, rows = network.detect(canvas)
        faces = [
            Face(x, y, across, down, confidence, np.array(points, np.float32).reshape(5, 2))
            for x, y, across, down, *points, confidence in ([] if rows is None else rows.tolist())
            if min(across, down) >= 1
        ]
        return [face for face in faces if face.centre[0] < width and face.centre[1] < height]


def _load(weights: bytes, side: int) -> cv2.FaceDetectorYN:
    model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
    return cv2.FaceDetectorYN.create("onnx", model, no_config, (side, side), CONFIDENCE)

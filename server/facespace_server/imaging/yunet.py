"""The YuNet face detector (Wu, Peng and Yu 2023)."""

from functools import partial

import cv2
import numpy as np

from facespace_server.imaging.faces import Face, distinct
from facespace_server.imaging.pixels import cut, shrink
from facespace_server.imaging.pool import Pool
from facespace_server.imaging.samples import Array

CONFIDENCE = 0.6
# A network plans its buffers afresh for each input size, so pictures go on a few fixed canvases.
CANVASES = CLOSE_UP, _, TILE = (128, 160, 480)
TILE_OVERLAP = 96
CLOSE_UP_SPAN = 1.8


class YuNet:
    def __init__(self, weights: bytes) -> None:
        self._pools = {side: Pool(partial(_load, weights, side)) for side in CANVASES}
        self._detect(np.zeros((1, 1), np.uint8))

    def find(self, pixels: Array, side: int) -> list[Face]:
        small = shrink(pixels, side)
        faces = self._detect(small) if max(small.shape) <= TILE else self._scan(small)
        return [face.moved(max(pixels.shape[:2]) / max(small.shape[:2])) for face in faces]

    def inspect(self, pixels: Array, near: Face) -> Face | None:
        around = near.surroundings(CLOSE_UP_SPAN)
        region = around.box(pixels.shape[1], pixels.shape[0])
        patch = shrink(cut(pixels, region), 2 * CLOSE_UP)
        reduction = max(region.width, region.height) / max(patch.shape[:2])
        zoom = CLOSE_UP / around.width
        x, y = (region.x - around.x) * zoom, (region.y - around.y) * zoom
        transform = np.array([[zoom * reduction, 0, x], [0, zoom * reduction, y]])
        close_up = cv2.warpAffine(patch, transform, (CLOSE_UP, CLOSE_UP))
        faces = [face.moved(1 / zoom, around.x, around.y) for face in self._detect(close_up)]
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

"""One pass of YuNet over a picture of any size: canvases, tiles, and decoding its outputs."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from facespace_server.imaging.detection import Detection, distinct
from facespace_server.imaging.networks.runtime import CompiledNetwork, Feed, fastest_precision
from facespace_server.imaging.parallel import on_every_core
from facespace_server.imaging.samples import Array, Floats

# A network is compiled for one input size, so every picture goes on one of these (height, width).
# The squares take the close-ups. They run in f32, so that every processor finds the same landmarks.
SQUARES = (64, 64), (128, 128), (256, 256)
FRAMES = (160, 256), (192, 256), (256, 192), (224, 384), (288, 512), (512, 288), (480, 800)
# A picture within these sides is never cut into tiles, whether it is upright or wide.
UNTILED = (288, 512)
TILE_OVERLAP = 48
# A box that comes this near to a tile's inner edge may be only part of a face.
TILE_EDGE = 2

STRIDES = (8, 16, 32)
# Two boxes show the same face from this intersection over union, as in OpenCV's FaceDetectorYN.
SAME_FACE = 0.3


class Scanner:
    def __init__(self, weights: bytes) -> None:
        fastest = fastest_precision()
        self._networks = {
            canvas: CompiledNetwork(
                weights, Feed(*canvas, "bgr"), "f32" if canvas in SQUARES else fastest
            )
            for canvas in SQUARES + FRAMES
        }
        try:
            self.scan(np.zeros((128, 128), np.uint8), 1)
        except KeyError as error:
            raise ValueError(f"it has no output {error}, which YuNet has") from error

    def scan(self, pixels: Array, least: float) -> list[Detection]:
        """The faces with a confidence of `least` or more, most confident first.

        In a picture that is larger than `UNTILED`, one that is wider than the tiles' overlap may
        be missed.
        """
        height, width = pixels.shape[:2]
        canvas = _canvas_for(height, width)
        if height <= canvas[0] and width <= canvas[1]:
            return self._scan_tile(pixels, canvas, least)
        down, across = canvas

        def whole_faces(corner: tuple[int, int]) -> list[Detection]:
            y, x = corner
            faces = []
            for face in self._scan_tile(pixels[y : y + down, x : x + across], canvas, least):
                cut_off = (
                    (x > 0 and face.x < TILE_EDGE)
                    or (y > 0 and face.y < TILE_EDGE)
                    or (x + across < width and face.x + face.width > across - TILE_EDGE)
                    or (y + down < height and face.y + face.height > down - TILE_EDGE)
                )
                if not cut_off:
                    faces.append(face.moved(1, x, y))
            return faces

        corners = list(itertools.product(_starts(height, down), _starts(width, across)))
        return distinct([face for faces in on_every_core(whole_faces, corners) for face in faces])

    def scan_close_up(self, view: Array, least: float) -> list[Detection]:
        """As `scan`, for a view that is one of the `SQUARES`."""
        return self._scan_tile(view, (len(view), len(view)), least)

    def _scan_tile(self, pixels: Array, canvas: tuple[int, int], least: float) -> list[Detection]:
        height, width = pixels.shape[:2]
        outputs = self._networks[canvas].run(pixels)
        faces = decode_faces(outputs, canvas[1], least)
        return [face for face in faces if face.centre[0] < width and face.centre[1] < height]


@lru_cache(maxsize=256)
def _canvas_for(height: int, width: int) -> tuple[int, int]:
    """The canvas whose tiles cover such a picture in the least area."""

    def tiles(canvas: tuple[int, int]) -> int:
        return len(_starts(height, canvas[0])) * len(_starts(width, canvas[1]))

    canvases: Sequence[tuple[int, int]] = FRAMES
    if min(height, width) <= UNTILED[0] and max(height, width) <= UNTILED[1]:
        # On the smallest square, a tiny picture would have too little margin for true boxes.
        canvases = [canvas for canvas in SQUARES[1:] + FRAMES if tiles(canvas) == 1]
    return min(canvases, key=lambda canvas: tiles(canvas) * math.prod(canvas))


def _starts(length: int, tile: int) -> range:
    return range(0, max(length - TILE_OVERLAP, 1), tile - TILE_OVERLAP)


def decode_faces(outputs: dict[str, Floats], width: int, least: float) -> list[Detection]:
    """The faces with a confidence of `least` or more, for an input of this `width`.

    At each stride, every cell of a grid proposes a face. Its centre and landmarks are offsets from
    the cell's corner, in strides, and its sides are logarithms.
    """
    proposals = []
    for stride in STRIDES:
        squares = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        [cells] = np.nonzero(squares >= least**2)
        proposals += [
            (square, stride, cell)
            for square, cell in zip(squares[cells].tolist(), cells.tolist(), strict=True)
        ]
    # Non-maximum suppression. A face has about ten proposals: too few for NumPy to be quicker.
    faces: list[Detection] = []
    for square, stride, cell in sorted(proposals, reverse=True):
        row, column = divmod(cell, width // stride)
        x, y, log_width, log_height = outputs[f"bbox_{stride}"][0, cell].tolist()
        across, down = math.exp(log_width) * stride, math.exp(log_height) * stride
        box = (column + x) * stride - across / 2, (row + y) * stride - down / 2, across, down
        if min(across, down) >= 1 and not any(_is_same(face, *box) for face in faces):
            offsets = outputs[f"kps_{stride}"][0, cell].reshape(5, 2)
            points = (offsets + np.array([column, row], np.float32)) * stride
            faces.append(Detection(*box, math.sqrt(square), points))
    return faces


def _is_same(face: Detection, x: float, y: float, width: float, height: float) -> bool:
    across = min(face.x + face.width, x + width) - max(face.x, x)
    if across <= 0:
        return False
    shared = across * (min(face.y + face.height, y + height) - max(face.y, y))
    return shared > SAME_FACE * (face.width * face.height + width * height - shared)

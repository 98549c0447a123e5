"""Small operations on uint8 pictures, (height, width) or (height, width, 3) RGB."""

import math

import cv2
import numpy as np

from facespace import Box
from facespace_server.imaging.detection import Detection
from facespace_server.imaging.pyramid import Pyramid, halve
from facespace_server.imaging.samples import Array


def to_grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def resize(pixels: Array, height: int, width: int) -> Array:
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinking = height * width < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def shrink(pixels: Array, side: int) -> Array:
    """The picture with no side longer than `side`: softer than `resize`, and much faster."""
    return Pyramid(pixels).shrunk(side)


def warp(
    pixels: Array,
    transform: Array,
    side: int,
    border: int = cv2.BORDER_REPLICATE,
    interpolation: int = cv2.INTER_LINEAR,
) -> Array:
    """The square onto which a (2, 3) similarity maps the picture."""
    zoom = math.hypot(*transform[0, :2])
    x, y = cv2.invertAffineTransform(transform) @ (side / 2, side / 2, 1)
    reach = 0.75 * side / zoom + 1
    height, width = pixels.shape[:2]
    part = Detection(x - reach, y - reach, 2 * reach, 2 * reach).box(width, height)
    pixels, transform = cut(pixels, part), transform @ [[1, 0, part.x], [0, 1, part.y], [0, 0, 1]]
    # Interpolation alone would alias a picture that shrinks much.
    while zoom < 0.6 and min(pixels.shape[:2]) > 1:
        transform = transform @ [[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]
        pixels, zoom = halve(pixels), 2 * zoom
    return cv2.warpAffine(pixels, transform, (side, side), flags=interpolation, borderMode=border)


def close_up(
    pixels: Array,
    centre: tuple[float, float],
    zoom: float,
    side: int,
    tilt: float = 0,
    *,
    mirror: bool = False,
    border: int = cv2.BORDER_REPLICATE,
) -> tuple[Array, Array]:
    """A square view of `centre`, turned back by `tilt`, and the (2, 3) map from it to `pixels`."""
    cos, sin = zoom * math.cos(tilt), zoom * math.sin(tilt)
    turn = np.array([[-cos, -sin] if mirror else [cos, sin], [-sin, cos]])
    transform = np.column_stack([turn, side / 2 - turn @ centre])
    return warp(pixels, transform, side, border), cv2.invertAffineTransform(transform)


def cut(pixels: Array, box: Box) -> Array:
    return pixels[box.y : box.y + box.height, box.x : box.x + box.width]

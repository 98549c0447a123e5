"""Small operations on uint8 pictures, (height, width) or (height, width, 3) RGB."""

import cv2

from facespace_server.imaging.samples import Array, Box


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
    while min(pixels.shape[:2]) > 1 and max(pixels.shape[:2]) >= 2 * side:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    return cv2.resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))


def warp(pixels: Array, transform: Array, side: int) -> Array:
    """The square onto which the (2, 3) `transform` maps the picture. Its edges repeat outwards."""
    return cv2.warpAffine(pixels, transform, (side, side), borderMode=cv2.BORDER_REPLICATE)


def cut(pixels: Array, box: Box) -> Array:
    return pixels[box.y : box.y + box.height, box.x : box.x + box.width]

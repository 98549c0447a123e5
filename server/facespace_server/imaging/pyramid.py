"""Smaller copies of one picture, which share the work of shrinking it."""

import cv2

from facespace_server.imaging.samples import Array


class Pyramid:
    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self._halves = [pixels]

    def shrunk(self, side: int) -> Array:
        """The picture with no side longer than `side`."""
        level, pixels = 0, self.pixels
        while min(pixels.shape[:2]) > 1 and max(pixels.shape[:2]) >= 2 * side:
            level += 1
            if level == len(self._halves):
                self._halves.append(halve(pixels))
            pixels = self._halves[level]
        height, width = pixels.shape[:2]
        scale = side / max(height, width)
        if scale >= 1:
            return pixels
        return cv2.resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))


def halve(pixels: Array) -> Array:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

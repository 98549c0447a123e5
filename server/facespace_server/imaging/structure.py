"""Telling a picture of something from a blank frame or noise, whatever its brightness."""

import cv2

from facespace.errors import NoFaceError
from facespace_server.imaging.pixels import to_grey
from facespace_server.imaging.samples import Array

# At this many cells across, a face's features outweigh its grain, even when it is nearly black.
CELLS = 32
# The mean squared step between neighbouring cells, over twice their variance, is 1 for noise,
# near 0 for a lit wall, and from 0.03 to 0.3 for faces.
SMOOTHEST, ROUGHEST = 0.006, 0.55


def check_structure(pixels: Array, name: str) -> None:
    """Raise NoFaceError for a blank frame or for noise."""
    grey = to_grey(pixels)
    step = max(1, round(min(grey.shape) / CELLS))
    cells = cv2.blur(grey, (step, step))[step // 2 :: step, step // 2 :: step].copy()
    variance = cv2.meanStdDev(cells)[1].item() ** 2
    if variance and min(cells.shape) < 0.75 * CELLS:
        return  # A face of so few pixels is as rough as noise.
    down = cv2.norm(cells[1:], cells[:-1], cv2.NORM_L2SQR) if variance else 0
    across = cv2.norm(cells[:, 1:], cells[:, :-1], cv2.NORM_L2SQR) if variance else 0
    roughness = (down + across) / (4 * cells.size)
    if roughness <= SMOOTHEST * variance:
        raise NoFaceError(f"{name} is blank. Send a picture of a face.")
    if roughness > ROUGHEST * variance:
        raise NoFaceError(f"{name} shows only noise. Send a picture of a face.")

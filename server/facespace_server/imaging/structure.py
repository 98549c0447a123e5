"""Telling a picture of something from a blank frame or noise, whatever its brightness."""

import cv2

from facespace.errors import NoFaceError
from facespace_server.imaging.pixels import to_grey
from facespace_server.imaging.samples import Array

NOISE_ROUGHNESS = 0.8


def check_structure(pixels: Array, name: str) -> None:
    grey = to_grey(pixels)
    variance = cv2.meanStdDev(grey)[1].item() ** 2
    if variance == 0:
        raise NoFaceError(f"{name} is blank. Send a picture of a face.")
    if min(grey.shape) < 24:
        return
    rough = cv2.norm(grey[1:], grey[:-1], cv2.NORM_L2SQR) / grey[1:].size / (2 * variance)
    if rough > NOISE_ROUGHNESS:
        raise NoFaceError(f"{name} shows only noise. Send a picture of a face.")

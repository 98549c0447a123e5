"""Other kinds of picture, made from LFW's news photos."""

import cv2
import numpy as np

from facespace_server.imaging import decode


def badge(file, size=(300, 400), rows=210):
    """A portrait of this (width, height), cut from `rows` of the photo's 250."""
    columns = rows * size[0] // size[1]
    top, left = 122 - rows // 2, 125 - columns // 2
    return cv2.resize(decode(file.read_bytes())[top : top + rows, left : left + columns], size)


def camera_frame(file):
    """The photo, off centre in a frame of 640 x 480."""
    frame = np.full((480, 640, 3), 120, np.uint8)
    frame[60:310, 300:550] = decode(file.read_bytes())
    return frame

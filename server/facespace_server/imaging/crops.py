"""A sample as a small JPEG file: to show, to keep for a while, or to enrol later."""

import numpy as np
import simplejpeg

from facespace import Box
from facespace_server.imaging.capturing import SAMPLE_SIDE, SMALLEST_ENROLLED
from facespace_server.imaging.pixels import shrink
from facespace_server.imaging.samples import Array

_QUALITY = 90
# Enrolment finds the face again, and may measure it a little smaller.
_MARGIN = 1.1


def encode_crop(pixels: Array) -> bytes:
    """A sample from a photo is small already, so its box and its landmarks still hold."""
    pixels = np.ascontiguousarray(shrink(pixels, SAMPLE_SIDE))
    if pixels.ndim == 2:
        return bytes(simplejpeg.encode_jpeg(pixels[..., None], _QUALITY, "GRAY"))
    return bytes(simplejpeg.encode_jpeg(pixels, _QUALITY, "RGB", "420"))


def is_large_enough_to_enrol(box: Box | None) -> bool:
    """With no box, the whole crop is the face."""
    return box is None or box.width * box.height >= (_MARGIN * SMALLEST_ENROLLED) ** 2

"""Camera frames and group photos with real faces in known places, for tests and benchmarks."""

import io

import cv2
import numpy as np
from PIL import Image

from facespace_server.imaging import decode
from tests import datasets

# In an LFW photo of 250 x 250: the width of the central face, and its centre.
LFW_FACE, LFW_CENTRE = 95, (125, 128)
HEAD = cv2.GaussianBlur(
    cv2.ellipse(np.zeros((250, 250), np.float32), (125, 125), (75, 105), 0, 0, 360, 1, -1),
    (0, 0),
    6,
)


def scenery(size, view=0):
    """Rocks, grass and water with no face, of this (width, height). Each `view` is another part."""
    names = "Landscape_1.jpg", "Portrait_1.jpg"
    photo = decode((datasets.folder("formats") / "exif" / names[view % 2]).read_bytes())
    # Mirrored copies extend the photo, so that a large frame has as much detail as a small one.
    width, height = size
    x, y = np.random.default_rng(view).integers(0, 600, 2)
    extended = np.pad(photo, ((0, height), (0, width), (0, 0)), "symmetric")
    return extended[y : y + height, x : x + width].copy()


def paste(frame, file, centre, width):
    """Blend in the head from an LFW photo, with its face `width` pixels wide at `centre`."""
    side = round(250 * width / LFW_FACE)
    head, opacity = (
        cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA)
        for each in (decode(file.read_bytes()), HEAD)
    )
    x, y = (round(at - side * middle / 250) for at, middle in zip(centre, LFW_CENTRE, strict=True))
    behind = frame[y : y + side, x : x + side]
    behind[:] = cv2.blendLinear(head, behind, opacity, 1 - opacity)


def crowd(size, files, widths, view=0):
    """A frame with a face from each file, scattered over a grid, and the centre of each face."""
    random, frame = np.random.default_rng(view), scenery(size, view)
    reach = int(max(widths, default=0) * 135 / LFW_FACE) + 1
    cell = int(2.2 * reach)
    columns, rows = size[0] // cell, size[1] // cell
    centres = []
    places = random.choice(columns * rows, len(files), replace=False)
    for file, width, place in zip(files, widths, places, strict=True):
        corner = np.array([place % columns, place // columns]) * cell
        centres.append(corner + random.integers(reach, cell - reach, 2, endpoint=True))
        paste(frame, file, centres[-1], width)
    return frame, centres


def as_jpeg(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=85)
    return file.getvalue()

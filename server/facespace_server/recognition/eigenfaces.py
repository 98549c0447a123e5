"""A basis as a picture."""

import math

import numpy as np

from facespace_server.imaging.samples import Array
from facespace_subspace import Subspace, mad_weights

_GAP = 2


def draw_sheet(basis: Subspace, count: int, *, colour: bool) -> Array:
    """The mean and the `count` strongest basis images, in rows on one uint8 sheet.

    Modes after the second, such as time, are laid side by side, unless they are `colour`.
    """
    strengths = mad_weights(basis)
    leading = np.argsort(-strengths, kind="stable")[: max(count, 1)]
    units = np.zeros((len(leading), len(strengths)), np.float32)
    units[np.arange(len(leading)), leading] = 1
    about_zero = Subspace(np.zeros_like(basis.mean), basis.bases, basis.spectra)
    images = about_zero.reconstruct(units.reshape(-1, *basis.feature_shape))
    tiles = [_tile(image, colour) for image in (basis.mean, *images[:count])]

    height, width, *channels = tiles[0].shape
    across = min(len(tiles), math.ceil(math.sqrt(len(tiles) * height / width)))
    down = math.ceil(len(tiles) / across)
    size = (down * (height + _GAP) - _GAP, across * (width + _GAP) - _GAP, *channels)
    sheet = np.full(size, 255, np.uint8)
    for place, tile in enumerate(tiles):
        top, left = place // across * (height + _GAP), place % across * (width + _GAP)
        sheet[top : top + height, left : left + width] = tile
    return sheet


def _tile(image: Array, colour: bool) -> Array:
    if not colour:
        image = np.moveaxis(image, 1, -1).reshape(len(image), -1)
    stretched: Array = (image - image.min()) / (np.ptp(image) or 1) * 255
    return stretched.round().astype(np.uint8)

"""A basis as a picture."""

import math

import numpy as np

from facespace_server.imaging.samples import Array
from facespace_subspace import Subspace, mad_weights

_GAP = 2


def draw_sheet(basis: Subspace, count: int, *, colour: bool) -> Array:
    """The mean and up to `count` pictures of the basis, strongest first, on one uint8 sheet.

    Modes after the second, such as time, are laid side by side, unless they are `colour`.
    """
    images = _sub_images(basis, count) if has_sub_images(basis) else _basis_images(basis, count)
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


def has_sub_images(basis: Subspace) -> bool:
    """2DPCA has a basis for rows only, so one of its features stands for a line, not a picture."""
    return basis.bases[0] is None


def _sub_images(basis: Subspace, count: int) -> Array:
    """The mean face's part along each component (Yang et al. 2004). They add up to the face."""
    vectors = basis.bases[1]
    assert vectors is not None
    return np.stack([np.outer(basis.mean @ each, each) for each in vectors.T[: max(count, 1)]])


def _basis_images(basis: Subspace, count: int) -> Array:
    """The pattern that each of the strongest features adds to the mean."""
    strengths = mad_weights(basis)
    leading = np.argsort(-strengths, kind="stable")[: max(count, 1)]
    units = np.zeros((len(leading), len(strengths)), np.float32)
    units[np.arange(len(leading)), leading] = 1
    about_zero = Subspace(np.zeros_like(basis.mean), basis.bases, basis.spectra)
    return about_zero.reconstruct(units.reshape(-1, *basis.feature_shape))


def _tile(image: Array, colour: bool) -> Array:
    """The image, stretched from black to white."""
    if not colour:
        image = np.moveaxis(image, 1, -1).reshape(len(image), -1)
    stretched: Array = (image - image.min()) / (np.ptp(image) or 1) * 255
    return stretched.round().astype(np.uint8)
